"""F-score: the harmonic mean of the fractions of each cloud that are closer than a threshold to the other."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result, make_undefined_result
from pcqa.metrics.mpeg import scores

RELATIVE_THRESHOLD = 0.01
"""The default threshold, as a fraction of the longest side of the reference's inliers."""


def compute_result(context: MetricContext, name: str) -> Result:
    context = scores.get_matching_context(context)
    threshold = context.options.threshold
    if threshold is None:
        threshold = RELATIVE_THRESHOLD * context.reference.get_or_compute(scores.measure_inlier_extent).longest_side
    if not threshold:
        return make_undefined_result("the reference is a single point, so the default threshold is 0: set threshold")
    is_matched = [np.sqrt(direction) < threshold for direction in scores.get_squared_distances(context)]
    recall, precision = (float(direction.mean()) for direction in is_matched)
    score = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    result = Result(score, {"precision": precision, "recall": recall, "threshold": threshold})
    description = "1 for a point closer than the threshold to the reference, else 0"
    return scores.attach_map(context, result, is_matched[1].astype(np.float32), description)
