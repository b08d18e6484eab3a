"""The title, tables and notes of an evaluation's report. `formats` renders them."""

import math
from collections.abc import Sequence

from pcqa.evaluation.agreement import MEASURES
from pcqa.evaluation.analysis import Evaluation
from pcqa.evaluation.paper_report import build_paper_tables, format_number
from pcqa.evaluation.published import PublishedResult, get_paper_table, load_published_results
from pcqa.models.registry import ARCHITECTURES
from pcqa.report.text_tables import Table
from pcqa.scoring.registry import METRICS
from pcqa.stats.bootstrap import Interval

_MAX_METHODS_FOR_ALL_PAIRS = 5


def format_title(evaluation: Evaluation) -> str:
    study = evaluation.study
    contents = f" of {len(set(study.subsets['content']))} contents" if "content" in study.subsets else ""
    return f"{study.name}: {len(study.mos)} clouds{contents} against {study.ratings_label}, {study.protocol}"


def collect_notes(evaluation: Evaluation) -> list[str]:
    """Return the evaluation's notes, with those on the origin of its labels and of the published results."""
    notes = list(evaluation.notes)
    if evaluation.study.derived:
        notes.insert(
            0, "Derived labels: nobody rated these clouds. Each label is a condition's mean rating or a model's score."
        )
    sources = sorted({entry.published.source for entry in evaluation.statistics if entry.published})
    if name := evaluation.study.paper_table:
        sources = [get_paper_table(name).source]
    if sources:
        notes.append(
            f"Figures marked paper are published results, not measured here ({'; '.join(sources)}). "
            "They are absolute values, and their learned models were trained by the papers' authors."
        )
    return notes


def build_tables(evaluation: Evaluation, subset_kinds: Sequence[str] = ()) -> list[Table]:
    """Return the summaries and tests, or the paper's table, and SRCC by `subset_kinds`. Empty tables are omitted."""
    subset_tables = [_build_subset_table(evaluation, kind) for kind in subset_kinds]
    if evaluation.study.paper_table:
        tables = [*build_paper_tables(evaluation), *subset_tables]
    else:
        tables = [
            _build_pooled_table(evaluation),
            _build_fold_mean_table(evaluation),
            *subset_tables,
            _build_comparison_table(evaluation),
            _build_krasula_table(evaluation),
            _build_unimplemented_table(evaluation),
        ]
    if evaluation.study.derived:
        for table in tables:
            table.title += " (derived labels)"
    return [table for table in tables if table.rows]


def _build_pooled_table(evaluation: Evaluation) -> Table:
    title = f"Pooled, with 95% intervals over {evaluation.resampling_unit}"
    table = Table(title, ["Method", "Clouds", *map(str.upper, MEASURES)], [])
    for entry in evaluation.statistics:
        cells = (_format_estimate(getattr(entry.pooled, name), entry.intervals.get(name)) for name in MEASURES)
        table.rows.append([entry.method.name, str(entry.pooled.clouds), *cells])
    if "fold" not in evaluation.study.subsets:  # with folds, the papers publish fold means
        _add_published_columns(table, [entry.published for entry in evaluation.statistics])
    return table


def _build_fold_mean_table(evaluation: Evaluation) -> Table:
    statistics = [entry for entry in evaluation.statistics if "fold" in entry.subsets]
    table = Table("Mean over folds (standard deviation)", ["Method", *map(str.upper, MEASURES)], [])
    for entry in statistics:
        cells = (_format_mean(entry.compute_fold_mean(name), entry.compute_fold_std(name)) for name in MEASURES)
        table.rows.append([entry.method.name, *cells])
    _add_published_columns(table, [entry.published for entry in statistics])
    return table


def _build_subset_table(evaluation: Evaluation, kind: str) -> Table:
    labels = list(evaluation.statistics[0].subsets.get(kind, ()))
    table = Table(f"SRCC by {kind}", [kind.capitalize()], [[label] for label in labels])
    for entry in evaluation.statistics:
        _add_column(table, entry.method.name, [entry.subsets[kind][label].srcc for label in labels])
        if entry.published and kind != "fold":
            values = [entry.published.srcc_within.get(label, math.nan) for label in labels]
            _add_column(table, f"{entry.method.name} (paper)", values, skip_if_empty=True)
    return table


def _build_comparison_table(evaluation: Evaluation) -> Table:
    rows = []
    for test in evaluation.comparisons:
        if len(evaluation.statistics) <= _MAX_METHODS_FOR_ALL_PAIRS or test.first == evaluation.comparisons[0].first:
            difference = _format_estimate(test.difference, test.interval)
            p_values = map(_format_p_value, (test.p, test.p_adjusted))
            rows.append([test.first, test.second, f"{test.scope} {test.measure.upper()}", difference, *p_values])
    header = ["Method", "Against", "Measure", "Difference", "p", "Adjusted p"]
    return Table("Paired tests", header, rows, text_column_count=3)


def _build_krasula_table(evaluation: Evaluation) -> Table:
    rows = []
    for entry in evaluation.statistics:
        if result := entry.krasula_result:
            values = result.different_similar_auc, result.better_worse_auc, result.correct_order
            rows.append([entry.method.name, *map(format_number, values)])
    header = ["Method", "Different or similar, AUC", "Better or worse, AUC", "Correct order"]
    return Table("Krasula's analysis of pairs", header, rows)


def _build_unimplemented_table(evaluation: Evaluation) -> Table:
    """Tabulate the published results of the other authors' networks that the evaluation lacks."""
    published = load_published_results(evaluation.study.name, evaluation.study.trained_on)
    # Those networks have the papers' spelling, which is in neither registry.
    registered, evaluated = METRICS.keys() | ARCHITECTURES.keys(), [entry.published for entry in evaluation.statistics]
    results = {n: r for n, r in published.items() if n.partition(":")[0] not in registered and r not in evaluated}
    rows = [[name, result.source] for name, result in results.items()]
    table = Table("Other methods, not run here", ["Method", "Source"], rows, text_column_count=2)
    _add_published_columns(table, list(results.values()))
    return table


def _add_column(table: Table, name: str, values: list[float], skip_if_empty: bool = False) -> None:
    if not (skip_if_empty and all(map(math.isnan, values))):
        table.header.append(name)
        for row, value in zip(table.rows, values, strict=True):
            row.append(format_number(value))


def _add_published_columns(table: Table, results: list[PublishedResult | None]) -> None:
    for measure in MEASURES:
        values = [getattr(result, measure, math.nan) for result in results]
        _add_column(table, f"{measure.upper()} (paper)", values, skip_if_empty=True)


def _format_estimate(value: float, interval: Interval | None) -> str:
    if interval is None or math.isnan(interval[0]):
        return format_number(value)
    return f"{format_number(value)} [{format_number(interval[0], 3)}, {format_number(interval[1], 3)}]"


def _format_mean(mean: float, std: float) -> str:
    return format_number(mean) if math.isnan(std) else f"{format_number(mean)} ({format_number(std, 3)})"


def _format_p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else format_number(value, 3)
