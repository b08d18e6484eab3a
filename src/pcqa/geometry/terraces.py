"""Depth terraces: the parallel planes to which a depth camera rounds its points."""

from typing import NamedTuple

import numpy as np

from pcqa.geometry.grid import sort_lexically
from pcqa.geometry.morton import find_run_starts
from pcqa.geometry.neighbours import KDTree
from pcqa.geometry.normals import compute_local_shape

_NEIGHBOUR_COUNT = 9
_MIN_FLAT_FRACTION = 0.12
_FLATNESS_LIMITS = (1e-6, 1e-5), (1e-6, 0.02), (6e-3, 0.02)
"""For exact planes, rounded ones and slightly noisy ones: a flat neighbourhood's largest fraction of variance along its
normal, and a terrace's smallest half thickness as a fraction of the neighbourhood's radius."""
_MIN_LEVEL_POINTS = 8
_MIN_LEVEL_COUNT = 3.5


class Terraces(NamedTuple):
    axis: np.ndarray
    """The unit normal of the planes."""
    steps: np.ndarray
    """For each row, the distance between adjacent planes; 0 for a point on none."""


def find_terraces(tree: KDTree, sample: KDTree) -> Terraces | None:
    """Return the terraces of the distinct points `tree`, if it has any. `sample` holds a few thousand of its points."""
    rows, squared = tree.query_nearest(sample, _NEIGHBOUR_COUNT)
    variances, normals = compute_local_shape(tree.nodes.xyz, rows)
    radius = float(np.sqrt(np.median(squared[:, -1])))
    for max_variance, min_tolerance in _FLATNESS_LIMITS:
        is_flat = (variances[:, 2] < max_variance) & (variances[:, 1] > 0.1)
        if is_flat.mean() < _MIN_FLAT_FRACTION:
            continue
        flat_normals = normals[is_flat]
        alignment = np.abs(flat_normals[:: len(flat_normals) // 64 + 1] @ flat_normals.T) > 1 - 5 * max_variance
        is_flat[is_flat] = alignment[alignment.sum(axis=1).argmax()]
        if is_flat.mean() < _MIN_FLAT_FRACTION:
            continue
        tolerance = radius * max(min_tolerance, 4 * np.median(np.abs(variances[is_flat, 2])) ** 0.5)
        axis = _estimate_axis(normals[is_flat], 0.1 * max_variance**0.5)
        if terraces := _measure_terraces(tree, axis, tolerance, rows[is_flat], _MIN_FLAT_FRACTION * len(sample)):
            return terraces
    return None


def _estimate_axis(normals: np.ndarray, precision: float) -> np.ndarray:
    """Return the median of `normals`. A component under `precision` is 0, as depth is usually a coordinate."""
    axis = np.median(normals * np.sign(normals @ normals[0])[:, None], axis=0)
    axis[np.abs(axis) < precision] = 0
    return axis * np.sign(axis[np.abs(axis).argmax()]) / np.linalg.norm(axis)


def _measure_terraces(
    tree: KDTree, axis: np.ndarray, tolerance: float, flat_rows: np.ndarray, min_flat_count: float
) -> Terraces | None:
    """Return the terraces along `axis`, if enough of the neighbourhoods `flat_rows` lie on a series of them."""
    depths = axis @ tree.nodes.xyz[:, : len(tree)]
    levels, counts = _find_levels(depths, tolerance)
    if len(levels) < _MIN_LEVEL_COUNT or counts.sum() < len(tree) / 2:
        return None
    indices = np.searchsorted((levels[1:] + levels[:-1]) / 2, depths)
    # A face of a box on a lattice is flat too, but has many times the points of the adjacent planes.
    padded = np.pad(counts, 1)
    flat_levels = indices[flat_rows[np.ptp(indices[flat_rows], axis=1) == 0, 0]]
    flat_levels = flat_levels[np.maximum(padded[:-2], padded[2:])[flat_levels] > 0.25 * counts[flat_levels]]
    if len(flat_levels) < min_flat_count:
        return None
    if 1 / ((np.bincount(flat_levels) / len(flat_levels)) ** 2).sum() < _MIN_LEVEL_COUNT:
        return None
    # The median ignores the gap between a foreground and a background.
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(np.diff(levels), (3, 2), "reflect"), 5)
    return Terraces(axis, np.median(windows, axis=1)[indices] * (np.abs(depths - levels[indices]) <= tolerance))


def _find_levels(depths: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending values that many `depths` have, and their counts."""
    depths = np.sort(depths)
    bounds = find_run_starts(np.append(0, np.cumsum(np.diff(depths) > tolerance / 2)))
    starts, stops = bounds[:-1], bounds[1:]
    is_level = (stops - starts >= _MIN_LEVEL_POINTS) & (depths[stops - 1] - depths[starts] < 4 * tolerance)
    return depths[(starts + stops) // 2][is_level], (stops - starts)[is_level]


def dither_terraces(tree: KDTree, terraces: Terraces) -> np.ndarray:
    """Return the points of `tree`, each moved to a pseudo-random depth within its step. That joins the terraces."""
    shifts = np.empty(len(tree))
    shifts[sort_lexically(list(tree.xyz.T))] = np.random.PCG64(0).random_raw(len(tree)) / 2.0**64 - 0.5
    return tree.xyz + (shifts * terraces.steps)[:, None] * terraces.axis
