"""Histograms of colour variance, counted over every voxel so that rare edges are not missed.

A codec leaves most voxels flat and a few with large steps; noise leaves none flat.
"""

import numpy as np

from pcqa.models.default.pyramid import LEVEL_SHIFTS, PyramidLevel, find_child_ranges
from pcqa.runtime.jit import compile_kernel

_BIN_COUNT = 8
_REGIONS = (6, 3), (8, 6)
"""The shift of a region's size (29 and 115 pixels), and the number of levels counted within it."""


def compute_detail_histograms(levels: list[PyramidLevel], codes: np.ndarray) -> np.ndarray:
    """Return, for the points with these Morton codes, a luma and a chroma histogram for each region and level."""
    histograms = []
    bins = [np.minimum(np.log2(level.detail * 16 + 1) / 2, _BIN_COUNT - 1.001) for level in levels]
    for shift, level_count in _REGIONS:
        regions, inverse = np.unique(codes >> 3 * shift, return_inverse=True)
        for index in range(1, level_count + 1):
            starts, stops = find_child_ranges(levels[index].codes, regions, 3 * (shift - LEVEL_SHIFTS[index]))
            histograms.append(_accumulate_bins(levels[index].detail, bins[index], starts, stops)[inverse])
    return np.sqrt(np.hstack(histograms))


@compile_kernel(fastmath=True)
def _accumulate_bins(detail: np.ndarray, bins: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    fractions = np.zeros((len(starts), 2 * _BIN_COUNT), np.float32)
    for region in range(len(starts)):
        weight = 1 / (stops[region] - starts[region])
        for row in range(starts[region], stops[region]):
            if detail[row, 0] > 1:
                for channel in range(2):
                    position = bins[row, 1 + channel]
                    lower = int(position)
                    fractions[region, channel * _BIN_COUNT + lower] += (lower + 1 - position) * weight
                    fractions[region, channel * _BIN_COUNT + lower + 1] += (position - lower) * weight
    return fractions
