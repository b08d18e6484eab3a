"""Evaluations as CSV rows: every statistic, or every cloud's scores."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from pcqa.evaluation.agreement import MEASURES, Agreement
from pcqa.evaluation.analysis import Comparison, Evaluation, MethodStatistics
from pcqa.evaluation.paper_report import list_paper_records
from pcqa.evaluation.score_table import DERIVED_COLUMN
from pcqa.stats.bootstrap import Interval

type Record = dict[str, Any]


def iter_statistic_rows(evaluations: list[Evaluation]) -> Iterator[list[Any]]:
    """Yield a header, then a row for each method and scope: pooled, fold mean, each subset and each paired test."""
    records = []
    for evaluation in evaluations:
        common: Record = {"dataset": evaluation.study.name, "labels": evaluation.study.label_kind}
        for record in list_paper_records(evaluation) if evaluation.study.paper_table else []:
            published = record.pop("paper") or {}
            records.append(
                common | {"scope": "paper table"} | record | {f"paper_{m}": published.get(m) for m in MEASURES}
            )
        for entry in evaluation.statistics:
            records += [common | {"method": entry.method.name} | record for record in _iter_scope_records(entry)]
        records += [common | _make_comparison_record(comparison) for comparison in evaluation.comparisons]
    return _iter_rows(records)


def iter_prediction_rows(evaluations: list[Evaluation]) -> Iterator[list[Any]]:
    """Yield a header, then a row for each cloud with a column for each method. `pcqa evaluate` reads this table."""
    records = []
    for study in (evaluation.study for evaluation in evaluations):
        columns: dict[str, list[Any]] = {"dataset": [study.name] * len(study.mos)}
        columns |= {"path": study.paths} if study.paths else {}
        columns |= study.subsets | {DERIVED_COLUMN if study.derived else "mos": study.mos.tolist()}
        columns |= {method.name: method.scores.tolist() for method in study.methods}
        records += [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return _iter_rows(records)


def _iter_scope_records(statistics: MethodStatistics) -> Iterator[Record]:
    def make_record(scope: str, label: str, values: Agreement) -> Record:
        return {"scope": scope, "subset": label, "clouds": values.clouds} | values.to_dict()

    published = statistics.published
    published_columns = {f"paper_{name}": getattr(published, name) for name in MEASURES} if published else {}
    pooled = make_record("pooled", "", statistics.pooled)
    for measure, interval in statistics.intervals.items():
        pooled |= _make_interval_columns(measure, interval)
    pooled |= asdict(statistics.krasula_result) if statistics.krasula_result else {}
    if "fold" in statistics.subsets:
        yield pooled
        yield {"scope": "fold mean"} | {m: statistics.compute_fold_mean(m) for m in MEASURES} | published_columns
        yield {"scope": "fold std"} | {m: statistics.compute_fold_std(m) for m in MEASURES}
    else:
        yield pooled | published_columns
    paper_srcc = published.srcc_within if published else {}
    for kind, subsets in statistics.subsets.items():
        for label, values in subsets.items():
            yield make_record(kind, label, values) | ({"paper_srcc": paper_srcc[label]} if label in paper_srcc else {})


def _make_comparison_record(test: Comparison) -> Record:
    record: Record = {"method": test.first, "scope": f"{test.scope} difference", "subset": test.second}
    record |= {test.measure: test.difference} | _make_interval_columns(test.measure, test.interval)
    return record | {"p": test.p, "p_adjusted": test.p_adjusted}


def _make_interval_columns(measure: str, interval: Interval) -> Record:
    return {f"{measure}_low": interval[0], f"{measure}_high": interval[1]}


def _iter_rows(records: list[Record]) -> Iterator[list[Any]]:
    """Yield the union of the keys, then each record's values, with None for a missing or NaN value."""
    header = list(dict.fromkeys(key for record in records for key in record))
    yield header
    for record in records:
        yield [None if isinstance(value, float) and math.isnan(value) else value for value in map(record.get, header)]
