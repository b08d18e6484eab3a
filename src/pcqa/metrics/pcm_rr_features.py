"""The 21 features of PCM_RR (Viola and Cesar): seven each of geometry, luma and normals."""

import math

import numpy as np

from pcqa.core.colour import compute_luma
from pcqa.geometry.neighbours import KDTree
from pcqa.geometry.normals import compute_local_shape
from pcqa.metrics.angular import compute_angular_similarity
from pcqa.runtime.threads import map_row_slices

NEIGHBOUR_COUNT = 9
_ANGLE_BIN_COUNT = 300


def compute_geometry_features(xyz: np.ndarray) -> np.ndarray:
    """Return each feature's maximum over the axes whose maximum coordinate is at least 0.5, or NaN if none is."""
    maxima = [math.floor(axis.max() + 0.5) for axis in xyz.T]
    features = [np.full(7, np.nan)]
    for axis, maximum in zip(xyz.T, maxima, strict=True):
        if maximum > 0:
            values = axis - axis.min()
            counts = compute_histogram(values, max(maxima) + 1)
            statistics = _compute_value_statistics(values) + _compute_histogram_statistics(counts, 1)
            features.append(np.array(statistics) / maximum)
    return np.fmax.reduce(features)


def compute_luma_features(rgb: np.ndarray) -> list[float]:
    levels = compute_luma(rgb)
    return _compute_value_statistics(levels / 255) + _compute_histogram_statistics(np.bincount(levels), 256)


def compute_normal_features(tree: KDTree, normals: np.ndarray | None) -> list[float]:
    """Return statistics of the angular similarity between neighbours. If `normals` is None they are estimated."""
    row_normals = np.empty((len(tree), 3)) if normals is None else tree.to_rows(normals).astype(float)
    neighbours = np.empty((NEIGHBOUR_COUNT, len(tree)), np.int32)
    similarities = np.empty(neighbours.shape)

    def store_neighbours(span: slice, rows: np.ndarray, _: np.ndarray) -> None:
        neighbours[:, span] = rows.T[1:]
        if normals is None:
            row_normals[span] = compute_local_shape(tree.nodes.xyz, rows[:, :NEIGHBOUR_COUNT])[1]

    def compare_normals(span: slice) -> None:
        cosines = np.vecdot(row_normals.take(neighbours[:, span], axis=0), row_normals[span])
        similarities[:, span] = compute_angular_similarity(cosines)

    tree.map_nearest(tree, NEIGHBOUR_COUNT + 1, store_neighbours)
    map_row_slices(compare_normals, len(tree))
    means = similarities.mean(axis=0)
    deviation, median = np.mean([(column.std(ddof=1), _compute_median(column)) for column in similarities], axis=0)
    histogram_statistics = _compute_histogram_statistics(compute_histogram(means, _ANGLE_BIN_COUNT), _ANGLE_BIN_COUNT)
    return [means.mean(), deviation, means.std(ddof=1), median, *histogram_statistics]


def compute_histogram(values: np.ndarray, bin_count: int) -> np.ndarray:
    """Return the counts of the occupied bins, with the rounded edges of MATLAB's `histcounts`."""
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-9 * high:
        return np.array([len(values)])
    unit = _round_down_to_power_of_ten((high - low) / bin_count)
    initial_width = unit * math.floor((high - low) / bin_count / unit)
    left_edge = min(initial_width * math.floor(low / initial_width), low)
    min_width = (high - left_edge) / bin_count
    unit = _round_down_to_power_of_ten((high - left_edge) / (bin_count - 1) - min_width or min_width)
    width = unit * math.ceil(min_width / unit)
    indices = np.floor((values - left_edge) / width)
    # The quotient can round across an edge.
    indices += (values >= left_edge + (indices + 1) * width).astype(float) - (values < left_edge + indices * width)
    return np.unique(np.minimum(indices, float(bin_count - 1)), return_counts=True)[1]


def _round_down_to_power_of_ten(value: float) -> float:
    return 10.0 ** math.floor(math.log10(value))


def _compute_value_statistics(values: np.ndarray) -> list[float]:
    """Return the mean, the standard deviation, the median and the smallest mode."""
    levels, counts = np.unique(values, return_counts=True)
    return [values.mean(), values.std(ddof=1), _compute_median(values), levels[counts.argmax()]]


def _compute_median(values: np.ndarray) -> float:
    """Return the median several times faster than `np.median`, which partitions at three indices."""
    middle = len(values) // 2
    partitioned = np.partition(values, middle)
    return float(partitioned[middle] if len(values) % 2 else (partitioned[:middle].max() + partitioned[middle]) / 2)


def _compute_histogram_statistics(counts: np.ndarray, bin_count: int) -> list[float]:
    """Return the entropy, the energy, and the number of occupied bins divided by `bin_count`."""
    probabilities = counts / counts.sum()
    entropy = -probabilities @ np.log2(probabilities + 1e-6)
    return [entropy, probabilities @ probabilities, np.count_nonzero(counts) / bin_count]
