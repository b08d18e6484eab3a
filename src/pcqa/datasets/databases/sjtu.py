"""SJTU-PCQA (Yang et al.): 9 contents, 7 distortions at 6 levels, rated 1 to 10."""

import re
from pathlib import Path

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.datasets.databases.directory import DatabaseDirectory, Stimulus
from pcqa.datasets.ratings_set import RatedSet

CONTENTS = "redandblack", "Romanoillamp", "loot", "soldier", "ULB Unicorn", "longdress", "statue", "shiva", "hhi"
DISTORTIONS = "OT", "CN", "DS", "D+C", "D+G", "GGN", "C+G"


def load_sjtu(directory: DatabaseDirectory) -> RatedSet | None:
    if not (tables := directory.find_files(r"Final_MOS\.mat")):
        return None
    readme_order = _read_column_order(directory)
    order = readme_order or list(CONTENTS)
    stimuli = (
        Stimulus([f"{content}_{index}"], float(mos), content, DISTORTIONS[index // 6], [content])
        for content, column in zip(order, _read_mos_matrix(tables[0]).T, strict=True)
        for index, mos in enumerate(column)
    )
    basis = "according to the readme" if readme_order else "by default, since no readme gives the order"
    note = (
        f"Copies of SJTU-PCQA disagree on two columns of Final_MOS.mat. Here the second is {order[1]} and "
        f"the fifth {order[4]}, {basis}."
    )
    return directory.build_rated_set("SJTU-PCQA", stimuli, tables[:1], [[content] for content in CONTENTS], note)


def _read_mos_matrix(table: Path) -> np.ndarray:
    from scipy.io import loadmat

    try:
        matrix = np.asarray(loadmat(table)["Final_MOS"], float)
    except Exception as error:  # SciPy raises many exception types for a corrupt file
        raise PcqaError(f"{table}: cannot read the variable Final_MOS: {error}") from error
    if matrix.shape != (42, 9) or not np.isfinite(matrix).all():
        raise PcqaError(f"{table}: Final_MOS has shape {matrix.shape}; expected (42, 9) finite ratings")
    return matrix


def _read_column_order(directory: DatabaseDirectory) -> list[str] | None:
    """Return the contents in the column order that the download's readme specifies, if there is one."""
    for readme in directory.find_files(r"readme.*"):
        if listing := re.search(rb"order is\s*\[(.*?)\]", readme.read_bytes().lower(), re.DOTALL):
            # Match only the last word, because the readme misspells ULB.
            offsets = {name: listing[1].find(name.lower().split()[-1].encode()) for name in CONTENTS}
            if min(offsets.values()) >= 0:
                return sorted(CONTENTS, key=offsets.__getitem__)
    return None
