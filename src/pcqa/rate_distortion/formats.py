"""Rendering of an analysis in each output format."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from pcqa.core.errors import UsageError
from pcqa.rate_distortion.analysis import Analysis
from pcqa.rate_distortion.tables import build_tables, collect_notes, format_title
from pcqa.report.records import format_csv_row
from pcqa.report.text_tables import render_tables

_CSV_COLUMNS = (
    *("record", "content", "codec", "rate", "path", "frames", "bits", "bits_per_point", "metric", "score"),
    *("anchor", "bd_rate", "bd_quality", "target", "reason", "warnings", "error"),
)


def render_analysis(analysis: Analysis, output_format: str = "table") -> str:
    """Return the text of `pcqa rd`. `output_format` is table, markdown, latex, csv, json or html."""
    match output_format:
        case "json":
            return json.dumps(analysis.to_dict(), indent=2, allow_nan=False) + "\n"
        case "csv":
            rows = (map(_replace_nan, map(record.get, _CSV_COLUMNS)) for record in _iter_records(analysis))
            return "".join(map(format_csv_row, [_CSV_COLUMNS, *rows]))
        case "html":
            from pcqa.rate_distortion.page import render_page

            return render_page(analysis)
        case "table" | "markdown" | "latex":
            notes = [*collect_notes(analysis), *(f"error: {entry.error}" for entry in analysis.errors)]
            return render_tables(format_title(analysis), build_tables(analysis), notes, output_format)
    raise UsageError(f"output_format is {output_format!r}; expected table, markdown, latex, csv, json or html")


def _iter_records(analysis: Analysis) -> Iterator[dict[str, Any]]:
    for point in analysis.points:
        for name, result in point.results.items():
            notes = {"reason": result.details.get("reason"), "warnings": "; ".join(result.warnings)}
            yield point.to_dict() | {"record": "point", "metric": name, "score": result.score} | notes
    for comparison in analysis.comparisons:
        yield asdict(comparison) | {"record": "mean" if comparison.content is None else "comparison"}
    yield from (asdict(target) | {"record": "target"} for target in analysis.targets)
    yield from (asdict(error) | {"record": "error"} for error in analysis.errors)


def _replace_nan(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value
