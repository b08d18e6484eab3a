"""`python -m pcqa.training.fusion TABLES OUT.pcqa` rebuilds the shipped `fusion` from the published feature tables."""

import argparse
from pathlib import Path

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.models.fusion.solver import fit_regressor
from pcqa.models.model import Model
from pcqa.models.model_file import save_model
from pcqa.models.spec import get_preset
from pcqa.runtime.files import reject_input_overwrite
from pcqa.runtime.progress import track_progress
from pcqa.stats.correlation import compute_srcc
from pcqa.training.calibration import compute_half_width
from pcqa.training.fusion_tables import STUDIES, FeatureTable, read_feature_tables

_FOLD_COUNT = 5
_SCALE = 0, 100
_SPLIT_SEEDS = range(100, 105)
"""The figures are means over these splits into folds. The design was chosen on other splits of the same rows."""


def fit_from_tables(directory: Path) -> Model:
    """Fit to all studies. The interval and the recorded figures come from cross-validation."""
    table = read_feature_tables(directory)
    studies, ratings = table.rated.studies, 100 * table.viewer_quality
    splits = [assign_balanced_folds(table, seed) for seed in _SPLIT_SEEDS]
    *by_content, by_study = (
        predict_held_out(table, groups) for groups in track_progress([*splits, studies], "Fitting", len(splits) + 1)
    )

    def summarise_study(rows: np.ndarray) -> dict[str, float]:
        by_fold = [
            compute_srcc(scores[rows & (folds == fold)], ratings[rows & (folds == fold)])
            for scores, folds in zip(by_content, splits, strict=True)
            for fold in np.unique(folds[rows])
        ]
        return {
            "fold_mean": float(np.mean(by_fold)),
            "pooled": float(np.mean([compute_srcc(scores[rows], ratings[rows]) for scores in by_content])),
            "study_left_out": compute_srcc(by_study[rows], ratings[rows]),
        }

    record = {
        "data": f"people's ratings and PointPCA+ features of {len(ratings):,} pairs",
        "srcc": {study.name: summarise_study(studies == study.name) for study in STUDIES},
    }
    rows = table.rated.is_target
    curve = fit_half_widths(np.array(by_content)[:, rows], ratings[rows])
    tensors = fit_regressor(table.rated, _SCALE).to_tensors()
    return Model("fusion", get_preset("fusion"), 1, tensors, metadata={"half_widths": curve}, training_record=record)


def assign_balanced_folds(table: FeatureTable, seed: int) -> np.ndarray:
    """Return each row's fold. A content stays in one fold, and each study is spread evenly over the folds."""
    one_hot = table.rated.encode_studies()[0]
    names, indices = np.unique(table.contents, return_inverse=True)
    fractions = np.eye(len(names))[indices].T @ (one_hot / one_hot.sum(axis=0))
    folds, loads = np.empty(len(names), int), np.zeros((_FOLD_COUNT, one_hot.shape[1]))
    shuffled = np.random.default_rng(seed).permutation(len(names))
    for content in sorted(shuffled, key=lambda content: -np.count_nonzero(fractions[content])):
        folds[content] = np.argmin(loads @ fractions[content])
        loads[folds[content]] += fractions[content]
    return folds[indices]


def predict_held_out(table: FeatureTable, groups: np.ndarray) -> np.ndarray:
    """Score the rows of each group with a regressor that is fitted to the other groups."""
    scores = np.empty(len(groups))
    for group in np.unique(groups):
        rows = groups == group
        regressor = fit_regressor(table.rated.select_rows(~rows), _SCALE)
        scores[rows] = regressor.to_ratings(regressor.predict_quality(table.rated.features[rows]))
    return scores


def fit_half_widths(scores: np.ndarray, ratings: np.ndarray) -> list[list[float]]:
    """Return a grid of scores, and at each the 90% bound on the errors of the held-out `scores` within 10 of it."""
    grid = np.arange(5.0, 100, 10)
    return [grid.tolist(), [round(compute_half_width((scores - ratings)[abs(scores - x) <= 10]), 1) for x in grid]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="holds STUDY/pointpca2/*.csv; see docs/fusion.md")
    parser.add_argument("output", type=Path, help="the model file to write")
    arguments = parser.parse_args()
    try:
        reject_input_overwrite([arguments.output], arguments.tables.rglob("*.csv"))
        save_model(model := fit_from_tables(arguments.tables), arguments.output)
    except (PcqaError, OSError) as error:
        raise SystemExit(f"cannot rebuild the model: {error}") from error
    print(model.version)
    for study, figures in model.training_record["srcc"].items():
        print(f"{study}: SRCC", ", ".join(f"{name} {value:.3f}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
