import numpy as np
import pytest

from pcqa import io

COUNT = 3000
rng = np.random.default_rng(0)
RING = np.arange(COUNT) % 16
AZIMUTH, RANGE = np.arange(COUNT) // 16 * 0.03, rng.uniform(5, 60, COUNT)
# Consecutive lasers of a VLP-16 alternate between looking down and up.
XYZ = (RANGE * [np.cos(AZIMUTH), np.sin(AZIMUTH), (RING % 2 - 0.5) / 4]).T.astype("f4")
INTENSITY = rng.random(COUNT, "f4")


def pack_rows(*columns):
    return np.column_stack(columns).astype("<f4").tobytes()


@pytest.mark.parametrize(
    ("name", "extra"), [("a.bin", []), ("a.pcd.bin", [RING]), ("a.bin", [RING]), ("a.pcd.bin", [])]
)
def test_lidar_rows_are_read(name, extra, read_content, tmp_path):
    for columns in None, "id,x,y,z,red,green,blue":
        cloud = read_content(name, pack_rows(XYZ, INTENSITY, *extra), columns)
        np.testing.assert_array_equal(cloud.xyz, XYZ)
        np.testing.assert_array_equal(cloud.reflectance, INTENSITY)
    assert io.is_cloud_file(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        rng.bytes(16_000),
        bytes(16_000),
        np.arange(4000, dtype="<i4").tobytes(),
        rng.normal(size=4000).astype("<f4").tobytes(),
        np.column_stack([XYZ, INTENSITY]).astype("<f8").tobytes(),
        pack_rows(np.abs(XYZ)),
        pack_rows(np.abs(XYZ), rng.integers(0, 256, (COUNT, 3))),
        b"1.5 2.5 3.5 0.5\n" * 1000,
    ],
    ids=["bitstream", "zeros", "labels", "weights", "float64", "3 columns", "6 columns", "text"],
)
def test_other_binary_files_are_not_clouds(content, get_read_error, tmp_path):
    assert "KITTI" in get_read_error("a.bin", content)
    assert not io.is_cloud_file(tmp_path / "a.bin")


def test_columns_describes_other_rows(read_content):
    rgb = rng.integers(0, 256, (COUNT, 3))
    np.testing.assert_array_equal(read_content("a.bin", pack_rows(XYZ, rgb), "x,y,z,r,g,b").rgb, rgb)


def test_corrupt_lidar_rows_are_rejected(get_read_error):
    assert "truncated" in get_read_error("a.bin", pack_rows(XYZ, INTENSITY)[:-4])
    assert "corrupt" in get_read_error("a.bin", pack_rows(XYZ, INTENSITY) + rng.bytes(16_000))
