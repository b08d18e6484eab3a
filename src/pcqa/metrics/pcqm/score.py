"""PCQM (Meynet et al.): curvature and lightness around each point of the reference. 0 means identical."""

import numpy as np

from pcqa.core.colour import compute_uniform_lightness
from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.result import Result, make_undefined_result
from pcqa.geometry.neighbours import KDTree
from pcqa.metrics import matching
from pcqa.metrics.nanoflann import resolve_ties
from pcqa.metrics.pcqm.local_features import PointSignals, compute_local_features
from pcqa.metrics.pcqm.quadrics import compute_curvature, project_points
from pcqa.metrics.pcqm.sampling import RowSample
from pcqa.metrics.rescaling import compute_in_voxel_range
from pcqa.runtime.simd import LANE_COUNT
from pcqa.runtime.threads import map_row_slices

RELATIVE_RADIUS = 0.004
"""The radius of the curvature fits, as a fraction of the reference's size. The local features use twice that."""
_FEATURE_WEIGHTS = np.array([0, 0, 0.0057, 0.9771, 0, 0.0172])


def compute_result(context: MetricContext, name: str) -> Result:
    if reason := matching.describe_missing_colour(context):
        return make_undefined_result(reason)
    return compute_in_voxel_range(context, compare_clouds, always_close_gaps=True)


def compare_clouds(context: MetricContext, relative_radius: float = RELATIVE_RADIUS) -> Result:
    """Return PCQM without rescaling. `relative_radius` is the original program's `-r`."""
    reference_tree, distorted_tree = matching.get_tree(context.reference), matching.get_tree(context.distorted)
    size = _measure_size(reference_tree)
    nearest = _match_points(context, reference_tree, distorted_tree)
    projected = project_points(reference_tree, distorted_tree, context.distorted.cloud.xyz.take(nearest, axis=0))
    radius = relative_radius * size
    sample, curvature = context.reference.get_or_compute(_prepare_reference, radius)
    distorted_curvature = compute_curvature(sample.select_columns(reference_tree.nodes.xyz), distorted_tree, radius)
    signals = np.zeros((4, len(reference_tree) + LANE_COUNT))
    # Multiplying by the size makes the curvature dimensionless.
    signals[0, :-LANE_COUNT] = size * sample.expand_values(curvature)
    signals[1, :-LANE_COUNT] = size * sample.expand_values(distorted_curvature)
    del distorted_curvature  # a view that retains the fits' other outputs
    signals[2, :-LANE_COUNT] = reference_tree.to_rows(context.reference.get_or_compute(_compute_lightness))
    signals[3, :-LANE_COUNT] = context.distorted.get_or_compute(_compute_lightness).take(nearest)
    surface = PointSignals(reference_tree.nodes.xyz, projected, signals)
    centres, local_scores = PointSignals(*map(sample.select_columns, surface)), np.empty(sample.count)

    def sum_features(span: slice) -> np.ndarray:
        features = compute_local_features(reference_tree, surface, centres, span, 2 * radius)
        local_scores[span] = _FEATURE_WEIGHTS @ features
        return sample.sum_columns(features, span)

    means = np.sum(map_row_slices(sum_features, sample.count), axis=0) / len(reference_tree)
    if not np.isfinite(means).all():
        return make_undefined_result("the coordinates overflow in PCQM's quadric fits")
    means[means < 1e-14] = 0  # rounding error between identical clouds
    result = Result(float(_FEATURE_WEIGHTS @ means), {f"f{i}": mean for i, mean in enumerate(means.tolist(), 1)})
    if sample.count < len(reference_tree):
        result.details["sampled_points"] = sample.count
    if context.options.map:
        indices = matching.find_nearest_points(context, context.distorted, context.reference)
        result.map = reference_tree.to_points(sample.expand_values(local_scores))[indices]
    return result


def _match_points(context: MetricContext, reference_tree: KDTree, distorted_tree: KDTree) -> np.ndarray:
    """Return the index of the nearest distorted point for each row of the reference."""
    a, b = context.reference.cloud, context.distorted.cloud
    if np.array_equal(a.xyz, b.xyz) and np.array_equal(np.asarray(a.rgb), np.asarray(b.rgb)):
        return reference_tree.order  # a search could match a point to a duplicate with another colour
    # On voxel grids the choice among equidistant points changes the score by up to 20%.
    ties = matching.get_ties(context, reference_tree, distorted_tree)
    return distorted_tree.order.take(resolve_ties(distorted_tree, reference_tree, ties))


def _measure_size(reference_tree: KDTree) -> float:
    """Return the original program's measure of size, which grows with the distance from the origin."""
    low, high = reference_tree.get_bounds()
    return float((np.abs(low) + np.maximum(high, 0)).max())


def _compute_lightness(cloud_context: CloudContext) -> np.ndarray:
    assert cloud_context.cloud.rgb is not None
    return compute_uniform_lightness(cloud_context.cloud.rgb)


def _prepare_reference(reference: CloudContext, radius: float) -> tuple[RowSample, np.ndarray]:
    """Return the rows to evaluate, and the curvature within `radius` of each."""
    tree = matching.get_tree(reference)
    sample = RowSample(tree, 2 * radius)
    # The copy releases the fits' other outputs, which the memo cache would otherwise retain.
    return sample, compute_curvature(sample.select_columns(tree.nodes.xyz), tree, radius).copy()
