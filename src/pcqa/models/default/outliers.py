"""Separating a cloud's surface from the outliers around it."""

from dataclasses import dataclass, replace

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.context import VIEW_PIXELS, CloudContext
from pcqa.geometry.normalisation import VOXEL_PIXELS, NormalisedCloud, get_normalised_cloud
from pcqa.geometry.pca import decompose_covariance
from pcqa.geometry.size import compute_object_size
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.threads import map_chunks

_SHIFTS = range(3, 8)
"""Voxels of 3.6 to 58 pixels. Each has 4 x 4 x 4 sub-voxels, and near-copies of a point occupy only one or two."""
_DENSE_OCCUPANCY, _DENSE_FRACTION = 8, 0.35
_MIN_NEIGHBOUR_OCCUPANCY = 14
"""Occupied sub-voxels in a voxel and the 26 around it. A surface has 70 or more, and half as many at its boundary."""
_CLEARANCE_VOXELS = 2
"""Isolated points this close to the surface are the tails of its noise, and are not counted as outliers."""
_RESCALE_FRACTION, _MAX_SCALE = 0.005, 2
_PATCH_SIZE = 12
_MAX_RELATIVE_THICKNESS, _MAX_THICKNESS_PIXELS = 0.2, 4
"""A patch of isolated points is planar if its thickness is under both."""


@dataclass(frozen=True)
class SeparatedCloud:
    surface: NormalisedCloud
    """The cloud without its isolated points."""
    outliers: np.ndarray
    """The positions of the isolated points that lie clear of the surface."""
    scale: float = 1
    """The factor that makes the surface fill the view, where outliers inflated the object's size."""

    @property
    def outlier_fraction(self) -> float:
        return len(self.outliers) / len(self.surface.xyz)


def get_separated_cloud(cloud_context: CloudContext) -> SeparatedCloud:
    """`separate_outliers`, for `CloudContext.get_or_compute`."""
    return separate_outliers(cloud_context.get_or_compute(get_normalised_cloud))


def separate_outliers(cloud: NormalisedCloud) -> SeparatedCloud:
    """Classify at the smallest voxel size at which 35% of the points lie in voxels with 8 occupied sub-voxels."""
    for shift in _SHIFTS:
        starts, occupancy = _count_sub_voxels(cloud.codes, 3 * shift)
        sizes = np.diff(starts)
        if sizes[occupancy >= _DENSE_OCCUPANCY].sum() >= _DENSE_FRACTION * len(cloud.xyz):
            break
    else:  # too few points to show a surface
        return SeparatedCloud(cloud, cloud.xyz[:0])
    voxel_size, xyz = VOXEL_PIXELS * 2**shift, cloud.xyz.take(starts[:-1], axis=0)
    indices = ((xyz - cloud.origin) / voxel_size).astype(np.int64)
    grid = np.zeros((cloud.extent / voxel_size).astype(int) + 2, np.uint8)
    grid[tuple(indices.T)] = occupancy
    isolated = np.flatnonzero(occupancy < _DENSE_OCCUPANCY)
    isolated = isolated[~_has_min_occupancy(grid, indices[isolated], 1, _MIN_NEIGHBOUR_OCCUPANCY)]
    if len(isolated) > _PATCH_SIZE:
        isolated = isolated[~_is_planar(xyz[isolated])]
    if not len(isolated):
        return SeparatedCloud(cloud, xyz[:0])
    grid[tuple(indices[isolated].T)] = 0
    is_surface, is_outlier = np.ones(len(sizes), bool), np.zeros(len(sizes), bool)
    is_surface[isolated] = False
    is_outlier[isolated] = ~_has_min_occupancy(grid, indices[isolated], _CLEARANCE_VOXELS, 1)
    rows = np.flatnonzero(is_surface.repeat(sizes))
    separated = SeparatedCloud(cloud.select_rows(rows, cloud.codes[rows]), cloud.xyz[is_outlier.repeat(sizes)])
    if separated.outlier_fraction < _RESCALE_FRACTION:
        return separated
    surface = PointCloud(separated.surface.xyz)
    return replace(
        separated, scale=min(VIEW_PIXELS / compute_object_size(surface.xyz, *surface.get_bounds()), _MAX_SCALE)
    )


def _is_planar(xyz: np.ndarray) -> np.ndarray:
    """Return which of these isolated points form a plane or a line together, as the far parts of a scan do."""
    from pcqa.geometry.neighbours import KDTree

    tree = KDTree.from_points(xyz.astype(np.float64))
    neighbours = tree.query_nearest(tree, _PATCH_SIZE)[0]

    def classify_chunk(start: int, stop: int) -> np.ndarray:
        patches = tree.xyz[neighbours[start:stop]].astype(np.float32)
        smallest, _, largest = decompose_covariance(patches - patches.mean(axis=1, keepdims=True), _PATCH_SIZE)[0].T
        return smallest < np.minimum(_MAX_RELATIVE_THICKNESS**2 * largest, _MAX_THICKNESS_PIXELS**2)

    is_planar = np.concatenate(map_chunks(classify_chunk, len(xyz)))
    # Neighbours vote, which keeps creases and removes chance alignments.
    return tree.to_points(is_planar[neighbours].mean(axis=1) >= 1 / 3)


@compile_kernel
def _count_sub_voxels(codes: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where each voxel's points start, then the point count; and each voxel's occupied sub-voxels."""
    starts, cumulative = np.empty(len(codes) + 1, np.int32), np.empty(len(codes) + 1, np.int32)
    starts[0], cumulative[0], voxel, occupied = 0, 0, 1, 1
    for i in range(1, len(codes)):
        change = codes[i] ^ codes[i - 1]
        starts[voxel], cumulative[voxel] = i, occupied
        voxel, occupied = voxel + (change >> bits != 0), occupied + (change >> bits - 6 != 0)
    starts[voxel], cumulative[voxel] = len(codes), occupied
    return starts[: voxel + 1], cumulative[1 : voxel + 1] - cumulative[:voxel]


@compile_kernel
def _has_min_occupancy(grid: np.ndarray, indices: np.ndarray, radius: int, min_total: int) -> np.ndarray:
    """Return whether the voxels within `radius` of each index sum to `min_total` or more."""
    is_reached = np.empty(len(indices), np.bool_)
    for i in range(len(indices)):
        x, y, z, total = indices[i, 0], indices[i, 1], indices[i, 2], 0
        for a in range(max(x - radius, 0), min(x + radius + 1, grid.shape[0])):
            for b in range(max(y - radius, 0), min(y + radius + 1, grid.shape[1])):
                for c in range(max(z - radius, 0), min(z + radius + 1, grid.shape[2])):
                    total += grid[a, b, c]
        is_reached[i] = total >= min_total
    return is_reached
