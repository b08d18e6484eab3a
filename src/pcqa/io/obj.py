"""Wavefront OBJ, with its MTL material libraries.

trimesh is not used because it clips colours in 0..255 and ignores textures that it cannot find.
"""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from pcqa.core.cloud import PointCloud, convert_to_8_bit
from pcqa.core.errors import PcqaError
from pcqa.io.external_files import MissingFileError, list_candidate_paths, read_external_file
from pcqa.io.mesh import Scene
from pcqa.io.source import Source
from pcqa.io.surface import CLAMP, REPEAT, WHITE, Sampler, Surface, decode_texture

_DEFAULT_GREY = 0.4
"""The colour of the faces that have none, if others do."""
_MIN_FREE_VERTEX_RATIO = 10
"""The vertices of no face are points if they outnumber the others by this factor, and are otherwise leftovers."""
_MAP_OPTION = r"-(?P<name>[a-zA-Z]+)(?P<values>(?:\s+[-+.\d][-+.\deE]*(?=\s)){1,3}|\s+\S+)\s+"


@dataclass
class _Material:
    diffuse: list[float] | None = None
    texture_name: str | None = None
    offset: tuple[float, ...] = 0, 0
    scale: tuple[float, ...] = 1, 1
    wrap: int = REPEAT


@dataclass
class _FaceLines:
    """The `f` statements of one material."""

    lines: list[bytes]
    preceding_counts: list[tuple[int, int]]
    """The number of `v` and `vt` statements before each line, from which negative indices count."""


def read_scene(source: Source) -> Scene:
    text, scene = _normalise_text(source.stream.read()), Scene()
    position_lines, uv_lines, groups = _split_statements(text)
    if not position_lines:
        return scene
    xyz, rgb = _parse_vertices(position_lines)
    uv = _parse_rows(uv_lines, 2, "vt")
    materials = _read_materials(source.original_path, text, scene.warnings) if groups else {}
    get_texture = cache(partial(_read_texture, source.original_path))
    is_free = np.ones(len(xyz), bool)
    for name, group in groups.items():
        faces, uv_faces = _parse_faces(group, len(xyz), len(uv))
        is_free[faces] = False
        material = materials.get(name, _Material())
        face_uv, tint, texture = np.zeros((len(faces), 3, 2)), np.ones((len(faces), 3, 3), np.float32), WHITE
        if material.texture_name and (uv_faces >= 0).any():
            face_uv = np.vstack([uv * material.scale + material.offset, [0, 0]])[uv_faces]
            texture = get_texture(material.texture_name)
        elif rgb is not None:
            tint[:] = rgb[faces] / 255
        else:
            tint[:] = np.clip(material.diffuse or _DEFAULT_GREY, 0, 1)
        surface = Surface(xyz[faces], face_uv, tint, texture, Sampler(material.wrap, material.wrap, min_alpha=0))
        scene.add_surface(surface, len(faces) // 2, texture is not WHITE or rgb is not None or bool(material.diffuse))
    if is_free.sum() > _MIN_FREE_VERTEX_RATIO * (~is_free).sum():
        scene.points.append(PointCloud(xyz[is_free], None if rgb is None else rgb[is_free]))
    return scene


def list_external_files(source: Source) -> list[str]:
    text, path = _normalise_text(source.stream.read()), source.original_path
    textures = [material.texture_name for material in _read_materials(path, text, []).values() if material.texture_name]
    libraries = [name for line in _find_library_lines(text) for name in (line, *line.split())]
    return [candidate for name in dict.fromkeys(libraries + textures) for candidate in list_candidate_paths(path, name)]


def _normalise_text(data: bytes) -> bytes:
    """Remove a byte-order mark and line continuations, and start each line with a line feed."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.decode("utf-16").encode()
    data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return b"\n" + re.sub(rb"\\\n(?![a-zA-Z#])", b" ", data)


def _split_statements(text: bytes) -> tuple[list[bytes], list[bytes], dict[bytes, _FaceLines]]:
    """Return the arguments of the `v` and `vt` statements, and the faces by material name."""
    positions: list[bytes] = []
    uv: list[bytes] = []
    groups: dict[bytes, _FaceLines] = defaultdict(lambda: _FaceLines([], []))
    material_name = b""
    for keyword, arguments in re.findall(rb"\n[ \t]*(vt?|f|usemtl)[ \t]+([^\n]*)", text):
        if keyword == b"v":
            positions.append(arguments)
        elif keyword == b"f":
            group = groups[material_name]
            group.lines.append(arguments.partition(b"#")[0])
            group.preceding_counts.append((len(positions), len(uv)))
        elif keyword == b"vt":
            uv.append(arguments)
        else:
            material_name = b" ".join(arguments.split())
    return positions, uv, groups


def _parse_rows(lines: list[bytes], width: int, keyword: str) -> np.ndarray:
    """Return the first `width` numbers of each line. The v of a texture coordinate is optional."""
    try:
        return np.loadtxt(lines, usecols=range(width), ndmin=2) if lines else np.empty((0, width))
    except ValueError as error:
        if keyword == "vt" and width == 2:
            return _parse_rows([line.partition(b"#")[0] + b" 0 0" for line in lines], 3, keyword)[:, :2]
        raise PcqaError(f"invalid or truncated {keyword!r} statement: {error}") from error


def _parse_vertices(lines: list[bytes]) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the positions, and the colours if every vertex has one."""
    try:
        rows = _parse_rows(lines, 6, "v")
    except PcqaError:
        return _parse_rows(lines, 3, "v"), None
    return rows[:, :3], convert_to_8_bit(rows[:, 3:])


def _parse_faces(group: _FaceLines, position_count: int, uv_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the position and texture indices of the triangles of each polygon's fan. -1 means no texture index."""
    corner_counts = np.array([len(line.split()) for line in group.lines])
    indices = _parse_corners(b" ".join(group.lines), corner_counts.sum())
    if (indices < 0).any():
        indices += (indices < 0) * (np.repeat(group.preceding_counts, corner_counts, axis=0) + 1)
    indices -= 1
    if not uv_count:
        indices[:, 1] = -1
    if ((indices < (0, -1)) | (indices >= (position_count, uv_count))).any():
        raise PcqaError(f"a face has an index outside the {position_count:,} 'v' or {uv_count:,} 'vt' statements")
    first_corners = np.repeat(corner_counts.cumsum() - corner_counts, corner_counts)
    last_corners = np.flatnonzero(np.arange(len(indices)) - first_corners >= 2)
    triangles = indices[np.column_stack([first_corners[last_corners], last_corners - 1, last_corners])]
    return triangles[..., 0], triangles[..., 1]


def _parse_corners(text: bytes, corner_count: int) -> np.ndarray:
    """Return the first two indices of each `v`, `v/vt`, `v//vn` or `v/vt/vn`, with 0 for an absent one."""
    numbers = np.fromstring(text.replace(b"//", b"/0/").replace(b"/", b" "), np.int64, sep=" ")
    if len(numbers) == corner_count:
        return np.column_stack([numbers, np.zeros_like(numbers)])
    if len(numbers) == 3 * corner_count or (len(numbers) == 2 * corner_count and not re.search(rb"/-?\d*/", text)):
        return numbers.reshape(corner_count, -1)[:, :2]
    return np.array([[int(index or 0) for index in (corner + b"/").split(b"/")[:2]] for corner in text.split()])


def _find_library_lines(text: bytes) -> list[str]:
    return list(dict.fromkeys(os.fsdecode(line).strip() for line in re.findall(rb"\n[ \t]*mtllib[ \t]+(.+)", text)))


def _read_materials(path: str, text: bytes, warnings: list[str]) -> dict[bytes, _Material]:
    materials: dict[bytes, _Material] = {}
    for line in _find_library_lines(text):
        # The line is one name with spaces, or several names.
        names = [name for name in dict.fromkeys([line, *line.split()]) if _load_library(path, name, materials)]
        if not names:
            warnings.append(f"the material library {line!r} is missing, so its colours and textures are not used")
    return materials


def _load_library(path: str, name: str, materials: dict[bytes, _Material]) -> bool:
    """Add the library's materials to `materials`, and return whether it exists."""
    try:
        text = _normalise_text(read_external_file(path, name, "material library"))
    except MissingFileError:
        return False
    material = _Material()
    for keyword, arguments in re.findall(rb"(?i)\n[ \t]*(newmtl|kd|map_kd)[ \t]+(.+)", text):
        if keyword.lower() == b"newmtl":
            material = materials[b" ".join(arguments.split())] = _Material()
        elif keyword.lower() == b"map_kd":
            _parse_texture_map(os.fsdecode(arguments).strip(), material)
        elif re.match(rb"[-+.\d]", arguments):  # not `spectral` or `xyz`
            material.diffuse = ([float(value) for value in arguments.partition(b"#")[0].split()] * 3)[:3]
    return True


def _parse_texture_map(arguments: str, material: _Material) -> None:
    while option := re.match(_MAP_OPTION, arguments):
        values, arguments = option["values"].split(), arguments[option.end() :]
        if option["name"] == "o":
            material.offset = (*map(float, values), 0)[:2]
        elif option["name"] == "s":
            material.scale = (*map(float, values), 1)[:2]
        elif option["name"] == "clamp":
            material.wrap = CLAMP if values == ["on"] else REPEAT
    material.texture_name = arguments.strip('"')


def _read_texture(path: str, name: str) -> np.ndarray:
    return decode_texture(read_external_file(path, name, "texture"), repr(name))
