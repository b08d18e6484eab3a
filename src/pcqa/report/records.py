"""Machine-readable results: JSON and CSV, streamed by row."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

from pcqa.batch.outcome import Outcome

CSV_COLUMNS = (
    *("path", "reference", "metric", "score", "higher_is_better", "interval_low", "interval_high"),
    *("model_version", "warnings", "details", "error"),
)


def format_json(outcomes: Iterable[Outcome]) -> Iterator[str]:
    """Yield one strict JSON array, with an object on each line."""
    separator = "[\n"
    for outcome in outcomes:
        for record in outcome.to_records():
            yield separator + json.dumps(record, allow_nan=False)
            separator = ",\n"
    yield "[]\n" if separator == "[\n" else "\n]\n"


def format_csv(outcomes: Iterable[Outcome]) -> Iterator[str]:
    """Yield the header line, then a line for each result or error."""
    yield format_csv_row(CSV_COLUMNS)
    for outcome in outcomes:
        for record in _flatten_outcome(outcome):
            yield format_csv_row(map(record.get, CSV_COLUMNS))


def format_csv_row(cells: Iterable[Any]) -> str:
    """Return one CSV line. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in cells
    )
    return line.getvalue().removesuffix("\r\n") + "\n"


def _flatten_outcome(outcome: Outcome) -> Iterator[dict[str, Any]]:
    if outcome.error is not None:
        yield from outcome.to_records()
    for result in outcome.results:
        record = result.to_dict()
        low, high = result.interval or (None, None)
        yield record | {
            "score": None if math.isnan(result.score) else result.score,
            "interval_low": low,
            "interval_high": high,
            "warnings": "; ".join(result.warnings),
            "details": json.dumps(record["details"]),
        }
