"""Building a study from a table that already holds the scores."""

import math

import numpy as np

from pcqa.core.errors import PcqaError, UsageError
from pcqa.datasets.ratings import require_spread
from pcqa.datasets.ratings_table import (
    COLUMNS,
    describe_mixed_scales,
    read_labels,
    read_ratings,
    read_spreads,
    reject_duplicates,
)
from pcqa.evaluation.agreement import MIN_CLOUD_COUNT
from pcqa.evaluation.folds import assign_folds
from pcqa.evaluation.plan import Plan
from pcqa.evaluation.study import SUBSETS, MethodScores, Study, compute_mos_variance
from pcqa.io.sheet import Sheet
from pcqa.scoring.registry import find_metric

DERIVED_COLUMN = "derived_label"
"""Replaces the column `mos` in a table of predictions whose ratings are derived labels."""


def build_study(sheet: Sheet, name: str, plan: Plan) -> Study:
    """Return a study with one method for each score column of `sheet`."""
    columns = list(dict.fromkeys(plan.score_columns or ["score"]))
    if unknown := set(plan.lower_is_better) - set(columns):
        raise UsageError(f"--lower-is-better is {min(unknown)}; expected a score column: {', '.join(columns)}")
    if not plan.score_columns and not sheet.has_column("score") and sheet.has_column(COLUMNS["path"]):
        raise UsageError(f"{sheet.path} has no column named score; pass --score-column, or score its clouds with -m")
    is_derived = not sheet.has_column(COLUMNS["mos"])
    mos = read_ratings(sheet, DERIVED_COLUMN if is_derived else COLUMNS["mos"])
    if len(mos) < MIN_CLOUD_COUNT:
        raise PcqaError(f"{name} has {len(mos)} rows; a correlation requires at least {MIN_CLOUD_COUNT} rows")
    require_spread(mos, f"{name}: the ratings")
    study = Study(name, np.array(mos), derived=is_derived, notes=describe_mixed_scales(sheet))
    study.mos_variance = compute_mos_variance(read_spreads(sheet))
    if sheet.has_column("path"):
        study.paths = sheet.get_texts("path")
        reject_duplicates(sheet, study.paths)
    for column in columns:
        metric = find_metric(column)
        is_decreasing = column in plan.lower_is_better or (metric is not None and not metric.higher_is_better)
        study.methods.append(MethodScores(column, np.array(sheet.get_numbers(column)), not is_decreasing))
    if len(columns) == 1:
        scores = [score for score in study.methods[0].scores.tolist() if not math.isnan(score)]
        require_spread(scores, f"{name}: the scores")
    _add_subsets(study, sheet, plan)
    return study


def _add_subsets(study: Study, sheet: Sheet, plan: Plan) -> None:
    for kind in SUBSETS:
        if sheet.has_column(kind) and any(sheet.get_texts(kind)):
            labels = read_labels(sheet, kind, filled=kind in ("content", "fold"))
            study.subsets[kind] = [label or "none" for label in labels]
    contents = study.subsets.get("content")
    if plan.folds and not contents:
        raise PcqaError(f"{sheet.path} has no column named content, which --folds requires")
    if contents and (plan.folds or ("fold" not in study.subsets and len(set(contents)) > 1)):
        study.subsets["fold"] = assign_folds(contents, plan.folds, seed=plan.seed)
        study.protocol = f"{len(set(study.subsets['fold']))} folds by content"
    elif "fold" in study.subsets:
        study.protocol = f"the table's {len(set(study.subsets['fold']))} folds"
