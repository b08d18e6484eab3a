"""Procedural scenes for simulated sensors: objects, rooms, rock and landscapes with vegetation. Z is up, in metres."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pcqa.datasets.derived import procedural_shapes, procedural_textures
from pcqa.degrade.fields import generate_smooth_noise, sample_rotation
from pcqa.degrade.sensors.scene import Scene
from pcqa.io import mesh
from pcqa.io.surface import Surface

_SHAPE_GENERATORS = (
    procedural_shapes.generate_assembly,
    procedural_shapes.generate_low_poly,
    procedural_shapes.generate_box,
)
_STREET_SIZES = np.array([[4.2, 1.8, 1.5], [0.2, 0.2, 7], [15, 0.1, 1.4], [40, 0.06, 0.06]])
"""A car, a pole, a fence and a wire."""
_Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def generate_textures(meshes: Sequence[list[Surface]], rng: Generator) -> list[np.ndarray]:
    """Return the large textures of `meshes`, and half as many procedural ones."""
    real = [part.texture for surfaces in meshes for part in surfaces if min(part.texture.shape[:2]) >= 256]
    return real + [procedural_textures.generate_texture(real, rng) for _ in range(min(len(real) // 2 + 1, 32))]


class SceneGenerator:
    """Generates scenes from `meshes`, and from shapes with `textures`."""

    def __init__(self, meshes: Sequence[list[Surface]], textures: Sequence[np.ndarray], rng: Generator):
        self.meshes, self.textures, self.rng = meshes, textures, rng

    def generate_object(self) -> Scene:
        """Return one object of size 1 that stands on the origin."""
        return Scene(self._generate_object(np.zeros(3), 1))

    def generate_boards(self) -> Scene:
        """Return up to four perpendicular boards, as in furniture."""
        rng, boxes = self.rng, []
        for _ in range(rng.integers(1, 5)):
            size = rng.permutation([1, rng.uniform(0.3, 1), sample_log_uniform(rng, 0.01, 0.2)])
            boxes.append(self._create_box(rng.uniform(-0.4, 0.4, 3), size, 0))
        return Scene([self._create_surface(np.concatenate(boxes), 1)])

    def generate_rock(self) -> Scene:
        """Return a rough patch of side 2, or a boulder."""
        rng, side = self.rng, 220
        u, v = np.meshgrid(*[np.linspace(-1, 1, side)] * 2)
        if rng.random() < 0.5:
            vertices, up = np.dstack([u, v, 0 * u]), np.array([0, 0, 1])
        else:
            ring = np.cos(v * np.pi / 2)
            up = np.dstack([ring * np.cos(u * np.pi), ring * np.sin(u * np.pi), np.sin(v * np.pi / 2)])
            vertices = up * rng.uniform(0.3, 0.7, 3) + [0, 0, 0.3]
        heights = self._generate_relief(vertices, 0.6, 0.025, sample_log_uniform(rng, 0.02, 0.16))
        return Scene([self._create_surface(procedural_shapes.triangulate_grid(vertices + heights[..., None] * up), 2)])

    def generate_room(self) -> Scene:
        """Return a furnished room with space for a sensor above the origin."""
        rng = self.rng
        half = rng.uniform(2, [5, 4])
        surfaces = [self._create_surface(self._create_box(np.zeros(3), [*(2 * half), rng.uniform(2.4, 4)], 0), 4)]

        def sample_site() -> np.ndarray:
            site = rng.uniform(-half, half)
            return np.append(site * max(1, 1.8 / np.linalg.norm(site)), 0)

        for _ in range(rng.integers(5, 16)):  # cupboards, tables and shelves
            position, size = sample_site(), rng.uniform(0.3, [2, 1, 1.8])
            angle = float(rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]))
            boxes = [self._create_box(position, size, angle)]
            if rng.random() < 0.5:
                boxes = [self._create_box(position + size * [0, 0, 1], [*size[:2], rng.uniform(0.02, 0.06)], angle)]
                for corner in (-0.45, -0.45, 0), (-0.45, 0.45, 0), (0.45, -0.45, 0), (0.45, 0.45, 0):
                    leg = position + (size * corner) @ _create_yaw(angle)
                    boxes.append(self._create_box(leg, [0.05, 0.05, size[2]], angle))
            for _ in range(rng.integers(0, 6)):  # clutter
                top = position + (size * [*rng.uniform(-0.4, 0.4, 2), 1]) @ _create_yaw(angle)
                boxes.append(self._create_box(top, rng.uniform(0.03, 0.3, 3), rng.uniform(0, np.pi)))
            surfaces.append(self._create_surface(np.concatenate(boxes), 2))
        for _ in range(rng.integers(3, 9)):
            surfaces += self._generate_object(sample_site(), rng.uniform(0.5, 1.8))
        if rng.random() < 0.7:
            return Scene(surfaces)
        plant = self._generate_crown(sample_site() + np.array([0, 0, 1]), np.full(3, 0.5), 0.06, 1)
        return Scene([self._create_surface(plant, 2), *surfaces], 1)

    def generate_landscape(self, radius: float) -> Scene:
        """Return terrain from -`radius` to `radius`, at height 0 near the origin, with buildings, trees and poles."""
        rng, area = self.rng, 4 * radius**2
        vertices = np.dstack([*np.meshgrid(*[np.linspace(-radius, radius, 101)] * 2), np.zeros((101, 101))])
        vertices[..., 2] = self._generate_relief(vertices, radius, radius / 25, sample_log_uniform(rng, 0.003, 0.06))
        vertices[..., 2] -= vertices[50, 50, 2]
        sites = vertices.reshape(-1, 3)
        sites = sites[np.hypot(sites[:, 0], sites[:, 1]) > 6]
        surfaces, solids = [self._create_surface(procedural_shapes.triangulate_grid(vertices), radius)], []
        for site in rng.choice(sites, 1 + int(area * rng.choice([0, 1, 1]) * rng.uniform(0, 2.5e-3))):
            size, angle = rng.uniform([5, 5, 3], [25, 14, 16]), rng.uniform(0, np.pi)
            solids.append(self._create_box(site - [0, 0, 1], size, angle, float(rng.choice([0, rng.uniform(1, 5)]))))
        for site in rng.choice(sites, 1 + int(area * rng.uniform(0, 3e-3))):
            size = _STREET_SIZES[rng.integers(len(_STREET_SIZES))]
            solids.append(self._create_box(site + np.array([0, 0, 7]) * (size[2] < 0.1), size, rng.uniform(0, np.pi)))
        for site in rng.choice(sites, rng.integers(0, 3)):
            surfaces += self._generate_object(site, rng.uniform(3, 15))
        tree_count, leaves = 1 + int(area * sample_log_uniform(rng, 5e-4, 0.025)), []
        woods = sites[generate_smooth_noise(sites, radius / 2, rng) > rng.uniform(-2, 0)]
        leaf_size = max(0.08, np.sqrt(tree_count) / 40)  # bounds the number of triangles
        for site in rng.choice(woods if len(woods) else sites, tree_count):
            height = rng.uniform(0.6, 3) if rng.random() < 0.3 else rng.uniform(5, 24)
            axes = np.minimum(height * rng.uniform(0.2, 0.5), [5, 5, 9])
            centre = site + np.array([0, 0, height - axes[2]])
            leaves.append(self._generate_crown(centre, axes, min(leaf_size, height / 15), rng.uniform(0.5, 3)))
            solids.append(self._create_box(site, [height / 50, height / 50, height - axes[2]], 0))
        foliage, built = (self._create_surface(np.concatenate(parts), radius) for parts in (leaves, solids))
        return Scene([foliage, built, *surfaces], 1)

    def _generate_object(self, position: np.ndarray, size: float) -> list[Surface]:
        rng = self.rng
        if self.meshes and rng.random() < 0.75:
            surfaces = self.meshes[int(rng.integers(len(self.meshes)))]
        else:
            parts = _SHAPE_GENERATORS[rng.integers(len(_SHAPE_GENERATORS))](rng)
            surfaces = [self._create_surface(corners, 1000) for corners, _ in parts]
        low, high = mesh.compute_mesh_bounds(surfaces)
        transform = _Y_UP_TO_Z_UP * np.exp(rng.normal(0, 0.15, 3)) @ _create_yaw(rng.uniform(0, 2 * np.pi))
        transform *= size / (high - low).max()
        offset = position - ((low + high) / 2 * [1, 0, 1] + low * [0, 1, 0]) @ transform
        return [
            replace(part, corners=(part.corners.reshape(-1, 3) @ transform + offset).reshape(-1, 3, 3))
            for part in surfaces
        ]

    def _generate_relief(self, vertices: np.ndarray, max_size: float, min_size: float, slope: float) -> np.ndarray:
        """Return fractal heights, in which each octave has about this `slope`. Some have creases."""
        heights, is_creased = np.zeros(vertices.shape[:2]), self.rng.random() < 0.4
        for size in np.geomspace(max_size, min_size, 5):
            noise = generate_smooth_noise(vertices.reshape(-1, 3), size, self.rng).reshape(heights.shape)
            heights += slope * size * (1.5 * np.abs(noise) if is_creased else noise)
        return heights

    def _generate_crown(self, centre: np.ndarray, axes: np.ndarray, leaf_size: float, opacity: float) -> np.ndarray:
        """Return the leaves of a tree, in clumps. Their area is `opacity` times that of its shadow, from any side."""
        rng = self.rng
        count = int(opacity * 4 * axes[0] * axes[2] / leaf_size**2) + 1
        clumps = rng.normal(size=(rng.integers(8, 80), 3))
        clumps *= rng.random((len(clumps), 1)) ** 0.25 / np.linalg.norm(clumps, axis=1, keepdims=True)
        clumps[:, :2] *= 1 - rng.choice([0, 0.5]) * (1 + clumps[:, 2:])  # a conifer tapers
        positions = rng.choice(clumps, count) + rng.normal(0, rng.uniform(0.05, 0.16), (count, 3))
        offsets = rng.uniform(-leaf_size, leaf_size, (count, 3, 3)) * 1.3
        return (centre + positions * axes)[:, None] + offsets

    def _create_box(
        self, position: np.ndarray, size: Sequence[float] | np.ndarray, angle: float, ridge: float = 0
    ) -> np.ndarray:
        """Return the triangles of a box that stands on `position`, with a roof of height `ridge`."""
        profile = np.array([[-0.5, 0], [-0.5, 1], [0, 1 + ridge / size[2]], [0.5, 1], [0.5, 0], [-0.5, 0]])
        rings = [np.column_stack([np.full(6, x), profile * [scale, 1]]) for x, scale in _BOX_RINGS]
        return procedural_shapes.triangulate_grid(np.array(rings) * size @ _create_yaw(angle) + position)

    def _create_surface(self, corners: np.ndarray, size: float) -> Surface:
        """Project a random texture onto the triangles, which span about `size`."""
        projection = sample_rotation(self.rng)[:, :2] * sample_log_uniform(self.rng, 0.05, 2) / size
        uv = (corners.reshape(-1, 3) @ projection).reshape(-1, 3, 2) + self.rng.random(2)
        texture = self.textures[int(self.rng.integers(len(self.textures)))]
        return Surface(corners, uv, np.broadcast_to(np.float32(1), corners.shape), texture)


_BOX_RINGS = (-0.5, 0), (-0.5, 1), (0.5, 1), (0.5, 0)
"""The position and the width of each cross-section. Those without width close the ends."""


def _create_yaw(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
