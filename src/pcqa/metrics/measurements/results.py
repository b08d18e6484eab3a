"""Building a measurement's result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result


def create_result(
    context: MetricContext, score: float, map_meaning: str, compute_map: Callable[[], np.ndarray], **details: Any
) -> Result:
    """Return a result with `details`. `compute_map` is called only if the option `map` is set."""
    if not context.options.map:
        return Result(float(score), details)
    return Result(float(score), details | {"map": map_meaning}, map=compute_map().astype(np.float32, copy=False))
