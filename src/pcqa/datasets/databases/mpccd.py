"""M-PCCD (Alexiou et al.): 8 contents, four G-PCC modes and V-PCC, rated 1 to 5.

There are two naming schemes. The table and the clouds may each use either.
"""

import re
from itertools import product

from pcqa.datasets.databases.directory import DatabaseDirectory, Stimulus
from pcqa.datasets.ratings_set import RatedSet

_SOURCES = {
    "amphoriskos": "amphoriskos_vox10",
    "biplane": "biplane_vox10",
    "head": "head_00039_vox9",
    "longdress": "longdress_vox10_1300",
    "loot": "loot_vox10_1200",
    "romanoillamp": "romanoillamp_vox10",
    "soldier": "soldier_vox10_0690",
    "the20smaria": "the20smaria_00600_vox10",
}
_CODECS = {
    "Octree-Lifting": "tmc13_{}_octree-predlift",
    "Octree-RAHT": "tmc13_{}_octree-raht",
    "TriSoup-Lifting": "tmc13_{}_trisoup-predlift",
    "TriSoup-RAHT": "tmc13_{}_trisoup-raht",
    "VPCC": "tmc2_{}",
}


def load_mpccd(directory: DatabaseDirectory) -> RatedSet | None:
    stimuli_by_name: dict[str, tuple[tuple[str, str], str, str]] = {}
    for (content, source), (codec, template), rate in product(_SOURCES.items(), _CODECS.items(), range(1, 7)):
        names = template.format(f"{source}_dec_geom0{rate}_text0{rate}"), f"{content}_{codec}_R0{rate}"
        stimuli_by_name |= dict.fromkeys(names, (names, content, codec))
    ratings, tables = directory.read_matching_ratings(re.compile("|".join(stimuli_by_name)))
    stimuli = [
        Stimulus(names, mos, content, codec, [_SOURCES[content], content])
        for (names, content, codec), mos in {stimuli_by_name[match[0]]: mos for match, mos in ratings}.items()
    ]
    return directory.build_rated_set("M-PCCD", stimuli, tables) if stimuli else None
