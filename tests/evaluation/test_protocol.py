"""Evaluation of rated clouds: the methods that are scored, and the training and test splits."""

import csv
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import pcqa
from pcqa.datasets import load_set
from pcqa.evaluation import formats, leaks, protocol, run, scores
from pcqa.evaluation.analysis import analyse_study
from pcqa.evaluation.plan import Plan
from pcqa.models.registry import ARCHITECTURES
from pcqa.scoring.registry import METRICS
from pcqa.training import fitting

CONTENTS = "bag", "cake", "ship", "stone"


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """Four contents at four distortion levels. Each row also has its true point count and D1 error."""
    directory, rng, rows = tmp_path_factory.mktemp("study"), np.random.default_rng(0), []
    for content, split in zip(CONTENTS, ("train", "train", "validation", "test"), strict=True):
        xyz, rgb = rng.uniform(0, 60, (400, 3)), rng.integers(256, size=(400, 3), dtype=np.uint8)
        pcqa.write(reference := directory / f"{content}.ply", pcqa.PointCloud(xyz, rgb))
        for level in range(4):
            point_count = 400 - 50 * level - rng.integers(80)
            distorted = xyz[:point_count] + rng.normal(0, 0.2 + 0.3 * level, (point_count, 3))
            pcqa.write(path := directory / f"{content}_{level}.ply", pcqa.PointCloud(distorted, rgb[:point_count]))
            squared_distances = np.square(distorted[:, None] - xyz).sum(axis=2)
            d1_error = max(squared_distances.min(axis=axis).mean() for axis in (0, 1))
            row = {"path": path, "mos": 4 - level + rng.random(), "content": content, "reference": reference}
            rows.append(row | {"split_name": split, "point_count": point_count, "d1_error": d1_error})
    return rows


@pytest.fixture
def write_ratings(rows, write_csv, tmp_path, monkeypatch):
    monkeypatch.setenv("PCQA_CACHE", str(tmp_path / "cache"))
    return lambda name="ratings.csv", rows=rows: write_csv(name, [rows[0].keys(), *(row.values() for row in rows)])


@pytest.fixture
def fit_calls(monkeypatch):
    """The training and validation contents of each call to the real `fit`."""
    calls, fit = [], fitting.fit

    def record_call(name, train, validation, **options):
        calls.append(({sample.content for sample in train}, {sample.content for sample in validation}))
        return fit(name, train, validation, **options)

    monkeypatch.setattr(fitting, "fit", record_call)
    return calls


def get_column(rows, name):
    return [float(row[name]) for row in rows]


def test_predictions_hold_the_scores_and_reproduce_the_report(get_report, write_ratings, rows, tmp_path):
    path = tmp_path / "predictions.csv"
    d1, points = get_report(write_ratings(), "-m", "d1-mse", "--predictions", path, "--plots", tmp_path)["methods"]
    predictions = list(csv.DictReader(path.read_text().splitlines()))
    assert get_column(predictions, "d1-mse") == pytest.approx(get_column(rows, "d1_error"), rel=1e-4)
    assert get_column(predictions, "points") == get_column(rows, "point_count")
    expected_srcc = -stats.spearmanr(get_column(rows, "d1_error"), get_column(rows, "mos")).statistic
    assert d1["srcc"] == pytest.approx(expected_srcc)
    assert points["method"] == "points" and (tmp_path / "time.png").is_file()
    assert get_report(path, "--score-column", "d1-mse")["methods"] == [d1 | {"seconds": None}]


def test_each_fold_is_trained_once_without_its_test_contents(get_report, write_ratings, fit_calls):
    report = get_report(write_ratings(), "--train", "3d-nss", "--folds", 2)
    assert [method["method"] for method in report["methods"]] == ["3d-nss (trained)", "points"]
    assert report["clouds"] == 16
    assert [(len(train), len(validation)) for train, validation in fit_calls] == [(1, 1), (1, 1)]
    assert set.union(*fit_calls[0], *fit_calls[1]) == set(CONTENTS)
    assert get_report(write_ratings(), "--train", "3d-nss", "--folds", 2) == report and len(fit_calls) == 2


def test_predictions_are_independent_of_the_test_ratings(write_ratings, rows):
    def predict_scores(rows):
        [evaluation] = run.evaluate(write_ratings(rows=rows), Plan(train=["3d-nss"], resamples=0))
        return evaluation.study.methods[0].scores

    original = predict_scores(rows)
    changed = predict_scores([row | {"mos": -row["mos"]} for row in rows[:4]] + rows[4:])
    assert (original[:4] == changed[:4]).all() and (original[4:] != changed[4:]).any()


def test_fixed_split_replaces_the_folds(get_report, write_ratings, rows, fit_calls):
    report = get_report(write_ratings(rows=[row | {"split": row["split_name"]} for row in rows]), "--train", "3d-nss")
    assert fit_calls == [({"bag", "cake"}, {"ship"})] and list(report["methods"][0]["by_content"]) == ["stone"]


def test_cross_database_test_uses_both_databases_whole(get_report, write_ratings, rows, fit_calls):
    training_table, test_table = write_ratings("WPC.csv", rows[:12]), write_ratings("SJTU-PCQA.csv", rows[8:])
    report = get_report(training_table, "--train", "3d-nss", "--test", test_table)
    assert set.union(*fit_calls[-1]) == {"bag", "cake", "ship"} and report["clouds"] == 8
    assert report["methods"][0]["paper"]["srcc"] == 0.1824
    assert any(re.fullmatch(r"Not held out: both databases .* ship\.", note) for note in report["notes"])


def test_notes_name_the_models_that_are_not_held_out(get_report, write_ratings, rows, tmp_path):
    samples = load_set(write_ratings()).samples
    fitting.fit("3d-nss", samples[:8], samples[8:12]).save(model_path := tmp_path / "user.pcqa")
    assert get_report(write_ratings("WPC.csv", rows[8:]), "-m", f"3d-nss,{model_path}")["notes"][:2] == [
        "Not held out: the shipped 3d-nss learned from WPC's clouds and ratings.",
        f"Not held out: {model_path} was trained or validated on ship.",
    ]


@pytest.mark.parametrize(("kind", "is_learned"), [("no-reference", False), ("full-reference", True)])
def test_only_learned_metrics_are_checked_for_leaks(write_ratings, monkeypatch, kind, is_learned):
    monkeypatch.setitem(METRICS, "added", replace(METRICS["d1-mse"], name="added", kind=kind, is_learned=is_learned))
    monkeypatch.setattr(scores, "score_samples", lambda *_: [])
    monkeypatch.setattr(leaks, "describe_content_leak", lambda model, *_: [f"checked {model}"])
    study = protocol.build_study(load_set(write_ratings()), Plan(metrics=["added"]))
    assert ("checked added" in study.notes) == is_learned


@pytest.mark.parametrize(("reference", "message"), [(None, "it has no reference"), ("a.ply", "a.ply is missing")])
def test_full_reference_training_requires_every_reference(write_ratings, fit_calls, monkeypatch, reference, message):
    monkeypatch.setitem(ARCHITECTURES, "3d-nss", replace(ARCHITECTURES["3d-nss"], kind="full-reference"))
    monkeypatch.setattr(scores, "score_samples", lambda *_: pytest.fail("scoring started"))
    ratings = load_set(write_ratings())
    ratings.samples[-1] = replace(ratings.samples[-1], reference=reference)
    with pytest.raises(pcqa.PcqaError, match=f"requires a reference for .*stone_3.ply, but .*{message}"):
        protocol.build_study(ratings, Plan(train=["3d-nss"]))
    assert not fit_calls


def test_report_names_derived_labels_and_counts_unlabelled_clouds(write_ratings):
    ratings = replace(load_set(write_ratings()), derived=True)
    ratings.samples[:2] = [replace(sample, mos=math.nan) for sample in ratings.samples[:2]]
    text = formats.render_report([analyse_study(protocol.build_study(ratings, Plan(metrics=["points"])), 0)], "table")
    assert "14 clouds of 4 contents against derived labels" in text
    assert "2 clouds have a rank but no label" in text


def test_group_without_references_gets_undefined_measures(get_report, write_ratings, rows):
    grouped = [row | {"dataset": "A"} for row in rows[:8]]
    grouped += [row | {"dataset": "B", "reference": ""} for row in rows[8:]]
    first, second = get_report(write_ratings(rows=grouped), "-m", "d1-mse", "--group-by", "dataset")["groups"]
    assert first["srcc"] > 0 and second["srcc"] is None and second["methods"][1]["srcc"] > 0
    assert "d1-mse has no score for 8 of 8 clouds" in second["notes"][0]


@pytest.mark.parametrize(
    ("options", "expected_status", "pattern"),
    [
        (["-m", "d1-mse"], 1, "d1-mse .*reference"),
        (["-m", "d3-mse"], 2, "d3-mse is neither a metric"),
        (["--train", "3d-nss"], 1, "too few contents to train"),
        (["--train", "pcqm"], 2, "pcqm is not a .*train"),
        (["--train", "3d-nss", "--train", "gc-pcqa:graph=tree"], 2, "graph.*tree"),
        (["--train", "gc-pcqa:fc"], 2, "KEY=VALUE"),
        (["-m", "points", "--split", "test"], 2, "requires a fixed split"),
    ],
)
def test_invalid_plan_fails_before_scoring(
    run_evaluate, write_ratings, rows, tmp_path, options, expected_status, pattern
):
    path = write_ratings(rows=[row | {"reference": ""} for row in rows[:8]])
    assert re.search(pattern, run_evaluate(path, *options, expected_status=expected_status))
    assert not [entry for entry in (tmp_path / "cache").rglob("*") if entry.is_file()]


def test_output_cannot_overwrite_a_cloud(run_evaluate, write_ratings, rows):
    assert "is an input" in run_evaluate(write_ratings(), "-m", "points", "-o", rows[0]["reference"], expected_status=2)
