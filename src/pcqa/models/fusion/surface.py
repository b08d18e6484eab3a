"""A cloud in the reference's view: in voxels, with one point per cell, and with a deterministic sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import ROUNDED_YCBCR_MATRIX
from pcqa.core.errors import PcqaError
from pcqa.geometry import morton
from pcqa.geometry.inliers import compute_inlier_bounds
from pcqa.geometry.neighbours import KDTree
from pcqa.runtime.jit import compile_kernel

VIEW_VOXELS = 1023
"""The reference's longest side in voxels, as in the 10-bit clouds of the rating studies."""
SAMPLE_SIZE = 16384

_CELL_VOXELS = 0.99
"""Points that share a cell are merged. It is under one voxel, so a 10-bit cloud keeps every point."""
_AXIS_BITS = 13
_CELL_STEPS = 256
"""Positions are rounded to this many steps per cell, so that equal distances stay equal in any unit."""
_MAX_POSITION = 2.0**_AXIS_BITS - 1
_CENTRE_POSITION = 2.0 ** (_AXIS_BITS - 1) + 0.3183  # irregular, to keep cell boundaries off the cloud's lattice
_YCBCR_WEIGHTS = np.rint(ROUNDED_YCBCR_MATRIX * 10_000).astype(np.int64)


@dataclass(frozen=True)
class ViewGrid:
    """The grid that both clouds of a pair share. Points beyond four extents from `centre` are clamped to its border."""

    centre: np.ndarray
    voxel_size: float
    """In the reference's units."""

    @classmethod
    def from_reference(cls, reference: PointCloud) -> Self:
        """Fit the grid to the reference's inlier extent."""
        low, high = compute_inlier_bounds(reference.xyz)
        if not 1e-150 < (extent := float((high - low).max())) < 1e150:
            raise PcqaError(f"the reference's extent is {extent:g}; expected 1e-150 to 1e+150")
        return cls((low + high) / 2, extent / VIEW_VOXELS)

    @property
    def cells_per_unit(self) -> float:
        return 1 / (self.voxel_size * _CELL_VOXELS)

    def encode_cells(self, xyz: np.ndarray) -> np.ndarray:
        """Return a key for each point's cell. Keys sort by x, then y, then z."""
        keys = np.empty(len(xyz), np.int64)
        _encode_cells(xyz, self.centre, self.cells_per_unit, keys)
        return keys


@dataclass(frozen=True)
class Surface:
    """The merged points of one cloud. The input order of `tree` is the order of their cells' keys."""

    tree: KDTree
    ycbcr: np.ndarray | None
    """uint8 (n, 3), by row of `tree`."""
    sample: np.ndarray
    """Up to `SAMPLE_SIZE` rows by ascending hash of their cell, so that every prefix is a uniform sample too."""

    @classmethod
    def from_cloud(cls, cloud: PointCloud, grid: ViewGrid) -> Self:
        xyz, ycbcr, sample = _merge_cloud(cloud, grid)
        tree = KDTree.from_points(xyz)
        return cls(tree, None if cloud.rgb is None else tree.to_rows(ycbcr), tree.rows[sample])

    def get_sample_rows(self, count: int = SAMPLE_SIZE) -> np.ndarray:
        """Return `count` sampled rows, sorted so that successive queries visit nearby memory."""
        return np.sort(self.sample[:count])


def get_colour_pair(first: Surface, second: Surface) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the colours of both surfaces, or None unless both have colour."""
    return None if first.ycbcr is None or second.ycbcr is None else (first.ycbcr, second.ycbcr)


def _merge_cloud(cloud: PointCloud, grid: ViewGrid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean position and colour of each occupied cell, and the indices of the sampled cells."""
    keys = grid.encode_cells(cloud.xyz)
    order = morton.sort_codes(keys)
    starts = morton.find_run_starts(keys)
    rgb = np.zeros((0, 3), np.uint8) if cloud.rgb is None else cloud.rgb
    xyz, ycbcr = np.empty((len(starts) - 1, 3)), np.zeros((len(starts) - 1, 3), np.uint8)
    _merge_cells(cloud.xyz, rgb, order, starts, grid.centre, grid.cells_per_unit, xyz, ycbcr)
    return xyz, ycbcr, _sample_cells(keys.take(starts[:-1]))


def _sample_cells(keys: np.ndarray) -> np.ndarray:
    """Return the indices of the `SAMPLE_SIZE` keys with the lowest hashes, lowest first. `keys` is overwritten."""
    _hash_keys(keys)
    last = min(SAMPLE_SIZE, len(keys)) - 1
    indices = np.flatnonzero(keys <= np.partition(keys, last)[last])
    return indices[np.argsort(keys[indices], kind="stable")]


@compile_kernel(standalone=True)
def _hash_keys(keys: np.ndarray) -> None:
    for index in range(len(keys)):
        keys[index] = morton.hash_integer(keys[index])


@compile_kernel(standalone=True)
def _to_cells(coordinate: float, centre: float, cells_per_unit: float) -> float:
    return min(max((coordinate - centre) * cells_per_unit + _CENTRE_POSITION, 0.0), _MAX_POSITION)


@compile_kernel(standalone=True)
def _encode_cells(xyz: np.ndarray, centre: np.ndarray, cells_per_unit: float, keys: np.ndarray) -> None:
    for point in range(len(xyz)):
        key = 0
        for axis in range(3):
            key = key << _AXIS_BITS | int(_to_cells(xyz[point, axis], centre[axis], cells_per_unit))
        keys[point] = key


@compile_kernel(standalone=True)
def _merge_cells(
    xyz: np.ndarray,
    rgb: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    centre: np.ndarray,
    cells_per_unit: float,
    merged_xyz: np.ndarray,
    merged_ycbcr: np.ndarray,
) -> None:
    """Average each cell's points. The sums are integers, so they do not depend on the point order."""
    for cell in range(len(merged_xyz)):
        count = starts[cell + 1] - starts[cell]
        x = y = z = red = green = blue = 0
        for index in range(starts[cell], starts[cell + 1]):
            point = order[index]
            x += int(_to_cells(xyz[point, 0], centre[0], cells_per_unit) * _CELL_STEPS)
            y += int(_to_cells(xyz[point, 1], centre[1], cells_per_unit) * _CELL_STEPS)
            z += int(_to_cells(xyz[point, 2], centre[2], cells_per_unit) * _CELL_STEPS)
            if len(rgb):
                red, green, blue = red + rgb[point, 0], green + rgb[point, 1], blue + rgb[point, 2]
        step = _CELL_VOXELS / _CELL_STEPS / count
        merged_xyz[cell, 0], merged_xyz[cell, 1], merged_xyz[cell, 2] = x * step, y * step, z * step
        # PointPCA+ rounds halves up, first the mean RGB and then each YCbCr channel.
        if count > 1:
            red, green, blue = int(red / count + 0.5), int(green / count + 0.5), int(blue / count + 0.5)
        for channel in range(3):
            weights = _YCBCR_WEIGHTS[channel]
            level = (weights[0] * red + weights[1] * green + weights[2] * blue + 5000) // 10_000
            merged_ycbcr[cell, channel] = min(level + (128 if channel else 0), 255)
