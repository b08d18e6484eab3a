"""Scoring a sweep on the batch runner, and pooling its frames into the points of the curves."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from pcqa.batch.cluster import ClusterPool
from pcqa.batch.frames import find_frames
from pcqa.batch.local import LocalPool
from pcqa.batch.outcome import Outcome
from pcqa.batch.runner import create_outcome, run_tasks
from pcqa.batch.score_cache import ScoreCache
from pcqa.batch.sequences import pool_results
from pcqa.batch.task import POINT_COUNT, Reply, Task, WorkerPool
from pcqa.core.context import Options
from pcqa.core.errors import PcqaError
from pcqa.core.metric_spec import MetricSpec
from pcqa.core.result import Result
from pcqa.rate_distortion.sweep import Row, Sweep, measure_bitstreams

_TaskRunner = Callable[[Iterable[Task], str], dict[Task, Reply]]


@dataclass(frozen=True)
class RatePoint:
    """One content, coded by one codec at one rate. Over frames, sizes are sums and scores are means."""

    content: str
    codec: str
    rate: str | None
    path: str
    """As the table spells it. For frames, `*` replaces their number; if they have none, it is the first's."""
    frames: int
    bits: float
    input_points: int
    """The point count of the references."""
    results: dict[str, Result]

    @property
    def bits_per_point(self) -> float:
        return self.bits / self.input_points

    @property
    def scores(self) -> dict[str, float]:
        return {name: result.score for name, result in self.results.items()}

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(text for result in self.results.values() for text in result.warnings))

    def to_dict(self) -> dict[str, Any]:
        names = "content", "codec", "rate", "path", "frames", "bits", "input_points", "bits_per_point", "scores"
        details = {name: result.to_dict()["details"] for name, result in self.results.items()}
        return {name: getattr(self, name) for name in names} | {"warnings": self.warnings, "details": details}


@dataclass(frozen=True)
class RowError:
    """A row that could not be measured. Its rate has no point."""

    line: int
    content: str
    codec: str
    path: str
    error: str


def measure_points(
    sweep: Sweep,
    metrics: dict[str, MetricSpec],
    options: Options,
    jobs: int | None,
    scheduler: str | None,
    resume: bool,
) -> tuple[list[RatePoint], list[RowError]]:
    """Return the points whose frames are all present and scored, and an error for each row that failed."""
    cache = ScoreCache() if resume else None
    uses_reference = any(metric.requires_reference for metric in metrics.values())
    # In order of reference, so that a worker prepares each reference once.
    tasks = {
        row: Task(
            row.path,
            metrics=tuple(metrics),
            reference=row.reference if uses_reference else None,
            options=replace(options, normals=row.normals if uses_reference else None),
        )
        for row in sorted(sweep.rows, key=lambda row: (row.reference, row.normals or "", row.content))
    }
    read_options = Options(columns=options.columns)
    count_tasks = {row: Task(row.reference, "evaluate", (POINT_COUNT,), options=read_options) for row in tasks}
    pool: WorkerPool = ClusterPool(scheduler) if scheduler else LocalPool(list(tasks.values()), jobs)

    def run_distinct_tasks(requested: Iterable[Task], label: str) -> dict[Task, Reply]:
        distinct = list(dict.fromkeys(requested))
        return dict(zip(distinct, run_tasks(distinct, pool, cache, label), strict=True))

    with closing(pool):
        replies = run_distinct_tasks(count_tasks.values(), "counting points")
        tasks = {row: task for row, task in tasks.items() if replies[count_tasks[row]].error is None}
        if options.peak is None and any("peak" in metric.options for metric in metrics.values()):
            tasks = _assign_peaks(tasks, run_distinct_tasks)
        replies |= run_distinct_tasks(tasks.values(), "scoring")

    frames, problems = {}, _find_missing_frames(sweep)
    for row in sweep.rows:
        count = replies[count_tasks[row]]
        outcome = create_outcome(tasks[row], replies[tasks[row]], metrics) if row in tasks else Outcome(row.path)
        try:
            if error := count.error or outcome.error:
                raise PcqaError(error)
            frames[row] = _Frame(row, _measure_sizes(row), count.answer[POINT_COUNT]["score"], outcome.results)
        except (PcqaError, OSError) as error:
            problems[row] = str(error)
    complete = (rows for rows in sweep.group_frames() if problems.keys().isdisjoint(rows))
    errors = [
        RowError(row.line, row.content, row.codec, row.label, sweep.format_row_error(row, problems[row]))
        for row in sweep.rows
        if row in problems
    ]
    return [_pool_frames([frames[row] for row in rows]) for rows in complete], errors


@dataclass(frozen=True)
class _Frame:
    row: Row
    sizes: dict[str, float]
    """Bits by their source, so that a bitstream that holds several frames counts once."""
    input_points: int
    results: list[Result]


def _measure_sizes(row: Row) -> dict[str, float]:
    return {f"line {row.line}": row.bits} if row.bits else dict(measure_bitstreams(str(row.bitstream)))


def _assign_peaks(tasks: dict[Row, Task], run_distinct_tasks: _TaskRunner) -> dict[Row, Task]:
    """Give the frames of a content the largest default peak of its references, so that PSNRs are comparable."""
    peak_tasks: dict[str, dict[str, Task]] = defaultdict(dict)
    for row, task in tasks.items():
        peak_tasks[row.content][row.reference] = Task(
            row.reference, "peak", options=Options(columns=task.options.columns)
        )
    sequences = {content: frames.values() for content, frames in peak_tasks.items() if len(frames) > 1}
    replies = run_distinct_tasks((task for frames in sequences.values() for task in frames), "finding the peak")
    peaks = {
        content: max((answer["peak"] for task in frames if (answer := replies[task].answer)), default=None)
        for content, frames in sequences.items()
    }
    return {
        row: replace(task, options=replace(task.options, peak=peaks.get(row.content) or None))
        for row, task in tasks.items()
    }


def _find_missing_frames(sweep: Sweep) -> dict[Row, str]:
    """Return a problem for the first row of each rate that lacks a frame which another rate of its curve has."""
    curves: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
    for row in sweep.rows:
        curves[row.content, row.codec].setdefault(row.reference, row)
    problems = {}
    for rows in sweep.group_frames():
        first, present = rows[0], {row.reference for row in rows}
        if missing := [row for path, row in curves[first.content, first.codec].items() if path not in present]:
            problems[first] = (
                f"the rate {first.rate} has no row with the reference {missing[0].reference}, "
                f"which the rate {missing[0].rate} has on line {missing[0].line}"
            )
    return problems


def _pool_frames(frames: list[_Frame]) -> RatePoint:
    first = frames[0].row
    path = _summarise_paths([frame.row.label for frame in frames])
    bits = math.fsum({source: size for frame in frames for source, size in frame.sizes.items()}.values())
    results = {}
    for column in zip(*(frame.results for frame in frames), strict=True):
        result = results[column[0].metric] = pool_results(path, column, 0) if len(frames) > 1 else column[0]
        result.warnings = list(dict.fromkeys(text for frame_result in column for text in frame_result.warnings))
        causes = (entry.details.get("reason") for entry in column if not math.isfinite(entry.score))
        if len(frames) > 1 and (cause := next(causes, None)):
            result.details["reason"] += f" ({cause})"
    input_points = sum(frame.input_points for frame in frames)
    bits = int(bits) if bits.is_integer() else bits  # a learned codec may report a fractional estimate
    return RatePoint(first.content, first.codec, first.rate, path, len(frames), bits, input_points, results)


def _summarise_paths(paths: list[str]) -> str:
    frames = find_frames(paths)
    sequences = {frame.sequence if frame.number or frame.ambiguity else path for path, frame in frames.items()}
    return sequences.pop() if len(sequences) == 1 else paths[0]
