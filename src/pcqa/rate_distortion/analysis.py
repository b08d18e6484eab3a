"""The rate-distortion analysis of a sweep."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from pcqa.batch.planning import validate_outputs
from pcqa.core.context import Options
from pcqa.core.errors import UsageError
from pcqa.core.metric_spec import MetricSpec
from pcqa.core.result import to_strict_json
from pcqa.rate_distortion.curves import (
    Comparison,
    Curve,
    TargetRate,
    average_comparisons,
    compare_curves,
    find_target_rate,
)
from pcqa.rate_distortion.points import RatePoint, RowError, measure_points
from pcqa.rate_distortion.sweep import Sweep, read_sweep
from pcqa.runtime.files import StrPath
from pcqa.scoring import registry
from pcqa.stats.bjontegaard import MIN_POINT_COUNTS, Interpolation

Targets = Mapping[str, float | Iterable[float]]


@dataclass(frozen=True)
class Analysis:
    """The result of `analyse_rate_distortion`."""

    sweep: Sweep
    metrics: dict[str, MetricSpec]
    anchor: str
    interpolation: Interpolation
    points: list[RatePoint]
    """In table order."""
    curves: dict[tuple[str, str], Curve]
    """By content and codec."""
    comparisons: list[Comparison]
    targets: list[TargetRate]
    errors: list[RowError]

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `--format json` prints. It holds only what strict JSON allows."""
        return to_strict_json(
            {
                "points": [point.to_dict() for point in self.points],
                "comparisons": list(map(asdict, self.comparisons)),
                "targets": list(map(asdict, self.targets)),
                "errors": list(map(asdict, self.errors)),
                "higher_is_better": {name: metric.higher_is_better for name, metric in self.metrics.items()},
                "interpolation": self.interpolation,
                "notes": self.sweep.notes,
            }
        )


def analyse_rate_distortion(
    table: StrPath | Sweep,
    metrics: StrPath | Sequence[StrPath] = "fusion",
    *,
    anchor: str | None = None,
    targets: Targets | None = None,
    interpolation: Interpolation = "pchip",
    jobs: int | None = None,
    scheduler: str | None = None,
    resume: bool = True,
    force: bool = False,
    outputs: Sequence[StrPath] = (),
    **options: Any,
) -> Analysis:
    """Score the decoded clouds that a table lists, and compare its codecs' rate-distortion curves.

    Args:
        table: A CSV or XLSX file with the columns `path`, `reference`, `codec`, and `bitstream` or `bits`.
            `content`, `rate` and `normals` are optional. Paths are relative to the table.
        metrics: Metric names or model files.
        anchor: The codec that the others are compared with; by default the table's first.
        targets: Scores by metric, such as `{"fusion": 70}`, for which to find each curve's cheapest point.
        interpolation: `pchip`, as in MPEG's workbooks, or `cubic`, one polynomial for the whole curve.
        jobs: The number of cores to use; by default all.
        scheduler: The address of a Dask scheduler to use instead of local workers.
        resume: Store results in the score cache, and reuse those that are valid.
        force: Let one of `outputs` replace a point cloud that is not an input.
        outputs: Files that the caller will write. They must be writable, and neither inputs nor point clouds.
        **options: The metrics' options, such as `peak`.

    Raises:
        UsageError: An argument is invalid, or an output is an input or a point cloud.
        PcqaError: The table is invalid. A file that cannot be scored raises nothing: it is in `errors`.
    """
    names = [metrics] if isinstance(metrics, str | os.PathLike) else metrics
    specs = {metric.name: metric for metric in (registry.get_metric(os.fspath(name)) for name in names)}
    if not specs:
        raise UsageError("metrics is empty; expected at least one metric")
    if interpolation not in MIN_POINT_COUNTS:
        raise UsageError(f"interpolation is {interpolation!r}; expected {' or '.join(MIN_POINT_COUNTS)}")
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs is {jobs}; expected at least 1")
    if options.get("normals"):
        raise UsageError("normals is not an option here: name each reference's normals in a column of the table")
    target_scores, metric_options = _list_target_scores(targets or {}, specs), Options(**options)
    sweep = table if isinstance(table, Sweep) else read_sweep(table)
    anchor = _find_anchor(sweep, anchor)
    validate_outputs(outputs, [*sweep.list_input_paths(), *(specs.keys() - registry.METRICS.keys())], force)

    points, errors = measure_points(sweep, specs, metric_options, jobs, scheduler, resume)
    curves = {(content, codec): Curve(content, codec) for content in sweep.contents for codec in sweep.codecs}
    for point in sorted(points, key=lambda point: point.bits):
        curves[point.content, point.codec].points.append(point)
    for error in errors:
        curves[error.content, error.codec].failed_lines.append(error.line)
    comparisons = []
    for codec in (codec for codec in sweep.codecs if codec != anchor):
        pairs = [(curves[content, anchor], curves[content, codec]) for content in sweep.contents]
        for metric in specs.values():
            by_content = [compare_curves(*pair, metric, interpolation) for pair in pairs]
            comparisons += [*by_content, average_comparisons(by_content)]
    listed = {key: curve for key, curve in curves.items() if curve.points or curve.failed_lines}
    rates = [find_target_rate(curve, metric, score) for metric, score in target_scores for curve in listed.values()]
    return Analysis(sweep, specs, anchor, interpolation, points, listed, comparisons, rates, errors)


def _find_anchor(sweep: Sweep, name: str | None) -> str:
    for codec in sweep.codecs:
        if name is None or codec.casefold() == name.casefold():
            return codec
    raise UsageError(f"anchor is {name!r}; expected a codec of {sweep.path}: {', '.join(sweep.codecs)}")


def _list_target_scores(targets: Targets, metrics: dict[str, MetricSpec]) -> list[tuple[MetricSpec, float]]:
    scores: list[tuple[MetricSpec, float]] = []
    for name, values in targets.items():
        if (metric := registry.get_metric(name)).name not in metrics:
            raise UsageError(f"{metric.name} has a target but is not among the metrics: {', '.join(metrics)}")
        for value in values if isinstance(values, Iterable) else [values]:
            if not (isinstance(value, Real) and math.isfinite(value)):
                raise UsageError(f"the target of {metric.name} is {value!r}; expected a finite number")
            scores.append((metric, float(value)))
    return scores
