import numpy as np
import pytest

from pcqa import PcqaError, PointCloud, io


@pytest.fixture(scope="session")
def sample_cloud():
    """Sixty points on a millimetre grid, with correlated colour channels and unit normals."""
    rng = np.random.default_rng(0)
    rgb = rng.integers(0, 200, (60, 1)) + rng.integers(0, 56, (60, 3))
    normals = rng.normal(size=(60, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return PointCloud(rng.uniform(-50, 50, (60, 3)).round(3), rgb, normals)


@pytest.fixture
def read_content(tmp_path):
    """Write text or bytes to a file with the given name, and read it as a cloud."""

    def read_content(name, content, columns=None):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return io.read(tmp_path / name, columns)

    return read_content


@pytest.fixture
def get_read_error(read_content, tmp_path):
    """Return the error message for an invalid file, without the path that it must start with."""

    def get_read_error(name, content):
        with pytest.raises(PcqaError) as exception_info:
            read_content(name, content)
        assert str(exception_info.value).startswith(f"{tmp_path / name}: ")
        return str(exception_info.value).removeprefix(f"{tmp_path / name}: ")

    return get_read_error


@pytest.fixture(scope="session")
def assert_clouds_equal():
    """Assert that two clouds have the same points and colours."""

    def assert_clouds_equal(cloud, expected, atol=0.0):
        np.testing.assert_allclose(cloud.xyz, expected.xyz, rtol=0, atol=atol)
        np.testing.assert_array_equal(cloud.rgb, expected.rgb)

    return assert_clouds_equal
