"""Results as a table for the terminal, Markdown or LaTeX."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from pcqa.batch.outcome import Outcome
from pcqa.core.result import Result
from pcqa.report import formatting
from pcqa.report.text_tables import Table, render_tables
from pcqa.runtime.progress import escape_control_characters


def _list_filled_columns(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[tuple[str, ...]]:
    return [column for column in zip(header, *rows, strict=True) if any(column[1:]) or len(column) == 1]


def align_columns(header: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[str] = ()) -> Iterator[str]:
    """Yield aligned lines without truncating or wrapping a cell. Empty columns are omitted."""
    columns = [list(map(escape_control_characters, column)) for column in _list_filled_columns(header, rows)]
    layout = [(str.rjust if column[0] in right else str.ljust, max(map(len, column))) for column in columns]
    for row in zip(*columns, strict=True):
        yield ("  ".join(pad(cell, width) for cell, (pad, width) in zip(row, layout, strict=True)).rstrip() + "\n")


def format_table(outcomes: Iterable[Outcome], output_format: str = "table") -> Iterator[str]:
    """Yield a row for each file and metric, then each metric's legend. `output_format` is as for `render_tables`."""
    outcomes = list(outcomes)
    results = [result for outcome in outcomes for result in outcome.results]
    shows_references = len({result.reference for result in results} - {None}) > 1
    shows_peaks = len({result.details.get("peak") for result in results} - {None}) > 1
    metrics = formatting.get_metrics(results)

    def format_row(result: Result) -> tuple[str, ...]:
        metric = metrics[result.metric]
        notes = formatting.format_note(result, metric), *(f"warning: {warning}" for warning in result.warnings)
        return (
            (result.reference or "") if shows_references else "",
            result.metric,
            formatting.format_score(result.score, metric),
            f"{result.details['peak']:.9g}" if shows_peaks and result.details.get("peak") else "",
            formatting.format_interval(result, metric),
            ", ".join(f"{cause} {points:.0f}" for cause, points in formatting.list_losses(result)),
            "; ".join(filter(None, notes)),
        )

    rows: list[tuple[str, ...]] = []
    for outcome in outcomes:
        rows += [(outcome.path, *format_row(result)) for result in outcome.results]
        if outcome.error is not None:
            cause = outcome.error.removeprefix(f"{outcome.path}: ")
            rows.append((outcome.path, "", "", "error", "", "", "", cause))
    header = "file", "reference", "metric", "score", "peak", "90% interval", "score lost to", "notes"
    names_by_legend: dict[str, list[str]] = {}
    for name, metric in metrics.items():
        names_by_legend.setdefault(formatting.format_legend(metric, results), []).append(name)
    legends = [f"{', '.join(names)}: {legend}" for legend, names in names_by_legend.items()]
    legends += formatting.describe_sparsity(results)
    if output_format == "table":
        yield from align_columns(header, rows, right={"score", "peak"})
        yield from (f"{escape_control_characters(line)}\n" for line in (["", *legends] if legends else []))
    else:
        titles, *cells = map(list, zip(*_list_filled_columns(header, rows), strict=True))
        table = Table("Scores", titles, cells, text_column_count=titles.index("score"))
        yield render_tables("Point cloud quality", [table], legends, output_format)
