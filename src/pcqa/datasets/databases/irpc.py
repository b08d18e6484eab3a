"""IRPC (Javaheri et al.): 6 contents, 3 codecs at 3 rates, rated 1 to 5."""

from pcqa.datasets.databases.directory import DatabaseDirectory, Stimulus, parse_stimulus_name
from pcqa.datasets.ratings_set import RatedSet
from pcqa.datasets.ratings_table import read_ratings
from pcqa.io.sheet import Sheet


def load_irpc(directory: DatabaseDirectory) -> RatedSet | None:
    if not (tables := directory.find_files(r"MOS[ _]Scores\.xlsx")):
        return None
    sheet = Sheet.read(tables[0], ["Filename", "Rcolor"])
    spellings: dict[str, str] = {}
    stimuli = []
    for name, mos in zip(sheet.get_texts("Filename"), read_ratings(sheet, "Rcolor"), strict=True):
        match = parse_stimulus_name(r"(.+)_(PCL|GPCC|VPCC)_[LMH]", name, sheet.path)
        content = spellings.setdefault(match[1].lower(), match[1])
        # V-PCC coded the 10-bit originals and the other codecs 12-bit ones, which loot and longdress lack.
        bit_depth = 10 if match[2] == "VPCC" or content.lower() in ("loot", "longdress") else 12
        stimuli.append(Stimulus([match[0]], mos, content, match[2], [f"{content}_O{bit_depth}"]))
    note = "The ratings are those of IRPC's one rendering with colour, Rcolor."
    return directory.build_rated_set("IRPC", stimuli, tables[:1], note=note)
