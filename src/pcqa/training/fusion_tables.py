"""Reading the published PointPCA+ features and ratings that the shipped `fusion` learns from."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.models.fusion.pointpca import FEATURE_COUNT, LENGTH_COLUMNS
from pcqa.models.fusion.solver import RatedFeatures


class Study(NamedTuple):
    name: str
    file_name: str
    rating_range: tuple[float, float]
    is_target: bool = False
    """The large studies whose displays close the gaps between points define the scale."""
    length_unit: float = 1
    """One voxel in the units of the study's files."""


class FeatureTable(NamedTuple):
    rated: RatedFeatures
    """With the labels that the model learns from."""
    viewer_quality: np.ndarray
    """People's ratings, with each study's scale mapped to 0 to 1. All reported figures use these."""
    contents: np.ndarray


STUDIES = (
    Study("WPC", "739_WPC_Matlab.csv", (0, 100)),
    Study("BASICS", "897_ICIP2023_Matlab.csv", (1, 5), is_target=True),
    Study("M-PCCD", "231_APSIPA_Matlab.csv", (1, 5), is_target=True),
    Study("SJTU-PCQA", "377_SJTU-PCQA_Matlab.csv", (1, 10)),
    Study("UnB-PC", "059_UnB_PC_Matlab.csv", (1, 5), length_unit=1 / 1023),
)
_SJTU_RATINGS = "SJTU-PCQA/MM-PCQA/total.csv"
_SJTU_10_BIT_CONTENTS = "longdress", "loot", "redandblack", "soldier"
_SJTU_THINNED_CONDITIONS, _SJTU_KEPT_FRACTIONS = range(12, 30), (0.85, 0.7, 0.55, 0.4, 0.25, 0.1)
_GAP_EXPONENT = -0.25


def read_feature_tables(directory: Path) -> FeatureTable:
    """Return the usable rows of all studies under `directory`."""
    try:
        rows = [row for study in STUDIES for row in _read_study(directory, study)]
    except (KeyError, ValueError) as error:
        raise PcqaError(f"{directory}: a feature table has a missing or invalid value: {error}") from error
    *columns, viewer_quality, contents = map(np.array, zip(*rows, strict=True))
    return FeatureTable(RatedFeatures(*columns), viewer_quality, contents)


def _read_study(directory: Path, study: Study) -> list[tuple[np.ndarray, float, str, bool, float, str]]:
    records = [
        record for record in _read_csv(directory / study.name / "pointpca2" / study.file_name) if record["FEATURE_1"]
    ]
    ratings = {record["SIGNAL"]: record["SCORE"] for record in records}
    units = {record["REF"]: study.length_unit for record in records}
    if study.name == "SJTU-PCQA":  # its SCORE column is wrong, and each content has its own unit
        ratings = {record["name"]: record["mos"] for record in _read_csv(directory / _SJTU_RATINGS)}
        units |= _estimate_sjtu_units(records)
    low, high = study.rating_range
    rows = []
    for record in records:
        features = np.array([float(record[f"FEATURE_{number + 1}"]) for number in range(FEATURE_COUNT)])
        if features[0] >= 0.5 and features[12] <= 50:  # otherwise its colours were misread, or it is misaligned
            features[LENGTH_COLUMNS] /= units[record["REF"]]
            quality = (float(ratings[record["SIGNAL"]]) - low) / (high - low)
            label, content = (
                _derive_gap_free_label(study, record["SIGNAL"], quality),
                _identify_content(study, record["REF"]),
            )
            rows.append((features, label, study.name, study.is_target, quality, content))
    return rows


def _derive_gap_free_label(study: Study, file_name: str, quality: float) -> float:
    """Raise the ratings of random thinning, which was rated only with fixed point sizes that leave gaps.

    The factor puts thinning near regular subsampling with the same mean distance to the nearest kept point.
    """
    if study.name != "SJTU-PCQA":
        return quality
    condition = int(Path(file_name).stem.rpartition("_")[2])
    return (
        quality * _SJTU_KEPT_FRACTIONS[condition % 6] ** _GAP_EXPONENT
        if condition in _SJTU_THINNED_CONDITIONS
        else quality
    )


def _estimate_sjtu_units(records: list[dict[str, str]]) -> dict[str, float]:
    """Infer voxel sizes from condition 31, whose geometry noise is the same fraction of every bounding box."""
    noise = {record["REF"]: float(record["FEATURE_16"]) for record in records if record["SIGNAL"].endswith("_31.ply")}
    noise_per_voxel = np.mean([noise.pop(f"{content}.ply") for content in _SJTU_10_BIT_CONTENTS])
    return {reference: float(value / noise_per_voxel) for reference, value in noise.items()}


def _identify_content(study: Study, reference: str) -> str:
    """Return a name that is equal across studies, as for `loot.ply` and `loot_vox10_1200.ply`."""
    stem = Path(reference).stem.lower()
    return f"wpc/{stem}" if study.name == "WPC" else stem.partition("_")[0]  # WPC's statue is not SJTU-PCQA's


def _read_csv(path: Path) -> list[dict[str, str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            return list(csv.DictReader(stream))
    except OSError as error:
        raise PcqaError(f"{path}: cannot read the table: {error.strerror}") from error
