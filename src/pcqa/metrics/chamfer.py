"""Chamfer distance: the sum of both directions' mean squared distance to the nearest point."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result, label_directions
from pcqa.metrics.mpeg import scores


def compute_result(context: MetricContext, name: str) -> Result:
    context = scores.get_matching_context(context)
    squared_distances = scores.get_squared_distances(context)
    means = [float(direction.mean()) for direction in squared_distances]
    unsquared = sum(float(np.sqrt(direction).mean()) for direction in squared_distances)
    result = Result(sum(means), label_directions(means) | {"unsquared": unsquared})
    return scores.attach_map(context, result, squared_distances[1])
