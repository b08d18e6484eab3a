"""PCQM's features f1 to f6, which compare local statistics of curvature and lightness."""

from typing import Any, NamedTuple

import numpy as np

from pcqa.geometry.kdtree.nodes import Nodes
from pcqa.geometry.kdtree.search import collect_rows_within
from pcqa.geometry.neighbours import KDTree, allocate_stack
from pcqa.geometry.pca_kernels import init_moments
from pcqa.runtime import simd
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.simd import LANE_COUNT, Lanes


class PointSignals(NamedTuple):
    """What PCQM compares at points of the reference. Each array has a column for each point, and padding."""

    xyz: np.ndarray
    projected: np.ndarray
    """The points' projections onto the distorted cloud."""
    signals: np.ndarray
    """The curvature of the reference and of the distorted cloud, then their lightness."""


def compute_local_features(
    tree: KDTree, surface: PointSignals, centres: PointSignals, span: slice, radius: float
) -> np.ndarray:
    """Return f1 to f6 within `radius` of the columns `span` of `centres`. `surface` holds the rows of `tree`."""
    stack, rows = allocate_stack(), np.empty(len(tree) + 1, np.int32)
    features = np.empty((6, span.stop - span.start + LANE_COUNT))
    _fill_features(tree.nodes, surface, centres, span.start, span.stop, radius, stack, rows, features)
    return features[:, :-LANE_COUNT]


@compile_kernel(standalone=True)
def _fill_features(
    nodes: Nodes,
    surface: PointSignals,
    centres: PointSignals,
    start: int,
    stop: int,
    radius: float,
    stack: np.ndarray,
    rows: np.ndarray,
    features: np.ndarray,
) -> None:
    """Fill `features` (6, stop - start + padding).

    The suffixes `_r` and `_d` mean reference and distorted; `k` is curvature and `l` is lightness.
    """
    squared_radius, zeros = radius * radius, init_moments()[0]
    falloff, (_, projected, signals) = 2 / squared_radius, surface
    for first in range(start, stop, LANE_COUNT):
        points, projections = simd.load_points(centres.xyz, first), simd.load_points(centres.projected, first)
        curvature_r, curvature_d, lightness_r = simd.load_points(centres.signals, first)
        lightness_d = simd.load_lanes(centres.signals, 3 * centres.signals.shape[1] + first)
        # Each triple sums a weight, and the weight times a value and its square. Values are relative to the
        # centre point's, which avoids cancellation in the variances.
        k_r = k_d = l_r = l_d = uniform_r = uniform_d = zeros
        k_d_by_r = k_product = l_product = simd.broadcast_scalar(0.0)
        for neighbour in range(collect_rows_within(nodes, stack, points, squared_radius, rows)):
            row = np.uint64(rows[neighbour])
            offset = simd.compute_offsets(nodes.xyz, row, points)
            projected_offset = simd.compute_offsets(projected, row, projections)
            squared_distance = simd.compute_dot(offset, offset)
            is_inside = simd.select_lanes(squared_distance < squared_radius, 1.0, 0.0)
            weight_r = is_inside * _compute_negative_exp(squared_distance * falloff)
            weight_d = is_inside * _compute_negative_exp(simd.compute_dot(projected_offset, projected_offset) * falloff)
            a, b = signals[0, row] - curvature_r, signals[1, row] - curvature_d
            k_r, k_d = _add_sample(k_r, weight_r, a), _add_sample(k_d, weight_d, b)
            k_d_by_r, k_product = k_d_by_r + weight_r * b, k_product + weight_r * a * b
            a, b = signals[2, row] - lightness_r, signals[3, row] - lightness_d
            l_r, l_d = _add_sample(l_r, weight_r, a), _add_sample(l_d, weight_d, b)
            uniform_r, uniform_d = _add_sample(uniform_r, is_inside, a), _add_sample(uniform_d, is_inside, b)
            l_product += is_inside * a * b

        (mean_r, std_r), (mean_d, std_d) = _compute_mean_std(k_r), _compute_mean_std(k_d)
        covariance = (k_product - mean_r * k_d_by_r) / k_r[0]
        f1 = _compute_contrast(mean_r + curvature_r, mean_d + curvature_d)
        f2 = _compute_contrast(std_r, std_d)
        f3 = simd.select_min(simd.compute_abs(std_r * std_d - covariance) / (std_r * std_d + 1.0), 1.0)
        (mean_r, std_r), (mean_d, std_d) = _compute_mean_std(l_r), _compute_mean_std(l_d)
        shift = (mean_r - mean_d) + (lightness_r - lightness_d)
        f4 = 1.0 - 1.0 / (1.0 + 0.002 * shift * shift)
        f5 = (std_r - std_d) * (std_r - std_d) / (std_r * std_r + std_d * std_d + 0.1)
        (mean_r, std_r), (mean_d, std_d) = _compute_mean_std(uniform_r), _compute_mean_std(uniform_d)
        covariance = l_product / uniform_r[0] - mean_r * mean_d
        f6 = simd.select_max(std_r * std_d - covariance, 0.0) / (std_r * std_d + 0.1)
        for index, feature in enumerate((f1, f2, f3, f4, f5, f6)):
            simd.store_lanes(features, index * features.shape[1] + first - start, feature)


@compile_kernel(standalone=True)
def _compute_negative_exp(x: Lanes) -> Lanes:
    """Return exp(-x) for x >= 0, to within 2e-10: a Taylor series at x / 64, squared six times."""
    t = simd.select_min(x, 40.0) * (1 / 64)
    value = 1.0 - t * (1.0 - t * (1 / 2 - t * (1 / 6 - t * (1 / 24 - t * (1 / 120)))))
    for _ in range(6):
        value *= value
    return value


@compile_kernel(standalone=True)
def _add_sample(sums: Any, weight: Lanes, value: Lanes) -> Any:
    return sums[0] + weight, sums[1] + weight * value, sums[2] + weight * value * value


@compile_kernel(standalone=True)
def _compute_mean_std(sums: Any) -> tuple[Lanes, Lanes]:
    mean = sums[1] / sums[0]
    return mean, simd.compute_sqrt(simd.select_max(sums[2] / sums[0] - mean * mean, 0.0))


@compile_kernel(standalone=True)
def _compute_contrast(left: Lanes, right: Lanes) -> Lanes:
    return simd.compute_abs(left - right) / (simd.select_max(left, right) + 1.0)
