"""Finding and closing the empty space between distant parts of a cloud, with NumPy alone."""

import math
from typing import NamedTuple

import numpy as np

_MAX_GAP_COUNT = 64
_MIN_RELATIVE_LENGTH = 2
"""A gap is more than this many times as long as the cloud is without its gaps."""
_RELATIVE_MARGIN = 0.05
_SAMPLE_SIZE = 4096


class Gaps(NamedTuple):
    """Intervals of the axes that contain no point."""

    intervals: tuple[tuple[int, float, float], ...]
    """The axis, the start and the stop of each, in descending order."""
    occupied_side: float
    """The longest side of the bounding box without the gaps."""


def find_gaps(xyz: np.ndarray, low: np.ndarray, high: np.ndarray) -> Gaps | None:
    """Return the gaps in `xyz` (n, 3), whose bounding box is `low` to `high`, or None if it has none."""
    if len(xyz) <= _MAX_GAP_COUNT or max(-low.min(), high.max()) > 1e300:  # differences could overflow
        return None
    # A subset occupies less than the cloud does, so a sample rules out gaps in nearly all clouds.
    sample = np.vstack([low, high, xyz[:: len(xyz) // _SAMPLE_SIZE + 1]])
    sample_lengths = np.sort(np.diff(np.sort(sample.T)))
    if sample_lengths[:, :-_MAX_GAP_COUNT].sum(axis=1).max() * (1 + _MIN_RELATIVE_LENGTH) >= (high - low).max():
        return None
    candidates, sides = [], high - low
    for axis in range(3):
        values = np.sort(xyz[:, axis])
        lengths = np.diff(values)
        longest = np.argpartition(lengths, -_MAX_GAP_COUNT)[-_MAX_GAP_COUNT:]
        candidates += [(axis, float(values[index]), float(values[index + 1])) for index in longest]
    candidates.sort(key=lambda interval: interval[1] - interval[2])
    min_side = 1e-12 * sides.max()  # a lattice or a few points have only rounding error between gaps
    for count, (axis, start, stop) in enumerate(candidates[:_MAX_GAP_COUNT], 1):
        sides[axis] -= stop - start
        if min_side < sides.max() < (stop - start) / _MIN_RELATIVE_LENGTH:
            return Gaps(tuple(sorted(candidates[:count], reverse=True)), float(sides.max()))
    return None


def close_gaps(xyz: np.ndarray, gaps: Gaps) -> np.ndarray:
    """Return `xyz` with the parts translated until each gap is a tenth of `gaps.occupied_side` long."""
    closed, margin = xyz.copy(), _RELATIVE_MARGIN * gaps.occupied_side
    if margin > 1:
        margin = math.ceil(margin)  # keeps a voxel grid on integers
    for axis, start, stop in gaps.intervals:
        column = closed[:, axis]
        column -= column.clip(start + margin, stop - margin) - (start + margin)
    return closed
