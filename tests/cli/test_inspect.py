"""`pcqa inspect`, on planes whose spacing, noise and duplicates are known."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import plyfile
import pytest
from click.testing import CliRunner

import pcqa
from pcqa.cli import create_parser
from pcqa.scoring.registry import METRICS

GATES = "--fail-over", "noise=0.002", "--fail-under", "pulse-density=8"


def invoke_inspect(*arguments, columns=""):
    return CliRunner().invoke(create_parser(["inspect"]), ["inspect", *arguments], env={"COLUMNS": str(columns)})


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inspect")
    xy = np.indices((100, 100)).reshape(2, -1).T * 0.01
    clean = np.column_stack([xy, np.zeros(len(xy))])
    pcqa.write(directory / "scans/clean.laz", pcqa.PointCloud(np.vstack([clean, clean[:2500]])))
    noise = np.random.default_rng(0).normal(0, 0.004, len(xy))
    pcqa.write(directory / "scans/noisy_living_room_0002.ply", pcqa.PointCloud(np.column_stack([xy, noise])))
    (directory / "empty.ply").touch()
    return directory


@pytest.fixture(autouse=True)
def working_directory(directory, monkeypatch):
    monkeypatch.chdir(directory)


def test_csv_has_one_row_for_each_file_and_can_be_rewritten_among_the_inputs():
    for _ in range(2):
        assert invoke_inspect("scans", "empty.ply", *GATES, "-o", "scans/table.csv").exit_code == 1
    clean, noisy, empty = csv.DictReader(Path("scans/table.csv").read_text().splitlines())
    Path("scans/table.csv").unlink()
    assert [(row["points"], row["verdict"]) for row in (clean, noisy, empty)] == [
        ("12500", "pass"),
        ("10000", "fail"),
        ("", "error"),
    ]
    assert (float(clean["spacing"]), float(clean["duplicate-ratio"])) == pytest.approx((0.01, 0.2))
    assert float(noisy["noise"]) == pytest.approx(0.004, rel=0.2)
    assert re.fullmatch(r"noise \S+ is above 0.002", noisy["breaches"])
    assert noisy["pulse-density"] == "" and noisy["notes"].startswith("pulse-density is undefined: ")
    losses = {cause: float(noisy[f"native_loss_{cause}"]) for cause in METRICS["native"].causes}
    assert max(losses, key=losses.get) == "geometry_noise"


@pytest.mark.parametrize(("columns", "block_count"), [(80, 2), (120, 1), ("", 1)])
def test_table_fits_the_terminal_and_marks_the_breach(columns, block_count):
    result = invoke_inspect("scans", *GATES, columns=columns)
    lines = result.stdout.splitlines()
    assert result.exit_code == 3 and max(map(len, lines)) <= (columns or 1000)
    rows = [line for line in lines if re.match(r"\S+\.(ply|laz)  ", line)]
    assert len(rows) == 2 * block_count
    assert ["noisy" in row for row in rows if "*" in row] == [True]
    assert "How clean is this capture" in " ".join(result.stdout.split())
    assert "pulse-density does not apply to 1 file" in result.stderr and "1 of 2 files failed" in result.stderr


def test_plain_threshold_applies_to_native_or_is_rejected():
    assert invoke_inspect("scans", "--fail-under", "1").exit_code == 0
    assert "native" in invoke_inspect("scans", "--fail-under", "100").stderr
    assert "expected METRIC=NUMBER" in str(invoke_inspect("scans", "--fail-over", "0.005").exception)


def test_json_and_python_give_the_same_results():
    rows = json.loads(invoke_inspect("scans/clean.laz", "--format", "json").stdout)
    expected = {name: result.score for name, result in pcqa.inspect("scans/clean.laz").items()}
    assert {row["metric"]: row["score"] for row in rows} == pytest.approx(expected)
    assert tuple(row["metric"] for row in rows) == pcqa.INSPECTION_METRICS


@pytest.mark.parametrize("tile", [(), ("--tile", "0.5")])
def test_map_has_every_measurement(tile):
    assert invoke_inspect("scans/clean.laz", "--map", "map.ply", *tile).exit_code == 0
    vertex = plyfile.PlyData.read("map.ply", mmap=False)["vertex"].data
    assert vertex.dtype.names[6:] == ("quality", *(name.replace("-", "_") for name in pcqa.INSPECTION_METRICS[1:]))
    np.testing.assert_allclose(vertex["spacing"], 0.01, rtol=1e-3)


def test_score_uses_native_for_tiles(run):
    [row] = json.loads(run("score", "scans/clean.laz", "--tile", 0.5, "--format", "json").stdout)
    assert (row["metric"], len(row["details"]["tiles"])) == ("native", 4)
    assert row["details"]["question"].startswith("How clean is this capture")
