"""Calling a plug-in's function, and validating what it returns."""

import copy
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pcqa.core.context import MetricContext
from pcqa.core.errors import PcqaError
from pcqa.core.metric_spec import MetricSpec
from pcqa.core.result import Result, to_strict_json


@dataclass(frozen=True, eq=False)
class PluginFunction:
    """Adapts a function of one or two `PointCloud`s to `MetricSpec.function`."""

    function: Callable[..., Any]
    version: str | None
    """None if its scores must not be cached."""

    def __call__(self, context: MetricContext, metric: MetricSpec) -> Result:
        clouds = [context.distorted.cloud, *([context.reference.cloud] if metric.requires_reference else [])]
        options = {name: getattr(context.options, name) for name in metric.options}
        try:
            # Copies, since a change in place would reach the other metrics, and through the reference other files.
            value = self.function(*map(copy.deepcopy, clouds), **options)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise PcqaError(f"the plug-in {metric.name} failed: {describe_exception(error)}") from error
        try:
            return _convert_value(value, context, metric)
        except (TypeError, ValueError, RuntimeError) as error:
            raise PcqaError(f"the plug-in {metric.name} returned an invalid result: {error}") from error


def get_definition(function: Any) -> Any:
    """Return the function or class that defines the callable `function`."""
    while isinstance(function, partial):
        function = function.func
    return function if hasattr(function, "__qualname__") else type(function)


def describe_exception(error: BaseException) -> str:
    """Return the exception's type, message and source line, as one line."""
    if isinstance(error, PcqaError):
        return str(error)
    import traceback

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "importlib" not in frame.filename][1:]
    location = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{location}"


def _convert_value(value: Any, context: MetricContext, metric: MetricSpec) -> Result:
    import numpy as np

    result = value if isinstance(value, Result) else Result(value)
    if not hasattr(result.score, "__float__") or math.prod(getattr(result.score, "shape", ())) != 1:
        raise TypeError(f"the score has type {type(result.score).__name__}; expected one number")
    if metric.higher_is_better and not result.higher_is_better:
        raise ValueError("it has higher_is_better=False; pass that to register_metric")
    score = float(result.score.item() if hasattr(result.score, "item") else result.score)
    reason = {} if math.isfinite(score) else {"reason": f"the plug-in returned {score}"}
    details = json.loads(json.dumps(to_strict_json(reason | result.details)))
    values = None
    if result.map is not None and metric.map_scale and context.options.map:
        values = np.asarray(result.map, np.float32)
        if values.shape != (point_count := len(context.distorted.cloud),):
            raise ValueError(f"map has shape {values.shape}; expected ({point_count},)")
    low, high = map(float, (0, 0) if result.interval is None else result.interval)
    warnings = [result.warnings] if isinstance(result.warnings, str) else list(map(str, result.warnings))
    interval = None if result.interval is None else (low, high)
    return replace(result, score=score, details=details, warnings=warnings, interval=interval, map=values)
