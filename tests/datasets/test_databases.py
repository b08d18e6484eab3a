"""The database loaders, on the real rating files. Other groups' lists give the expected names and ratings."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import pytest

from pcqa.core.errors import PcqaError
from pcqa.datasets import load_set

AXES = "".join(f"property float {axis}\n" for axis in "xyz")
CLOUD = f"ply\nformat ascii 1.0\nelement vertex 3\n{AXES}end_header\n0 0 0\n1 0 0\n0 1 1\n"


@pytest.fixture
def tables(shared):
    return shared / "tables"


@pytest.fixture
def make_database(tmp_path, tables):
    def write_database(rating_files, clouds):
        for name in rating_files:
            shutil.copyfile(tables / name, tmp_path / Path(name).name)
        for name in clouds:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(CLOUD)
        return tmp_path

    return write_database


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def read_test_folds(directory):
    """Return each test fold of another group's split, as ratings by name."""
    return [
        {row["name"]: float(row["mos"]) for row in read_rows(path)} for path in sorted(directory.glob("test_*.csv"))
    ]


def merge_folds(folds):
    return {name: mos for fold in folds for name, mos in fold.items()}


def assert_folds(ratings, expected):
    actual = [{Path(s.path).name: s.mos for s in ratings.samples if s.content in fold} for fold in ratings.folds]
    assert len(ratings.samples) == len(merge_folds(expected))
    for fold, expected_fold in zip(actual, expected, strict=True):
        assert fold == pytest.approx(expected_fold, abs=1e-4)


@pytest.mark.parametrize(("swapped", "group"), [(False, "MS-PCQE"), (True, "MM-PCQA")])
def test_sjtu_follows_the_column_order_of_its_readme(make_database, tables, swapped, group):
    expected = merge_folds(read_test_folds(tables / "SJTU-PCQA" / group))
    clouds = [f"distortion/{name.rsplit('_', 1)[0]}/{name}" for name in expected]
    directory = make_database(
        ["SJTU-PCQA/Final_MOS.mat", "SJTU-PCQA/readme.txt"], [*clouds, "reference/ULB Unicorn.ply"]
    )
    if swapped:
        order = "'redandblack','UBL_unicorn','loot','soldier','Romanoillamp','longdress','statue','shiva','hhi'"
        (directory / "readme.txt").write_text(f"9 represents 9 samples, the order is [{order}]")
    ratings = load_set(directory)
    assert {Path(s.path).name: s.mos for s in ratings.samples} == pytest.approx(expected, abs=1e-4)
    assert len(ratings.folds) == 9
    assert f"the second is {'ULB Unicorn' if swapped else 'Romanoillamp'}" in ratings.notes[0]
    sample = next(s for s in ratings.samples if s.path.endswith("ULB Unicorn_30.ply"))
    assert (sample.distortion, sample.reference) == ("GGN", str(directory / "reference/ULB Unicorn.ply"))
    assert len(sample.load_cloud().xyz) == 3


@pytest.mark.parametrize(
    ("name", "table", "group", "distortions"),
    [
        ("WPC", "WPC_MOS.xlsx", "MM-PCQA", [60, 80, 180, 180, 240]),
        ("WPC2.0", "WPC2.0_MOS.xlsx", "MM-PCQA", [400]),
        ("M-PCCD", "pointpca2/231_APSIPA_Matlab.csv", "MS-PCQE", [40, 48, 48, 48, 48]),
        ("LS-PCQA", "CLIP-PCQA/total.csv", "CLIP-PCQA", [30] * 31),
        ("BASICS", "CLIP-PCQA/total.csv", "CLIP-PCQA", [294, 375, 375, 450]),
        ("IRPC", "MOS Scores.xlsx", "MS-PCQE", [18, 18, 18]),
    ],
)
def test_ratings_and_folds_match_another_groups_lists(make_database, tables, name, table, group, distortions):
    expected = read_test_folds(tables / name / group)
    ratings = load_set(make_database([f"{name}/{table}"], [f"clouds/{cloud}" for cloud in merge_folds(expected)]))
    assert ratings.name == name
    assert_folds(ratings, expected)
    assert sorted(Counter(s.distortion for s in ratings.samples).values()) == distortions


def test_mpccd_matches_long_file_names(make_database, tables):
    table = "M-PCCD/pointpca2/231_APSIPA_Matlab.csv"
    expected = {row["SIGNAL"]: row["REF"] for row in read_rows(tables / table)}
    samples = load_set(make_database([table], {*expected, *expected.values()})).samples
    assert {Path(s.path).name: Path(s.reference).name for s in samples} == expected


def test_icip20_loads_the_repacked_layout(make_database, tables):
    table = "ICIP20/icip2020_degraded_pcs_features.csv"
    records = read_rows(tables / table)
    ratings = load_set(make_database([table], [row["relative_path"] for row in records]))
    expected = {row["relative_path"]: float(row["mos"]) for row in records if row["codec_id"] != "REF"}
    assert {Path(s.path).name: s.mos for s in ratings.samples} == expected
    assert len(expected) == 90 and len(ratings.folds) == 6
    assert all(Path(s.reference).name.startswith(s.content) for s in ratings.samples)


def test_icip20_loads_the_original_layout(make_database):
    clouds = "VPCC_ricardo/ricardo10_ai_rb01.ply", "GPCC_Trisoup_sarah/sarah9_frame0023_TRI_r02.ply"
    directory = make_database([], [*clouds, "sarah9_frame0023.ply"])
    (directory / "MOS").mkdir()
    (directory / "MOS/AllLabsResultsSummary.csv").write_text(
        "Point_Cloud_Name,Codec,Rate,MOS,CI\nricardo10_frame0082,AI,RB01,2,0.1\nsarah9_frame0023,TRI,RRR02,3,0.1\n"
        "sarah9_frame0023,REF,REF,5,0.1\nromanoillamp_vox10,OCT,R01,1,0.1\nredandblack_vox10_1550,TRI,R01,1,0.1\n"
    )
    with pytest.raises(PcqaError, match=r"1 of 3 rated clouds are missing: redandblack_vox10_1550_TRI_r01\.ply"):
        load_set(directory)
    assert [(s.path, s.mos, s.distortion, s.reference) for s in load_set(directory, allow_missing=True).samples] == [
        (str(directory / clouds[0]), 2, "V-PCC", None),
        (str(directory / clouds[1]), 3, "G-PCC trisoup", str(directory / "sarah9_frame0023.ply")),
    ]


def test_basics_loads_viewer_counts_and_splits(make_database, tables):
    votes = read_rows(tables / "BASICS/BASICS_testset_indv_scores.csv")
    expected = {row["ppc"]: sum(bool(v) for key, v in row.items() if key.startswith("obs")) for row in votes}
    clouds = [f"PPC/{name}.ply" for name in [*expected, "p02_vpcc_r01"]]
    directory = make_database(["BASICS/BASICS_testset_mos_std_ci.csv"], clouds)
    samples = load_set(directory).samples
    assert all(s.viewers == expected[Path(s.path).stem] for s in samples if s.std)
    assert {s.split for s in samples} == {None}
    (directory / "trainset_mos_std_ci.csv").write_text("src,ppc,mos,std,ci\np02,p02_vpcc_r01,2,0.8,0.2\n")
    assert Counter(s.split for s in load_set(directory).samples) == {"train": 1, "test": 296}


def test_irpc_pairs_each_codec_with_its_original(make_database):
    decoded = [f"Decoded/{name}.ply" for name in ("Frog_VPCC_H", "Frog_PCL_L", "loot_PCL_L")]
    originals = ["Original/Frog_O10.ply", "Original/Frog_O12.ply", "Original/loot_O10.ply"]
    directory = make_database(["IRPC/MOS Scores.xlsx"], [*decoded, *originals, "Normals/loot_O10.ply"])
    (directory / "Normals/loot_O10.ply").write_text(CLOUD + "\n")
    samples = load_set(directory, allow_missing=True).samples
    assert {s.path: s.reference for s in samples} == {
        str(directory / cloud): str(directory / original) for cloud, original in zip(decoded, originals, strict=True)
    }


def test_gpcd_averages_viewer_scores(make_database, shared):
    records = [row for row in read_rows(shared / "rated/manifest.csv") if row["dataset"] == "G-PCD"]
    names = {Path(row["path"]).stem: row["mos"] for row in records}
    directory = make_database(["G-PCD/subj_desktop_acr.csv", "G-PCD/subj_desktop_dsis.csv"], names)
    samples = load_set(directory).samples
    expected = {name: float(mos) for name, mos in names.items() if mos}
    assert {Path(s.path).name: s.mos for s in samples} == pytest.approx(expected)
    assert all(s.viewers == 20 and Path(s.reference).stem == s.content for s in samples)


def test_load_set_rejects_ambiguous_or_corrupt_databases(make_database):
    directory = make_database(["IRPC/MOS Scores.xlsx"], ["a/loot_PCL_L.ply", "b/loot_PCL_L.ply"])
    (directory / "b/loot_PCL_L.ply").write_text(CLOUD + "\n")
    with pytest.raises(PcqaError, match="differ, and either could be loot_PCL_L"):
        load_set(directory)
    shutil.rmtree(directory / "b")
    with pytest.raises(PcqaError, match="contains IRPC and G-PCD"):
        load_set(make_database(["G-PCD/subj_desktop_dsis.csv"], []))
    (directory / "Final_MOS.mat").write_text("not MATLAB")
    with pytest.raises(PcqaError, match="cannot read the variable Final_MOS"):
        load_set(directory)
