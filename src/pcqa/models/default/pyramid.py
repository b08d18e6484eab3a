"""A normalised cloud at seven scales, and the neighbourhoods of anchors at each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcqa.core.colour import CHROMA_SCALES, LUMA_WEIGHTS
from pcqa.geometry import morton
from pcqa.geometry.normalisation import VOXEL_PIXELS, NormalisedCloud
from pcqa.runtime.jit import compile_kernel

LEVEL_SHIFTS = 0, 2, 3, 4, 5, 6, 7
"""Each level's voxels are 2^shift times the normalised cloud's: from the points themselves to 58 pixels."""
RADII = tuple(3 * VOXEL_PIXELS * 2 ** max(shift, 1) for shift in LEVEL_SHIFTS)
"""The radius of a neighbourhood at each level, in pixels."""
MAX_NEIGHBOURS = 48
_ANCHOR_LEVEL = 3
_EDGE_LEVEL, _EDGE_REGION_SHIFT = 2, 6
_MAX_CANDIDATES = 4096  # more than the voxels that fit in a neighbourhood


class PyramidLevel(NamedTuple):
    """One row for each occupied voxel, in Morton order, with the mean of its children."""

    codes: np.ndarray
    xyz: np.ndarray
    rgb: np.ndarray
    detail: np.ndarray
    """(voxels, 3): the number of children, and the variance of their luma and of their chroma."""


def build_pyramid(cloud: NormalisedCloud) -> list[PyramidLevel]:
    rgb = np.zeros(cloud.xyz.shape, np.uint8) if cloud.rgb is None else cloud.rgb
    levels = [PyramidLevel(cloud.codes, cloud.xyz, rgb, np.zeros((0, 3), np.float32))]
    for step in np.diff(LEVEL_SHIFTS).tolist():
        levels.append(PyramidLevel(*_downsample_level(levels[-1].codes, levels[-1].xyz, levels[-1].rgb, 3 * step)))
    return levels


def rotate_cloud(cloud: NormalisedCloud, rotation: np.ndarray) -> NormalisedCloud:
    """Return the rotated points, sorted into the voxels of a new grid."""
    xyz = cloud.xyz @ rotation.astype(np.float32)
    extent = cloud.extent @ np.abs(rotation)
    origin = -extent / 2 - VOXEL_PIXELS
    codes = morton.encode_points(xyz, origin, VOXEL_PIXELS)
    return replace(cloud, xyz=xyz, origin=origin, extent=extent).select_rows(morton.sort_codes(codes), codes)


def select_anchors(levels: list[PyramidLevel], count: int) -> np.ndarray:
    """Return the rows of up to `count` points, uniform by area. They depend only on the occupied voxels."""
    codes, voxel_codes = levels[0].codes, levels[_ANCHOR_LEVEL].codes
    selected = np.sort(voxel_codes[np.argsort(_hash_codes(voxel_codes))[:count]])
    return _select_min_hash(codes, *find_child_ranges(codes, selected, 3 * LEVEL_SHIFTS[_ANCHOR_LEVEL]))


def find_strongest_edges(levels: list[PyramidLevel], rows: np.ndarray) -> np.ndarray:
    """Return, for each of these points, the row of one at the strongest fine colour detail within 29 pixels."""
    codes, level, bits = levels[0].codes, levels[_EDGE_LEVEL], 3 * LEVEL_SHIFTS[_EDGE_LEVEL]
    regions = codes[rows] >> 3 * _EDGE_REGION_SHIFT
    voxels = _find_max_detail(level.detail, *find_child_ranges(level.codes, regions, 3 * _EDGE_REGION_SHIFT - bits))
    return np.where(voxels < 0, rows, _select_min_hash(codes, *find_child_ranges(codes, level.codes[voxels], bits)))


def gather_neighbourhoods(
    levels: list[PyramidLevel], origin: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the nearest voxels within each level's radius of each centre, and their counts.

    The first array is (centres, levels, 7, MAX_NEIGHBOURS): the offset from the centre, luma, two chroma channels
    and the number of children. Unused entries are zero.
    """
    neighbours = np.zeros((len(centres), len(levels), 7, MAX_NEIGHBOURS), np.float32)
    counts = np.zeros((len(centres), len(levels)), np.int64)
    for index, (level, shift, radius) in enumerate(zip(levels, LEVEL_SHIFTS, RADII, strict=True)):
        block_shift = max(shift, 1) + 2  # the search visits blocks slightly larger than the radius
        block_size, bits = VOXEL_PIXELS * 2**block_shift, 3 * (block_shift - shift)
        _gather_level(level, index, origin, block_size, bits, centres, radius, neighbours, counts)
    return neighbours, counts


def find_child_ranges(codes: np.ndarray, parent_codes: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where the voxels within each parent voxel start and stop."""
    return np.searchsorted(codes, parent_codes << bits), np.searchsorted(codes, (parent_codes + 1) << bits)


@compile_kernel
def _find_lower_bound(codes: np.ndarray, target: int) -> int:
    low, size = 0, len(codes)
    while size > 1:
        half = size >> 1
        low += half * (codes[low + half - 1] < target)
        size -= half
    return low + (codes[low] < target)


@compile_kernel(fastmath=True)
def _compute_ycbcr(rgb: np.ndarray, row: int) -> tuple[float, float, float]:
    luma = LUMA_WEIGHTS[0] * rgb[row, 0] + LUMA_WEIGHTS[1] * rgb[row, 1] + LUMA_WEIGHTS[2] * rgb[row, 2]
    return luma, CHROMA_SCALES[0] * (rgb[row, 2] - luma), CHROMA_SCALES[1] * (rgb[row, 0] - luma)


@compile_kernel(fastmath=True)
def _downsample_level(codes: np.ndarray, xyz: np.ndarray, rgb: np.ndarray, bits: int) -> tuple[np.ndarray, ...]:
    voxel_count = 1
    for i in range(1, len(codes)):
        voxel_count += codes[i] >> bits != codes[i - 1] >> bits
    new_codes, new_xyz = np.empty(voxel_count, np.int64), np.empty((voxel_count, 3), np.float32)
    new_rgb, detail = np.empty((voxel_count, 3), np.float32), np.empty((voxel_count, 3), np.float32)
    row = 0
    for voxel in range(voxel_count):
        new_codes[voxel], start = codes[row] >> bits, row
        x = y = z = red = green = blue = luma_squares = chroma_squares = 0.0
        while row < len(codes) and codes[row] >> bits == new_codes[voxel]:
            x, y, z = x + xyz[row, 0], y + xyz[row, 1], z + xyz[row, 2]
            red, green, blue = red + rgb[row, 0], green + rgb[row, 1], blue + rgb[row, 2]
            luma, cb, cr = _compute_ycbcr(rgb, row)
            luma_squares, chroma_squares = luma_squares + luma * luma, chroma_squares + cb * cb + cr * cr
            row += 1
        weight = 1 / (row - start)
        new_xyz[voxel, 0], new_xyz[voxel, 1], new_xyz[voxel, 2] = x * weight, y * weight, z * weight
        new_rgb[voxel, 0], new_rgb[voxel, 1], new_rgb[voxel, 2] = red * weight, green * weight, blue * weight
        luma, cb, cr = _compute_ycbcr(new_rgb, voxel)
        detail[voxel, 0] = row - start
        detail[voxel, 1] = max(luma_squares * weight - luma * luma, 0)
        detail[voxel, 2] = max(chroma_squares * weight - cb * cb - cr * cr, 0)
    return new_codes, new_xyz, new_rgb, detail


@compile_kernel
def _find_max_detail(detail: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the row with the highest colour variance in each range, or -1 where all are flat."""
    rows = np.full(len(starts), -1)
    for index in range(len(starts)):
        max_variance = 0.01  # above rounding errors
        for row in range(starts[index], stops[index]):
            if detail[row, 1] + detail[row, 2] > max_variance:
                max_variance, rows[index] = detail[row, 1] + detail[row, 2], row
    return rows


@compile_kernel
def _hash_codes(codes: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(codes), np.int64)
    for i in range(len(codes)):
        hashes[i] = morton.hash_integer(codes[i])
    return hashes


@compile_kernel
def _select_min_hash(codes: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the row with the lowest hash in each range. `starts` is overwritten."""
    for index in range(len(starts)):
        for row in range(starts[index], stops[index]):
            if morton.hash_integer(codes[row]) < morton.hash_integer(codes[starts[index]]):
                starts[index] = row
    return starts


@compile_kernel(fastmath=True)
def _gather_level(
    level: PyramidLevel,
    level_index: int,
    origin: np.ndarray,
    block_size: float,
    bits: int,
    centres: np.ndarray,
    radius: float,
    neighbours: np.ndarray,
    counts: np.ndarray,
) -> None:
    codes, xyz, rgb, detail = level
    rows, distances = np.empty(_MAX_CANDIDATES, np.int64), np.empty(_MAX_CANDIDATES, np.float32)
    for centre in range(len(centres)):
        cx, cy, cz = centres[centre, 0], centres[centre, 1], centres[centre, 2]
        gx, gy, gz = (cx - origin[0]) / block_size, (cy - origin[1]) / block_size, (cz - origin[2]) / block_size
        block_radius, size = radius / block_size, 0
        for bx in range(max(0, int(gx - block_radius)), int(gx + block_radius) + 1):
            for by in range(max(0, int(gy - block_radius)), int(gy + block_radius) + 1):
                for bz in range(max(0, int(gz - block_radius)), int(gz + block_radius) + 1):
                    code = morton.encode_voxel(bx, by, bz)
                    row = _find_lower_bound(codes, code << bits)
                    while row < len(codes) and codes[row] >> bits == code:
                        squared = (xyz[row, 0] - cx) ** 2 + (xyz[row, 1] - cy) ** 2 + (xyz[row, 2] - cz) ** 2
                        rows[size], distances[size] = row, squared
                        size += (squared < radius * radius) & (size < _MAX_CANDIDATES - 1)
                        row += 1
        # Bisect the radius until few enough remain, so that equidistant points are kept or dropped together.
        limit, step = radius * radius, radius * radius / 2
        if size > MAX_NEIGHBOURS:
            limit = 0.0
            for _ in range(12):
                inside = 0
                for i in range(size):
                    inside += distances[i] < limit + step
                limit, step = limit + step * (inside <= MAX_NEIGHBOURS), step / 2
        count, out = 0, neighbours[centre, level_index]
        for i in range(size):
            if distances[i] < limit:
                row = rows[i]
                out[0, count], out[1, count], out[2, count] = xyz[row, 0] - cx, xyz[row, 1] - cy, xyz[row, 2] - cz
                out[3, count], out[4, count], out[5, count] = _compute_ycbcr(rgb, row)
                out[6, count] = detail[row, 0] if level_index else 1
                count += 1
        counts[centre, level_index] = count
