import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import pcqa
from pcqa.batch import Outcome, planning, score_files
from pcqa.batch.generated import write_generated_cloud
from pcqa.batch.maps import write_map
from pcqa.batch.outputs import contains_cloud, select_format
from pcqa.cli import create_parser
from pcqa.models.registry import WEIGHTS_DIRECTORY
from pcqa.report.page import write_report
from pcqa.report.records import format_csv, format_json
from pcqa.report.table import format_table
from tests.batch.helpers import write_lattice

D1 = "-r", "original.ply", "-m", "d1-mse"


def invoke_command(*arguments):
    create_parser(arguments[:1]).main(list(arguments), standalone_mode=False)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", b"x,y,z,score,content\n1,2,3,4,5\n", True),
        ("a.txt", b"# method: SLAM, file 3\n1001 5.5 2e3 -1 OAK TREE\n", True),
        ("a.txt", "1,5;2,5;3,5\n".encode("utf-16"), True),
        ("a.xyz.gz", gzip.compress(b"1 2 3\n", mtime=0), True),
        ("a.ply.bak", b"ply\nformat ascii 1.0\n", True),
        ("a.laz", b"truncated", True),
        ("a.ply", b"", False),
        ("a.txt", b"earlier notes\n", False),
        ("a.csv", b"dataset,path,mos,a,b\nwpc,a.ply,1,2,3\n", False),
    ],
    ids=range(9),
)
def test_clouds_are_recognised(name, content, expected):
    Path(name).write_bytes(content)
    assert contains_cloud(name) == expected


def test_own_outputs_are_not_clouds():
    outcomes = [Outcome("a 1 2 3.ply", [pcqa.Result(1, metric="d1-mse")])]
    for formatter in format_csv, format_json, format_table:
        Path("a.txt").write_text("".join(formatter(outcomes)))
        assert not contains_cloud("a.txt")
    write_report("page.txt", outcomes)
    assert not contains_cloud("page.txt")
    assert not contains_cloud(shutil.copy(next(WEIGHTS_DIRECTORY.glob("*.pcqa")), "model.npz"))


@pytest.mark.parametrize(("name", "offset"), [("a.ply", 0), ("a.ply.gz", 1e7 + 0.1)])
def test_map_differs_from_a_scan_with_a_quality_property(name, offset):
    cloud = pcqa.read(write_lattice("original.ply", offset))
    quality = np.append(np.linspace(0, 0.1, len(cloud) - 1), np.nan)
    pcqa.write(name, cloud, {"quality": quality})
    assert contains_cloud(name)
    write_map(name, cloud, [pcqa.Result(1, metric="d1-mse", map=quality)])
    assert not contains_cloud(name)


@pytest.mark.parametrize(
    "arguments",
    [
        *(["score", "original.ply", *D1, option] for option in ("-o", "--report", "--map")),
        *(["evaluate", "ratings.csv", option] for option in ("-o", "--predictions")),
        ["render", "original.ply", "-o"],
        ["degrade", "original.ply", "keep=0.5", "-o"],
    ],
)
def test_commands_keep_a_cloud(arguments):
    write_lattice("original.ply")
    before = Path(write_lattice("scan.ply", 1)).read_bytes()
    with pytest.raises(pcqa.UsageError, match=r"scan\.ply is a point cloud.*--force"):
        invoke_command(*arguments, "scan.ply")
    assert Path("scan.ply").read_bytes() == before


def test_force_replaces_a_cloud_and_keeps_its_mode():
    write_lattice("original.ply")
    os.chmod(write_lattice("scan.ply"), 0o640)
    invoke_command("score", "original.ply", *D1, "-o", "scan.ply", "--force")
    assert Path("scan.ply").read_text().startswith("file") and os.stat("scan.ply").st_mode & 0o777 == 0o640


def test_generated_cloud_replaces_only_generated_or_identical_files():
    cloud = pcqa.read(write_lattice("a.ply"))
    for point_count in len(cloud), 10, 20:
        write_generated_cloud(Path("a.ply"), cloud[:point_count])
        assert len(pcqa.read("a.ply")) == point_count
    with pytest.raises(pcqa.UsageError):
        write_generated_cloud(Path(write_lattice("a.ply", 1)), cloud)


def test_extension_of_another_format_is_rejected():
    formats = {".csv": "csv"}
    assert [select_format(name, formats, "table") for name in ("a.CSV", "a.out", None)] == ["csv", "table", "table"]
    for name, force in ("a.tex", True), ("a.xlsx", False), ("a.csv.gz", False), ("a.ply", False):
        with pytest.raises(pcqa.UsageError, match=r"expected one of \.csv"):
            select_format(name, formats, "table", force)


def test_names_of_the_maximum_length_get_maps():
    paths = [write_lattice(f"in/{'a' * 251}{extension}") for extension in (".ply", ".xyz")]
    paths.append(write_lattice(f"in/{'b' * 240}.ply"))
    assert not any(outcome.error for outcome in score_files(paths, "d1-mse", paths[0], map_to="maps"))
    assert len(os.listdir("maps")) == 3 and Path("maps", f"{'b' * 240}.ply").exists()


def test_map_names_omit_the_secrets_of_urls():
    urls = [f"https://user:password@127.0.0.1/{name}.ply?token=a/b" for name in "ab"]
    assert list(planning._derive_map_paths(urls, urls, "maps").values()) == ["maps/a.ply", "maps/b.ply"]


def test_tex_extension_gives_latex():
    write_lattice("original.ply")
    invoke_command("score", write_lattice("a_1.ply", 2), *D1, "-o", "t.tex")
    text = " ".join(Path("t.tex").read_text().split())
    assert r"\begin{tabular}{llr}" in text and r"a\_1.ply & d1-mse & 4 \\" in text
