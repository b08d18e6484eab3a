import gzip
import struct

import numpy as np
import plyfile
import pytest

from pcqa import PointCloud, io

XYZ = "property float x\nproperty float y\nproperty float z\n"


def make_header(encoding, body):
    return f"ply\nformat {encoding} 1.0\n{body}end_header\n".encode()


def format_colour_properties(type_name):
    return "".join(f"property {type_name} {name}\n" for name in ("red", "green", "blue"))


@pytest.mark.parametrize("seed", range(24))
def test_ply_reads_any_property_order_type_and_encoding(seed, tmp_path, assert_clouds_equal):
    rng = np.random.default_rng(seed)
    expected = PointCloud(rng.integers(0, 100, (20, 3)), rng.integers(0, 256, (20, 3)))
    colour_type, scale = [("u1", 1), ("u2", 257), ("u2", 256), ("f4", 1 / 255), ("f8", 1), ("i4", 1)][seed % 6]
    type_names = ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]
    columns = {name: expected.xyz[:, i].astype(rng.choice(type_names)) for i, name in enumerate("xyz")}
    for i, name in enumerate(("red", "green", "blue")):
        columns[name] = (expected.rgb[:, i] * float(scale)).astype(colour_type)
    columns["alpha"] = np.full(20, 255, "u1")
    order = list(rng.permutation(list(columns)))
    vertex = plyfile.PlyElement.describe(np.rec.fromarrays([columns[n] for n in order], names=order), "vertex")
    faces = np.empty(3, [("vertex_indices", "O")])
    faces["vertex_indices"] = [np.arange(corners, dtype="i4") for corners in (3, 5, 4)]
    elements = [vertex, plyfile.PlyElement.describe(faces, "face", {"vertex_indices": "u2"})]
    text, byte_order = [(True, "="), (False, "<"), (False, ">"), (False, ">")][seed // 6]
    plyfile.PlyData(elements[:: rng.choice([1, -1])], text, byte_order).write(str(tmp_path / "a.ply"))
    assert_clouds_equal(io.read(tmp_path / "a.ply"), expected)


def test_ply_skips_vertex_list_properties(read_content):
    count = 70_000  # more than one block
    body = f"element vertex {count}\nproperty float x\nproperty list uint8 uint32 views\n" + XYZ[17:]
    rows = [struct.pack(f"<fB{i % 4}Iff", i, i % 4, *range(i % 4), 2, 3) for i in range(count)]
    cloud = read_content("a.ply.gz", gzip.compress(make_header("binary_little_endian", body) + b"".join(rows), 1))
    np.testing.assert_array_equal(cloud.xyz, [[i, 2, 3] for i in range(count)])
    text = make_header("ascii", body.replace(str(count), "2")) + b"1 2 7 7 2 3\n4 0 5 6\n"
    assert read_content("b.ply", text).xyz.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_ply_data_may_start_with_line_feed(line_end, read_content):
    start = make_header("binary_little_endian", "element vertex 1\n" + XYZ.replace("float", "uchar"))
    assert read_content("a.ply", start.replace(b"\n", line_end) + b"\n\r\n").xyz.tolist() == [[10, 13, 10]]


def test_ply_reads_non_standard_headers_and_rows(read_content):
    body = "comment café end_header\nelement vertex 2\nproperty float X\nproperty float Y\nproperty float Z\n"
    body += "property int64 scalar_Original cloud index\n"
    cloud = read_content("a.ply", b"\xef\xbb\xbf" + make_header("ascii", body) + b"1,5\t2  3 0 \r\n\r\n4 5 6 1")
    assert cloud.xyz.tolist() == [[1.5, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(("type_name", "level"), [("uchar", 1), ("ushort", 1), ("float", 255)])
def test_ply_property_type_determines_colour_scale(type_name, level, read_content):
    cloud = read_content(
        "a.ply",
        make_header("ascii", f"element vertex 1\n{XYZ}{format_colour_properties(type_name)}") + b"0 0 0 1 0 1\n",
    )
    assert cloud.rgb.tolist() == [[level, 0, level]]


def test_ply_drops_all_zero_normals(read_content):
    body = f"element vertex 1\n{XYZ}{XYZ.replace('float ', 'float n')}property ushort refc\n"
    cloud = read_content("a.ply", make_header("ascii", body) + b"1 2 3 0 0 0 40000\n")
    assert cloud.normals is None
    assert cloud.reflectance.tolist() == [40000]


def test_ply_decodes_compressed_splats(read_content):
    bounds = "".join(f"property float {end}_{axis}\n" for end in ("min", "max") for axis in "xyzrgb")
    packed = "".join(f"property uint packed_{name}\n" for name in ("position", "rotation", "scale", "color"))
    data = make_header("binary_little_endian", f"element chunk 2\n{bounds}element vertex 257\n{packed}")
    data += struct.pack("<12f", 0, 0, 0, 0, 0, 0, 2047, 1023, 2047, 1, 1, 1)
    data += struct.pack("<12f", -1, -2, -3, 0.2, 0.2, 0.2, 1, 2, 3, 0.6, 0.6, 0.6)
    data += struct.pack("<4I", 5 << 21 | 6 << 11 | 7, 0, 0, 0x0A141EFF) * 256
    cloud = read_content("a.compressed.ply", data + struct.pack("<4I", 2047 << 21, 0, 0, 0x00FF00FF))
    np.testing.assert_allclose(cloud.xyz[-2:], [[5, 6, 7], [1, -2, -3]])
    assert cloud.rgb[-2:].tolist() == [[10, 20, 30], [51, 153, 51]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"solid cube\n", "not a valid PLY file"),
        (b"ply\nformat ascii 1.0\nelement vert", "unterminated header"),
        (make_header("ascii", "element face 0\n"), "no vertex element"),
        (make_header("ascii", f"element vertex 0\n{XYZ}"), "no points"),
        (make_header("ascii", f"element vertex -1\n{XYZ}"), "declares -1 points"),
        (make_header("ascii", f"element vertex 1\n{XYZ[:34]}") + b"1 2\n", "no x, y and z"),
        (make_header("ascii", f"element vertex 2\n{XYZ}") + b"1.0 2.0 3.0\n", "declares 2 points and has fewer"),
        (make_header("ascii", f"element vertex 2\n{XYZ}") + b"1 2 3\n4 5", "truncated or corrupt: line 9"),
        (make_header("ascii", f"element vertex 1\n{XYZ}") + b"1 two 3\n", "line 8: 'two' is not a number"),
        (make_header("ascii", f"element vertex 1\n{XYZ}") + b"nan nan nan\n", "NaN or infinite"),
        (
            make_header("ascii", f"element vertex 1\n{XYZ}{format_colour_properties('uchar')}") + b"1 2 3 .5 0 0\n",
            "declares uint8",
        ),
        (make_header("binary_big_endian", f"element vertex 2\n{XYZ}") + bytes(23), "truncated"),
        (make_header("binary", f"element vertex 1\n{XYZ}") + bytes(12), "format 'binary'"),
    ],
)
def test_ply_errors_state_the_cause(content, message, get_read_error):
    assert message in get_read_error("a.ply", content)


@pytest.mark.parametrize("corner_counts", [(), (3, 3), (3, 4), (4, 3)])
@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian"])
def test_ply_body_must_match_header(encoding, corner_counts, read_content, get_read_error):
    if encoding == "ascii":
        body = "1 2 3\n" * 3 + "".join(f"{count}{' 1' * count}\n" for count in corner_counts)
    else:
        body = struct.pack("<3f", 1, 2, 3) * 3 + b"".join(bytes([count, *[1] * 4 * count]) for count in corner_counts)
    body = body.encode() if encoding == "ascii" else body
    faces = f"element face {len(corner_counts)}\nproperty list uchar int vertex_indices\n"
    header = make_header(encoding, f"element vertex 3\n{XYZ}{faces}")
    for padding in b"", b"\r\n \n", b"\n" if encoding == "ascii" else bytes(9):
        assert read_content("a.ply", header + body + padding).xyz.tolist() == [[1, 2, 3]] * 3
    assert "header" in get_read_error("a.ply", header.replace(b"vertex 3", b"vertex 2") + body)
    assert "longer than the header" in get_read_error("a.ply.gz", gzip.compress(header + body + body))


def test_ply_rejects_repeated_property_only_if_it_is_used(read_content, get_read_error):
    def make_file(name):
        return make_header("ascii", f"element vertex 1\n{XYZ}{f'property float {name}\n' * 2}") + b"1 2 3 4 5\n"

    assert read_content("a.ply", make_file("label")).xyz.tolist() == [[1, 2, 3]]
    assert read_content("a.ply", make_file("intensity")).reflectance.tolist() == [4]
    assert "two properties are named z" in get_read_error("a.ply", make_file("z"))
