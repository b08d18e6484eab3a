"""WPC and WPC2.0 (Liu et al.): 20 contents under 37 conditions, 16 of them under V-PCC, rated 0 to 100."""

from pcqa.datasets.databases.directory import DatabaseDirectory, Stimulus, parse_stimulus_name
from pcqa.datasets.ratings_set import RatedSet
from pcqa.datasets.ratings_table import read_ratings
from pcqa.io.sheet import Sheet

WPC_FOLDS = [
    ["banana", "cauliflower", "mushroom", "pineapple"],
    ["bag", "biscuits", "cake", "flowerpot"],
    ["glasses_case", "honeydew_melon", "house", "pumpkin"],
    ["litchi", "pen_container", "ping-pong_bat", "puer_tea"],
    ["ship", "statue", "stone", "tool_box"],
]
WPC2_FOLDS = [
    ["bag", "banana", "biscuits", "cake"],
    ["cauliflower", "flowerpot", "house", "litchi"],
    ["mushroom", "ping-pong_bat", "puer_tea", "pumpkin"],
    ["ship", "statue", "stone", "tool_box"],
]
_DISTORTIONS = {
    "level": "Downsampling",
    "gsigma": "Gaussian noise",
    "tsl": "G-PCC (T)",
    "gqp": "V-PCC",
    "geo": "V-PCC",
    "pqs": "G-PCC (O)",
}


def load_wpc(directory: DatabaseDirectory, database: str = "WPC") -> RatedSet | None:
    name_column, folds = ("Ply_name", WPC_FOLDS) if database == "WPC" else ("ply", WPC2_FOLDS)
    if not (tables := directory.find_files(rf"{database}_MOS\.xlsx")):
        return None
    sheet = Sheet.read(tables[0], [name_column, "MOS"])
    stimuli = []
    for name, mos in zip(sheet.get_texts(name_column), read_ratings(sheet), strict=True):
        match = parse_stimulus_name(rf"(.+?)_({'|'.join(_DISTORTIONS)})_.+", name, sheet.path)
        names = [match[0], f"{match[0]}_rounded"]
        stimuli.append(Stimulus(names, mos, match[1], _DISTORTIONS[match[2].lower()], [match[1]]))
    return directory.build_rated_set(database, stimuli, tables[:1], folds)


def load_wpc2(directory: DatabaseDirectory) -> RatedSet | None:
    return load_wpc(directory, "WPC2.0")
