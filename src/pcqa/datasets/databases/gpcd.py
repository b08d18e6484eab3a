"""G-PCD (Alexiou and Ebrahimi): 5 contents without colour, pruned or noisy, rated 1 to 5."""

import numpy as np

from pcqa.datasets.databases.directory import DatabaseDirectory, Stimulus, parse_stimulus_name
from pcqa.datasets.ratings_set import RatedSet
from pcqa.io.sheet import Sheet

_DISTORTIONS = {"1": "octree pruning", "2": "Gaussian noise"}


def load_gpcd(directory: DatabaseDirectory) -> RatedSet | None:
    tables = directory.find_files(r"subj_desktop_dsis\.csv") or directory.find_files(
        r"subj_(desktop_acr|hmd_dsis)\.csv"
    )
    if not tables:
        return None
    sheet = Sheet.read(tables[0], ["stimulus", "subjID_1"])
    sheet = sheet.select_rows([not name.endswith("_hidden") for name in sheet.get_texts("stimulus")])
    viewer_scores = np.array([sheet.get_numbers(column) for column in sheet.header if column.startswith("subjID")]).T
    stimuli = []
    for name, row in zip(sheet.get_texts("stimulus"), viewer_scores, strict=True):
        match = parse_stimulus_name(r"(.+)_D0([12])_L0\d", name, sheet.path)
        scores = row[np.isfinite(row)]
        mos, std = float(scores.mean()), float(scores.std(ddof=1))
        stimuli.append(Stimulus([match[0]], mos, match[1], _DISTORTIONS[match[2]], [match[1]], std, len(scores)))
    note = f"The ratings are the viewers' means in {tables[0].name}."
    return directory.build_rated_set("G-PCD", stimuli, tables[:1], note=note)
