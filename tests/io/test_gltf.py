"""glTF files built from arrays, with expected values from the specification."""

import base64
import csv
import json
import struct

import numpy as np
import pytest
from PIL import Image

from pcqa import PcqaError, io
from pcqa.io import mesh
from pcqa.io.digest import compute_file_digest

QUAD = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]], "f4")
RED, GREEN, BLUE, YELLOW = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]
COMPONENT_TYPES = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}


class GltfBuilder:
    """Writes a GLB file. Its texture, an external file, has red and green above blue and yellow."""

    def __init__(self, directory):
        self.path, self.primitives = directory / "a.glb", []
        Image.fromarray(np.array([[RED, GREEN], [BLUE, YELLOW]], "u1")).save(directory / "the map.png")
        self.root = {"asset": {"version": "2.0"}, "buffers": [], "bufferViews": [], "accessors": []}
        self.root |= {"meshes": [{"primitives": self.primitives}], "nodes": [{"mesh": 0}], "scenes": [{"nodes": [0]}]}
        self.root |= {"images": [{"uri": "the%20map.png"}], "textures": [{"source": 0, "sampler": 0}]}
        self.root |= {"samplers": [{"magFilter": 9728}]}

    def add_view(self, data):
        uri = f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"
        self.root["buffers"].append({"uri": uri, "byteLength": len(data)})
        self.root["bufferViews"].append({"buffer": len(self.root["buffers"]) - 1, "byteLength": len(data)})
        return len(self.root["bufferViews"]) - 1

    def add_accessor(self, array, normalized=False):
        accessor = {"bufferView": self.add_view(array.tobytes()), "count": len(array), "normalized": normalized}
        kind = "SCALAR" if array.ndim == 1 else "MAT4" if array.ndim == 3 else f"VEC{array.shape[1]}"
        self.root["accessors"].append(accessor | {"type": kind, "componentType": COMPONENT_TYPES[array.dtype.name]})
        return len(self.root["accessors"]) - 1

    def add_primitive(self, mode, xyz=QUAD, material=None, **attributes):
        arrays = {"POSITION": xyz} | attributes
        accessors = {name: self.add_accessor(array, name != "JOINTS_0") for name, array in arrays.items()}
        self.primitives.append(primitive := {"mode": mode, "attributes": accessors})
        if material:
            self.root["materials"], primitive["material"] = [material], 0
        return primitive

    def read_cloud(self):
        text = json.dumps(self.root).encode()
        self.path.write_bytes(b"glTF" + struct.pack("<III", 2, 20 + len(text), len(text)) + b"JSON" + text)
        return io.read(self.path)


@pytest.fixture
def builder(tmp_path, monkeypatch):
    monkeypatch.setattr(mesh, "_SAMPLES_PER_SIDE", 100)
    return GltfBuilder(tmp_path)


def create_material(**texture_info):
    return {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0} | texture_info}}


def get_quadrant_colours(cloud):
    centres = QUAD / 2 + [0.25, 0.25, 0]
    return [cloud.rgb[np.linalg.norm(cloud.xyz - centre, axis=1).argmin()].tolist() for centre in centres]


def test_mesh_and_las_inputs_agree_with_their_manifest(shared):
    with open(shared / "inputs" / "manifest.csv") as stream:
        rows = {row["file"]: row for row in csv.DictReader(stream) if row["file"].endswith(("glb", "obj", "las"))}
    errors = {"points_gltfpack_meshopt.glb": "EXT_meshopt_compression", "tex_missing_file.glb": "'gone.png' is missing"}
    for name, message in errors.items():
        with pytest.raises(PcqaError, match=message):
            io.read(shared / "inputs" / rows.pop(name)["file"])
    assert len(rows) == 8
    for name, row in rows.items():
        cloud = io.read(shared / "inputs" / name)
        low, high, rgb = (np.array(row[key].split(), float) for key in ("bbox_min", "bbox_max", "mean_rgb"))
        assert len(cloud) == int(row["points"] or len(cloud)), name
        np.testing.assert_allclose(cloud.get_bounds(), [low, high], atol=2e-4, err_msg=name)
        np.testing.assert_allclose(cloud.rgb.mean(axis=0), rgb, atol=1, err_msg=name)


@pytest.mark.parametrize(("mode", "indices"), [(4, [0, 1, 2, 1, 2, 3]), (5, [0, 1, 2, 3]), (6, [0, 1, 3, 2])])
def test_triangle_modes_cover_the_quad(mode, indices, builder):
    builder.add_primitive(mode)["indices"] = builder.add_accessor(np.array(indices, "u1"))
    cloud = builder.read_cloud()
    np.testing.assert_allclose(np.histogram2d(*cloud.xyz.T[:2], bins=2)[0], 2500, rtol=0.05)
    assert cloud.rgb is None


@pytest.mark.parametrize(
    ("transform", "wrap_mode", "expected"),
    [
        ({}, 10497, [RED, GREEN, BLUE, YELLOW]),
        ({"offset": [1, 0]}, 10497, [RED, GREEN, BLUE, YELLOW]),
        ({"offset": [1, 0]}, 33071, [GREEN, GREEN, YELLOW, YELLOW]),
        ({"offset": [1, -1]}, 33648, [YELLOW, BLUE, GREEN, RED]),
        ({"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.5]}, 33071, [BLUE] * 4),
        ({"offset": [0, 1], "rotation": np.pi / 2, "scale": [1, 0.5]}, 33071, [BLUE, RED, BLUE, RED]),
        ({"texCoord": 0}, 10497, [YELLOW] * 4),
    ],
)
def test_texture_coordinates_are_selected_transformed_and_wrapped(transform, wrap_mode, expected, builder):
    material = create_material(texCoord=1, extensions={"KHR_texture_transform": transform})
    uv = (QUAD[:, :2] * 65535).astype("u2")
    builder.add_primitive(5, material=material, TEXCOORD_0=np.full((4, 2), 200, "u1"), TEXCOORD_1=uv)
    builder.root["samplers"][0] |= {"wrapS": wrap_mode, "wrapT": wrap_mode}
    assert get_quadrant_colours(builder.read_cloud()) == expected


@pytest.mark.parametrize("mode", [0, 5])
@pytest.mark.parametrize(
    ("dtype", "stored", "factor", "expected"),
    [("u1", 128, 1, 128), ("u2", 32768, 1, 188), ("f4", 0.5, 1, 188), ("f4", 128, 1, 128), ("u1", 255, 0.002, 7)],
)
def test_float_and_16_bit_colours_are_linear(mode, dtype, stored, factor, expected, builder):
    material = {"pbrMetallicRoughness": {"baseColorFactor": [factor] * 3 + [1]}}
    builder.add_primitive(mode, material=material, COLOR_0=np.full((4, 3), stored, dtype))
    assert (builder.read_cloud().rgb == expected).all()


def test_points_take_their_colour_from_a_texture(builder):
    builder.add_primitive(0, material=create_material(), TEXCOORD_0=QUAD[:, :2] / 2 + 0.25)
    assert builder.read_cloud().rgb.tolist() == [RED, GREEN, BLUE, YELLOW]


@pytest.mark.parametrize(
    ("alpha_mode", "cutoff", "fraction"), [("OPAQUE", 1, 1), ("MASK", 0.3, 0.5), ("BLEND", 1, 0.75)]
)
def test_transparent_texels_yield_no_points(alpha_mode, cutoff, fraction, builder, tmp_path):
    Image.fromarray(np.array([[[*RED, alpha] for alpha in (0, 50, 100, 255)]], "u1")).save(tmp_path / "the map.png")
    material = create_material() | {"alphaMode": alpha_mode, "alphaCutoff": cutoff}
    builder.add_primitive(5, material=material, TEXCOORD_0=QUAD[:, :2])
    assert len(builder.read_cloud()) == pytest.approx(10_000 * fraction, rel=0.03)


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_and_normalized_positions(has_base, builder):
    builder.add_primitive(0, np.full((3, 3), 127, "i1"))
    indices = {"bufferView": builder.add_view(b"\1"), "componentType": 5121}
    values = {"bufferView": builder.add_view(np.array([-128, -127, 0], "i1").tobytes())}
    builder.root["accessors"][0]["sparse"] = {"count": 1, "indices": indices, "values": values}
    if not has_base:
        del builder.root["accessors"][0]["bufferView"]
    assert builder.read_cloud().xyz.tolist() == [[has_base] * 3, [-1, -1, 0], [has_base] * 3]


def test_node_hierarchy_morph_weights_and_instances(builder):
    builder.add_primitive(0, QUAD[1:2])["targets"] = [{"POSITION": builder.add_accessor(QUAD[1:2] * 2)}]
    instancing = {"attributes": {"TRANSLATION": builder.add_accessor(QUAD[[0, 2]])}}
    builder.root["nodes"] = [
        {"children": [1], "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 7, 1]},
        {"mesh": 0, "weights": [0.5], "scale": [3, 1, 1], "rotation": [0, 0, 0.5**0.5, 0.5**0.5]}
        | {"extensions": {"EXT_mesh_gpu_instancing": instancing}},
        {"mesh": 0},  # in no scene
    ]
    np.testing.assert_allclose(builder.read_cloud().xyz, [[0, 6, 7], [-1, 6, 7]], atol=1e-9)


def test_skin_replaces_the_node_transform(builder):
    joints, weights = np.array([[0, 1, 0, 0]], "u1"), np.array([[0.75, 0.25, 0, 0]], "f4")
    builder.add_primitive(0, QUAD[3:], JOINTS_0=joints, WEIGHTS_0=weights)
    matrices = builder.add_accessor(np.array([np.diag([2, 2, 2, 1])] * 2, "f4"))
    builder.root["skins"] = [{"joints": [1, 2], "inverseBindMatrices": matrices}]
    builder.root["nodes"] = [{"mesh": 0, "skin": 0, "scale": [9, 9, 9]}, {}, {"translation": [0, 0, 4]}]
    del builder.root["scenes"]
    assert builder.read_cloud().xyz.tolist() == [[2, 2, 1]]


def test_draco_primitive_is_decoded(builder):
    draco = pytest.importorskip("DracoPy")
    view = builder.add_view(draco.encode(QUAD, np.array([[0, 1, 2], [1, 3, 2]])))
    primitive = builder.add_primitive(4, QUAD * 0)
    primitive["indices"] = builder.add_accessor(np.zeros(6, "u1"))
    primitive["extensions"] = {"KHR_draco_mesh_compression": {"bufferView": view, "attributes": {"POSITION": 0}}}
    builder.root["extensionsRequired"] = ["KHR_draco_mesh_compression", "KHR_materials_unlit"]
    assert len(builder.read_cloud()) == pytest.approx(10_000, rel=0.03)


@pytest.mark.parametrize(("point_count", "marker_size", "expected"), [(500, 0.01, "400 triangles"), (9, 1, "9 points")])
def test_markers_are_omitted(point_count, marker_size, expected, builder):
    builder.add_primitive(0, np.random.default_rng(0).random((point_count, 3), "f4"))
    builder.add_primitive(1, QUAD * 50)
    for _ in range(200):
        builder.add_primitive(5, QUAD * marker_size)
    cloud = builder.read_cloud()
    assert cloud.warnings[0].startswith(f"omitted {expected} beside")
    assert (len(cloud) == point_count) == (point_count == 500)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"extensionsRequired": ["KHR_texture_basisu", "X_y"]}, "unsupported extension KHR_texture_basisu, X_y"),
        ({"images": [{"uri": "absent.png"}]}, "texture 'absent.png' is missing"),
        ({"images": [{"uri": "data:image/png;base64,AAAA"}]}, r"texture images\[0\] is corrupt"),
        ({"asset": {"version": "1.0"}}, "version is 1.0"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "several parents"),
        ({"nodes": [{"mesh": 3}]}, r"meshes\[3\]"),
        ({"accessors": [None]}, "corrupt"),
    ],
)
def test_invalid_file_names_the_cause(overrides, message, builder):
    builder.add_primitive(5, material=create_material(), TEXCOORD_0=QUAD[:, :2])
    builder.root |= overrides
    with pytest.raises(PcqaError, match=message):
        builder.read_cloud()


def test_files_outside_the_directory_are_not_read(tmp_path):
    (tmp_path / "inner").mkdir()
    Image.new("RGB", (1, 1)).save(outside := tmp_path / "outside.png")
    (tmp_path / "inner" / "link.png").symlink_to(outside)
    builder = GltfBuilder(tmp_path / "inner")
    builder.add_primitive(5, material=create_material(), TEXCOORD_0=QUAD[:, :2])
    for uri in "../outside.png", "a/%2e%2e/../outside.png", str(outside), outside.as_uri(), "link.png":
        builder.root["images"] = [{"uri": uri}]
        with pytest.raises(PcqaError, match="is missing"):
            builder.read_cloud()


def test_digest_of_a_glb_covers_its_external_files(builder, tmp_path):
    builder.add_primitive(0)
    builder.read_cloud()
    digest = compute_file_digest(str(builder.path))
    assert compute_file_digest(str(builder.path)) == digest
    Image.new("RGB", (9, 9)).save(tmp_path / "the map.png")
    assert compute_file_digest(str(builder.path)) != digest
