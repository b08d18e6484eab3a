"""Separating a cloud from its far outliers, with NumPy alone.

The *core* is the box that trims 1% of the distinct points from each end of each axis. A point is a far outlier if it
lies outside the core by more than half of the core's longest side.
"""

import numpy as np

from pcqa.geometry.gaps import find_gaps
from pcqa.geometry.repeats import find_distinct_rows

type Bounds = tuple[np.ndarray, np.ndarray]

_SAMPLE_STRIDE = 13
_NEAR_REPEAT_DISTANCE = 1 / 200
"""As a fraction of the occupied size. In a cloud with distant parts, closer points count as one."""


def compute_inlier_bounds(xyz: np.ndarray) -> Bounds:
    """Return the minimum and maximum corner of the points `xyz` (n, 3) that are not far outliers."""
    return select_inliers(xyz)[1]


def select_inliers(xyz: np.ndarray) -> tuple[np.ndarray | slice, Bounds]:
    """Return the rows that are not far outliers, as a slice if that is all of them, and their bounding box."""
    rows: np.ndarray | slice = slice(None)
    inliers, bounds = xyz, _compute_bounds(xyz)
    if limits := _find_exceeded_limits(xyz, bounds):
        rows = np.flatnonzero(is_in_bounds(xyz, *limits))
        inliers = xyz.take(rows, axis=0)
        bounds = _compute_bounds(inliers)
    if gaps := find_gaps(inliers, *bounds):
        step = _NEAR_REPEAT_DISTANCE * gaps.occupied_side
        if limits := _find_exceeded_limits(np.rint((inliers - bounds[0]) / step) * step + bounds[0], bounds):
            rows = np.arange(len(xyz))[rows][is_in_bounds(inliers, *limits)]
            bounds = _compute_bounds(xyz.take(rows, axis=0))
    return rows, bounds


def is_in_bounds(xyz: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return whether each point lies in the closed box from `low` to `high`."""
    return np.logical_and.reduce([(column >= low[axis]) & (column <= high[axis]) for axis, column in enumerate(xyz.T)])


def _find_exceeded_limits(xyz: np.ndarray, bounds: Bounds) -> Bounds | None:
    """Return the box outside which points are far outliers, or None if it contains `bounds`."""
    # With the whole cloud's trim count, a subset's core lies inside the cloud's, so it can rule out outliers cheaply.
    for points in xyz[::_SAMPLE_STRIDE], xyz:
        distinct = points[find_distinct_rows(points)]
        trim_count = _compute_trim_count(len(distinct if points is xyz else xyz))
        if 2 * trim_count < len(distinct):
            low, high = _compute_limits(distinct, trim_count)
            if (low <= bounds[0]).all() and (high >= bounds[1]).all():
                return None
    return None if (low == high).all() else (low, high)  # a core of one point gives no scale


def _compute_bounds(xyz: np.ndarray) -> Bounds:
    return np.array([column.min() for column in xyz.T]), np.array([column.max() for column in xyz.T])


def _compute_trim_count(point_count: int) -> int:
    return max(point_count // 100, min(16, point_count // 10))


def _compute_limits(xyz: np.ndarray, trim_count: int) -> Bounds:
    """Return the core, expanded by half of its longest side."""
    low, high = np.empty(3), np.empty(3)
    for axis in range(3):
        column = xyz[:, axis].copy()
        for bound, rank in (low, trim_count), (high, len(xyz) - 1 - trim_count):
            column.partition(rank)
            bound[axis] = column[rank]
    margin = (high / 2 - low / 2).max()
    with np.errstate(over="ignore"):
        return low - margin, high + margin
