"""Converting a scene of meshes and points to one dense cloud."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io.source import open_source
from pcqa.io.surface import WHITE, Surface, encode_srgb, sample_surface
from pcqa.runtime.files import StrPath

_SAMPLES_PER_SIDE = 1100
"""Slightly above the view's resolution, so that sampling does not limit the score."""
_MAX_SAMPLES = 8_000_000
_MAX_MARKER_AREA = 0.1
"""As a fraction of the squared diagonal of the points' bounding box."""
_MIN_CLOUD_POINTS = 100


@dataclass
class Scene:
    """The content of a mesh file, in world coordinates."""

    surfaces: list[Surface] = field(default_factory=list)
    points: list[PointCloud] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    vertex_count: int = 0
    """The approximate number of vertices of the surfaces."""
    has_surface_colour: bool = False

    def add_surface(self, surface: Surface, vertex_count: int, has_colour: bool) -> None:
        """Add the finite triangles of `surface`, unless they have no area."""
        self.vertex_count += vertex_count
        if not (np.isfinite(surface.corners).all() and np.isfinite(surface.uv).all()):
            rows = np.isfinite(surface.corners).all(axis=(1, 2))
            uv = np.nan_to_num(surface.uv[rows], posinf=0, neginf=0)
            surface = replace(surface, corners=surface.corners[rows], uv=uv, tint=surface.tint[rows])
        if surface.compute_areas().sum() > 0:
            self.surfaces.append(surface)
            self.has_surface_colour |= has_colour

    def require_surfaces(self) -> list[Surface]:
        if not self.surfaces:
            raise PcqaError("the mesh has no surface: its faces are missing or have no area")
        return self.surfaces


def convert_scene(scene: Scene) -> PointCloud:
    """Return the scene's points or a dense sample of its surfaces, whichever is not a set of markers."""
    points = _concatenate_points(scene.points)
    if len(points) and (not scene.surfaces or _are_surfaces_markers(scene, points)):
        cloud, triangle_count = points, sum(len(surface.corners) for surface in scene.surfaces)
        if triangle_count:
            cloud.warnings.append(f"omitted {triangle_count:,} triangles beside the points, as markers")
    elif scene.surfaces or scene.vertex_count:
        cloud = _sample_surfaces(scene.require_surfaces())
        cloud.rgb = cloud.rgb if scene.has_surface_colour else None
        if len(points):
            cloud.warnings.append(f"omitted {len(points):,} points beside the mesh, as markers")
    else:
        cloud = points
    cloud.warnings += scene.warnings
    return cloud


def from_trimesh(source: Any) -> PointCloud:
    """Convert a trimesh mesh or scene, as if it were read from a file."""
    scene = Scene()
    for geometry in source.dump() if hasattr(source, "dump") else [source]:
        if len(getattr(geometry, "faces", ())):
            scene.add_surface(_to_surface(geometry), len(geometry.vertices), _has_colour(geometry))
        elif len(geometry.vertices) and not hasattr(geometry, "entities"):  # a path has entities
            colours = np.asarray(getattr(geometry, "colors", ()))
            scene.points.append(PointCloud(geometry.vertices, colours[:, :3] if len(colours) else None))
    return convert_scene(scene)


def read_surfaces(path: StrPath) -> list[Surface]:
    """Return the surfaces of a mesh file that have a non-zero area."""
    from pcqa.io import mesh_file

    with open_source(path, on_disk=True) as source:
        return mesh_file.read_scene(source).require_surfaces()


def compute_mesh_bounds(surfaces: list[Surface]) -> tuple[np.ndarray, np.ndarray]:
    """Return the minimum and maximum corners of the bounding box."""
    corners = np.concatenate([surface.corners.reshape(-1, 3) for surface in surfaces])
    return corners.min(axis=0), corners.max(axis=0)


def compute_sample_spacing(surfaces: list[Surface], samples_a_side: float, most_samples: int) -> float:
    """Return the longest bounding-box side over `samples_a_side`, increased to give at most `most_samples`."""
    low, high = compute_mesh_bounds(surfaces)
    area = sum(surface.compute_areas().sum() for surface in surfaces)
    return max((high - low).max() / samples_a_side, np.sqrt(area / most_samples))


def _concatenate_points(clouds: list[PointCloud]) -> PointCloud:
    """Keep the colour if all but a few points, such as markers, have one. Those become white."""
    if len(clouds) < 2:
        return clouds[0] if clouds else PointCloud(np.empty((0, 3)))
    xyz = np.concatenate([cloud.xyz for cloud in clouds])
    has_colour = sum(len(cloud) for cloud in clouds if cloud.rgb is None) < len(xyz) / 100
    colours = [np.full((len(cloud), 3), 255, np.uint8) if cloud.rgb is None else cloud.rgb for cloud in clouds]
    points = PointCloud(xyz, np.concatenate(colours) if has_colour else None)
    points.dropped = sum(cloud.dropped for cloud in clouds)
    return points


def _are_surfaces_markers(scene: Scene, points: PointCloud) -> bool:
    """Reconstructions draw cameras beside their points, and meshes may have landmarks. Two of three signs decide."""
    low, high = points.get_bounds()
    area = sum(surface.compute_areas().sum() for surface in scene.surfaces)
    is_small = area < _MAX_MARKER_AREA * ((high - low) ** 2).sum()
    return sum([bool(is_small), len(points) > scene.vertex_count, len(points) >= _MIN_CLOUD_POINTS]) >= 2


def _sample_surfaces(surfaces: list[Surface]) -> PointCloud:
    cloud = sample_surface(surfaces, compute_sample_spacing(surfaces, _SAMPLES_PER_SIDE, _MAX_SAMPLES))
    # Snap the extreme samples to the mesh's bounding box, which the sampling lattice does not reach.
    for column, low, high in zip(cloud.xyz.T, *compute_mesh_bounds(surfaces), strict=True):
        for row, bound in (column.argmin(), low), (column.argmax(), high):
            if abs(column[row] - bound) < (high - low) / 100:
                column[row] = bound
    return cloud


def _has_colour(geometry: Any) -> bool:
    material = getattr(geometry.visual, "material", None)
    image = getattr(material, "image", None)
    # trimesh substitutes a grey 2x2 texture for a missing material.
    is_placeholder = image is not None and image.size == (2, 2) and image.getpixel((0, 0)) == (100, 100, 100, 255)
    return bool(geometry.visual.defined) and not is_placeholder


def _to_surface(mesh: Any) -> Surface:
    vertices, faces, visual = np.asarray(mesh.vertices, np.float64), np.asarray(mesh.faces), mesh.visual
    uv, texture = np.zeros((len(vertices), 2)), WHITE
    if visual.kind == "texture":
        texture, factor = _decode_material(visual.material)
        if visual.uv is not None and len(visual.uv) == len(vertices):
            uv = np.asarray(visual.uv, np.float64)
        vertex_colours = np.asarray(visual.vertex_attributes.get("color", np.ones((len(vertices), 3))))
        max_value = np.iinfo(vertex_colours.dtype).max if vertex_colours.dtype.kind == "u" else 1
        tint = (vertex_colours[:, :3] / max_value * factor)[faces]
    elif visual.kind == "face":
        tint = np.repeat(visual.face_colors[:, None, :3] / 255, 3, axis=1)
    else:
        tint = visual.vertex_colors[faces, :3] / 255
    return Surface(vertices[faces], uv[faces], tint.astype(np.float32), texture)


def _decode_material(material: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the RGBA texture and the sRGB factor that multiplies it."""
    if hasattr(material, "baseColorTexture"):
        image, linear_factor = material.baseColorTexture, material.baseColorFactor
        factor = np.ones(3) if linear_factor is None else encode_srgb(linear_factor[:3] / 255)
    else:
        image = material.image
        factor = material.diffuse[:3] / 255 if image is None else np.ones(3)
    if image is None:
        return WHITE, factor
    texture = np.array(image.convert("RGBA"))
    if getattr(material, "alphaMode", None) != "MASK":
        texture[..., 3] = 255
    return texture, factor
