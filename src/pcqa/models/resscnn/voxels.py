"""From points to the input of a sparse convolution: voxel features, and tables of each voxel's neighbours."""

import math
from collections.abc import Sequence

import numpy as np

from pcqa.core.colour import YCBCR_MATRIX
from pcqa.geometry import morton
from pcqa.models.resscnn.config import FEATURE_COUNTS, ResScnnConfig
from pcqa.models.spec import ModelInputs
from pcqa.runtime.jit import compile_kernel

type Points = tuple[np.ndarray, np.ndarray]
"""Non-negative float32 coordinates in pixels, and uint8 colours, which have no columns if there are none."""

_CELL_SIDES = 4, 8, 16  # in voxels: the sizes of a codec's facets and colour blocks
_DETAIL_COUNT = FEATURE_COUNTS["detail"] - 2 * len(_CELL_SIDES)


def get_blocks(inputs: ModelInputs, indices: Sequence[int] | np.ndarray) -> list[Points]:
    spans = [slice(*inputs["starts"][index : index + 2]) for index in indices]
    return [(inputs["xyz"][rows].astype(np.float32), inputs["rgb"][rows]) for rows in spans]


def group_blocks(inputs: ModelInputs, config: ResScnnConfig) -> list[list[Points]]:
    """Divide a cloud's blocks into groups of the size that training pools, each spread over the cloud."""
    block_count = len(inputs["starts"]) - 1
    group_count = math.ceil(block_count / config.blocks_per_step)
    return [get_blocks(inputs, range(first, block_count, group_count)) for first in range(group_count)]


def build_sparse_inputs(blocks: Sequence[Points], config: ResScnnConfig) -> tuple[ModelInputs, list[np.ndarray]]:
    """Return the network's arguments, and for the input and each stage the index of each voxel's block.

    The arguments are `features` (voxels, channels) and two int32 tables (output voxels, 27) for each stage: of the
    strided convolution, then of the residual block. An entry is an input row, or the row count for an empty voxel.
    """
    counts = [len(xyz) for xyz, _ in blocks]
    positions = np.concatenate([xyz for xyz, _ in blocks]) / np.float32(config.voxel_size)
    rgb = np.concatenate([rgb if rgb.size else np.zeros((len(rgb), 3), np.uint8) for _, rgb in blocks])
    side = int(positions.max()) + 3  # the margin keeps a neighbour's key out of the next row
    keys = _encode_points(positions, np.repeat(np.arange(len(blocks)), counts), side)
    order = morton.sort_codes(keys)
    starts = morton.find_run_starts(keys)
    keys = keys[starts[:-1]]
    has_colour = np.array([colours.size > 0 for _, colours in blocks])[keys // side**3]
    if config.features == "rgb":
        features = (rgb[order[starts[:-1]]] / np.float32(255) - 0.5) * has_colour[:, None]
    else:
        moments = _compute_moments(positions, rgb, order, starts)
        cells = (np.unique(_scale_keys(keys, side, 1, size), return_inverse=True)[1] for size in _CELL_SIDES)
        detail = _compute_detail(moments, build_table(keys, keys, side), has_colour)
        features = np.hstack([detail, *(_describe_cells(moments, indices)[indices] for indices in cells)])
    arguments, block_indices = {"features": features}, [keys // side**3]
    for stage in range(len(config.widths)):
        coarse = np.unique(_scale_keys(keys, side, 1, 2), sorted=True)
        arguments[f"strided_{stage}"] = build_table(_scale_keys(coarse, side, 2, 1), keys, side)
        arguments[f"residual_{stage}"] = build_table(coarse, coarse, side)
        keys = coarse
        block_indices.append(keys // side**3)
    return arguments, block_indices


@compile_kernel
def _encode_points(positions: np.ndarray, block_indices: np.ndarray, side: int) -> np.ndarray:
    keys = block_indices.copy()
    for i in range(len(keys)):
        for axis in range(3):
            keys[i] = keys[i] * side + int(positions[i, axis])
    return keys


@compile_kernel
def _scale_keys(keys: np.ndarray, side: int, factor: int, divisor: int) -> np.ndarray:
    """Return the keys of the voxels at `factor` * coordinates // `divisor`."""
    scaled = np.empty_like(keys)
    for i in range(len(keys)):
        key, scaled[i], stride = keys[i], 0, 1
        for _ in range(3):
            scaled[i] += key % side * factor // divisor * stride
            key, stride = key // side, stride * side
        scaled[i] += key * stride
    return scaled


@compile_kernel
def build_table(centres: np.ndarray, keys: np.ndarray, side: int) -> np.ndarray:
    """Return the rows in `keys` of the 3 x 3 x 3 voxels around each of `centres`, z fastest. Both are sorted."""
    table = np.full((len(centres), 27), len(keys), np.int32)
    for line in range(9):
        offset, row = ((line // 3 - 1) * side + line % 3 - 1) * side - 1, 0
        for i in range(len(centres)):
            first = centres[i] + offset
            while row < len(keys) and keys[row] < first:
                row += 1
            for candidate in range(row, min(row + 3, len(keys))):
                if keys[candidate] < first + 3:
                    table[i, 3 * line + keys[candidate] - first] = candidate
    return table


@compile_kernel
def _compute_moments(positions: np.ndarray, rgb: np.ndarray, order: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return each voxel's mean position and YCbCr, the variances of its YCbCr, and its point count."""
    moments = np.zeros((len(starts) - 1, 10))
    for voxel in range(len(moments)):
        row, count = moments[voxel], starts[voxel + 1] - starts[voxel]
        for point in order[starts[voxel] : starts[voxel + 1]]:
            for axis in range(3):
                weights = YCBCR_MATRIX[axis]
                value = weights[0] * rgb[point, 0] + weights[1] * rgb[point, 1] + weights[2] * rgb[point, 2]
                row[axis] += positions[point, axis]
                row[3 + axis] += value
                row[6 + axis] += value * value
        for column in range(9):
            row[column] /= count
        for axis in range(3):
            row[6 + axis] = max(row[6 + axis] - row[3 + axis] ** 2, 0)
        row[9] = count
    return moments


@compile_kernel
def _compute_detail(moments: np.ndarray, table: np.ndarray, has_colour: np.ndarray) -> np.ndarray:
    """Describe each voxel's points, and how they differ from those of its neighbours. Colour is on a log scale."""
    features, differences = np.empty((len(moments), _DETAIL_COUNT), np.float32), np.empty(6)
    for voxel in range(len(moments)):
        own, row = moments[voxel], features[voxel]
        differences[:] = 0
        neighbour_count, point_count, luma_step, flat_count = 0, 0.0, 0.0, 0
        for neighbour in table[voxel]:
            if neighbour < len(moments):
                other = moments[neighbour]
                for column in range(6):
                    differences[column] += (own[column] - other[column]) * other[9]
                neighbour_count, point_count = neighbour_count + 1, point_count + other[9]
                luma_step += abs(own[3] - other[3])
                flat_count += abs(own[3] - other[3]) < 0.27
        for axis in range(3):
            contrast = differences[3 + axis] / point_count
            row[axis] = 4 * (own[axis] - int(own[axis]) - 0.5)
            row[3 + axis] = 6 * differences[axis] / point_count
            row[6 + axis] = math.copysign(math.log(1 + 2 * abs(contrast)), contrast)
        row[9], row[10] = math.log(1 + 16 * own[6]) / 2 - 1, math.log(1 + 16 * (own[7] + own[8])) / 2 - 1
        row[11], row[12] = math.log(1 + 2 * luma_step / neighbour_count) - 1, 3 * flat_count / neighbour_count - 1
        row[13], row[14], row[15] = math.log(own[9]) - 1, neighbour_count / 6 - 2, has_colour[voxel]
    return features


@compile_kernel
def _describe_cells(moments: np.ndarray, cell_indices: np.ndarray) -> np.ndarray:
    """Return, on a log scale, each cell's variance about its plane and the variance of its luma."""
    sums = np.zeros((cell_indices.max() + 1, 5, 5))  # of products of position, luma and 1
    for voxel in range(len(moments)):
        own, total = moments[voxel], sums[cell_indices[voxel]]
        values = own[0], own[1], own[2], own[3], 1.0
        for i in range(5):
            for j in range(i, 5):
                total[i, j] += values[i] * values[j] * own[9]
    features = np.empty((len(sums), 2), np.float32)
    for cell in range(len(sums)):
        c = sums[cell]
        for i in range(4):
            for j in range(i, 4):
                c[i, j] = (c[i, j] - c[i, 4] * c[j, 4] / c[4, 4]) / c[4, 4]
        xx, yy, zz, xy, xz, yz = c[0, 0] + 1e-3, c[1, 1] + 1e-3, c[2, 2] + 1e-3, c[0, 1], c[0, 2], c[1, 2]
        determinant = xx * yy * zz + 2 * xy * xz * yz - xx * yz**2 - yy * xz**2 - zz * xy**2
        # 1 / trace of the inverse, which is close to the smallest eigenvalue.
        residual = determinant / (xx * yy + xx * zz + yy * zz - xy**2 - xz**2 - yz**2)
        features[cell, 0] = 0.7 * math.log(max(residual, 1e-4)) + 2
        features[cell, 1] = math.log(1 + 4 * max(c[3, 3], 0)) / 2 - 1.5
    return features
