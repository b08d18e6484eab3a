"""Simulating image-based codecs: each block is projected along an axis, and its DCT coefficients are quantised."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import YCBCR_MATRIX
from pcqa.degrade.noise import shift_colours
from pcqa.degrade.partition import Partition
from pcqa.runtime.jit import compile_kernel

_MIN_BLOCK_POINTS = 4
_TO_YCBCR = YCBCR_MATRIX.T.astype(np.float32)


def quantise_colour_dct(cloud: PointCloud, _: Generator, step: float, block_side: float = 8) -> PointCloud:
    """Quantise the DCT of each block's colours with `step`, which causes blocking and ringing as JPEG does."""
    assert cloud.rgb is not None
    blocks, axes = _project_blocks(cloud.xyz, int(block_side))
    errors = _compute_errors(cloud.xyz, cloud.rgb @ _TO_YCBCR, blocks, axes, int(block_side), step)
    return shift_colours(cloud, errors @ np.linalg.inv(_TO_YCBCR))


def quantise_depth_dct(cloud: PointCloud, _: Generator, step: float, block_side: float = 16) -> PointCloud:
    """Quantise the DCT of each block's depth map with `step`, as video-based codecs do."""
    blocks, axes = _project_blocks(cloud.xyz, int(block_side))
    index = np.arange(len(cloud)), blocks.to_points(axes)
    errors = _compute_errors(cloud.xyz, cloud.xyz[index][:, None], blocks, axes, int(block_side), step)
    xyz = cloud.xyz.copy()
    xyz[index] += errors[:, 0]
    return PointCloud(xyz, cloud.rgb)


def _project_blocks(xyz: np.ndarray, side: int) -> tuple[Partition, np.ndarray]:
    """Return the blocks, and the axis along which each has the lowest variance."""
    blocks = Partition(xyz, side)
    return blocks, (blocks.compute_means(xyz * xyz) - blocks.compute_means(xyz) ** 2).argmin(axis=1)


def _compute_errors(
    xyz: np.ndarray, values: np.ndarray, blocks: Partition, axes: np.ndarray, side: int, step: float
) -> np.ndarray:
    """Return the coding error of each point's pixel. Adding it keeps apart the layers that share a pixel."""
    basis = np.cos(np.pi / side * np.outer(np.arange(side), np.arange(side) + 0.5))
    basis = (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)
    pixels = (xyz - blocks.origin).astype(np.int32) % np.int32(side)
    values = np.ascontiguousarray(values, np.float32)
    return _code_blocks(pixels, values, blocks.order, blocks.starts, axes, basis, max(float(step), 1e-3))


@compile_kernel(fastmath=True)
def _transform_image(image: np.ndarray, matrix: np.ndarray, scratch: np.ndarray) -> None:
    """Replace `image` by `matrix @ image @ matrix.T`."""
    side = len(image)
    for _ in range(2):
        scratch[:] = 0
        for i in range(side):
            for k in range(side):
                weight = matrix[i, k]
                for j in range(side):
                    scratch[i, j] += weight * image[k, j]
        for i in range(side):
            for j in range(side):
                image[i, j] = scratch[j, i]


@compile_kernel(fastmath=True)
def _code_blocks(
    pixels: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    axes: np.ndarray,
    basis: np.ndarray,
    step: float,
) -> np.ndarray:
    errors, inverse = np.zeros_like(values), basis.T.copy()
    image, counts, scratch = np.empty_like(basis), np.empty_like(basis), np.empty_like(basis)
    for block in range(len(axes)):
        rows, u, v = order[starts[block] : starts[block + 1]], (axes[block] + 1) % 3, (axes[block] + 2) % 3
        for channel in range(values.shape[1] if len(rows) >= _MIN_BLOCK_POINTS else 0):
            image[:], counts[:], mean = 0, 0, 0.0
            for row in rows:
                image[pixels[row, u], pixels[row, v]] += values[row, channel]
                counts[pixels[row, u], pixels[row, v]] += 1
                mean += values[row, channel]
            mean /= len(rows)
            for i in range(len(image)):
                for j in range(len(image)):
                    image[i, j] = image[i, j] / counts[i, j] - mean if counts[i, j] else 0
            for row in rows:
                errors[row, channel] = -image[pixels[row, u], pixels[row, v]]
            _transform_image(image, basis, scratch)
            for i in range(len(image)):
                for j in range(len(image)):
                    image[i, j] = np.rint(image[i, j] / step) * step
            _transform_image(image, inverse, scratch)
            for row in rows:
                errors[row, channel] += image[pixels[row, u], pixels[row, v]]
    return errors
