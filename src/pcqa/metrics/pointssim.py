"""PointSSIM (Alexiou and Ebrahimi) with its default feature: the variance of luma among 12 nearest points."""

import math
from typing import NamedTuple

import numpy as np

from pcqa.core.colour import compute_luma
from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.result import Result, label_directions, make_undefined_result
from pcqa.geometry.neighbours import invert_permutation
from pcqa.metrics import matching
from pcqa.metrics.rescaling import compute_in_voxel_range

NEIGHBOUR_COUNT = 12


class _Features(NamedTuple):
    rank: np.ndarray
    """Each row's rank by x, y and z. The authors sort their points so, and the lowest rank breaks a tie."""
    variances: np.ndarray
    """(2, n): of the neighbours' luma, and of the distances to them."""


def compute_result(context: MetricContext, name: str) -> Result:
    result = compute_in_voxel_range(context, _compare_clouds)
    if "geometry" not in result.details:
        reason = matching.describe_too_few_points(context, NEIGHBOUR_COUNT)
        return make_undefined_result(reason) if reason else result
    if reason := matching.describe_missing_colour(context):
        return Result(math.nan, {"reason": reason, "geometry": result.details["geometry"]})
    return result


def _compare_clouds(context: MetricContext) -> Result:
    if reason := matching.describe_too_few_points(context, NEIGHBOUR_COUNT):
        return make_undefined_result(reason)
    similarities = []
    for source, target in (context.reference, context.distorted), (context.distorted, context.reference):
        ties = matching.get_ties(context, matching.get_distinct_tree(source), matching.get_distinct_tree(target))
        rank, target_variances = target.get_or_compute(_compute_features)
        variances = source.get_or_compute(_compute_features).variances
        matched = target_variances.take(ties.select_lowest_cost(rank[ties.rows]), axis=1)
        similarities.append(1 - np.abs(variances - matched) / (np.maximum(variances, matched) + 2.0**-52))
    colour, geometry = np.transpose([values.mean(axis=1) for values in similarities]).tolist()
    result = Result(min(colour), label_directions(colour) | {"geometry": min(geometry)})
    if context.options.map:
        result.map = matching.get_distinct_tree(context.distorted).to_points(similarities[1][0])
    return result


def _compute_features(cloud_context: CloudContext) -> _Features:
    tree, rgb = matching.get_distinct_tree(cloud_context), cloud_context.cloud.rgb
    rank = invert_permutation(cloud_context.get_or_compute(matching.sort_rows, tree))
    luma = None if rgb is None else compute_luma(matching.average_duplicate_colours(cloud_context, 0.5))
    variances = np.zeros((2, len(tree)))

    def fill_variances(span: slice, rows: np.ndarray, squared_distances: np.ndarray) -> None:
        if luma is not None:
            variances[0, span] = luma.take(rows.T).var(axis=0, ddof=1)
        variances[1, span] = np.sqrt(squared_distances.T[1:], order="C").var(axis=0, ddof=1)

    tree.map_nearest(tree, NEIGHBOUR_COUNT, fill_variances, rank)
    return _Features(rank, variances)
