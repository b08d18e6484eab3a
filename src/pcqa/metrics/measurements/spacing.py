"""`spacing`: the median distance to the nearest distinct point."""

import numpy as np

from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.result import Result, make_undefined_result
from pcqa.metrics.matching import get_distinct_tree
from pcqa.metrics.measurements.results import create_result


def compute_result(context: MetricContext, _name: str) -> Result:
    tree = get_distinct_tree(context.distorted)
    if len(tree) < 2:
        return make_undefined_result("the cloud has 1 distinct point; expected at least 2")
    spacings = context.distorted.get_or_compute(compute_spacings)
    percents = 5, 25, 50, 75, 95
    percentiles = dict(zip(map("p{}".format, percents), np.percentile(spacings, percents).tolist(), strict=True))
    meaning = "distance to the nearest distinct point"
    return create_result(context, percentiles.pop("p50"), meaning, lambda: tree.to_points(spacings), **percentiles)


def compute_spacings(cloud_context: CloudContext) -> np.ndarray:
    """Return the distance from each row of the distinct tree to the nearest other. Call it through `get_or_compute`."""
    tree = get_distinct_tree(cloud_context)
    return np.concatenate(tree.map_nearest(tree, 2, lambda _span, _rows, squared: np.sqrt(squared[:, -1])))
