import laspy
import numpy as np
import plyfile
import pytest

from pcqa import PcqaError, PointCloud, io

SURVEY_OFFSET = np.array([665_171.0, 5_648_340.0, 233.0])


@pytest.mark.parametrize("name", ["a.ply", "a.PLY.gz", "a.las", "a.laz", "a.xyz", "a.csv", "a.txt.gz"])
@pytest.mark.parametrize("ascii", [False, True])
def test_write_round_trips(name, ascii, sample_cloud, tmp_path, assert_clouds_equal, monkeypatch):
    monkeypatch.setattr(io, "_CHUNK", 25)
    cloud = PointCloud(sample_cloud.xyz + SURVEY_OFFSET, sample_cloud.rgb, sample_cloud.normals, np.arange(60))
    io.write(tmp_path / name, cloud, {"quality": np.linspace(0, 100, 60)}, ascii=ascii)
    reloaded = io.read(tmp_path / name)
    assert_clouds_equal(reloaded, cloud, 1e-8 if ".la" in name else 0)
    np.testing.assert_array_equal(reloaded.normals, cloud.normals)
    np.testing.assert_array_equal(reloaded.reflectance, cloud.reflectance)


@pytest.mark.parametrize("ascii", [False, True])
@pytest.mark.parametrize(("step", "dtype"), [(0.25, "f4"), (0.1, "f8")])
def test_write_ply_uses_narrowest_lossless_float(step, dtype, ascii, tmp_path):
    xyz = np.arange(12).reshape(4, 3) * step
    io.write(tmp_path / "a.ply", PointCloud(xyz), {"quality": np.array([0.1, np.nan, 50, 100])}, ascii=ascii)
    file = plyfile.PlyData.read(tmp_path / "a.ply")
    assert (file.text, file["vertex"]["y"].dtype) == (ascii, dtype)
    np.testing.assert_array_equal(file["vertex"]["y"], xyz[:, 1])
    np.testing.assert_array_equal(file["vertex"]["quality"], np.float32([0.1, np.nan, 50, 100]))


def test_write_laz_stores_scale_colour_and_properties(sample_cloud, tmp_path):
    io.write(
        tmp_path / "a.laz", PointCloud(sample_cloud.xyz + SURVEY_OFFSET, sample_cloud.rgb), {"quality": np.arange(60)}
    )
    file = laspy.read(tmp_path / "a.laz")
    assert file.header.scales.tolist() == [0.001] * 3
    np.testing.assert_array_equal(file.green, sample_cloud.rgb[:, 1].astype(int) * 257)
    np.testing.assert_array_equal(file.quality, np.arange(60))


@pytest.mark.parametrize("extent", [1e-7, 1, 3.9, 4e4, 1e13])
def test_write_las_keeps_eight_digits_in_any_unit(extent, tmp_path, assert_clouds_equal):
    cloud = PointCloud(np.random.default_rng(0).uniform(3, 4, (50, 3)) * extent)
    io.write(tmp_path / "a.las", cloud)
    assert_clouds_equal(io.read(tmp_path / "a.las"), cloud, 1e-8 * extent)


@pytest.mark.parametrize(
    ("name", "properties", "message"),
    [
        ("a.stl", {}, "must end in"),
        ("a.las.gz", {}, "as .laz"),
        ("a.ply", {"quality": np.ones(3)}, r"shape \(3,\); expected \(60,\)"),
        ("a.ply", {"red": np.ones(60)}, "invalid property name"),
        ("a.las", {"intensity": np.ones(60)}, "invalid property name"),
    ],
)
def test_failed_write_preserves_existing_file(name, properties, message, sample_cloud, tmp_path):
    (tmp_path / name).write_text("existing")
    with pytest.raises(PcqaError, match=message):
        io.write(tmp_path / name, sample_cloud, properties)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["existing"]
