"""Partitioning a cloud into blocks (cubes of a grid) or charts (irregular regions, as in a texture atlas)."""

import numpy as np
from numpy.random import Generator

from pcqa.degrade.fields import generate_smooth_shifts, sample_rotation
from pcqa.geometry import voxels


class Partition:
    """The points of `xyz`, grouped by cubes of side `size` that are aligned with the origin."""

    def __init__(self, xyz: np.ndarray, size: float):
        self.origin = np.floor(np.array([column.min() for column in xyz.T]) / size) * size - min(0.5, size / 2)
        self.order, _, self.starts = voxels.group_by_voxel(xyz, self.origin, float(size))
        self.labels = np.empty(len(xyz), np.intp)
        """The group of each point."""
        self.labels[self.order] = np.repeat(np.arange(len(self)), np.diff(self.starts))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def compute_means(self, values: np.ndarray) -> np.ndarray:
        """Return each group's mean of the per-point `values` (n, d)."""
        return voxels.average_groups(np.ascontiguousarray(values), self.order, self.starts)

    def to_points(self, values: np.ndarray) -> np.ndarray:
        """Return, for each point, its group's row of `values`."""
        return values.take(self.labels, axis=0)

    def fill_with_means(self, values: np.ndarray) -> np.ndarray:
        """Return, for each point, its group's mean of `values` (n, d)."""
        return self.to_points(self.compute_means(values))

    def sample_mask(self, fraction: float, rng: Generator) -> np.ndarray:
        """Return the mask of a random `fraction` of the groups, rounded up."""
        return rng.permutation(len(self)) < fraction * len(self)


def create_charts(xyz: np.ndarray, size: float, rng: Generator) -> Partition:
    """Return a partition into irregular regions about `size` across."""
    return Partition(compute_chart_coordinates(xyz, size, rng), 1)


def compute_chart_coordinates(xyz: np.ndarray, size: float, rng: Generator) -> np.ndarray:
    """Return randomly rotated and warped coordinates, in which a unit cube is a chart about `size` across."""
    return xyz @ (sample_rotation(rng) / size) + 0.22 * generate_smooth_shifts(xyz, 0.7 * size, rng)


def compute_border_distances(xyz: np.ndarray, size: float, rng: Generator) -> np.ndarray:
    """Return each point's approximate distance from the nearest border of random charts about `size` across."""
    coordinates = compute_chart_coordinates(xyz, size, rng).astype(np.float32)
    x, y, z = np.abs(coordinates - np.rint(coordinates)).T
    return size * np.minimum(np.minimum(x, y), z)
