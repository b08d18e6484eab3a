"""Averaging values over each point's neighbourhood, in a time that does not grow with the radius."""

import math

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.geometry import morton
from pcqa.runtime.jit import compile_kernel

_MIN_SIGMA = 0.1
_MIN_TWO_PASS_SIGMA = 1
"""From this deviation on, one pass would leave the voxels visible."""


def smooth_values(xyz: np.ndarray, values: np.ndarray, sigma: float) -> np.ndarray:
    """Return the mean of `values` (n, 3) around each of `xyz`, with nearly Gaussian weights of deviation `sigma`.

    The values are summed in voxels, and the sums are interpolated with a quadratic B-spline.
    """
    if sigma < _MIN_SIGMA:
        return values.astype(np.float32)
    pass_count = 1 if sigma < _MIN_TWO_PASS_SIGMA else 2
    voxel_size = sigma / math.sqrt(1 / 12 + pass_count / 4)  # the variances of the box and of each spline
    positions = np.empty((3, len(xyz)), np.float32)
    for axis, column in enumerate(xyz.T):
        positions[axis] = (column - column.min()) / voxel_size + 1.5
    shape = [int(column.max()) + 2 for column in positions]
    if math.prod(shape) >= 2**62:
        raise PcqaError(f"spans {max(shape):,} voxels of size {voxel_size:g}: remove its distant outliers")
    x, y, z = positions.astype(np.int64)
    keys = (x * shape[1] + y) * shape[2] + z
    order = morton.sort_codes(keys)
    starts = morton.find_run_starts(keys)
    keys = keys[starts[:-1]]
    sums = _sum_voxels(np.ascontiguousarray(values, np.float32), order, starts)
    if pass_count == 2:
        rows, centres = np.arange(len(keys) + 1), np.full((3, len(keys)), 0.5, np.float32)
        sums = _interpolate_sums(keys, shape[1], shape[2], sums, centres, rows, rows)
    sums = _interpolate_sums(keys, shape[1], shape[2], sums, positions, order, starts)
    return sums[:, :3] / sums[:, 3:]


@compile_kernel
def _sum_voxels(values: np.ndarray, order: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the sums of each voxel's three values, and its point count."""
    sums = np.empty((len(starts) - 1, 4), np.float32)
    for voxel in range(len(sums)):
        a, b, c = 0.0, 0.0, 0.0
        for i in range(starts[voxel], starts[voxel + 1]):
            row = order[i]
            a, b, c = a + values[row, 0], b + values[row, 1], c + values[row, 2]
        sums[voxel, 0], sums[voxel, 1], sums[voxel, 2] = a, b, c
        sums[voxel, 3] = starts[voxel + 1] - starts[voxel]
    return sums


@compile_kernel(fastmath=True)
def _interpolate_sums(
    keys: np.ndarray,
    y_count: int,
    z_count: int,
    sums: np.ndarray,
    positions: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """Return the B-spline of the `sums` of the voxels with the sorted, row-major `keys`, at `positions` (3, n)."""
    result = np.empty((positions.shape[1], 4), np.float32)
    cursors = np.zeros(9, np.int64)  # one for each adjacent row of voxels; they only advance
    neighbours, weights = np.empty((27, 4), np.uint32), np.empty(9, np.float32)
    for voxel in range(len(keys)):
        count = 0
        for x in range(3):
            for y in range(3):
                first_key = keys[voxel] + ((x - 1) * y_count + y - 1) * z_count - 1
                index = cursors[3 * x + y]
                while index < len(keys) and keys[index] < first_key:
                    index += 1
                cursors[3 * x + y] = index
                while index < len(keys) and keys[index] < first_key + 3:
                    neighbours[count, 0], neighbours[count, 1] = x, 3 + y
                    neighbours[count, 2], neighbours[count, 3] = 6 + keys[index] - first_key, index
                    count, index = count + 1, index + 1
        for i in range(starts[voxel], starts[voxel + 1]):
            row = order[i]
            for axis in range(3):
                t = positions[axis, row] - np.floor(positions[axis, row])
                weights[3 * axis], weights[3 * axis + 1] = (1 - t) ** 2 / 2, 0.5 + t * (1 - t)
                weights[3 * axis + 2] = t * t / 2
            a = b = c = total = np.float32(0)
            for k in range(count):
                weight = weights[neighbours[k, 0]] * weights[neighbours[k, 1]] * weights[neighbours[k, 2]]
                source = neighbours[k, 3]
                a, b = a + weight * sums[source, 0], b + weight * sums[source, 1]
                c, total = c + weight * sums[source, 2], total + weight * sums[source, 3]
            result[row, 0], result[row, 1], result[row, 2], result[row, 3] = a, b, c, total
    return result
