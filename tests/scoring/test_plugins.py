"""Plug-ins, registered from Python and through entry points."""

import json
import math
import os
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import pcqa
from pcqa.batch import score_files
from pcqa.evaluation.plan import Plan
from pcqa.evaluation.run import evaluate
from pcqa.scoring.registry import METRICS
from tests.batch.helpers import write_lattice

MODULE = """
import pcqa
from lab_constants import FACTOR
print("loading")

@pcqa.register_metric("shift", higher_is_better=False, version=1)
def compute_shift(cloud, reference):
    return FACTOR * abs(cloud.xyz[:, 0].mean() - reference.xyz[:, 0].mean())

def compute_left(cloud):
    return cloud.xyz[:, 0].min()
"""
ENTRY_POINTS = """
[pcqa.metrics]
shift = lab_metrics:compute_shift
left = lab_metrics:compute_left
broken = lab_missing:compute_score
d1-mse = lab_metrics:compute_left
twice = lab_metrics:compute_left
"""


@pytest.fixture(autouse=True)
def clouds(tmp_path, monkeypatch):
    """`N.ply` is `0.ply` shifted by N along x. The registry is restored afterwards."""
    monkeypatch.chdir(tmp_path)
    for shift in range(5):
        write_lattice(f"{shift}.ply", shift)
    built_in = dict(METRICS)
    yield
    METRICS.clear()
    METRICS.update(built_in)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Two installed packages with entry points."""
    site = tmp_path / "site"
    for name, text in ("lab", ENTRY_POINTS), ("other", "[pcqa.metrics]\ntwice = other:compute_score"):
        (directory := site / f"{name}-1.dist-info").mkdir(parents=True)
        (directory / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1")
        (directory / "entry_points.txt").write_text(text)
    (site / "lab_metrics.py").write_text(MODULE)
    (site / "lab_constants.py").write_text("FACTOR = 1")
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.syspath_prepend(site)
    return site


def score_in_worker(metric, path="2.ply"):
    [outcome] = score_files(path, metric)
    return outcome.results[0].score, outcome.reused


def test_result_options_and_map_pass_through():
    @pcqa.register_metric("Seeded", options=["seed"], map_scale=(0, 50))
    def compute_seeded(cloud, seed, scale=2):
        return pcqa.Result(np.float32(seed * scale), {"count": np.int64(len(cloud))}, ["odd"], map=cloud.xyz[:, 0])

    result = pcqa.score("2.ply", "seeded", seed=4, map=True)
    assert (result.score, result.details, result.warnings, result.metric) == (8, {"count": 216}, ["odd"], "seeded")
    np.testing.assert_array_equal(result.map, pcqa.read("2.ply").xyz[:, 0])


def test_plugin_that_changes_its_arguments_affects_no_other_metric():
    def clear_clouds(cloud, reference):
        cloud.xyz[:] = reference.xyz[:] = 0
        return math.nan

    pcqa.register_metric("clearing", clear_clouds)
    cleared, error = pcqa.Scorer(["clearing", "d1-mse"], "0.ply")("2.ply")
    assert (cleared.details, error.score) == ({"reason": "the plug-in returned nan"}, 4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda cloud: 1 / 0, r"failed: ZeroDivisionError: division by zero \(.*test_plugins.py, line \d+\)"),
        (lambda cloud: None, "type NoneType; expected one number"),
        (lambda cloud: cloud.xyz[0], "type ndarray; expected one number"),
        (lambda cloud: pcqa.Result(1, map=np.zeros(3)), r"shape \(3,\); expected \(216,\)"),
        (lambda cloud: pcqa.Result(1, {"cloud": cloud}), "not JSON serializable"),
        (lambda cloud: pcqa.Result(1, higher_is_better=False), "pass that to register_metric"),
    ],
)
def test_failure_names_the_file_and_the_plugin(function, message):
    pcqa.register_metric("faulty", function, map_scale=(0, 1))
    with pytest.raises(pcqa.PcqaError, match=rf"^2\.ply: the plug-in faulty .*{message}"):
        pcqa.score("2.ply", "faulty", map=True)


@pytest.mark.parametrize(
    ("name", "function", "keywords", "message"),
    [
        ("D1-PSNR", len, {"replace": True}, "built into pcqa"),
        ("points", len, {}, "built into pcqa"),
        ("a,b", len, {}, "expected a letter"),
        ("taken", abs, {}, "already builtins:len"),
        ("left", len, {}, "already lab_metrics:compute_left of the package lab"),
        ("new", 3, {}, "expected a callable"),
        ("new", lambda a, b, c: 0, {}, r"takes \(a, b, c\)"),
        ("new", len, {"options": ["colour"]}, "options has 'colour'"),
        ("new", len, {"map_scale": (1, 1)}, "two different numbers"),
    ],
)
def test_invalid_registration_changes_nothing(installed, name, function, keywords, message):
    pcqa.register_metric("taken", len)
    before = dict(METRICS)
    with pytest.raises(pcqa.UsageError, match=message):
        pcqa.register_metric(name, function, **keywords)
    assert before == METRICS


def test_cached_score_is_reused_only_for_an_unchanged_plugin_with_a_version():
    def compute_scaled(cloud, factor):
        return factor * cloud.xyz[:, 0].min()

    pcqa.register_metric("scaled", partial(compute_scaled, factor=3), version=1)
    assert [score_in_worker("scaled") for _ in range(2)] == [(6, False), (6, True)]
    pcqa.register_metric("scaled", partial(compute_scaled, factor=5), version=1)
    assert score_in_worker("scaled") == (10, False)

    pcqa.register_metric("weighted", lambda cloud: float(Path("weight").read_text()))
    for weight in 1, 2:
        Path("weight").write_text(str(weight))
        assert score_in_worker("weighted") == (weight, False)


def test_plugin_that_cannot_be_serialised_is_a_usage_error():
    lock = threading.Lock()
    pcqa.register_metric("locked", lambda cloud: lock.locked())
    with pytest.raises(pcqa.UsageError, match="cannot send the plug-in locked"):
        score_in_worker("locked")


def test_evaluate_and_rate_distortion_use_a_registered_function():
    pcqa.register_metric("shift", lambda cloud, reference: (cloud.xyz - reference.xyz).max(), higher_is_better=False)
    rows = [f"{shift}.ply,0.ply,lattice,{5 - shift},a,{1000 * (5 - shift)}" for shift in range(5)]
    Path("table.csv").write_text("\n".join(["path,reference,content,mos,codec,bits", *rows]))
    [evaluation] = evaluate("table.csv", Plan(metrics=["shift"], resamples=0))
    assert evaluation.to_dict()["methods"][0]["srcc"] == pytest.approx(1)
    analysis = pcqa.analyse_rate_distortion("table.csv", "shift")
    assert [point["scores"]["shift"] for point in analysis.to_dict()["points"]] == [0, 1, 2, 3, 4]


def test_entry_point_is_scored_gated_and_recomputed_after_its_imports_change(run, installed):
    for factor in 1, 10:
        (installed / "lab_constants.py").write_text(f"FACTOR = {factor}")
        completed = run("score", "2.ply", "-r", "0.ply", "-m", "shift", "--fail-over", 5, "--format", "json")
        [row] = json.loads(completed.stdout)
        assert (row["score"], row["higher_is_better"]) == (2 * factor, False)
        assert completed.returncode == (3 if factor == 10 else 0)


def test_broken_and_colliding_entry_points_affect_only_themselves(run, installed):
    completed = run("metrics", "--format", "json")
    kinds = {row["name"]: row["kind"] for row in json.loads(completed.stdout)}
    assert kinds.keys() - METRICS.keys() == {"shift", "left"}
    assert (kinds["shift"], kinds["left"], kinds["d1-mse"]) == ("full-reference", "no-reference", "full-reference")
    for message in "No module named 'lab_missing'", "d1-mse is built into pcqa", "twice is declared twice":
        assert message in completed.stderr
    assert pcqa.score("2.ply", "d1-mse", "0.ply").score == 4
    with pytest.raises(pcqa.UsageError, match="plug-in broken, lab_missing:compute_score of the package lab"):
        pcqa.score("2.ply", "broken")
