"""An evaluation in the layout of a paper's table, with the published figures beside the measured ones."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from pcqa.evaluation.agreement import MEASURES
from pcqa.evaluation.analysis import Evaluation, MethodStatistics
from pcqa.evaluation.published import PublishedResult, get_paper_table, load_published_results
from pcqa.evaluation.study import PaperRow
from pcqa.report.text_tables import Table

_SUBSET_KINDS = "content", "distortion"


@dataclass(frozen=True)
class _Result:
    row: PaperRow
    statistics: MethodStatistics | None
    published: PublishedResult | None

    @property
    def label(self) -> str:
        if self.statistics is None:
            return f"{self.row.method} (not run)"
        return self.row.method if self.statistics.method.is_held_out else f"{self.row.method} (not held out)"

    def get_measure(self, measure: str) -> float:
        """The papers give means over the folds, where there are folds."""
        if self.statistics is None:
            return math.nan
        has_folds = "fold" in self.statistics.subsets
        return self.statistics.compute_fold_mean(measure) if has_folds else getattr(self.statistics.pooled, measure)


def build_paper_tables(evaluation: Evaluation) -> list[Table]:
    paper_table, results = get_paper_table(str(evaluation.study.paper_table)), _list_results(evaluation)
    source = paper_table.source
    if paper_table.is_by_subset:
        kinds = [kind for kind in _SUBSET_KINDS if kind in evaluation.study.subsets]
        return [_build_subset_table(evaluation, results, kind, source) for kind in kinds]
    own_rows = [result.published for result in results if result.published and result.published.source == source]
    measures = [measure for measure in MEASURES if any(not math.isnan(getattr(row, measure)) for row in own_rows)]
    scope = "mean over folds" if "fold" in evaluation.study.subsets else "all clouds"
    header = [title for measure in measures for title in (measure.upper(), f"{measure.upper()} (paper)")]
    table = Table(f"{source}: {scope}", ["Method", *header], [])
    for result in results:
        values = [value for m in measures for value in (result.get_measure(m), getattr(result.published, m, math.nan))]
        table.rows.append([result.label, *map(format_number, values)])
    return [table]


def list_paper_records(evaluation: Evaluation) -> list[dict[str, Any]]:
    """Return the table's rows. The keys are those of JSON."""
    return [
        {
            "method": result.row.method,
            "not_run": result.row.absence,
            "held_out": result.statistics and result.statistics.method.is_held_out,
            **{measure: result.get_measure(measure) for measure in MEASURES},
            "paper": result.published and asdict(result.published),
        }
        for result in _list_results(evaluation)
    ]


def format_number(value: float, decimals: int = 4) -> str:
    return "n/a" if math.isnan(value) else f"{value:.{decimals}f}"


def _list_results(evaluation: Evaluation) -> list[_Result]:
    """Return the paper's rows, then those of the other methods in the evaluation."""
    study = evaluation.study
    published = load_published_results(study.name, study.trained_on)
    statistics = {entry.method.name: entry for entry in evaluation.statistics}
    results = [
        _Result(row, None if row.absence else statistics.pop(row.method), published.get(row.published_name or ""))
        for row in study.paper_rows
    ]
    return results + [_Result(PaperRow(name, None), entry, None) for name, entry in statistics.items()]


def _build_subset_table(evaluation: Evaluation, results: list[_Result], kind: str, source: str) -> Table:
    labels = list(dict.fromkeys(evaluation.study.subsets[kind]))
    table = Table(f"{source}: SRCC by {kind}", ["Method", "From", *labels], [], text_column_count=2)
    for result in results:
        if result.statistics:
            values = [result.statistics.subsets[kind][label].srcc for label in labels]
            table.rows.append([result.label, "pcqa", *map(format_number, values)])
        if result.published:
            values = [result.published.srcc_within.get(label, math.nan) for label in labels]
            table.rows.append(["" if result.statistics else result.label, "paper", *map(format_number, values)])
    return table
