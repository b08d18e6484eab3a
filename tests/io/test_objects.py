import subprocess
import sys
from types import SimpleNamespace

import fsspec
import laspy
import numpy as np
import pytest
import trimesh

from pcqa import PcqaError, PointCloud, io


def test_as_cloud_converts_arrays_lists_and_mappings(sample_cloud, assert_clouds_equal):
    rows = np.hstack([sample_cloud.xyz, sample_cloud.rgb])
    for source in rows, rows.tolist(), {"points": sample_cloud.xyz, "colors": sample_cloud.rgb / 255}:
        assert_clouds_equal(io.as_cloud(source), sample_cloud)


def test_as_cloud_converts_tensors(sample_cloud, assert_clouds_equal):
    torch = pytest.importorskip("torch")
    assert_clouds_equal(
        io.as_cloud(torch.tensor(sample_cloud.xyz.T[None], requires_grad=True)), PointCloud(sample_cloud.xyz)
    )
    assert io.as_cloud(torch.tensor([[1, 2, 3]], dtype=torch.bfloat16)).xyz.tolist() == [[1, 2, 3]]


def test_as_cloud_converts_trimesh_clouds_and_meshes(sample_cloud, assert_clouds_equal):
    assert_clouds_equal(io.as_cloud(trimesh.PointCloud(sample_cloud.xyz, sample_cloud.rgb)), sample_cloud)
    assert_clouds_equal(io.as_cloud(trimesh.PointCloud(sample_cloud.xyz)), PointCloud(sample_cloud.xyz))
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 0.01, 0]]) + 5e6
    cloud = io.as_cloud(trimesh.Trimesh(corners, [[0, 1, 2]], vertex_colors=[[9, 99, 199]] * 3))
    assert len(np.unique(cloud.xyz, axis=0)) > 1000
    np.testing.assert_allclose(cloud.xyz.mean(axis=0), corners.mean(axis=0), rtol=0, atol=0.02)
    assert np.unique(cloud.rgb, axis=0).tolist() == [[9, 99, 199]]


def test_as_cloud_converts_laspy_objects(sample_cloud, tmp_path, assert_clouds_equal):
    io.write(tmp_path / "a.las", sample_cloud)
    file = laspy.read(tmp_path / "a.las")
    assert_clouds_equal(io.as_cloud(file), sample_cloud, 1e-9)
    assert_clouds_equal(io.as_cloud(file.points[:9]), sample_cloud[:9], 1e-9)


def test_as_cloud_converts_open3d_attributes(sample_cloud, assert_clouds_equal):
    cloud = SimpleNamespace(
        has_points=True, points=sample_cloud.xyz, colors=sample_cloud.rgb / 255, normals=np.empty((0, 3))
    )
    assert_clouds_equal(io.as_cloud(cloud), sample_cloud)


@pytest.mark.parametrize("name", ["a.ply.gz", "a.laz"])
def test_as_cloud_reads_urls(name, sample_cloud, tmp_path, assert_clouds_equal):
    io.write(tmp_path / name, sample_cloud)
    fsspec.filesystem("memory").pipe(f"/clouds/{name}", (tmp_path / name).read_bytes())
    assert_clouds_equal(io.as_cloud(f"memory://clouds/{name}"), sample_cloud, 1e-9)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "not a path"),
        (np.ones((40, 2)), "3 to 16 columns"),
        (np.empty((0, 3)), "no points"),
        (np.full((4, 6), np.nan), "NaN"),
        ([[1, 2, 3], [4]], "do not form an array"),
        ("memory://absent.ply", "absent.ply: no such file"),
        ("nonsense://a.ply", "cannot open the URL"),
    ],
)
def test_as_cloud_rejects_invalid_sources(source, message):
    with pytest.raises(PcqaError, match=message):
        io.as_cloud(source)


def test_reading_ply_and_arrays_imports_no_other_library(sample_cloud, tmp_path):
    io.write(tmp_path / "a.ply", sample_cloud)
    code = "import sys; from pcqa import io; io.as_cloud(io.read(sys.argv[1]).xyz); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.ply"], text=True).split()
    assert "plyfile" in loaded
    assert {"numba", "torch", "laspy", "trimesh", "fsspec", "pypcd4", "scipy"}.isdisjoint(loaded)
