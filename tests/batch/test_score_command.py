import csv
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import plyfile
import pytest

import pcqa
from pcqa.scoring.registry import METRICS
from tests.batch.helpers import add_startup_code, write_lattice

D1 = "-r", "original.ply", "-m", "d1-mse"
X_AS_QUALITY = """
from pcqa.core.metric_spec import MetricSpec
from pcqa.core.result import Result
from pcqa.scoring import registry
get_x = lambda context: context.distorted.cloud.xyz[:, 0]
MetricSpec.compute_result = lambda _, context: Result(get_x(context).mean(), map=get_x(context))
registry.get_metric_version = lambda _: "test"
"""


def test_rows_are_in_input_order_with_the_documented_keys(run_score, sweep):
    status, rows, _ = run_score("clouds/4.ply", "original.ply", *D1, "-m", "D1-PSNR", "--peak", 100)
    assert status == 0
    assert [(row["path"], row["metric"], row["score"], row["higher_is_better"]) for row in rows] == [
        ("clouds/4.ply", "d1-mse", 1, False),
        ("clouds/4.ply", "d1-psnr", pytest.approx(10 * math.log10(3 * 100**2)), True),
        ("original.ply", "d1-mse", 0, False),
        ("original.ply", "d1-psnr", None, True),
    ]
    assert set(rows[0]) == {"path", "reference", "metric", "score", "higher_is_better", "warnings", "details"}
    assert rows[3]["details"]["score_is"] == "infinite"


def test_table_states_the_scale_and_the_peak(run, sweep):
    table = run("score", "clouds/4.ply", "-r", "original.ply", "-m", "d1-psnr").stdout
    assert f"{10 * math.log10(3 * 63**2):.4f}" in table
    assert "d1-psnr: dB, higher is better, peak 63" in table


def test_invalid_files_and_a_crash_get_error_rows_and_the_rest_are_scored(run_score, sweep, faults):
    Path("clouds/2.ply").write_bytes(b"")
    Path("clouds/3.ply").write_bytes(Path("clouds/3.ply").read_bytes()[:-100])
    Path("clouds/4.ply.crash").touch()
    Path("empty").mkdir()
    status, rows, _ = run_score("clouds", "missing.ply", "empty", "*.laz", *D1)
    assert status == 1
    assert [row["path"] for row in rows] == [*sweep, "missing.ply", "empty", "*.laz"]
    assert {row["path"]: row["score"] for row in rows if "score" in row} == {
        path: sweep[path] for path in ("clouds/1.ply", "clouds/5.ply", "clouds/6.ply")
    }
    assert all(set(row) == {"path", "error"} and row["path"] in row["error"] for row in rows if "error" in row)
    assert "crashed" in rows[3]["error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", "d1-mse"], "reference"),
        (["-m", "d1-pnsr"], "d1-psnr"),
        ([*D1, "--peak", "nan"], "peak"),
        ([*D1, "--tile", "5"], "tiles"),
        ([*D1, "--jobs", "0"], "jobs"),
        ([*D1, "--fail-under", "pcqm=3"], "pcqm"),
        ([*D1, "--map", "one.ply"], "directory"),
        (["-r", "original.ply", "-m", "graphsim", "--map", "maps"], "no per-point map"),
        ([*D1, "--map", "clouds/maps"], "outside"),
        ([*D1, "-o", "same", "--report", "./same"], "two outputs"),
        ([*D1, "-o", "clouds/../clouds/2.ply"], "is an input"),
        ([*D1, "--report", "original.ply"], "is an input"),
        (["-r", "original.ply", "-o", "original.ply"], "is an input"),
    ],
)
def test_usage_error_exits_2_and_writes_nothing(run_score, sweep, arguments, message):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    status, rows, errors = run_score("clouds", *arguments)
    assert (status, rows) == (2, None)
    assert message in errors
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_unwritable_output_is_reported_before_scoring(run_score, sweep):
    status, _, errors = run_score("clouds", *D1, "--report", "original.ply/page.html")
    assert status == 1 and "cannot write" in errors
    assert not Path(".cache/results").exists()


def test_tiled_scene_gets_a_pooled_score_a_map_and_a_preview(run, monkeypatch, tmp_path):
    add_startup_code(monkeypatch, tmp_path, X_AS_QUALITY)
    arguments = "-m", "default", "--tile", 50, "--map", "map.ply", "--report", "page.html"
    completed = run("score", write_lattice("scene.laz", side=10), *arguments)
    assert "45.0  pooled over 4 tiles, from 20.0 to 70.0" in completed.stdout
    vertex = plyfile.PlyData.read("map.ply")["vertex"]
    assert np.array_equal(vertex["quality"], vertex["x"])
    assert Path("page.html").read_text().count('<script id="preview-0"') == 1


def test_gate_names_the_files_that_breach_a_threshold(run_score, sweep):
    assert run_score("clouds", *D1, "--fail-over", 2.25)[0] == 0
    status, rows, errors = run_score("clouds", *D1, "--fail-over", "d1-mse=2")
    assert (status, len(rows)) == (3, 6)
    assert "clouds/6.ply" in errors and "clouds/5.ply" not in errors


def test_frames_pair_by_number_share_a_peak_and_pool(run_score):
    for frame, side in (1, 6), (2, 8), (3, 6):
        write_lattice(f"originals/dancer_vox10_{frame:04}.ply", side=side)
    for frame, side, shift in (1, 6, 1), (2, 8, 2), (4, 6, 1):
        write_lattice(f"decoded/r3_{frame:04}.ply", shift, side)
    status, rows, _ = run_score("decoded", "-r", "originals/*.ply", "-m", "d1-psnr", "--pool")
    first, second, extra, missing, mean = rows
    psnrs = [10 * math.log10(3 * 127**2 / mse) for mse in (1, 4)]
    assert status == 1
    assert [first["score"], second["score"], mean["score"]] == pytest.approx([*psnrs, np.mean(psnrs)])
    assert second["reference"] == "originals/dancer_vox10_0002.ply"
    assert "decoded/r3_0004.ply" in extra["error"] and "dancer_vox10_0003.ply" in missing["error"]
    assert (mean["path"], mean["details"]["frames"]) == ("decoded/r3_*.ply", 2)
    assert "1 of 3 frames" in mean["warnings"][0]


def test_unrelated_references_keep_their_own_peaks(run):
    for name, side in ("mask", 6), ("house", 8):
        write_lattice(f"originals/{name}.ply", side=side)
        write_lattice(f"decoded/{name}_r1.ply", 1, side)
    lines = run("score", "decoded", "-r", "originals", "-m", "d1-psnr").stdout.splitlines()
    assert [line.split()[-1] for line in lines[:3]] == ["peak", "127", "63"]


def test_csv_can_be_rewritten_in_the_input_directory(run, sweep):
    write_lattice("=1+1.ply", 2)
    for _ in range(2):
        assert run("score", "clouds", "=1+1.ply", *D1, "-o", "clouds/scores.csv").returncode == 0
    with open("clouds/scores.csv", newline="") as stream:
        assert {row["path"]: float(row["score"]) for row in csv.DictReader(stream)} == sweep | {"'=1+1.ply": 4}


def test_map_keeps_the_points_in_order_with_their_errors(run_score):
    xyz = np.random.default_rng(0).permutation(pcqa.read(write_lattice("original.ply")).xyz)
    xyz[:50, 1] += 2
    pcqa.write("decoded.ply", pcqa.PointCloud(xyz))
    for _ in range(2):  # a cached result is invalid once its map is deleted
        assert run_score("decoded.ply", *D1, "--map", "map.ply")[0] == 0
        vertex = plyfile.PlyData.read("map.ply", mmap=False)["vertex"]
        os.remove("map.ply")
    assert np.array_equal(np.column_stack([vertex[axis] for axis in "xyz"]), xyz)
    assert vertex["quality"].dtype == np.float32
    assert vertex["quality"].tolist() == [4] * 50 + [0] * 166
    assert (vertex["red"][:50] > vertex["blue"][:50]).all() and (vertex["red"][50:] < vertex["blue"][50:]).all()


def test_maps_of_many_files_have_distinct_names(run_score):
    write_lattice("original.ply")
    paths = [write_lattice(name, 1) for name in ("in/a/scan.ply", "in/a/scan.xyz", "in/b/scan.ply")]
    write_lattice("in/b/plain.ply", colour=False)
    status, rows, _ = run_score(*paths, "in/b/plain.ply", "-r", "original.ply", "-m", "y-mse", "--map", "maps")
    assert status == 0
    assert sorted(map(str, Path("maps").rglob("*.ply"))) == [
        "maps/a/scan.ply.ply",
        "maps/a/scan.xyz.ply",
        "maps/b/scan.ply",
    ]
    assert "no map" in rows[3]["warnings"][0]


def test_control_characters_in_names_are_escaped(run):
    names = write_lattice("\x1b[2J[red]a.ply"), os.fsdecode(b"\xff\nmissing.ply")
    completed = run("score", *names, "-r", names[0], "-m", "d1-mse")
    assert "\x1b" not in completed.stdout + completed.stderr
    assert r"\x1b[2J[red]a.ply" in completed.stdout and r"\udcff\nmissing.ply" in completed.stdout


@pytest.mark.parametrize("outputs", [(), ("--report", "page.html", "--map", "maps")])
def test_closed_pipe_ends_the_run_without_a_message_after_the_other_outputs(sweep, outputs):
    command = [sys.executable, "-m", "pcqa", "score", "clouds", *D1, "--format", "csv", *outputs]
    reader, writer = os.pipe()
    os.close(reader)
    completed = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)
    assert completed.returncode == 1 and all("compiling" in line for line in completed.stderr.splitlines())
    if outputs:
        assert "6.ply" in Path("page.html").read_text() and len(os.listdir("maps")) == 6
    else:
        assert completed.stderr == ""


def test_metrics_command_lists_the_registry(run):
    listed = {row["name"]: row for row in json.loads(run("metrics", "--format", "json").stdout)}
    assert set(listed["default"]) == {"name", "kind", "higher_is_better", "range", "source"}
    assert (listed["default"]["range"], listed["pcm-rr"]["kind"]) == ([0, 100], "reduced-reference")
    assert list(listed) == list(METRICS)
    table = [re.split("  +", line) for line in run("metrics").stdout.splitlines()[1:]]
    assert [(name, kind, direction, source) for name, kind, _, direction, source in table] == [
        (metric.name, metric.kind, "higher" if metric.higher_is_better else "lower", metric.source)
        for metric in METRICS.values()
    ]


@pytest.mark.parametrize("arguments", [["--help"], ["score", "clouds/1.ply", *D1]])
def test_parent_process_imports_no_numerical_library(sweep, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pcqa", *arguments]
    completed = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in completed.stderr.splitlines()}
    assert "pcqa.cli" in imported and not imported & {"numpy", "numba", "scipy", "onnxruntime", "torch"}


def test_columns_apply_to_frames_references_peaks_and_maps(run_score):
    xyz = np.indices((6, 6, 6)).reshape(3, -1).T * 10
    for directory, shift in ("originals", 0), ("decoded", 1):
        os.mkdir(directory)
        for frame in 1, 2:
            np.savetxt(f"{directory}/f{frame}.txt", np.column_stack([xyz[:, 2] ** 2, xyz + np.array([shift, 0, 0])]))
    _, rows, _ = run_score("decoded", "-r", "originals", "-m", "d1-psnr", "--columns", "_,x,y,z", "--map", "maps")
    assert [row["score"] for row in rows] == pytest.approx([10 * math.log10(3 * 63**2)] * 2)


def test_manifest_in_a_directory_is_skipped_and_a_failed_text_capture_is_not(run_score):
    write_lattice("scans/a.xyz")
    texts = {
        "manifest.csv": "file,points,width,height\na.xyz,216,50,50\n",
        "notes.txt": "Scan 1 of 2\n",
        "b.csv": "x,y,z\n",
        "c.txt": "nan nan nan\n",
        "d.txt": "",
    }
    for name, text in texts.items():
        Path("scans", name).write_text(text)
    _, rows, errors = run_score("scans", "-m", "duplicate-ratio")
    assert [(row["path"][6:], "error" in row) for row in rows] == [
        ("a.xyz", False),
        *((name, True) for name in ("b.csv", "c.txt", "d.txt")),
    ]
    assert "skipped text without coordinates: scans/manifest.csv and 1 more" in errors
