"""The title, tables and notes that every format for people shows."""

import math

from pcqa.rate_distortion.analysis import Analysis
from pcqa.report import formatting
from pcqa.report.text_tables import Table


def format_title(analysis: Analysis) -> str:
    return f"Rate and distortion of {analysis.sweep.path.name}"


def build_tables(analysis: Analysis) -> list[Table]:
    """Return the points, the comparisons and the targets. Empty tables and columns are omitted."""
    tables = _build_point_table(analysis), _build_comparison_table(analysis), _build_target_table(analysis)
    return [_drop_empty_columns(table) for table in tables if table.rows]


def collect_notes(analysis: Analysis) -> list[str]:
    """Return each metric's legend, then why values are undefined, then the warnings."""
    results = [result for point in analysis.points for result in point.results.values()]
    notes = [f"{name}: {formatting.format_legend(metric, results)}." for name, metric in analysis.metrics.items()]
    if analysis.comparisons:
        notes.append(
            "BD-rate is the change in bits at equal score, so negative is a saving. "
            "BD-quality is the change in score at equal bits."
        )
    for entry in analysis.comparisons:
        if entry.reason and (entry.content is not None or len(analysis.sweep.contents) > 1):
            notes.append(f"{entry.content or 'Mean'}, {entry.codec}, {entry.metric}: {entry.reason}.")
    for rate in analysis.targets:
        if rate.reason:
            notes.append(f"{rate.content}, {rate.codec}, {rate.metric}={rate.target:g}: {rate.reason}.")
    return notes + collect_warnings(analysis)


def collect_warnings(analysis: Analysis) -> list[str]:
    """Return the notes on the table, and each warning of the metrics once."""
    paths_by_warning: dict[str, list[str]] = {}
    for point in analysis.points:
        for warning in point.warnings:
            paths_by_warning.setdefault(warning, []).append(point.path)
    return analysis.sweep.notes + [
        f"{first}{f' and {len(others):,} more' if others else ''}: warning: {warning}"
        for warning, (first, *others) in paths_by_warning.items()
    ]


def _build_point_table(analysis: Analysis) -> Table:
    has_sequences = any(point.frames > 1 for point in analysis.points)
    rows = [
        [
            point.content,
            point.codec,
            point.rate or point.path,
            f"{point.frames:,}" if has_sequences else "",
            f"{point.bits:,.0f}",
            _format_bits_per_point(point.bits_per_point),
            *(formatting.format_score(score, analysis.metrics[name]) for name, score in point.scores.items()),
        ]
        for curve in analysis.curves.values()
        for point in curve.points
    ]
    header = ["Content", "Codec", "Rate", "Frames", "Bits", "Bits per point", *analysis.metrics]
    return Table("Points", header, rows, text_column_count=3)


def _build_comparison_table(analysis: Analysis) -> Table:
    rows = []
    for entry in analysis.comparisons:
        if entry.content is not None or len(analysis.sweep.contents) > 1:
            content = entry.content or ("Mean of the defined" if entry.reason else "Mean")
            bd_rate = _format_delta(entry.bd_rate, ".2f", "%")
            bd_quality = _format_delta(entry.bd_quality, analysis.metrics[entry.metric].number_format)
            rows.append([entry.codec, entry.metric, content, bd_rate, bd_quality])
    title = f"Bjøntegaard deltas against {analysis.anchor} ({analysis.interpolation})"
    return Table(title, ["Codec", "Metric", "Content", "BD-rate", "BD-quality"], rows, text_column_count=3)


def _build_target_table(analysis: Analysis) -> Table:
    rows = []
    for entry in analysis.targets:
        row = [f"{entry.metric}={entry.target:g}", entry.content, entry.codec]
        if entry.score is None or entry.bits_per_point is None:
            rows.append([*row, "not reached", "", ""])
        else:
            score = formatting.format_score(entry.score, analysis.metrics[entry.metric])
            rows.append([*row, entry.rate or str(entry.path), _format_bits_per_point(entry.bits_per_point), score])
    header = ["Target", "Content", "Codec", "Rate", "Bits per point", "Score"]
    return Table("Cheapest rate that reaches the target", header, rows, text_column_count=4)


def _drop_empty_columns(table: Table) -> Table:
    columns = [column for column in zip(table.header, *table.rows, strict=True) if any(column[1:])]
    header, *rows = map(list, zip(*columns, strict=True))
    return Table(table.title, header, rows, table.text_column_count)


def _format_bits_per_point(value: float) -> str:
    return f"{value:.4f}" if value >= 0.01 else f"{value:.3g}"


def _format_delta(value: float, number_format: str, unit: str = "") -> str:
    return "undefined" if math.isnan(value) else f"{value:+{number_format}}{unit}"
