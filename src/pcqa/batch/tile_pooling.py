"""Combining the results of a scene's tiles into one result."""

import math
import pkgutil
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pcqa.core.metric_spec import MetricSpec, TilePooling
from pcqa.core.result import Result
from pcqa.metrics.measurements.pulse_density import find_quality_level

_SCENE_DETAILS = "question", "scale", "viewing", "pristine_score", "map"
"""Details that are the same for every tile."""
_TOTALS = "area", "count", "first_returns"
_CLIP_QUANTILE = 0.9
"""`noise` clips its patches at this quantile, so a small noisy region counts no more in tiles than in one cloud."""


def pool_tile_results(results: Sequence[Result], summaries: Sequence[dict[str, Any]], metric: MetricSpec) -> Result:
    """Return the scene's result, without warnings. `summaries` has each tile's `points` and `coverage`."""
    pooling = metric.tile_pooling
    tiles = [pair for pair in zip(results, summaries, strict=True) if math.isfinite(pair[0].score)]
    if not tiles:
        details = {"reason": "no tile has a score"} | _select_details(results[0], ("reason", "applicable"))
        return replace(results[0], details=details, warnings=[])
    results = [result for result, _ in tiles]
    weights = [_get_weight(result, summary, pooling) for result, summary in tiles]

    def compute_mean(values: Any) -> Any:
        return np.average(values, axis=0, weights=weights).tolist()

    scores = np.array([result.score for result in results])
    median, limit = np.quantile(scores, [0.5, _CLIP_QUANTILE], weights=weights, method="inverted_cdf")
    if pooling.statistic == "clipped-rms":
        score = math.sqrt(compute_mean(np.minimum(scores, limit) ** 2))
    else:
        score = float(median) if pooling.statistic == "median" else compute_mean(scores)
    details = _select_details(results[0], _SCENE_DETAILS)
    details |= {key: sum(r.details[key] for r in results) for key in _TOTALS if all(key in r.details for r in results)}
    if "quality_level" in results[0].details:
        details["quality_level"] = find_quality_level(score)
    pooled = replace(results[0], score=score, details=details, warnings=[])
    if all(result.interval for result in results):
        # A model's errors on the tiles of one scene are correlated, so more tiles do not narrow the interval.
        pooled.interval = tuple(compute_mean([result.interval for result in results]))
    if causes := results[0].details.get("losses"):
        details["losses"] = {
            cause: compute_mean([result.details.get("losses", {}).get(cause) or 0 for result in results])
            for cause in causes
        }
    if pooling.rescore:
        details["rates"] = compute_mean([result.details["rates"] for result in results])
        return pkgutil.resolve_name(pooling.rescore)(metric.name, pooled)
    return pooled


def _get_weight(result: Result, summary: dict[str, Any], pooling: TilePooling) -> float:
    if pooling.weight == "area":
        return result.details["area"]
    measured_fraction = result.details.get("surface_fraction", 1) if pooling.weight == "points" else 1
    return summary[pooling.weight] * measured_fraction


def _select_details(result: Result, keys: Sequence[str]) -> dict[str, Any]:
    return {key: result.details[key] for key in keys if key in result.details}
