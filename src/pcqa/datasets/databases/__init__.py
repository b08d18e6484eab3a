"""The public databases, as their owners distribute them.

Each has one module, whose loaders return None unless the directory contains its rating files.
"""

from pathlib import Path

from pcqa.core.errors import PcqaError
from pcqa.datasets.databases import basics, gpcd, icip20, irpc, lspcqa, mpccd, sjtu, wpc
from pcqa.datasets.databases.directory import DatabaseDirectory
from pcqa.datasets.ratings_set import RatedSet

_LOADERS_BY_FILE_NAME = [sjtu.load_sjtu, wpc.load_wpc, wpc.load_wpc2, icip20.load_icip20, basics.load_basics]
_LOADERS_BY_FILE_NAME += [irpc.load_irpc, gpcd.load_gpcd]
_LOADERS_BY_TABLE_CONTENT = [mpccd.load_mpccd, lspcqa.load_lspcqa, basics.load_unsplit_basics]


def load_database(path: Path) -> RatedSet:
    """Load the database in the directory `path`, recognised by its rating files."""
    directory = DatabaseDirectory(path)
    # The second group reads every table in the directory, so it runs only if the first matches nothing.
    for loaders in _LOADERS_BY_FILE_NAME, _LOADERS_BY_TABLE_CONTENT:
        matches = [ratings for loader in loaders if (ratings := loader(directory))]
        if len(matches) > 1:
            names = " and ".join(ratings.name for ratings in matches)
            raise PcqaError(f"{path} contains {names}; expected the directory of one database")
        if matches:
            return matches[0]
    raise PcqaError(
        f"{path} contains no rating file of SJTU-PCQA, WPC, WPC2.0, ICIP20, M-PCCD, BASICS, LS-PCQA, IRPC or "
        "G-PCD. For other ratings, pass a table with the columns path and mos"
    )
