"""`python -m pcqa.training.nss DIRECTORY OUT.pcqa` rebuilds the shipped 3D-NSS from its authors' tables for WPC."""

import argparse
import csv
import math
import re
from pathlib import Path

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.metrics.nss_features import NAMES
from pcqa.models.model import Model
from pcqa.models.model_file import save_model
from pcqa.models.nss.regressor import evaluate_regressor
from pcqa.models.nss.solver import fit_tensors
from pcqa.models.spec import get_preset
from pcqa.models.split import DatasetSplit, Label
from pcqa.runtime.files import reject_input_overwrite
from pcqa.stats.correlation import compute_srcc
from pcqa.training.calibration import compute_half_width

_FOLD_COUNT = 5


def fit_from_tables(directory: Path) -> Model:
    """Fit to features.csv and mos.csv. The interval comes from five folds of alphabetically consecutive contents."""
    table, scores = (_read_rows(directory / name) for name in ("features.csv", "mos.csv"))
    features = np.array([[row[column] for column in NAMES] for row in table.values()], float)
    ratings = np.array([scores[name]["mos"] for name in table], float)
    contents = np.array([re.split("_(?:gQP|gsigma|level|pqs|tsl)_", name)[0] for name in table])
    config = get_preset("3d-nss")

    def fit_rows(rows: np.ndarray | slice) -> dict[str, np.ndarray]:
        labels = list(map(Label, ratings[rows], contents[rows], strict=True))
        return fit_tensors(DatasetSplit(labels, [{"features": row} for row in features[rows]]), config)

    predictions, correlations = np.empty(len(ratings)), []
    for fold in np.array_split(np.unique(contents), _FOLD_COUNT):
        is_tested = np.isin(contents, fold)
        tensors = fit_rows(~is_tested)
        predictions[is_tested] = [evaluate_regressor(tensors, row)[0] for row in features[is_tested]]
        correlations.append(compute_srcc(predictions[is_tested], ratings[is_tested]))
    record = {
        "data": "WPC's ratings (Qingdao University, University of Waterloo) and Zhang et al.'s features",
        "fold_srcc": correlations,
        "validation_rmse": math.sqrt(np.mean((predictions - ratings) ** 2)),
    }
    half_width = compute_half_width(predictions - ratings)
    return Model("3d-nss", config, 1, fit_rows(slice(None)), half_width=half_width, training_record=record)


def _read_rows(path: Path) -> dict[str, dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as stream:
        return {row["name"]: row for row in csv.DictReader(stream)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="holds features.csv and mos.csv")
    parser.add_argument("output", type=Path, help="the model file to write")
    arguments = parser.parse_args()
    try:
        reject_input_overwrite([arguments.output], arguments.directory.iterdir())
        save_model(model := fit_from_tables(arguments.directory), arguments.output)
    except (PcqaError, OSError, KeyError, ValueError) as error:
        raise SystemExit(f"cannot rebuild the model from {arguments.directory}: {error}") from error
    correlation = np.mean(model.training_record["fold_srcc"])
    print(f"{model.version}: five-fold SRCC {correlation:.3f}, 90% of errors within {model.half_width:.1f}")


if __name__ == "__main__":
    main()
