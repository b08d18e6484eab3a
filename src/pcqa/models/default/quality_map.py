"""The default model's score around each point."""

import numpy as np

from pcqa.core.causes import CAUSES, combine_losses, compute_loss_fractions
from pcqa.core.context import CloudContext
from pcqa.geometry.neighbours import KDTree
from pcqa.models.default.outliers import get_separated_cloud
from pcqa.models.default.preprocessing import compute_inputs
from pcqa.models.model import Model

_ANCHOR_COUNT = 8192
_GROUP_SIZE = 12
_IS_LOCAL_CAUSE = np.isin(CAUSES, ("sparsity", "geometry_noise", "colour_noise"))
_MIN_LOCAL_WEIGHT = 0.25
"""Of a local loss, so that a small distorted region still shows."""
_CERTAIN_LOSS = 0.3
_OUTLIER_PIXELS = 250
"""A point this far from every anchor gets the minimum score."""


def compute_quality_map(model: Model, cloud_context: CloudContext) -> np.ndarray:
    """Return, for each input point, the score that the cloud would get if it all looked like that region."""
    separated = cloud_context.get_or_compute(get_separated_cloud)
    inputs, xyz = compute_inputs(separated, _ANCHOR_COUNT, grid_count=1)
    inputs["outliers"][:] = 0  # they are marked individually
    global_losses = model.network(**inputs, groups=np.arange(len(xyz))[None])["losses"][0]
    anchors = KDTree.from_points(xyz.astype(np.float64))
    groups = anchors.order[anchors.query_nearest(anchors, min(_GROUP_SIZE, len(xyz)))[0]]
    losses = anchors.to_points(model.network(**inputs, groups=groups.astype(np.int64))["losses"])[groups].mean(axis=1)
    # A few anchors can mistake content for distortion, so local losses are scaled down to match the global ones.
    weights = np.minimum(1, global_losses / (losses.mean(axis=0) + 1e-9))
    # They are least reliable on compression and defects, which vary only where those explain a clear loss.
    confidence = compute_loss_fractions(global_losses) * np.minimum(1, global_losses / _CERTAIN_LOSS)
    damped = global_losses + confidence * (losses * weights - global_losses)
    losses = np.where(_IS_LOCAL_CAUSE, losses * np.maximum(weights, _MIN_LOCAL_WEIGHT), damped)
    min_score, max_score = model.tensors["ends"]
    scores = min_score + (max_score - min_score) * np.exp(-combine_losses(losses))
    points = KDTree.from_points((cloud_context.cloud.xyz - separated.surface.centre) / separated.surface.pixel)
    nearest, squared = anchors.query_nearest(points, 1)
    is_outlier = squared[:, 0] > _OUTLIER_PIXELS**2
    if len(separated.outliers):
        is_outlier |= KDTree.from_points(separated.outliers.astype(np.float64)).query_nearest(points, 1)[1][:, 0] < 1
    return points.to_points(np.where(is_outlier, min_score, scores[nearest[:, 0]])).astype(np.float32)
