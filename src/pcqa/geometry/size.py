"""Estimating an object's size, invariant to rotation and robust to outliers."""

from functools import cache
from pathlib import Path

import numpy as np

from pcqa.runtime.jit import compile_kernel

_GRID_SIDE = 128
_SIZE_STEP = 0.005


def compute_object_size(xyz: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """Return the longest side of the minimal oriented bounding box of the connected surface.

    For an upright object this is the side that the rating studies scale to their view. `low` and `high` are the
    corners of the axis-aligned bounding box of `xyz`.
    """
    side = float((high - low).max())
    # The irregular margin keeps voxel boundaries off the cloud's own lattice, where rounding would decide the voxel.
    voxel_size, margin = side / (_GRID_SIDE - 0.7183), 0.3141
    counts = _count_voxel_points(xyz, low - margin * voxel_size, voxel_size)
    voxels = np.argwhere(counts)
    centres = (_select_connected_voxels(voxels, counts[tuple(voxels.T)]) + 0.5 - margin) * voxel_size / side
    centres = np.clip(centres, 0, (high - low) / side).astype(np.float32)
    rotations = _load_rotations()
    extreme_points = _select_extreme_points(np.ascontiguousarray(centres.T), rotations.reshape(-1, 3))
    sides = _refine_box_sides(extreme_points, rotations)
    # Average over boxes of nearly minimal volume, so that the size is continuous when the minimum changes.
    volumes = (sides + 0.05).prod(axis=1)
    fraction = max(0.5, np.average(sides.max(axis=1), weights=(volumes.min() / volumes) ** 30))
    # Quantised, so that the same cloud in another unit gets an identical grid.
    return side * float(np.exp(np.round(np.log(fraction) / _SIZE_STEP) * _SIZE_STEP))


@cache
def _load_rotations() -> np.ndarray:
    """Load the 96 random initial box orientations, float32 (96, 3, 3).

    They are the Q factors of `default_rng(0).normal(size=(96, 3, 3))`, stored because scores depend on them
    and NumPy does not guarantee that stream across releases.
    """
    return np.load(Path(__file__).with_name("box_rotations.npy"))


def _select_connected_voxels(voxels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the voxels with enough neighbours, at the finest scale at which they hold 80% of the points."""
    for shift in range(4):
        is_connected = _has_min_neighbours(voxels >> shift, _GRID_SIDE >> shift)
        if counts[is_connected].sum() >= 0.8 * counts.sum():
            return voxels[is_connected]
    return voxels


@compile_kernel
def _count_voxel_points(xyz: np.ndarray, origin: np.ndarray, voxel_size: float) -> np.ndarray:
    counts = np.zeros((_GRID_SIDE, _GRID_SIDE, _GRID_SIDE), np.int32)
    scale = 1 / voxel_size
    for i in range(len(xyz)):
        x = int((xyz[i, 0] - origin[0]) * scale)
        y = int((xyz[i, 1] - origin[1]) * scale)
        z = int((xyz[i, 2] - origin[2]) * scale)
        counts[x, y, z] += 1
    return counts


@compile_kernel
def _has_min_neighbours(voxels: np.ndarray, width: int) -> np.ndarray:
    occupied = np.zeros((width + 2, width + 2, width + 2), np.uint8)
    for i in range(len(voxels)):
        occupied[voxels[i, 0] + 1, voxels[i, 1] + 1, voxels[i, 2] + 1] = 1
    is_connected = np.ones(len(voxels), np.bool_)
    for _ in range(3):  # repeated, because random clusters of outliers erode one layer at a time
        for i in range(len(voxels)):
            neighbour_count = 0
            for dx in range(3):
                for dy in range(3):
                    for dz in range(3):
                        neighbour_count += occupied[voxels[i, 0] + dx, voxels[i, 1] + dy, voxels[i, 2] + dz]
            is_connected[i] &= neighbour_count >= 5
        for i in range(len(voxels)):
            occupied[voxels[i, 0] + 1, voxels[i, 1] + 1, voxels[i, 2] + 1] = is_connected[i]
    return is_connected


def _select_extreme_points(points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return the `points` (3, n) with the minimum or maximum projection on any of `directions`."""
    projections = (direction @ points for direction in directions)
    return np.ascontiguousarray(points[:, np.unique([(d.argmin(), d.argmax()) for d in projections])])


@compile_kernel(fastmath=True)
def _measure_width(points: np.ndarray, x: float, y: float, z: float) -> float:
    low, high = np.inf, -np.inf
    for i in range(points.shape[1]):
        projection = points[0, i] * x + points[1, i] * y + points[2, i] * z
        low, high = min(low, projection), max(high, projection)
    return high - low


@compile_kernel
def _refine_box_sides(points: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """Return the box sides after a local search from each of `rotations`, about one axis at a time."""
    sides = np.empty((len(rotations), 3))
    for index in range(len(rotations)):
        axes = rotations[index].copy()
        for a in range(3):
            sides[index, a] = _measure_width(points, axes[a, 0], axes[a, 1], axes[a, 2])
        for step in range(72):
            a, b = step % 3, (step + 1) % 3
            angle = 0.5 * 0.66 ** (step // 6) * (1 if step % 6 < 3 else -1)
            c, s = np.cos(angle), np.sin(angle)
            (ax, ay, az), (bx, by, bz) = axes[a], axes[b]
            first = c * ax + s * bx, c * ay + s * by, c * az + s * bz
            second = c * bx - s * ax, c * by - s * ay, c * bz - s * az
            first_width, second_width = _measure_width(points, *first), _measure_width(points, *second)
            if (first_width + 0.05) * (second_width + 0.05) < (sides[index, a] + 0.05) * (sides[index, b] + 0.05):
                sides[index, a], sides[index, b] = first_width, second_width
                for k in range(3):
                    axes[a, k], axes[b, k] = first[k], second[k]
    return sides
