"""The text that the table and the HTML report show for a result. It follows the metric's `MetricSpec`."""

import math
from collections import Counter
from collections.abc import Sequence

from pcqa.core.metric_spec import MetricSpec
from pcqa.core.result import Result
from pcqa.scoring import registry


def get_metrics(results: Sequence[Result]) -> dict[str, MetricSpec]:
    """Return the metrics of `results` by name, in order of first use."""
    return {name: registry.get_metric(name) for name in dict.fromkeys(result.metric for result in results)}


def format_score(score: float, metric: MetricSpec) -> str:
    return "undefined" if math.isnan(score) else format(score, metric.number_format)


def format_interval(result: Result, metric: MetricSpec) -> str:
    digits = 0 if metric.range == (0, 100) else 2
    return " to ".join(f"{bound:.{digits}f}" for bound in result.interval or ())


def list_losses(result: Result) -> list[tuple[str, float]]:
    """Return the causes of distortion that cost at least one point, largest loss first."""
    losses = [
        (cause.replace("holes_outliers", "holes or outliers").replace("_", " "), points)
        for cause, points in result.details.get("losses", {}).items()
        if points >= 1
    ]
    return sorted(losses, key=lambda loss: -loss[1])


def describe_sparsity(results: Sequence[Result]) -> list[str]:
    """Return a note for each metric whose main loss is sparsity in some of `results`."""
    counts = Counter(
        result.metric for result in results if (losses := list_losses(result)) and losses[0][0] == "sparsity"
    )
    return [
        f"sparsity is the main loss of {name}{f' in {count:,} files' if count > 1 else ''}: the points are too few to "
        "fill the view. To judge a scan at its own resolution, use `pcqa inspect`"
        for name, count in counts.items()
    ]


def format_note(result: Result, metric: MetricSpec) -> str:
    """Return how the score was pooled, and why it is not finite, where these apply."""
    details = result.details
    parts = [details.get("reason")]
    if details.get("pooled") == "mean" and "frames" in details:
        parts.insert(0, f"mean of {details['frames']:,} frames")
    if scores := [tile["score"] for tile in details.get("tiles", ()) if math.isfinite(tile["score"])]:
        low, high = format_score(min(scores), metric), format_score(max(scores), metric)
        parts.insert(0, f"pooled over {len(scores):,} tiles, from {low} to {high}")
    return "; ".join(filter(None, parts))


def describe_scale(metric: MetricSpec) -> str:
    """Return the range and unit of the metric's scores."""
    low, high = metric.range
    if low is None:
        return metric.unit or ("the scale of its training ratings" if metric.is_learned else "no fixed range")
    bounds = f"{low:g} or more" if high is None else f"{low:g} to {high:g}"
    return f"{bounds} ({metric.unit})" if metric.unit else bounds


def format_legend(metric: MetricSpec, results: Sequence[Result]) -> str:
    """Return the scale, direction and viewing condition of `metric`, its peaks and versions, and its meaning."""
    results = [result for result in results if result.metric == metric.name]
    parts = [describe_scale(metric), f"{'higher' if metric.higher_is_better else 'lower'} is better"]
    if metric.condition:
        parts.append(f"assuming that {metric.condition}")
    if peaks := sorted({result.details["peak"] for result in results if result.details.get("peak")}):
        parts.append(f"peak {' and '.join(f'{peak:.9g}' for peak in peaks)}")
    versions = sorted({result.model_version for result in results if result.model_version})
    legend = ", ".join(parts + [f"model {version}" for version in versions])
    return f"{legend}. {metric.description[:1].upper()}{metric.description[1:]}" if metric.description else legend
