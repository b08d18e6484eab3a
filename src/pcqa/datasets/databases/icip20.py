"""ICIP20 (Perry et al.): 6 contents, 3 codecs at 5 rates, rated 1 to 5. The rated originals are excluded."""

import re

from pcqa.datasets.databases.directory import DatabaseDirectory, Stimulus, parse_stimulus_name, strip_extension
from pcqa.datasets.ratings_set import RatedSet
from pcqa.datasets.ratings_table import read_ratings
from pcqa.io.sheet import Sheet

_SOURCES = {
    "longdress": "longdress_vox10_1300",
    "loot": "loot_vox10_1200",
    "redandblack": "redandblack_vox10_1550",
    "ricardo": "ricardo10_frame0082",
    "sarah": "sarah9_frame0023",
    "soldier": "soldier_vox10_0690",
}
# By a codec's identifier in the tables: its name, and its tags in the owners' file names and in Quach et al.'s repack.
_CODECS = {
    "oct": ("G-PCC octree", "OCT", "GPCC_OCT_PRED"),
    "tri": ("G-PCC trisoup", "TRI", "GPCC_TRI_PRED"),
    "ai": ("V-PCC", "ai", "VPCC_AI"),
}
_COLUMNS = ("Point_Cloud_Name", "pc_name"), ("Codec", "codec_id"), ("Rate", "codec_rate")


def load_icip20(directory: DatabaseDirectory) -> RatedSet | None:
    tables = directory.find_files(r"AllLabsResultsSummary\.csv|icip2020_degraded_pcs.*\.csv") or [
        table for table in directory.find_files(r"dataset\.csv") if b"codec_rate" in table.read_bytes()
    ]
    if not tables:
        return None
    sheet = Sheet.read(tables[0], [*_COLUMNS, "mos"])
    sheet = sheet.select_rows(["ref" not in codec.lower() for codec in sheet.get_texts(_COLUMNS[1])])
    stimuli = []
    for name, codec, rate, mos in zip(*map(sheet.get_texts, _COLUMNS), read_ratings(sheet), strict=True):
        if name.lower().startswith("romanoillamp"):
            continue  # rated, but in neither the download nor the papers' 90 clouds
        content = parse_stimulus_name(rf"({'|'.join(_SOURCES)}).*", name, sheet.path)[1].lower()
        codec_key = parse_stimulus_name(rf".*?({'|'.join(_CODECS)}).*", codec, sheet.path)[1].lower()
        distortion, tag, repack_tag = _CODECS[codec_key]
        source = _SOURCES[content]
        rate = re.sub("^r+", "r", rate.lower())  # the owners' table has RRR01 in some rows
        names = [f"{prefix}_{tag}_{rate}" for prefix in (source, strip_extension(name), source.split("_")[0])]
        names.append(f"{source}_{repack_tag}_{rate}")
        stimuli.append(Stimulus(names, mos, content, distortion, [source, f"{source}_REF_ref"]))
    return directory.build_rated_set("ICIP20", stimuli, tables[:1])
