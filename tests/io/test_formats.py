"""PCD, LAS, E57, PTX, Draco and NumPy files, written by their own libraries or from literals."""

import gzip
import pickle
import struct

import DracoPy
import laspy
import numpy as np
import pye57
import pypcd4
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from pcqa import PcqaError, PointCloud, io
from pcqa.io import las
from pcqa.io.formats import FORMATS


@pytest.mark.parametrize("file_format", FORMATS, ids=lambda file_format: file_format.extensions[0])
def test_format_record_matches_its_module(file_format):
    module = file_format.load_module()
    assert hasattr(module, "read_cloud")
    assert hasattr(module, "read_chunks") == file_format.supports_chunks
    assert hasattr(module, "write_cloud") == bool(file_format.writable_extensions)
    assert set(file_format.writable_extensions) <= set(file_format.extensions)
    for extension in file_format.extensions:
        assert io.get_format(f"scan{extension.upper()}.gz") is file_format


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_reads_opaque_packed_colour(encoding, sample_cloud, tmp_path, assert_clouds_equal):
    packed = 0xFF000000 + sample_cloud.rgb @ [1 << 16, 1 << 8, 1]
    # As a float, an opaque colour can be a signalling NaN, whose bits must be preserved.
    colour = packed.astype("u4").view("u4" if encoding == "ascii" else "f4")
    columns = [*sample_cloud.xyz.T, colour, *sample_cloud.normals.T, np.zeros(60), np.zeros(60)]
    names = "x", "y", "z", "rgb", "normal_x", "normal_y", "normal_z", "curvature", "time"
    file = pypcd4.PointCloud.from_points(columns, names, [column.dtype.type for column in columns])
    file.save(tmp_path / "a.pcd", pypcd4.Encoding(encoding))
    cloud = io.read(tmp_path / "a.pcd")
    assert_clouds_equal(cloud, sample_cloud, 1e-9)
    np.testing.assert_allclose(cloud.normals, sample_cloud.normals, atol=1e-6)


def test_pcd_reads_old_header_and_integer_in_float_field(read_content):
    cloud = read_content("a.pcd", f"COLUMNS x y z rgb\r\nPOINTS 1\r\nDATA ascii\r\n1  2\t3 {0xFF0A141E} \r\n")
    assert (cloud.xyz.tolist(), cloud.rgb.tolist()) == ([[1, 2, 3]], [[10, 20, 30]])


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_las_chunks_use_one_colour_scale(name, tmp_path, monkeypatch, assert_clouds_equal):
    file = laspy.create(point_format=2)
    file.x = file.y = file.z = np.arange(100.0)
    file.red = file.green = file.blue = np.array([200] * 60 + [65535] * 40)
    file.write(tmp_path / name)
    monkeypatch.setattr(las, "_BLOCK_BYTES", 26 * 40)
    chunks = list(io.read_chunks(tmp_path / name))
    assert [len(chunk) for chunk in chunks] == [40, 40, 20]
    expected = PointCloud(np.arange(100).repeat(3).reshape(-1, 3), [[1] * 3] * 60 + [[255] * 3] * 40)
    assert_clouds_equal(
        PointCloud(np.vstack([chunk.xyz for chunk in chunks]), np.vstack([chunk.rgb for chunk in chunks])),
        expected,
        1e-9,
    )
    assert_clouds_equal(io.read(tmp_path / name), expected, 1e-9)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("point_format", [0, 3, 7])
@pytest.mark.parametrize("declared_count", [1001, 1100, 400_000_000])
def test_las_rejects_overstated_point_count(name, point_format, declared_count, tmp_path, get_read_error):
    file = laspy.create(point_format=point_format, file_version="1.4")
    file.x, file.y, file.z = np.random.default_rng(0).uniform(0, 99, (3, 1000))
    file.write(tmp_path / name)
    data = bytearray((tmp_path / name).read_bytes())
    struct.pack_into("<Q", data, 247, declared_count)
    assert "truncated" in get_read_error(name, data)


def test_e57_applies_poses_and_requires_colour_in_every_scan(sample_cloud, tmp_path, assert_clouds_equal):
    rotation, translation = Rotation.from_rotvec([0.3, -1.1, 0.7]), np.array([5e5, 4e6, 30])
    position = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), sample_cloud.xyz.T.copy(), strict=True))
    colour = dict(zip(("colorRed", "colorGreen", "colorBlue"), sample_cloud.rgb.T.copy(), strict=True))
    state = {"cartesianInvalidState": np.array([0] * 58 + [1, 2], "b")}
    for name, second_colour in ("both.e57", colour), ("one.e57", {}):
        with pye57.E57(str(tmp_path / name), "w") as file:
            file.write_scan_raw(position | colour, rotation=np.roll(rotation.as_quat(), 1), translation=translation)
            file.write_scan_raw(position | second_colour | state)
    xyz = np.vstack([rotation.apply(sample_cloud.xyz.copy()) + translation, sample_cloud.xyz[:58]])
    assert_clouds_equal(
        io.read(tmp_path / "both.e57"), PointCloud(xyz, np.vstack([sample_cloud.rgb, sample_cloud.rgb[:58]])), 1e-5
    )
    assert_clouds_equal(io.read(tmp_path / "one.e57"), PointCloud(xyz), 1e-5)


def test_ptx_concatenates_transformed_scans(read_content, get_read_error):
    axes = "1\n2\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n"
    first = axes + "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n1 2 3 0.5 10 20 30\n0 0 0 0.5 0 0 0\n"
    rotated = axes + "0 1 0 0\n-1 0 0 0\n0 0 1 0\n100 0 0 1\n0 0 0 0.5 0 0 0\n1 2 3 0.5 40 50 60\n"
    cloud = read_content("a.ptx", first + "\n" + rotated)
    assert (cloud.xyz.tolist(), cloud.rgb.tolist()) == ([[1, 2, 3], [98, 1, 3]], [[10, 20, 30], [40, 50, 60]])
    assert read_content("a.ptx", first + rotated.replace(" 0.5 0 0 0", " 0.5").replace(" 40 50 60", "")).rgb is None
    assert "truncated" in get_read_error("a.ptx", first + rotated.removesuffix("1 2 3 0.5 40 50 60\n"))


@pytest.mark.parametrize("metadata", [False, True])
@pytest.mark.parametrize("keep_order", [False, True])
@pytest.mark.parametrize("faces", [None, np.arange(60).reshape(-1, 3)])
def test_draco_reads_clouds_and_meshes(faces, keep_order, metadata, sample_cloud, read_content, get_read_error):
    options = {"create_metadata": metadata, "preserve_order": keep_order, "quantization_bits": 20}
    data = DracoPy.encode(sample_cloud.xyz, faces, colors=sample_cloud.rgb, **options)
    cloud = read_content("a.drc", data)
    order, expected = np.argsort(cloud.xyz[:, 0]), np.argsort(sample_cloud.xyz[:, 0])
    np.testing.assert_allclose(cloud.xyz[order], sample_cloud.xyz[expected], atol=1e-3)
    np.testing.assert_array_equal(cloud.rgb[order], sample_cloud.rgb[expected])
    if faces is None:
        overstated = data.replace(struct.pack("<I", 60), struct.pack("<I", 400_000_000), 1)
        assert "declares 400,000,000 points" in get_read_error("a.drc", overstated)


def test_npy_and_npz_read_every_array_layout(sample_cloud, tmp_path, assert_clouds_equal):
    rows = np.hstack([sample_cloud.xyz, sample_cloud.rgb / 255])
    structured = np.rec.fromarrays([*sample_cloud.rgb.T, *sample_cloud.xyz.T], names="R,G,B,X,Y,Z")
    for array in rows, rows.T, rows[None], rows[:, None], rows.astype(">f8"), structured:
        np.save(tmp_path / "a.npy", array)
        assert_clouds_equal(io.read(tmp_path / "a.npy"), sample_cloud)
    for arrays in (
        {"arr_0": rows},
        {"points": sample_cloud.xyz, "colors": sample_cloud.rgb, "notes": np.array([{}])},
        {"coord": rows, "labels": np.arange(5)},
        dict(zip(("x", "y", "z", "red", "green", "blue"), rows.T, strict=True)),
    ):
        np.savez_compressed(tmp_path / "a.npz", **arrays)
        assert_clouds_equal(io.read(tmp_path / "a.npz"), sample_cloud)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"points": np.array([{}])}, "pickled"),
        ({"a": np.ones((5, 3)), "b": np.ones((5, 3))}, "named xyz or points"),
        ({"points": np.ones((5, 3)), "rgb": np.ones((4, 3))}, "differ in length"),
        ({"points": np.ones((99, 99))}, "3 to 16 columns"),
    ],
)
def test_npz_rejects_invalid_arrays(arrays, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(PcqaError, match=message):
        io.read(tmp_path / "a.npz")


def test_npy_rejects_pickle(get_read_error):
    assert "not NPY" in get_read_error("a.npy", pickle.dumps(np.ones((5, 3))))


def test_gzipped_mesh_loads_external_texture(tmp_path, read_content):
    Image.new("RGB", (2, 2), (10, 200, 30)).save(tmp_path / "green paint.png")
    (tmp_path / "a.mtl").write_text("newmtl paint\nmap_Kd green paint.png\n")
    text = "mtllib a.mtl\nusemtl paint\nv 0 0 0\nv 1 0 0\nv 0 0.01 0\nvt 0.5 0.5\nf 1/1 2/1 3/1\n"
    assert np.unique(read_content("a.obj.gz", gzip.compress(text.encode())).rgb, axis=0).tolist() == [[10, 200, 30]]


@pytest.mark.parametrize("backend", [laspy.LazBackend.Lazrs, laspy.LazBackend.Laszip])
@pytest.mark.parametrize("point_format", range(11))
def test_laz_reads_every_point_format(point_format, backend, tmp_path, get_read_error):
    count = 50_001 if point_format in (1, 7) else 30  # one chunk holds 50,000
    file = laspy.create(point_format=point_format)
    file.add_extra_dim(laspy.ExtraBytesParams("height", "u2"))
    file.x = file.y = file.z = np.arange(float(count))
    file.write(tmp_path / "a.laz", laz_backend=backend)
    np.testing.assert_allclose(io.read(tmp_path / "a.laz").xyz[:, 2], np.arange(count))
    if point_format >= 6:
        data = bytearray((tmp_path / "a.laz").read_bytes())
        first_layer_size = struct.unpack_from("<I", data, 96)[0] + 8 + file.point_format.size + 4
        struct.pack_into("<I", data, first_layer_size, 4_000_000_000)
        assert "corrupt" in get_read_error("a.laz", data)
