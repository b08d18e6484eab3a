"""The statistics of a study: each method's measures and intervals, and paired tests between methods."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import false_discovery_control

from pcqa.core.result import to_strict_json
from pcqa.evaluation.agreement import MEASURES, MIN_CLOUD_COUNT, Agreement, agreement, compute_measures
from pcqa.evaluation.published import PublishedResult, find_published_result
from pcqa.evaluation.study import MethodScores, Study
from pcqa.stats import krasula
from pcqa.stats.bootstrap import Bootstrap, Interval, Replicates, compute_t_test
from pcqa.stats.logistic import LogisticCurve, replace_infinities


@dataclass
class MethodStatistics:
    method: MethodScores
    pooled: Agreement
    subsets: dict[str, dict[str, Agreement]]
    """The agreement within each subset, by kind of subset and then by label."""
    published: PublishedResult | None
    intervals: dict[str, Interval] = field(default_factory=dict)
    krasula_result: krasula.KrasulaResult | None = None

    def get_fold_values(self, measure: str) -> np.ndarray:
        return np.array([getattr(fold, measure) for fold in self.subsets.get("fold", {}).values()])

    def compute_fold_mean(self, measure: str) -> float:
        """Return the mean over the folds in which `measure` is defined."""
        values = _drop_nan(self.get_fold_values(measure))
        return float(values.mean()) if len(values) else math.nan

    def compute_fold_std(self, measure: str) -> float:
        """Return the sample standard deviation over the folds in which `measure` is defined."""
        values = _drop_nan(self.get_fold_values(measure))
        return float(values.std(ddof=1)) if len(values) > 1 else math.nan

    def to_dict(self) -> dict[str, Any]:
        curve = self.pooled.curve
        return {
            "method": self.method.name,
            "higher_is_better": self.method.higher_is_better,
            **self.pooled.to_dict(),
            "intervals": self.intervals,
            "fit": curve and {"form": curve.form, "parameters": curve.parameters},
            "fold_mean": {measure: self.compute_fold_mean(measure) for measure in MEASURES},
            "fold_std": {measure: self.compute_fold_std(measure) for measure in MEASURES},
            **{
                f"by_{kind}": {label: subset.to_dict() for label, subset in subsets.items()}
                for kind, subsets in self.subsets.items()
            },
            "krasula": self.krasula_result and asdict(self.krasula_result),
            "seconds": self.method.seconds,
            "paper": self.published and asdict(self.published),
        }


@dataclass
class Comparison:
    """A paired test of `first` minus `second`, on the clouds that both scored. The field names are JSON keys."""

    first: str
    second: str
    scope: str
    """`pooled`, tested by the bootstrap, or `fold mean`, tested by Student's t over the folds."""
    measure: str
    difference: float
    interval: Interval
    p: float
    p_adjusted: float = math.nan
    """After the Benjamini-Hochberg correction over all pairs of methods."""


@dataclass
class Evaluation:
    study: Study
    statistics: list[MethodStatistics]
    comparisons: list[Comparison]
    resampling_unit: str
    """`contents` or `clouds`."""
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the report as strict JSON values. The top-level measures are the first method's, pooled."""
        return to_strict_json(
            {
                **self.statistics[0].pooled.to_dict(),
                "name": self.study.name,
                "labels": self.study.label_kind,
                "protocol": self.study.protocol,
                "resampled": self.resampling_unit,
                "methods": [statistics.to_dict() for statistics in self.statistics],
                "comparisons": [asdict(comparison) for comparison in self.comparisons],
                "notes": self.notes,
            }
        )


def analyse_study(study: Study, resample_count: int = 1000, seed: int = 0) -> Evaluation:
    """Compute every method's measures and intervals, and a paired test of every two methods."""
    contents = study.subsets.get("content", [])
    is_by_content = len(set(contents)) >= 3
    cluster_labels = contents if is_by_content else [str(index) for index in range(len(study.mos))]
    cache = _ReplicateCache(study.mos, Bootstrap(cluster_labels, resample_count, seed))
    statistics = [_compute_statistics(study, method, cache) for method in study.methods]
    notes = [*study.notes, *itertools.chain.from_iterable(map(_iter_warnings, statistics))]
    if not is_by_content:
        notes.append("With fewer than 3 contents, the intervals resample single clouds and may be too narrow.")
    if study.mos_variance is not None and len(study.mos) > krasula.MAX_SAMPLE_COUNT:
        notes.append(f"Krasula's analysis is omitted for more than {krasula.MAX_SAMPLE_COUNT} clouds.")
    comparisons = _compare_methods([entry for entry in statistics if entry.pooled.curve], cache)
    return Evaluation(study, statistics, comparisons, "contents" if is_by_content else "clouds", notes)


class _ReplicateCache:
    """Memoises bootstrap replicates by method and mask. Every replicate uses the method's pooled curve."""

    def __init__(self, mos: np.ndarray, bootstrap: Bootstrap):
        self._mos, self._bootstrap = mos, bootstrap
        self._replicates: dict[tuple[str, bytes], Replicates] = {}

    def get_or_compute(self, statistics: MethodStatistics, mask: np.ndarray) -> Replicates:
        method, curve, mos = statistics.method, statistics.pooled.curve, self._mos
        assert curve is not None
        if (key := (method.name, mask.tobytes())) not in self._replicates:
            oriented, mapped = _orient_scores(method, curve), curve(method.scores)
            self._replicates[key] = self._bootstrap.compute_replicates(
                lambda indices: compute_measures(oriented[indices], mapped[indices], mos[indices]), mask
            )
        return self._replicates[key]


def _compute_statistics(study: Study, method: MethodScores, cache: _ReplicateCache) -> MethodStatistics:
    pooled = agreement(method.scores, study.mos, method.higher_is_better)
    subsets = {kind: _compute_subset_agreements(study, method, kind) for kind in study.subsets}
    published = find_published_result(study.name, study.trained_on, method.published_name or method.name)
    statistics = MethodStatistics(method, pooled, subsets, published)
    if pooled.curve:
        mask = ~np.isnan(method.scores)
        replicates = cache.get_or_compute(statistics, mask)
        for column, measure in enumerate(MEASURES):
            is_error = measure == "rmse"
            compute = replicates.compute_error_interval if is_error else replicates.compute_correlation_interval
            statistics.intervals[measure] = compute(column)
        if study.mos_variance is not None and len(study.mos) <= krasula.MAX_SAMPLE_COUNT:
            oriented = _orient_scores(method, pooled.curve)
            statistics.krasula_result = krasula.analyse_pairs(oriented[mask], study.mos[mask], study.mos_variance[mask])
    return statistics


def _compute_subset_agreements(study: Study, method: MethodScores, kind: str) -> dict[str, Agreement]:
    labels, column = list(dict.fromkeys(study.subsets[kind])), np.array(study.subsets[kind])
    if kind == "fold":
        labels.sort(key=lambda label: (len(label), label))  # numeric order
    masks = ((label, column == label) for label in labels)
    return {label: agreement(method.scores[mask], study.mos[mask], method.higher_is_better) for label, mask in masks}


def _compare_methods(statistics: list[MethodStatistics], cache: _ReplicateCache) -> list[Comparison]:
    families: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for first, second in itertools.combinations(statistics, 2):
        make_comparison = partial(Comparison, first.method.name, second.method.name)
        mask = ~np.isnan(first.method.scores) & ~np.isnan(second.method.scores)
        if mask.sum() < MIN_CLOUD_COUNT:
            continue
        first_replicates, second_replicates = cache.get_or_compute(first, mask), cache.get_or_compute(second, mask)
        for measure in "srcc", "plcc":
            test = first_replicates.compute_paired_test(second_replicates, MEASURES.index(measure))
            families["pooled", measure].append(make_comparison("pooled", measure, *test))
        differences = _drop_nan(first.get_fold_values("srcc") - second.get_fold_values("srcc"))
        if (fold_count := len(differences)) > 1:
            test = compute_t_test(differences.mean(), differences.std(ddof=1) / math.sqrt(fold_count), fold_count)
            families["fold mean", "srcc"].append(make_comparison("fold mean", "srcc", *test))
    for family in families.values():
        defined = [comparison for comparison in family if not math.isnan(comparison.p)]
        for comparison, p_value in zip(defined, false_discovery_control([c.p for c in defined]), strict=True):
            comparison.p_adjusted = float(p_value)
    return [comparison for family in families.values() for comparison in family]


def _iter_warnings(statistics: MethodStatistics) -> Iterator[str]:
    name, scores = statistics.method.name, statistics.method.scores
    if nan_count := np.isnan(scores).sum():
        yield f"{name} has no score for {nan_count} of {len(scores)} clouds, which its measures exclude."
    if infinite_count := np.isinf(scores).sum():
        yield f"{name} is infinite for {infinite_count} clouds, which count as just outside its finite range."
    if statistics.pooled.curve is None:
        if statistics.pooled.clouds >= MIN_CLOUD_COUNT:
            yield f"{name} has undefined measures: its scores, or those clouds' ratings, are constant."
        return
    if statistics.pooled.srcc < 0:
        direction = "higher" if statistics.method.higher_is_better else "lower"
        yield f"{name} correlates negatively with the ratings, assuming {direction} is better. PLCC ignores the sign."
    if undefined := [label for label, fold in statistics.subsets.get("fold", {}).items() if fold.curve is None]:
        yield f"{name} has undefined measures in fold {', '.join(undefined)}: too few clouds, or constant values."


def _orient_scores(method: MethodScores, curve: LogisticCurve) -> np.ndarray:
    """Return the scores without infinities, negated if lower is better."""
    return replace_infinities(method.scores, curve.limits) * (1 if method.higher_is_better else -1)


def _drop_nan(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]
