"""The analysis of real files, and its output formats. A cloud shifted by `d` has a D1 error of `d` squared."""

import base64
import csv
import json
import math
import re
from xml.etree import ElementTree

import DracoPy
import numpy as np
import pytest

import pcqa
from pcqa.batch.score_cache import ScoreCache
from pcqa.rate_distortion.formats import render_analysis
from pcqa.rate_distortion.plots import draw_plots
from tests.stats.test_bjontegaard import ANCHOR, TEST

GRID = np.indices((4, 4, 4)).reshape(3, -1).T * 20.0
MARKUP = "=<b>$a_1$ & 50%</b>"


def write_table(directory, header, rows):
    with open(directory / "sweep.csv", "w", newline="") as stream:
        csv.writer(stream).writerows([header.split(","), *rows])
    return directory / "sweep.csv"


def compute_psnr(shift, peak):
    return 10 * math.log10(3 * peak**2 / shift**2)


@pytest.fixture(scope="module")
def workbook_table(tmp_path_factory):
    directory = tmp_path_factory.mktemp("workbook")
    np.save(directory / "reference.npy", GRID)
    rows = []
    for codec, curve in ("old", ANCHOR), (MARKUP, TEST):
        for bits, psnr in curve:
            np.save(directory / f"{bits}.npy", GRID + np.array([1023 * math.sqrt(3) * 10 ** (-psnr / 20), 0, 0]))
            rows.append([f"{bits}.npy", "reference.npy", codec, bits, MARKUP])
    return write_table(directory, "path,reference,codec,bits,content", rows)


@pytest.fixture(scope="module")
def analysis(workbook_table):
    return pcqa.analyse_rate_distortion(workbook_table, ["d1-psnr", "y-psnr"], peak=1023, targets={"d1-psnr": [69, 99]})


def test_command_reproduces_the_workbook_and_writes_every_output(workbook_table, run, tmp_path):
    arguments = "-m", "d1-psnr", "--peak", "1023", "--anchor", "OLD", "--target", "d1-psnr=69", "--format", "json"
    completed = run("rd", workbook_table, *arguments, "--report", tmp_path / "rd.html", "--plots", tmp_path / "plots")
    assert completed.returncode == 0
    result = json.loads(completed.stdout)
    assert [entry["content"] for entry in result["comparisons"]] == [MARKUP, None]
    for entry in result["comparisons"]:
        assert (entry["codec"], entry["anchor"], entry["metric"]) == (MARKUP, "old", "d1-psnr")
        assert entry["bd_rate"] == pytest.approx(1.2475799168, abs=1e-9)
    point = result["points"][0]
    assert (point["path"], point["bits"], point["bits_per_point"]) == ("1524720.npy", 1524720, 1524720 / 64)
    assert point["scores"] == {"d1-psnr": pytest.approx(66.416709375, abs=1e-9)}
    assert [entry["bits"] for entry in result["targets"]] == [2270880, 2295000]
    assert (tmp_path / "rd.html").read_text().startswith("<!doctype html>")
    assert [path.read_bytes()[1:4] for path in (tmp_path / "plots").iterdir()] == [b"PNG"]


def test_second_run_reuses_every_result(analysis, workbook_table, monkeypatch):
    replies = []
    monkeypatch.setattr(ScoreCache, "write_reply", lambda _self, _task, reply: replies.append(reply))
    resumed = pcqa.analyse_rate_distortion(workbook_table, ["d1-psnr", "y-psnr"], peak=1023, anchor=MARKUP)
    assert resumed.to_dict()["points"] == analysis.to_dict()["points"]
    assert [reply.is_cached for reply in replies] == [True] * 11
    assert resumed.comparisons[0].bd_rate == pytest.approx(100 / 1.012475799168 - 100)


def test_frames_are_pooled_with_one_peak_and_failed_rows_are_named(tmp_path, run):
    references = {1: GRID, 2: 2 * GRID[:32]}  # their default peaks are 63 and 127
    for frame, xyz in references.items():
        np.save(tmp_path / f"original_{frame}.npy", xyz)
        for shift in 1, 2:
            np.save(tmp_path / f"s{shift}_00{frame}.npy", xyz + np.array([shift * frame, 0, 0]))
    (tmp_path / "sequence.bin").write_bytes(bytes(30))
    (tmp_path / "coded.drc").write_bytes(DracoPy.encode(GRID.astype(np.float32)))
    rows = [
        ["s2_001.npy", "original_1.npy", "a", "low", 40, ""],
        ["s1_001.npy", "original_1.npy", "a", "high", "", "sequence.bin"],
        ["s2_002.npy", "original_2.npy", "a", "low", 56, ""],
        ["s1_002.npy", "original_2.npy", "a", "high", "", "./sequence.bin"],
        ["coded.drc", "original_1.npy", "draco", "only", "", ""],
        ["s1_001.npy", "original_1.npy", "b", "no frame", 8, ""],
        ["absent.npy", "original_1.npy", "b", "no file", 8, ""],
        ["s1_002.npy", "original_2.npy", "b", "no file", "", "absent.bin"],
        ["s1_001.npy", "unknown.npy", "b", "no reference", 8, ""],
    ]
    table = write_table(tmp_path, "path,reference,codec,rate,bits,bitstream", rows)
    completed = run("rd", table, "-m", "d1-psnr", "--format", "json")
    result = json.loads(completed.stdout)
    low, high, draco = result["points"]
    assert (low["path"], low["frames"], low["bits"], low["bits_per_point"]) == ("s2_*.npy", 2, 96, 1)
    assert low["scores"]["d1-psnr"] == pytest.approx((compute_psnr(2, 127) + compute_psnr(4, 127)) / 2)
    assert (high["bits"], draco["bits"]) == (240, 8 * (tmp_path / "coded.drc").stat().st_size)
    assert completed.returncode == 1
    assert [entry["line"] for entry in result["errors"]] == [7, 8, 9, 10]
    for message in "7: the rate no frame has no row", "8: .*absent.npy", "9: .*absent.bin", "10: .*unknown.npy":
        assert re.search(f"sweep.csv, line {message}", completed.stderr)
    incomplete = next(entry for entry in result["comparisons"] if entry["codec"] == "b")
    assert (incomplete["bd_rate"], incomplete["reason"]) == (None, "b is incomplete, since line 7 failed")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"anchor": "new"}, "expected a codec of .*: old"),
        ({"targets": {"y-psnr": 30}}, "y-psnr has a target but is not among the metrics"),
        ({"targets": {"d1-psnr": math.nan}}, "expected a finite number"),
        ({"interpolation": "akima"}, "expected pchip or cubic"),
        ({"jobs": 0}, "expected at least 1"),
    ],
)
def test_invalid_argument_is_a_usage_error(workbook_table, arguments, message):
    with pytest.raises(pcqa.UsageError, match=message):
        pcqa.analyse_rate_distortion(workbook_table, "d1-psnr", **arguments)


@pytest.mark.parametrize("name", ["sweep.csv", "decoded.xyz", "reference.xyz", "part_1.bin"])
def test_output_cannot_replace_an_input(tmp_path, name):
    (tmp_path / name).write_text("1 2 3")
    table = write_table(tmp_path, "path,reference,codec,bitstream", [["decoded.xyz", "reference.xyz", "a", "part_*"]])
    with pytest.raises(pcqa.UsageError, match="is an input"):
        pcqa.analyse_rate_distortion(table, "d1-psnr", outputs=[tmp_path / name])


def test_output_cannot_replace_another_cloud(workbook_table, run, tmp_path):
    (path := tmp_path / "scan.csv").write_text("x,y,z\n1,2,3\n")
    completed = run("rd", workbook_table, "-m", "d1-psnr", "-o", path)
    assert (completed.returncode, path.read_text()) == (2, "x,y,z\n1,2,3\n")


def test_table_shows_the_deltas_targets_and_reasons(analysis):
    text = render_analysis(analysis)
    assert re.search(r"d1-psnr .* \+1\.25%", text) and re.search(r"y-psnr .* undefined +undefined", text)
    assert "1524720.npy is undefined" in text and "not reached: the best score is 71.6486" in text
    assert "peak 1023" in text


def test_names_stay_text_in_every_format(analysis, tmp_path):
    records = list(csv.DictReader(render_analysis(analysis, "csv").splitlines()))
    assert {record["content"] for record in records} == {f"'{MARKUP}", ""}
    assert [record["bd_rate"][:6] for record in records if record["record"] == "mean"] == ["1.2475", ""]
    latex = render_analysis(analysis, "latex")
    assert r"\textless{}b\textgreater{}\$a\_1\$ \& 50\%" in latex and not re.search(r"(?<!\\)[%$_]", latex)
    page = render_analysis(analysis, "html")
    assert "<b>" not in page and "&lt;b&gt;$a_1$ &amp; 50%" in page
    (image,) = re.findall(r'src="([^"]*)"', page)
    (path,) = draw_plots(analysis, tmp_path, "svg")
    assert path.parent == tmp_path
    for svg in base64.b64decode(image.removeprefix("data:image/svg+xml;base64,")), path.read_bytes():
        assert list(ElementTree.fromstring(svg).itertext()).count(MARKUP) == 2  # the title and the legend
