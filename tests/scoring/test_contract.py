"""Every metric obeys its `MetricSpec` through `score`, `--map` and `evaluate`."""

import csv
import json
import math
from collections import defaultdict
from functools import cache

import numpy as np
import plyfile
import pytest

import pcqa
from pcqa.render.palette import QUALITY_COLOURS
from pcqa.scoring.registry import METRICS
from tests.batch.helpers import add_startup_code
from tests.scoring.pinning import generate_noise, generate_reference

NOISE_LEVELS = {"mild.ply": 0.1, "severe.ply": 1.0}
SCORES = [name for name, metric in METRICS.items() if "measurements" not in str(metric.function)]
"""Noise moves only some measurements, so `tests/metrics/measurements` checks those against their records."""
NEW_METRIC_FILE = """
import numpy as np
from pcqa.core.result import Result

def compute_result(context, name):
    distances = np.abs(context.distorted.cloud.xyz[:, 2])
    return Result(distances.mean(), map=distances if context.options.map else None)
"""
NEW_METRIC_ENTRY = """
from pcqa.core.metric_spec import MapScale, MetricSpec
from pcqa.scoring.registry import METRICS

METRICS["flatness"] = MetricSpec(
    name="flatness", function="flatness:compute_result", kind="no-reference", higher_is_better=False,
    range=(0, None), source="this test", unit="file units", number_format=".2f", map_scale=MapScale(0, 4),
)
"""


def run_successfully(run, directory, *arguments):
    completed = run(*arguments, cwd=directory)
    assert completed.returncode == 0, completed.stderr
    return completed.stdout


def read_predictions(directory):
    return list(csv.DictReader((directory / "predictions.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory, tube = tmp_path_factory.mktemp("contract"), generate_reference()
    reference = tube[tube.xyz[:, 1] < 400]
    xyz, rgb = reference.xyz, reference.rgb
    pcqa.write(directory / "original.ply", pcqa.PointCloud(xyz, rgb, reflectance=rgb[:, 0]))
    pcqa.write(directory / "normals.ply", pcqa.PointCloud(xyz, normals=np.tile([0, 0.6, 0.8], (len(xyz), 1))))
    for name, level in NOISE_LEVELS.items():
        noisy_rgb = np.clip(rgb + 70 * level * generate_noise(rgb.shape, 7), 0, 255).astype(np.uint8)
        noisy_xyz = xyz + 4 * level * generate_noise(xyz.shape, 6)
        pcqa.write(directory / name, pcqa.PointCloud(noisy_xyz, noisy_rgb, reflectance=noisy_rgb[:, 0]))
    return directory


@pytest.fixture(scope="module")
def rows(run, directory):
    """The JSON rows of `pcqa score --map` by metric: for the mild cloud, then the severe one."""
    arguments = "-r", "original.ply", "-m", ",".join(SCORES), "--map", "maps", "--format", "json"
    by_metric = defaultdict(list)
    for row in json.loads(run_successfully(run, directory, "score", *NOISE_LEVELS, *arguments)):
        by_metric[row["metric"]].append(row)
    return by_metric


@pytest.fixture(scope="module")
def score_with_options(directory):
    """Score the mild cloud with other values of some options, for all metrics that declare `declared`."""
    values = {"peak": 5000, "normals": str(directory / "normals.ply"), "up": "x", "seed": 9, "threshold": 0.3}

    @cache
    def score_group(declared, changed):
        names = [name for name, metric in METRICS.items() if metric.options == declared]
        options = {option: value for option, value in values.items() if changed in (option, "undeclared")}
        if changed == "undeclared":
            options = {option: value for option, value in options.items() if option not in declared} | {"map": True}
        results = pcqa.Scorer(names, directory / "original.ply", **options)(directory / "mild.ply")
        return dict(zip(names, results, strict=True))

    return lambda metric, changed: score_group(metric.options, changed)[metric.name]


@pytest.mark.parametrize("name", SCORES)
def test_scores_match_the_declared_kind_range_and_direction(rows, name):
    metric, (mild, severe) = METRICS[name], rows[name]
    low, high = metric.range
    for row in mild, severe:
        assert row["reference"] == ("original.ply" if metric.requires_reference else None)
        assert row["higher_is_better"] == metric.higher_is_better
        assert ("model_version" in row) == metric.is_learned
        assert ("peak" in row["details"]) == ("peak" in metric.options)
        assert (-math.inf if low is None else low) <= row["score"] <= (math.inf if high is None else high)
    assert np.sign(mild["score"] - severe["score"]) == (1 if metric.higher_is_better else -1)


@pytest.mark.parametrize("name", SCORES)
def test_only_the_declared_options_change_the_score(rows, score_with_options, name):
    metric, expected = METRICS[name], pytest.approx(rows[name][0]["score"], rel=1e-6)
    assert score_with_options(metric, "undeclared").score == expected
    for option in metric.options:
        assert score_with_options(metric, option).score != expected, option


@pytest.mark.parametrize("name", SCORES)
def test_map_exists_exactly_if_a_scale_is_declared(directory, rows, score_with_options, name):
    metric = METRICS[name]
    values = score_with_options(metric, "undeclared").map
    assert (values is not None) == (metric.map_scale is not None)
    mild, severe = (plyfile.PlyData.read(directory / "maps" / path)["vertex"].data for path in NOISE_LEVELS)
    is_first = name == next(name for name in SCORES if METRICS[name].map_scale)
    field = "quality" if is_first else name.replace("-", "_")
    assert (field in mild.dtype.names) == (values is not None and (is_first or not metric.is_learned))
    if field in mild.dtype.names:
        np.testing.assert_allclose(mild[field], values, rtol=1e-4)
        change = np.nanmean(severe[field]) - np.nanmean(mild[field])
        assert np.sign(change) == np.sign(metric.map_scale.worst - metric.map_scale.best)


def test_evaluate_gives_the_scores_of_the_score_command(run, directory, rows):
    lines = [f"{path},{1 - level},tube,original.ply" for path, level in NOISE_LEVELS.items()]
    (directory / "ratings.csv").write_text("\n".join(["path,mos,content,reference", *lines]))
    arguments = "-m", ",".join(SCORES), "--resamples", 0, "--predictions", "predictions.csv"
    run_successfully(run, directory, "evaluate", "ratings.csv", *arguments)
    predictions = read_predictions(directory)
    for name in SCORES:
        expected = [row["score"] for row in rows[name]]
        assert [float(row[name]) for row in predictions] == pytest.approx(expected, rel=1e-5), name


def test_new_metric_needs_one_file_and_one_entry(run, tmp_path, monkeypatch):
    add_startup_code(monkeypatch, tmp_path, NEW_METRIC_ENTRY)
    (tmp_path / ".startup" / "flatness.py").write_text(NEW_METRIC_FILE)
    xy, heights = np.indices((12, 12)).reshape(2, -1).T, range(5)
    for height in heights:
        pcqa.write(tmp_path / f"{height}.ply", pcqa.PointCloud(np.column_stack([xy, np.full(len(xy), height)])))

    for tile_arguments in (), ("--tile", 20):
        arguments = "0.ply", "4.ply", "-m", "flatness", "--map", "maps", *tile_arguments
        table = run_successfully(run, tmp_path, "score", *arguments).splitlines()
        assert [line.split()[2] for line in table[1:3]] == ["0.00", "4.00"]
        assert table[-1] == "flatness: 0 or more (file units), lower is better"
        for height, colour in (0, QUALITY_COLOURS[-1]), (4, QUALITY_COLOURS[0]):
            vertices = plyfile.PlyData.read(tmp_path / "maps" / f"{height}.ply", mmap=False)["vertex"].data
            assert set(vertices[["quality", "red", "green", "blue"]].tolist()) == {(height, *colour)}

    lines = [f"{height}.ply,{5 - height},plane" for height in heights]
    (tmp_path / "ratings.csv").write_text("\n".join(["path,mos,content", *lines]))
    arguments = "-m", "flatness", "--resamples", 0, "--predictions", "predictions.csv", "--format", "json"
    report = json.loads(run_successfully(run, tmp_path, "evaluate", "ratings.csv", *arguments))
    assert report["methods"][0]["srcc"] == pytest.approx(1)
    assert [float(row["flatness"]) for row in read_predictions(tmp_path)] == list(heights)
