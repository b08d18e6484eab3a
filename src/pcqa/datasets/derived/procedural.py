"""Procedural contents. With only a few dozen real contents, a network learns to recognise each of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.context import VIEW_PIXELS
from pcqa.datasets.derived import procedural_shapes, procedural_textures
from pcqa.datasets.derived.references import sample_detail_steps, sample_grid_side, voxelise_surfaces
from pcqa.degrade.fields import generate_smooth_noise
from pcqa.io import mesh
from pcqa.io.surface import Surface

type _Meshes = Sequence[list[Surface]]

_AREA_RANGE = 3e5, 1.3e6
"""In square voxels. Slim objects are as useful for training as bulky ones, and much faster to process."""
_MIN_CROSS_SECTION_SCALE = 0.5
_MIN_TEXTURE_SIDE = 256


def generate_content(meshes: _Meshes, rng: Generator) -> PointCloud:
    """Return a reference: one of `meshes` deformed and recoloured, or a random shape with their textures."""
    grid_side = sample_grid_side(rng)
    area, surfaces = np.exp(rng.uniform(*np.log(_AREA_RANGE))), None
    while surfaces is None:
        if uses_real_mesh := meshes and rng.random() < 0.6:
            candidate = _deform_surfaces(meshes[int(rng.integers(len(meshes)))], rng)
        else:
            candidate = _generate_surfaces(procedural_shapes.generate_assembly, meshes, rng)
        surfaces = _scale_to_area(candidate, area)
    if uses_real_mesh:
        surfaces = [replace(s, texture=procedural_textures.augment_texture(s.texture, rng)) for s in surfaces]
    if rng.random() < 0.6:
        surfaces = _shade_surfaces(surfaces, rng)
    return voxelise_surfaces(surfaces, grid_side, sample_detail_steps(rng), int(rng.integers(2**32)))


def generate_low_poly(meshes: _Meshes, rng: Generator) -> PointCloud:
    """Return a reference with large facets, which a model would otherwise classify as codec artefacts."""
    surfaces = _generate_surfaces(procedural_shapes.generate_low_poly, meshes, rng)
    return voxelise_surfaces(surfaces, sample_grid_side(rng), steps=(), seed=0)


def generate_box(meshes: _Meshes, rng: Generator) -> PointCloud:
    """Return a reference with planar faces, whose ghost surfaces a model would otherwise classify as thin plates."""
    surfaces = _generate_surfaces(procedural_shapes.generate_box, meshes, rng)
    return voxelise_surfaces(surfaces, sample_grid_side(rng), sample_detail_steps(rng), seed=0)


def _deform_surfaces(surfaces: list[Surface], rng: Generator) -> list[Surface]:
    orientation = procedural_shapes.sample_orientation(rng.random() >= 0.6, rng)
    transform = np.diag(np.exp(rng.normal(0, 0.25, 3))) @ orientation
    return [replace(part, corners=part.corners @ transform) for part in surfaces]


def _generate_surfaces(
    generate_shape: Callable[[Generator], list[procedural_shapes.Part]], meshes: _Meshes, rng: Generator
) -> list[Surface]:
    """Generate a shape, and map random textures onto its parts."""
    largest_textures = (max((part.texture for part in surfaces), key=np.size) for surfaces in meshes)
    real_textures = [texture for texture in largest_textures if min(texture.shape[:2]) >= _MIN_TEXTURE_SIDE]
    textures = [procedural_textures.generate_texture(real_textures, rng) for _ in range(rng.integers(1, 3))]
    voxels_per_texel = np.exp(rng.uniform(np.log(0.7), np.log(4)))
    surfaces = []
    for corners, unwrapped in generate_shape(rng):
        texture, rotation = textures[rng.integers(len(textures))], np.linalg.qr(rng.normal(size=(2, 2)))[0]
        uv = unwrapped @ rotation if rng.random() < 0.5 else unwrapped
        uv = uv / (voxels_per_texel * len(texture)) + rng.random(2)
        surface = Surface(corners, uv, np.ones(corners.shape, np.float32), texture)
        has_area = surface.compute_areas() > 1e-6  # a closed end has degenerate triangles
        surfaces.append(Surface(corners[has_area], uv[has_area], surface.tint[has_area], texture))
    return surfaces


def _scale_to_area(surfaces: list[Surface], area: float) -> list[Surface] | None:
    """Scale to a length of 1000 and shrink the cross-section to about `area`. Return None if that is out of range."""
    low, high = mesh.compute_mesh_bounds(surfaces)
    is_longest = np.arange(3) == np.argmax(high - low)
    for cross_section_scale in np.geomspace(1, _MIN_CROSS_SECTION_SCALE, 4):
        scale = np.where(is_longest, 1, cross_section_scale) * VIEW_PIXELS / (high - low).max()
        scaled = [replace(part, corners=part.corners * scale) for part in surfaces]
        if sum(part.compute_areas().sum() for part in scaled) < 1.2 * area:
            return scaled
    return None


def _shade_surfaces(surfaces: list[Surface], rng: Generator) -> list[Surface]:
    """Add the soft shading that is baked into a photographed object's colours."""
    amplitude, wavelength, seed = rng.uniform(0.03, 0.18), rng.uniform(120, 600), rng.integers(2**32)
    shaded = []
    for part in surfaces:
        noise = generate_smooth_noise(part.corners.reshape(-1, 3), wavelength, np.random.default_rng(seed))
        shaded.append(replace(part, tint=part.tint * np.clip(1 + amplitude * noise, 0.3, None).reshape(-1, 3, 1)))
    return shaded
