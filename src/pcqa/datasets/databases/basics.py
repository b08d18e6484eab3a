"""BASICS (Ak et al.): 75 contents under four codecs, rated 1 to 5."""

import re
from pathlib import Path

import numpy as np

from pcqa.datasets.databases.directory import DatabaseDirectory, Stimulus, parse_stimulus_name
from pcqa.datasets.ratings_set import RatedSet
from pcqa.datasets.ratings_table import read_ratings
from pcqa.io.sheet import Sheet

# CLIP-PCQA's folds: five contents from each of the three classes.
FOLDS = [[f"p{25 * category + 5 * fold + n:02}" for category in range(3) for n in range(1, 6)] for fold in range(5)]
_NAME_PATTERN = r"(p\d\d)_(.+)_r\d\d"
_SPLITS = {"train": "train", "val": "validation", "test": "test"}


def load_basics(directory: DatabaseDirectory) -> RatedSet | None:
    """Load the owners' tables, one for each split."""
    split_tables = {
        split: tables[0]
        for prefix, split in _SPLITS.items()
        if (tables := directory.find_files(rf".*{prefix}[a-z]*set_mos_std_ci\.csv"))
    }
    if not split_tables:
        return None
    is_split = "train" in split_tables and "test" in split_tables
    stimuli = [s for split, table in split_tables.items() for s in _read_stimuli(table, split if is_split else None)]
    return directory.build_rated_set("BASICS", stimuli, list(split_tables.values()), FOLDS)


def load_unsplit_basics(directory: DatabaseDirectory) -> RatedSet | None:
    """Load a table of names and ratings, such as CLIP-PCQA's of all 1494 clouds."""
    ratings, tables = directory.read_matching_ratings(re.compile(_NAME_PATTERN))
    stimuli = [Stimulus([match[0]], mos, match[1], match[2], [match[1]]) for match, mos in ratings]
    return directory.build_rated_set("BASICS", stimuli, tables, FOLDS) if stimuli else None


def _read_stimuli(table: Path, split: str | None) -> list[Stimulus]:
    sheet = Sheet.read(table, ["ppc", "mos", "std", "ci"])
    stds = sheet.get_numbers("std")
    viewer_counts = _infer_viewer_counts(stds, sheet.get_numbers("ci"))
    stimuli = []
    for name, mos, std, viewers in zip(sheet.get_texts("ppc"), read_ratings(sheet), stds, viewer_counts, strict=True):
        match = parse_stimulus_name(_NAME_PATTERN, name, table)
        stimuli.append(Stimulus([match[0]], mos, match[1], match[2], [match[1]], std, viewers, split))
    return stimuli


def _infer_viewer_counts(stds: list[float], half_widths: list[float]) -> list[int]:
    """Solve for the viewer count n, which the tables omit: ci = t(0.975, n - 1) std / sqrt(n)."""
    from scipy.special import stdtrit

    counts = np.arange(2, 500)
    residuals = np.outer(stds, stdtrit(counts - 1, 0.975) / np.sqrt(counts)) - np.array(half_widths)[:, None]
    return counts[np.abs(residuals).argmin(axis=1)].tolist()
