"""Normalising a cloud to a view of about 1000 pixels.

Every network's preprocessing starts here, which makes its score invariant to the cloud's unit, offset,
point order, duplicate points and distant outliers.
"""

from dataclasses import dataclass, replace

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.context import VIEW_PIXELS, CloudContext
from pcqa.core.errors import PcqaError
from pcqa.geometry import morton
from pcqa.geometry.inliers import select_inliers
from pcqa.geometry.repeats import find_distinct_rows
from pcqa.geometry.size import compute_object_size
from pcqa.runtime.jit import compile_kernel

VOXEL_PIXELS = 0.45
"""The voxel size in pixels; one point is kept per voxel. It is not 0.5, to avoid aligning with codecs' grids."""
MIN_POINTS = 16


@dataclass(frozen=True)
class NormalisedCloud:
    """A cloud that is centred, scaled to pixels and reduced to one point per voxel."""

    xyz: np.ndarray
    """float32 pixels from the centre of the bounding box, one point per voxel, in Morton order."""
    rgb: np.ndarray | None
    """None if the cloud has no colour, or if all points have the same colour."""
    codes: np.ndarray
    """The Morton code of each point's voxel."""
    origin: np.ndarray
    """The minimum corner of the voxel grid, in pixels."""
    extent: np.ndarray
    """The sides of the bounding box, in pixels."""
    centre: np.ndarray
    """The centre of the bounding box, in the cloud's units."""
    pixel: float
    """The size of one pixel, in the cloud's units."""
    repeat_count: int = 0
    """The number of input points that repeat an earlier point's coordinates."""
    outlier_count: int = 0
    """The number of distinct points that were dropped as far outliers."""

    def select_rows(self, rows: np.ndarray, codes: np.ndarray) -> NormalisedCloud:
        """Return the points at `rows`, with `codes` as their Morton codes."""
        rgb = None if self.rgb is None else _gather_rows(self.rgb, rows)
        return replace(self, xyz=_gather_rows(self.xyz, rows), rgb=rgb, codes=codes)


def get_normalised_cloud(context: CloudContext) -> NormalisedCloud:
    """Return `normalise_cloud` of the context's cloud; pass this to `CloudContext.get_or_compute`."""
    return normalise_cloud(context.cloud)


def normalise_cloud(cloud: PointCloud) -> NormalisedCloud:
    """Remove distant outliers, scale the object to `VIEW_PIXELS` and keep one point per voxel."""
    _require_points(len(cloud))
    rows, (low, high) = select_inliers(cloud.xyz)
    repeat_count = outlier_count = 0
    if not isinstance(rows, slice):
        outliers, cloud = np.delete(cloud.xyz, rows, axis=0), cloud[rows]
        outlier_count = len(outliers[find_distinct_rows(outliers)])
        repeat_count = len(outliers) - outlier_count
    side = float((high - low).max())
    min_side = max(1e-150, 1e-13 * np.abs(high).max())  # relative to the offset, for float64's precision
    if not min_side <= side < 1e150:
        raise PcqaError(f"cannot be scored: bounding-box side is {side:g}; expected {min_side:g} to 1e+150")
    centre, pixel = (low + high) / 2, compute_object_size(cloud.xyz, low, high) / VIEW_PIXELS
    origin, codes, order = _sort_by_voxel(cloud.xyz, low, high, pixel)
    if len(repeats := _find_repeats(cloud.xyz, codes, order)):
        # Repeats must not weigh in the size. They stay in the cloud, where the voxel chooses among their colours.
        repeat_count += len(repeats)
        distinct_pixel = compute_object_size(np.delete(cloud.xyz, repeats, axis=0), low, high) / VIEW_PIXELS
        if distinct_pixel != pixel:
            pixel = distinct_pixel
            origin, codes, order = _sort_by_voxel(cloud.xyz, low, high, pixel)
    extent = (high - low) / pixel
    colours = np.zeros((len(cloud), 0), np.uint8) if cloud.rgb is None else cloud.rgb
    xyz, rgb, codes = _downsample_voxels(cloud.xyz, colours, order, codes, centre, pixel, origin)
    _require_points(len(xyz), f" in a view of {VIEW_PIXELS} pixels", ". Score any distant parts separately")
    is_coloured = any(channel.min() != channel.max() for channel in rgb.T)
    return NormalisedCloud(
        xyz, rgb if is_coloured else None, codes, origin, extent, centre, pixel, repeat_count, outlier_count
    )


def _sort_by_voxel(xyz: np.ndarray, low: np.ndarray, high: np.ndarray, pixel: float) -> tuple[np.ndarray, ...]:
    """Return the voxel grid's origin in pixels, the sorted Morton codes, and the index of each code's point."""
    # The irregular margin keeps voxel boundaries off the cloud's own lattice, where rounding would decide the voxel.
    origin = -((high - low) / pixel) / 2 - 0.3183 * VOXEL_PIXELS
    codes = morton.encode_points(xyz, (low + high) / 2 + origin * pixel, VOXEL_PIXELS * pixel)
    return origin, codes, morton.sort_codes(codes)


def _find_repeats(xyz: np.ndarray, codes: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return the indices of the points that repeat another. Only points that share a voxel can."""
    equals_next = codes[1:] == codes[:-1]
    rows = order[np.append(equals_next, False) | np.append(False, equals_next)]
    return np.delete(rows, find_distinct_rows(_gather_rows(xyz, rows)))


def _require_points(count: int, condition: str = "", remedy: str = "") -> None:
    if count < MIN_POINTS:
        raise PcqaError(
            f"cannot be scored: it has {count} distinct points{condition}; expected at least {MIN_POINTS}{remedy}"
        )


@compile_kernel
def _gather_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `values[rows]` for `values` (n, 3). NumPy's indexing is slow for rows this short."""
    gathered = np.empty((len(rows), 3), values.dtype)
    for i in range(len(rows)):
        row = rows[i]
        gathered[i, 0], gathered[i, 1], gathered[i, 2] = values[row, 0], values[row, 1], values[row, 2]
    return gathered


@compile_kernel
def _downsample_voxels(
    xyz: np.ndarray,
    rgb: np.ndarray,
    order: np.ndarray,
    codes: np.ndarray,
    centre: np.ndarray,
    pixel: float,
    origin: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keep the point nearest each voxel's centre. Averaging would remove visible noise."""
    kept_xyz, kept_rgb = np.empty(xyz.shape, np.float32), np.empty(rgb.shape, np.uint8)
    scale = 1 / pixel
    last, previous_code, best_rank = -1, -1, 0
    for i in range(len(order)):
        point, code = order[i], codes[i]
        rank = 0
        if code == previous_code or (i + 1 < len(order) and codes[i + 1] == code):
            squared_distance, colour = 0.0, 0
            for axis in range(3):
                position = ((xyz[point, axis] - centre[axis]) * scale - origin[axis]) / VOXEL_PIXELS
                squared_distance += (position - np.floor(position) - 0.5) ** 2
            for channel in range(rgb.shape[1]):
                colour = colour << 8 | rgb[point, channel]
            rank = int(squared_distance * 2**30) << 30 | morton.hash_integer(colour) >> 33
        if code != previous_code:
            last += 1
        elif rank >= best_rank:
            continue
        previous_code, best_rank, codes[last] = code, rank, code
        for axis in range(3):
            kept_xyz[last, axis] = (xyz[point, axis] - centre[axis]) * scale
        for channel in range(rgb.shape[1]):
            kept_rgb[last, channel] = rgb[point, channel]
    return kept_xyz[: last + 1], kept_rgb[: last + 1], codes[: last + 1]
