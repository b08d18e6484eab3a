"""The geometry of a glTF 2.0 scene, in its default pose.

trimesh is not used because it ignores `normalized`, sparse accessors, samplers and texture transforms.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import round_to_uint8
from pcqa.core.errors import PcqaError
from pcqa.io import limits
from pcqa.io.gltf_document import Document, Json
from pcqa.io.gltf_material import IMAGE_EXTENSIONS, Material, read_material, read_texture_coordinates
from pcqa.io.mesh import Scene
from pcqa.io.rotation import to_rotation_matrix
from pcqa.io.source import Source
from pcqa.io.surface import Surface, encode_srgb, sample_texels

_POINTS, _TRIANGLES, _TRIANGLE_STRIP = 0, 4, 5
"""Primitive modes. 1 to 3 are lines, and 6 is a triangle fan."""
_INSTANCING = "EXT_mesh_gpu_instancing"
_SUPPORTED_EXTENSIONS = (
    *("KHR_mesh_quantization", "KHR_texture_transform", "KHR_draco_mesh_compression", "KHR_node_visibility"),
    *(_INSTANCING, *IMAGE_EXTENSIONS),
    # These prefixes affect lighting, metadata or the scene's origin, and not the shape or the base colour.
    *("KHR_materials_", "KHR_lights_", "EXT_lights_", "KHR_xmp", "KHR_animation_", "CESIUM_RTC"),
)


def read_scene(source: Source) -> Scene:
    document, scene = Document(source), Scene()
    lines: list[PointCloud] = []
    required = document.root.get("extensionsRequired", ())
    if unsupported := [name for name in required if not name.startswith(_SUPPORTED_EXTENSIONS)]:
        raise PcqaError(
            f"the file requires the unsupported extension {', '.join(unsupported)}: export it without, "
            "for example without mesh or texture compression"
        )
    get_material = cache(partial(read_material, document))
    transforms = dict(_iter_node_transforms(document))
    element_count = 0
    for node, transform in _iter_mesh_nodes(document, transforms):
        mesh = document.get_item("meshes", node["mesh"])
        for primitive in mesh["primitives"]:
            if "POSITION" not in primitive["attributes"]:
                continue
            document.decompress_primitive(primitive)
            vertices = _read_morphed_positions(document, primitive, node.get("weights") or mesh.get("weights", []))
            indices = _read_indices(document, primitive, len(vertices))
            material, mode = get_material(primitive.get("material")), primitive.get("mode", _TRIANGLES)
            for xyz in _iter_instances(document, node, primitive["attributes"], vertices, transform, transforms):
                limits.check_count(element_count := element_count + len(indices))
                if mode >= _TRIANGLES:
                    faces = _to_triangles(indices, mode)
                    surface = _create_surface(document, primitive["attributes"], material, xyz, faces)
                    scene.add_surface(surface, len(xyz), material.has_colour or "COLOR_0" in primitive["attributes"])
                else:
                    points = _create_points(document, primitive, material, xyz, indices)
                    (scene.points if mode == _POINTS else lines).append(points)
    if not scene.points and not scene.surfaces:
        scene.points = lines
    return scene


def _iter_node_transforms(document: Document) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the index and the world matrix of each visible node of the default scene, depth first."""
    nodes = document.root.get("nodes", [])
    if document.root.get("scenes"):
        roots = document.get_item("scenes", document.root.get("scene", 0)).get("nodes", [])
    else:
        roots = sorted(set(range(len(nodes))).difference(*(node.get("children", ()) for node in nodes)))
    stack, visited = [(index, np.eye(4)) for index in reversed(roots)], set()
    while stack:
        index, parent_transform = stack.pop()
        node = document.get_item("nodes", index)
        if index in visited:
            raise PcqaError(f"nodes[{index}] has several parents; expected the nodes to form trees")
        visited.add(index)
        if node.get("extensions", {}).get("KHR_node_visibility", {}).get("visible", True):
            yield index, (transform := parent_transform @ _compose_transform(node))
            stack += [(child, transform) for child in reversed(node.get("children", []))]


def _iter_mesh_nodes(document: Document, transforms: dict[int, np.ndarray]) -> Iterator[tuple[Json, np.ndarray]]:
    if not document.root.get("nodes"):  # a library of meshes
        yield from (({"mesh": index}, np.eye(4)) for index in range(len(document.root.get("meshes", ()))))
    for index, transform in transforms.items():
        if "mesh" in (node := document.get_item("nodes", index)):
            yield node, transform


def _compose_transform(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    x, y, z, w = node.get("rotation", (0, 0, 0, 1))
    transform = np.eye(4)
    transform[:3, :3] = to_rotation_matrix(w, x, y, z) * node.get("scale", 1)
    transform[:3, 3] = node.get("translation", 0)
    return transform


def _apply_transform(transform: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    return xyz if np.array_equal(transform, np.eye(4)) else xyz @ transform[:3, :3].T + transform[:3, 3]


def _read_morphed_positions(document: Document, primitive: Json, weights: list[float]) -> np.ndarray:
    xyz = document.read_floats(primitive["attributes"]["POSITION"])
    for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
        if weight and "POSITION" in target:
            xyz += weight * document.read_floats(target["POSITION"])
    return xyz


def _iter_instances(
    document: Document,
    node: Json,
    attributes: Json,
    xyz: np.ndarray,
    transform: np.ndarray,
    transforms: dict[int, np.ndarray],
) -> Iterator[np.ndarray]:
    """Yield the vertices in world coordinates, once for each instance."""
    instancing = node.get("extensions", {}).get(_INSTANCING, {}).get("attributes", {})
    if "skin" in node and "JOINTS_0" in attributes:
        yield _apply_skin(document, document.get_item("skins", node["skin"]), attributes, xyz, transforms)
    elif instancing:
        columns = [document.read_floats(index) for index in instancing.values()]
        for values in zip(*columns, strict=True):
            instance = dict(zip(map(str.lower, instancing), values, strict=True))
            yield _apply_transform(transform @ _compose_transform(instance), xyz)
    else:
        yield _apply_transform(transform, xyz)


def _apply_skin(
    document: Document, skin: Json, attributes: Json, xyz: np.ndarray, transforms: dict[int, np.ndarray]
) -> np.ndarray:
    """The joints replace the node's transform. Quantised files keep their scale in the inverse bind matrices."""
    matrices = np.array([transforms.get(joint, np.eye(4)) for joint in skin["joints"]])
    if "inverseBindMatrices" in skin:
        matrices @= document.read_floats(skin["inverseBindMatrices"])[: len(matrices)].reshape(-1, 4, 4).mT
    homogeneous, skinned = np.column_stack([xyz, np.ones(len(xyz))]), np.zeros((len(xyz), 4))
    for name in (name for name in attributes if name.startswith("JOINTS_")):
        joints = document.read_stored_values(attributes[name])
        weights = document.read_floats(attributes[name.replace("JOINTS", "WEIGHTS")])
        for joint, weight in zip(joints.T, weights.T, strict=True):
            skinned += weight[:, None] * np.matvec(matrices[np.where(weight, joint, 0)], homogeneous)
    return skinned[:, :3] / skinned[:, 3:]


def _read_indices(document: Document, primitive: Json, vertex_count: int) -> np.ndarray:
    if "indices" not in primitive:
        return np.arange(vertex_count)
    indices = document.read_stored_values(primitive["indices"])[:, 0]
    if len(indices) and indices.max() >= vertex_count:
        raise PcqaError(f"a primitive has the index {indices.max():,} and only {vertex_count:,} vertices")
    return indices


def _to_triangles(indices: np.ndarray, mode: int) -> np.ndarray:
    """The winding order does not matter for sampling."""
    if mode == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    first = indices[:-2] if mode == _TRIANGLE_STRIP else indices[:1].repeat(len(indices[2:]))
    return np.column_stack([first, indices[1:-1], indices[2:]])


def _read_vertex_colours(document: Document, attributes: Json) -> tuple[np.ndarray, bool]:
    """Return `COLOR_0` in 0..1, and whether it is linear. Exporters of scans write sRGB in 8-bit colours."""
    stored = document.read_stored_values(attributes["COLOR_0"])[:, :3]
    if stored.dtype.kind != "f":
        return stored / np.float32(np.iinfo(stored.dtype).max), stored.dtype.itemsize > 1
    colours = np.nan_to_num(stored, posinf=0, neginf=0)
    # Floats in 0..255 violate the specification, and come from 8-bit sRGB.
    is_unit_range = np.count_nonzero(colours > 2) <= np.count_nonzero(colours) / 2
    return (colours if is_unit_range else colours / 255).clip(0, 1), bool(is_unit_range)


def _create_surface(
    document: Document, attributes: Json, material: Material, xyz: np.ndarray, faces: np.ndarray
) -> Surface:
    uv, tint, is_linear = np.zeros((len(faces), 3, 2)), np.ones((len(faces), 3, 3), np.float32), False
    if material.texture_info:
        uv = read_texture_coordinates(document, attributes, material.texture_info)[faces]
    if "COLOR_0" in attributes:
        colours, is_linear = _read_vertex_colours(document, attributes)
        tint = colours.astype(np.float32)[faces]
    return Surface(xyz[faces], uv, tint, material.texture, material.sampler, is_linear)


def _create_points(
    document: Document, primitive: Json, material: Material, xyz: np.ndarray, indices: np.ndarray
) -> PointCloud:
    attributes, texels = primitive["attributes"], material.texture[0]
    rows = indices if "indices" in primitive else slice(None)
    if material.texture_info:
        uv = read_texture_coordinates(document, attributes, material.texture_info)[rows]
        texels = sample_texels(material.texture, material.sampler, uv)
    rgb = texels[:, :3] if material.texture_info else None
    if "COLOR_0" in attributes:
        stored = document.read_stored_values(attributes["COLOR_0"])
        if stored.dtype == np.uint8 and (texels == 255).all():
            rgb = stored[rows, :3]
        else:
            colours, is_linear = _read_vertex_colours(document, attributes)
            rgb = round_to_uint8(texels[:, :3] * (encode_srgb(colours) if is_linear else colours)[rows])
    return PointCloud(xyz[rows], None if rgb is None else rgb.copy())
