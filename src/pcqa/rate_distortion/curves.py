"""Rate-distortion curves: their Bjøntegaard deltas against an anchor, and the cheapest point that reaches a target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import fmean

from pcqa.core.metric_spec import MetricSpec
from pcqa.rate_distortion.points import RatePoint
from pcqa.stats.bjontegaard import MIN_POINT_COUNTS, Interpolation, compute_bd_quality, compute_bd_rate


@dataclass
class Curve:
    """The points of one content and codec, by increasing rate."""

    content: str
    codec: str
    points: list[RatePoint] = field(default_factory=list)
    failed_lines: list[int] = field(default_factory=list)

    def list_pairs(self, metric: MetricSpec) -> list[tuple[float, float]]:
        """Return the distinct pairs of bits and score. Two settings of an encoder can give the same bitstream."""
        return list(dict.fromkeys((point.bits, point.results[metric.name].score) for point in self.points))

    def describe_failure(self) -> str | None:
        return f"{self.codec} is incomplete, since line {self.failed_lines[0]} failed" if self.failed_lines else None


@dataclass(frozen=True)
class Comparison:
    """A codec against the anchor. An undefined delta is NaN."""

    content: str | None
    """None for the mean over the contents."""
    codec: str
    anchor: str
    metric: str
    bd_rate: float = math.nan
    """The change in bits at equal score, in percent. Negative is a saving."""
    bd_quality: float = math.nan
    """The change in score at equal bits, in the metric's unit."""
    reason: str | None = None
    """Why a delta is undefined, or which contents a mean omits."""


@dataclass(frozen=True)
class TargetRate:
    """The cheapest point of a curve that reaches a score. If there is none, its fields are None."""

    content: str
    codec: str
    metric: str
    target: float
    rate: str | None = None
    path: str | None = None
    bits: float | None = None
    bits_per_point: float | None = None
    score: float | None = None
    reason: str | None = None


def compare_curves(anchor: Curve, test: Curve, metric: MetricSpec, interpolation: Interpolation) -> Comparison:
    """Return the deltas of `test` against `anchor`, or the reason why they are undefined."""
    comparison = Comparison(test.content, test.codec, anchor.codec, metric.name)
    if reason := _describe_defect(anchor, metric, interpolation) or _describe_defect(test, metric, interpolation):
        return replace(comparison, reason=reason)
    anchor_size, test_size = anchor.points[0].input_points, test.points[0].input_points
    if anchor_size != test_size:
        reason = f"the references differ: {anchor_size:,} points for {anchor.codec} and {test_size:,} for {test.codec}"
        return replace(comparison, reason=reason)
    arguments = anchor.list_pairs(metric), test.list_pairs(metric), interpolation
    bd_rate, bd_quality = compute_bd_rate(*arguments), compute_bd_quality(*arguments)
    axes = " or ".join(axis for axis, delta in (("score", bd_rate), ("rate", bd_quality)) if math.isnan(delta))
    reason = f"the curves are disjoint: they do not overlap in {axes}" if axes else None
    return replace(comparison, bd_rate=bd_rate, bd_quality=bd_quality, reason=reason)


def average_comparisons(comparisons: Sequence[Comparison]) -> Comparison:
    """Return the arithmetic mean of each delta over the contents where it is defined."""
    means, reasons = [], []
    for label, deltas in (
        ("BD-rate", {entry.content: entry.bd_rate for entry in comparisons}),
        ("BD-quality", {entry.content: entry.bd_quality for entry in comparisons}),
    ):
        defined = [delta for delta in deltas.values() if not math.isnan(delta)]
        means.append(fmean(defined) if defined else math.nan)
        if not defined:
            reasons.append(f"no content has a {label}")
        elif omitted := [str(content) for content, delta in deltas.items() if math.isnan(delta)]:
            reasons.append(f"the {label} omits {', '.join(omitted)}")
    return replace(
        comparisons[0], content=None, bd_rate=means[0], bd_quality=means[1], reason="; ".join(reasons) or None
    )


def find_target_rate(curve: Curve, metric: MetricSpec, target: float) -> TargetRate:
    """Return the measured point with the fewest bits whose score is `target` or better."""
    entry = TargetRate(curve.content, curve.codec, metric.name, target, reason=curve.describe_failure())
    sign = 1 if metric.higher_is_better else -1
    for point in curve.points:
        if sign * (score := point.results[metric.name].score) >= sign * target:
            sizes = {"bits": point.bits, "bits_per_point": point.bits_per_point}
            return replace(entry, rate=point.rate, path=point.path, score=score, **sizes)  # type: ignore[arg-type]
    scores = [score for _, score in curve.list_pairs(metric) if not math.isnan(score)]
    best = max(scores, key=lambda score: sign * score, default=None)
    reason = "no score is defined" if best is None else f"the best score is {best:{metric.number_format}}"
    return replace(entry, reason=f"not reached: {entry.reason or reason}")


def _describe_defect(curve: Curve, metric: MetricSpec, interpolation: Interpolation) -> str | None:
    """Return why `curve` cannot be interpolated, or None."""
    if curve.failed_lines:
        return curve.describe_failure()
    for point in curve.points:
        if not math.isfinite((result := point.results[metric.name]).score):
            state = "undefined" if math.isnan(result.score) else "infinite"
            return f"the score of {point.path} is {state}: {result.details.get('reason', 'no reason is recorded')}"
    pairs = curve.list_pairs(metric)
    if len(pairs) < (min_count := MIN_POINT_COUNTS[interpolation]):
        return f"too few points: {curve.codec} has {len(pairs)}, and {interpolation} needs {min_count}"
    sign = 1 if metric.higher_is_better else -1
    for (bits, score), (next_bits, next_score) in pairwise(pairs):
        if next_bits == bits or sign * next_score <= sign * score:
            first, second = (format(value, metric.number_format) for value in (score, next_score))
            return (
                f"the curve of {curve.codec} is not monotonic: "
                f"{first} at {bits:,.0f} bits, then {second} at {next_bits:,.0f} bits"
            )
    return None
