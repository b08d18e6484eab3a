"""Patches of neighbouring points around well-separated centroids, in slices of a normalised cloud.

Every choice is made on a voxel grid, never on the order of the points. So a point that rounding moves changes
one patch, or at worst the centroids of one slice.
"""

from typing import NamedTuple

import numpy as np

from pcqa.runtime.jit import compile_kernel

VOXEL_SIZE = 16.0
"""In pixels. Centroids are chosen among voxels of this size."""

# Irregular offsets keep voxel boundaries and equal distances away from the points of a lattice.
_MARGIN = 0.3183
_QUERY_OFFSET = np.array([0.0731, 0.0457, 0.0193])


class VoxelGrid(NamedTuple):
    """Points sorted by voxel, and the occupied voxels sorted along the first axis."""

    xyz: np.ndarray
    rgb: np.ndarray
    voxels: np.ndarray
    """Integer coordinates. A voxel starts at `origin + voxels * VOXEL_SIZE`."""
    starts: np.ndarray
    """Voxel i holds the points from `starts[i]` to `starts[i + 1]`."""
    origin: np.ndarray


def build_grid(xyz: np.ndarray, rgb: np.ndarray, extent: np.ndarray) -> VoxelGrid:
    """Sort points that lie in the box of sides `extent` centred on zero."""
    origin = -extent / 2 - _MARGIN
    shape = (extent // VOXEL_SIZE).astype(np.int64) + 2
    sorted_xyz, sorted_rgb, counts = _sort_by_voxel(xyz, rgb, origin, shape)
    occupied = np.flatnonzero(counts)
    voxels = np.ascontiguousarray(np.column_stack(np.unravel_index(occupied, tuple(shape))))
    return VoxelGrid(sorted_xyz, sorted_rgb, voxels, np.r_[0, counts[occupied].cumsum()], origin)


def downsample_grid(grid: VoxelGrid, spacing: int) -> VoxelGrid:
    """Average the points and colours in each cube of `spacing` pixels, which must divide `VOXEL_SIZE`."""
    xyz, rgb, starts = _average_cubes(grid, spacing)
    return grid._replace(xyz=xyz, rgb=rgb, starts=starts)


def select_centroids(grid: VoxelGrid, slice_count: int, count: int) -> np.ndarray:
    """Return (slice_count, count) voxel indices. The slices cut the first axis into about equal point counts."""
    sizes, total = np.diff(grid.starts), grid.starts[-1]
    cuts = np.searchsorted(grid.starts, np.arange(slice_count + 1) * (total - 1) // slice_count, "right") - 1
    selected = np.empty((slice_count, count), np.int64)
    for index in range(slice_count):
        voxels = np.arange(cuts[index], cuts[index + 1] + 1)
        # Farthest-point sampling favours the boundary, so nearly empty voxels are excluded.
        voxels = voxels[sizes[voxels] >= sizes[voxels].mean() / 4]
        selected[index] = np.resize(voxels[sample_farthest(grid.voxels[voxels], min(count, len(voxels)))], count)
    return selected


def extract_patches(grid: VoxelGrid, voxels: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets and colours of the `size` points nearest each voxel's central point, nearest first.

    A cloud with fewer points repeats them.
    """
    rows = _search_nearest(grid, voxels.ravel(), min(size, len(grid.xyz)))
    rows = rows[:, np.arange(size) % rows.shape[1]].reshape(*voxels.shape, size)
    xyz = grid.xyz[rows]
    return xyz - xyz[..., :1, :], grid.rgb[rows]


@compile_kernel
def sample_farthest(points: np.ndarray, count: int) -> np.ndarray:
    """Farthest-point sampling, starting from the first point."""
    selected, distances = np.zeros(count, np.int64), np.full(len(points), np.inf)
    for step in range(1, count):
        for i in range(len(points)):
            distances[i] = min(distances[i], _compute_squared_distance(points, i, points[selected[step - 1]]))
        selected[step] = distances.argmax()
    return selected


@compile_kernel
def _compute_squared_distance(xyz: np.ndarray, i: int, query: np.ndarray) -> float:
    return (xyz[i, 0] - query[0]) ** 2 + (xyz[i, 1] - query[1]) ** 2 + (xyz[i, 2] - query[2]) ** 2


@compile_kernel
def _sort_by_voxel(xyz: np.ndarray, rgb: np.ndarray, origin: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, ...]:
    keys, counts = np.empty(len(xyz), np.int64), np.zeros(shape[0] * shape[1] * shape[2], np.int64)
    for i in range(len(xyz)):
        key = 0
        for axis in range(3):
            key = key * shape[axis] + int((xyz[i, axis] - origin[axis]) / VOXEL_SIZE)
        keys[i] = key
        counts[key] += 1
    cursors, total = np.empty_like(counts), 0
    for key in range(len(counts)):
        cursors[key] = total
        total += counts[key]
    sorted_xyz, sorted_rgb = np.empty(xyz.shape, np.float32), np.empty(rgb.shape, np.uint8)
    for i in range(len(xyz)):
        for axis in range(3):
            sorted_xyz[cursors[keys[i]], axis], sorted_rgb[cursors[keys[i]], axis] = xyz[i, axis], rgb[i, axis]
        cursors[keys[i]] += 1
    return sorted_xyz, sorted_rgb, counts


@compile_kernel
def _average_cubes(grid: VoxelGrid, spacing: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    xyz, rgb, voxels, starts, origin = grid
    side = int(VOXEL_SIZE) // spacing
    mean_xyz, mean_rgb, new_starts = np.empty_like(xyz), np.empty_like(rgb), np.zeros_like(starts)
    sums, counts, row = np.zeros((side**3, 6)), np.zeros(side**3, np.int64), 0
    for voxel in range(len(voxels)):
        for i in range(starts[voxel], starts[voxel + 1]):
            cube = 0
            for axis in range(3):
                cube = cube * side + int((xyz[i, axis] - origin[axis]) / spacing) - voxels[voxel, axis] * side
            counts[cube] += 1
            for axis in range(3):
                sums[cube, axis] += xyz[i, axis]
                sums[cube, 3 + axis] += rgb[i, axis]
        for cube in range(len(counts)):
            if counts[cube]:
                for axis in range(3):
                    mean_xyz[row, axis] = sums[cube, axis] / counts[cube]
                    mean_rgb[row, axis] = int(sums[cube, 3 + axis] / counts[cube] + 0.5)
                    sums[cube, axis] = sums[cube, 3 + axis] = 0
                counts[cube], row = 0, row + 1
        new_starts[voxel + 1] = row
    return mean_xyz[:row], mean_rgb[:row], new_starts


@compile_kernel
def _search_nearest(grid: VoxelGrid, centre_voxels: np.ndarray, size: int) -> np.ndarray:
    xyz, _, voxels, starts, origin = grid
    rows, distances, query = np.empty((len(centre_voxels), size), np.int64), np.empty(size), np.empty(3)
    for patch in range(len(centre_voxels)):
        centre = centre_voxels[patch]
        for axis in range(3):
            query[axis] = origin[axis] + (voxels[centre, axis] + 0.5) * VOXEL_SIZE + _QUERY_OFFSET[axis]
        distances[0] = np.inf
        _insert_candidates(xyz, starts[centre], starts[centre + 1], query, distances[:1], rows[patch, :1])
        for axis in range(3):
            query[axis] = xyz[rows[patch, 0], axis] + _QUERY_OFFSET[axis]
        distances.fill(np.inf)
        # Sweep outwards along the sorted axis until no nearer point can follow.
        for first, stop, step in (centre, len(voxels), 1), (centre - 1, -1, -1):
            for voxel in range(first, stop, step):
                if max(abs(voxels[voxel, 0] - voxels[centre, 0]) - 1.01, 0) ** 2 * VOXEL_SIZE**2 > distances[-1]:
                    break
                box_distance = 0.0
                for axis in range(3):
                    middle = origin[axis] + (voxels[voxel, axis] + 0.5) * VOXEL_SIZE
                    box_distance += max(abs(query[axis] - middle) - VOXEL_SIZE / 2, 0.0) ** 2
                if box_distance < distances[-1]:
                    _insert_candidates(xyz, starts[voxel], starts[voxel + 1], query, distances, rows[patch])
    return rows


@compile_kernel
def _insert_candidates(
    xyz: np.ndarray, start: int, stop: int, query: np.ndarray, distances: np.ndarray, rows: np.ndarray
) -> None:
    """Insert points into `rows`, which `distances` keeps sorted by squared distance from `query`."""
    for i in range(start, stop):
        distance, index = _compute_squared_distance(xyz, i, query), len(distances) - 1
        if distance < distances[index]:
            while index > 0 and distances[index - 1] > distance:
                distances[index], rows[index] = distances[index - 1], rows[index - 1]
                index -= 1
            distances[index], rows[index] = distance, i
