"""Procedural shapes: revolved, extruded and bent parts, faceted or smooth, solid or hollow."""

import numpy as np
from numpy.random import Generator

from pcqa.degrade.fields import generate_smooth_shifts, sample_rotation

type Part = tuple[np.ndarray, np.ndarray]
"""The corners (triangles, 3, 3) of a part, and their unwrapped coordinates (triangles, 3, 2)."""


def generate_assembly(rng: Generator) -> list[Part]:
    """Return 1 to 8 attached parts. The first has a length of 1000."""
    is_axis_aligned, is_faceted = rng.random() < 0.5, rng.random() < 0.3
    parts: list[Part] = []
    for index in range(rng.choice([1, 1, 2, 3, 5, 8])):
        length = 1000 if index == 0 else rng.uniform(120, 750)
        vertices = _generate_vertex_grid(length, is_faceted, rng) @ sample_orientation(is_axis_aligned, rng)
        if index:
            parent_corners = parts[rng.integers(index)][0]
            vertices += parent_corners[rng.integers(len(parent_corners)), 0]
        parts.append(_make_part(vertices))
    return parts


def generate_low_poly(rng: Generator) -> list[Part]:
    """Return 1 or 2 bulky parts with facets as large as those of a low-rate codec."""
    parts = []
    for index in range(rng.choice([1, 1, 2])):
        row_count, column_count = int(rng.integers(7, 24)), int(rng.integers(7, 28))
        height, radius = _sample_profile(row_count, rng)
        angle, depth = np.linspace(0, 2 * np.pi, column_count + 1), rng.uniform(0.4, 1)
        radius = radius[:, None] / radius.max() * rng.uniform(130, 330)
        z = np.maximum(radius * np.sin(angle), rng.choice([-1e9, -1e9, 0])) * depth  # a bound of 0 halves the part
        vertices = np.dstack(np.broadcast_arrays(radius * np.cos(angle), 1000 * height[:, None], z))
        vertices += generate_smooth_shifts(vertices, 120, rng) * rng.uniform(0, 10)
        vertices = vertices @ sample_orientation(rng.random() < 0.6, rng) * (rng.uniform(0.3, 0.5) if index else 1)
        parts.append(_make_part(vertices + rng.normal(0, 120, 3) * index))
    return parts


def generate_box(rng: Generator) -> list[Part]:
    """Return a box or a cylinder, with sharp or rounded edges and planar or slightly curved faces."""
    polar, azimuth = np.meshgrid(np.linspace(0, np.pi, 161), np.linspace(0, 2 * np.pi, 241), indexing="ij")
    section, height = np.dstack([np.cos(azimuth), np.sin(azimuth)]) * np.sin(polar)[..., None], np.cos(polar)
    sharpness = int(rng.choice([12, 40, 200]))
    radius = np.linalg.norm(section, 2 if rng.random() < 0.2 else sharpness, axis=2)
    norm = np.linalg.norm([radius, height], sharpness, axis=0)
    vertices = np.dstack([section, height]) / norm[..., None] * [*rng.uniform([110, 25], [350, 160]), 500]
    vertices += generate_smooth_shifts(vertices, 300, rng) * rng.choice([0, rng.uniform(0, 4)])
    return [_make_part(vertices @ sample_orientation(rng.random() < 0.7, rng))]


def sample_orientation(is_axis_aligned: bool, rng: Generator) -> np.ndarray:
    """Return a random permutation of the axes, or else a random rotation."""
    return np.eye(3)[rng.permutation(3)] if is_axis_aligned else sample_rotation(rng)


def _make_part(vertices: np.ndarray) -> Part:
    return triangulate_grid(vertices), triangulate_grid(_unwrap_grid(vertices))


def _generate_vertex_grid(length: float, is_faceted: bool, rng: Generator) -> np.ndarray:
    """Return vertices (row_count, column_count, 3): a profile swept over a rounded or angular cross-section."""
    row_count, column_count = rng.integers(7, 36, 2) if is_faceted else rng.integers(50, 160, 2)
    column_count = column_count // 4 * 4 + 1
    height, radius = _sample_profile(row_count, rng)
    angle = np.linspace(0, 2 * np.pi, column_count) + np.pi / 4
    squareness = int(rng.choice([2, 2, 2, 3, 6, 60]))
    section = np.column_stack([np.cos(angle), np.sin(angle)])
    section /= np.linalg.norm(section, squareness, axis=1, keepdims=True)
    if rng.random() < 0.25 and not is_faceted:
        section *= 1 + rng.uniform(0.02, 0.15) * np.sin(rng.integers(3, 16) * angle)[:, None]
    semi_axes = length * rng.uniform(0.06, 0.3) * np.array([1, rng.choice([1, rng.uniform(0.04, 1)])])
    rings = radius[:, None, None] * section * semi_axes
    vertices = np.dstack([rings[..., 0], np.repeat(height[:, None], column_count, 1) * length, rings[..., 1]])
    if rng.random() < 0.6:
        for wavelength in 500, 150, 50:
            vertices += generate_smooth_shifts(vertices, wavelength, rng) * wavelength * rng.uniform(0, 0.33) ** 2
    return vertices


def _sample_profile(count: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return heights from -0.5 to 0.5 and radii near 1: closed at both ends, or open with an inner wall."""
    height = -np.cos(np.linspace(0, np.pi, count)) / 2
    knots = np.exp(rng.normal(0, rng.choice([0, 0.15, 0.4]), rng.integers(2, 9)))
    radius = np.interp(height, np.linspace(-0.5, 0.5, len(knots)), knots)
    roundness = rng.choice([2, 2, 4, 12, 200])
    radius *= np.maximum(1 - np.abs(2 * height) ** roundness, 0) ** (1 / roundness)
    if rng.random() < 0.25:
        rim_index, thickness = int(count * rng.uniform(0.5, 0.9)), rng.uniform(0.02, 0.15)
        height, radius = height[:rim_index], radius[:rim_index]
        inner_height = np.maximum(height, height[0] + thickness / 6)
        return np.r_[height, inner_height[::-1]], np.r_[radius, radius[::-1] * (1 - thickness)]
    return height, radius


def _unwrap_grid(grid: np.ndarray) -> np.ndarray:
    """Return the arc lengths of the grid lines as 2D coordinates, so that a texture roughly keeps its scale."""
    lengths = [np.linalg.norm(np.diff(grid, axis=axis, prepend=grid.take([0], axis)), axis=2) for axis in (0, 1)]
    return np.dstack(np.broadcast_arrays(lengths[0].mean(axis=1).cumsum()[:, None], lengths[1].mean(axis=0).cumsum()))


def triangulate_grid(grid: np.ndarray) -> np.ndarray:
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.concatenate([np.stack(corners, 2) for corners in ((a, b, c), (a, c, d))]).reshape(-1, 3, grid.shape[2])
