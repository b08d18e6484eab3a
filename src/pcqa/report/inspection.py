"""The output of `pcqa inspect`: one row for each file, with a column for each metric."""

import math
import os
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pcqa.batch.gate import Gate
from pcqa.batch.outcome import Outcome
from pcqa.core.metric_spec import MetricSpec
from pcqa.core.result import Result
from pcqa.report import formatting
from pcqa.report.records import format_csv_row
from pcqa.report.text_tables import Table, render_tables
from pcqa.runtime.progress import escape_control_characters
from pcqa.scoring import registry

_MIN_VALUES_WIDTH = 46
"""However long the file names are, a block has this many characters for its other columns."""
_BREACH_MARK = "*"


def format_inspection(
    metric_names: Sequence[str], gate: Gate, outcomes: Iterable[Outcome], output_format: str, width: int | None = None
) -> Iterator[str]:
    """Yield `outcomes` as csv, table, markdown or latex. A table is split and wrapped to `width` characters."""
    metrics = list({metric.name: metric for metric in map(registry.get_metric, metric_names)}.values())
    if output_format == "csv":
        yield from _format_csv(metrics, gate, outcomes)
        return
    outcomes = list(outcomes)
    header = ["file", "points", *(metric.name for metric in metrics)]
    rows = [[outcome.path, *_format_cells(metrics, gate, outcome)] for outcome in outcomes]
    legends = _list_legends(metrics, gate, outcomes)
    if output_format == "table":
        yield from _format_terminal_table(header, rows, list(map(_describe_outcome, outcomes)), legends, width)
    else:
        notes = [f"{outcome.path}: {text}" for outcome in outcomes if (text := _describe_outcome(outcome))]
        yield render_tables("Point cloud inspection", [Table("Scans", header, rows)], notes + legends, output_format)


def _format_csv(metrics: list[MetricSpec], gate: Gate, outcomes: Iterable[Outcome]) -> Iterator[str]:
    columns = ["path", "points", "verdict", *(metric.name for metric in metrics)]
    for metric in metrics:
        columns += _list_detail_cells(metric, Result(math.nan))
    columns += "breaches", "notes", "warnings", "error"
    yield format_csv_row(columns)
    for outcome in outcomes:
        breaches = gate.list_breaches(outcome)
        verdict = "fail" if breaches else "pass" if any(map(gate.has_threshold, outcome.results)) else ""
        record: dict[str, Any] = {
            "path": outcome.path,
            "points": outcome.point_count,
            "verdict": "error" if outcome.error else verdict,
            "breaches": "; ".join(breaches),
            "notes": "; ".join(filter(None, map(_describe_undefined_score, outcome.results))),
            "warnings": "; ".join(outcome.warnings),
            "error": outcome.error,
        }
        for metric, result in zip(metrics, outcome.results, strict=False):
            record |= {metric.name: None if math.isnan(result.score) else result.score}
            record |= _list_detail_cells(metric, result)
        yield format_csv_row(map(record.get, columns))


def _list_detail_cells(metric: MetricSpec, result: Result) -> dict[str, Any]:
    """Return a learned score's losses, interval and version by column name."""
    cells = {f"loss_{cause}": result.details.get("losses", {}).get(cause) for cause in metric.causes}
    if metric.is_learned:
        low, high = result.interval or (None, None)
        cells |= {"interval_low": low, "interval_high": high, "model_version": result.model_version}
    return {f"{metric.name}_{key}": value for key, value in cells.items()}


def _format_cells(metrics: list[MetricSpec], gate: Gate, outcome: Outcome) -> list[str]:
    if outcome.error is not None:
        return ["error", *[""] * len(metrics)]
    scores = [
        (_BREACH_MARK if gate.describe_breach(result) else "")
        + ("-" if math.isnan(result.score) else formatting.format_score(result.score, metric))
        for metric, result in zip(metrics, outcome.results, strict=True)
    ]
    return ["" if outcome.point_count is None else f"{outcome.point_count:,}", *scores]


def _describe_undefined_score(result: Result) -> str:
    return f"{result.metric} is undefined: {result.details.get('reason')}" if math.isnan(result.score) else ""


def _describe_outcome(outcome: Outcome) -> str:
    """Return the file's error, or its losses, undefined scores, pooling and warnings."""
    if outcome.error is not None:
        return f"error: {outcome.error.removeprefix(f'{outcome.path}: ')}"
    parts = [
        f"{result.metric} lost {', '.join(f'{points:.0f} to {cause}' for cause, points in losses)}"
        for result in outcome.results
        if (losses := formatting.list_losses(result))
    ]
    metrics_by_reason = defaultdict(list)
    for result in outcome.results:
        if math.isnan(result.score) and result.is_applicable:
            metrics_by_reason[result.details.get("reason")].append(result.metric)
    parts += [f"{', '.join(metrics)} undefined: {reason}" for reason, metrics in metrics_by_reason.items()]
    if math.isfinite((first := outcome.results[0]).score):
        parts.append(formatting.format_note(first, registry.get_metric(first.metric)))
    return "; ".join([*filter(None, parts), *(f"warning: {warning}" for warning in outcome.warnings)])


def _list_legends(metrics: list[MetricSpec], gate: Gate, outcomes: list[Outcome]) -> list[str]:
    results = [result for outcome in outcomes for result in outcome.results]
    reasons = dict.fromkeys((r.metric, r.details.get("reason")) for r in results if not r.is_applicable)
    legends = [f"{metric} is undefined (-) for some files: {reason}" for metric, reason in reasons]
    if any(map(gate.describe_breach, results)):
        legends.insert(0, f"{_BREACH_MARK} fails a threshold")
    legends += formatting.describe_sparsity(results)
    return legends + [f"{metric.name}: {formatting.format_legend(metric, results)}" for metric in metrics if results]


def _format_terminal_table(
    header: list[str], rows: list[list[str]], notes: list[str], legends: list[str], width: int | None
) -> Iterator[str]:
    """Yield blocks of columns that each repeat the file names, then the files' notes, then the legends."""
    names = [row[0] for row in rows]
    if width and (directory := _find_common_directory(names)):
        names = [name.removeprefix(directory) for name in names]
        yield f"In {escape_control_characters(directory)}\n"
    # A title takes two lines, so that `duplicate-ratio` is little wider than its numbers.
    titles = [(head + hyphen, tail) for head, hyphen, tail in (title.rpartition("-") for title in header[1:])]
    first = ["", header[0], *names]
    columns = [[*title, *(row[index] for row in rows)] for index, title in enumerate(titles, 1)]
    first, *columns = (list(map(escape_control_characters, column)) for column in (first, *columns))
    name_width = max(map(len, first))
    for block in _split_columns(columns, max(width - name_width, _MIN_VALUES_WIDTH) if width else math.inf):
        widths = [max(map(len, column)) + 2 for column in block]
        for name, *cells in zip(first, *block, strict=True):
            if line := (name.ljust(name_width) + "".join(map(str.rjust, cells, widths, strict=True))).rstrip():
                yield f"{line}\n"
        yield "\n"
    file_notes = [f"{name}: {note}" for name, note in zip(names, notes, strict=True) if note]
    for line in map(escape_control_characters, [*file_notes, *[""] * bool(file_notes and legends), *legends]):
        wrapper = textwrap.TextWrapper(
            width or 0, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
        )
        yield f"{wrapper.fill(line) if width else line}\n"


def _find_common_directory(paths: list[str]) -> str:
    """Return the longest prefix of all `paths` that ends with a separator. They may be URLs."""
    directory = paths[0] if paths else ""
    while directory := directory[: directory.rfind(os.sep, 0, -1) + 1]:
        if all(path.startswith(directory) and path != directory for path in paths):
            break
    return directory


def _split_columns(columns: list[list[str]], max_width: float) -> list[list[list[str]]]:
    """Return as few blocks of consecutive columns as fit `max_width`, with similar column counts."""
    for block_count in range(1, len(columns) + 1):
        size = math.ceil(len(columns) / block_count)
        blocks = [columns[start : start + size] for start in range(0, len(columns), size)]
        if all(sum(max(map(len, column)) + 2 for column in block) <= max_width for block in blocks):
            break
    return blocks
