"""`duplicate-ratio`: the fraction of the points that repeat an earlier point's coordinates."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result
from pcqa.metrics.matching import get_distinct_tree
from pcqa.metrics.measurements.results import create_result


def compute_result(context: MetricContext, _name: str) -> Result:
    tree, point_count = get_distinct_tree(context.distorted), len(context.distorted.cloud)
    count = point_count - len(tree)

    def compute_map() -> np.ndarray:
        return tree.to_points(tree.order) != np.arange(point_count)

    return create_result(context, count / point_count, "1 if an earlier point is identical", compute_map, count=count)
