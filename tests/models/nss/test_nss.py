import csv

import numpy as np
import pytest

import pcqa
from pcqa import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.metrics.nss_features import NAMES, features
from pcqa.models import model_file
from pcqa.models.nss import regressor


def test_features_match_the_original_including_ties(golden):
    for record in golden.select_records("classic", "NR-3DQA"):
        actual = dict(zip(NAMES, features(golden.read_cloud(record["distorted"])), strict=True))
        assert list(actual) == list(record["values"])
        assert actual == pytest.approx(record["values"], rel=2e-5)


def test_shipped_model_equals_scikit_learns_fit_to_the_tables(shared):
    svm = pytest.importorskip("sklearn.svm")
    from pcqa.training.nss import fit_from_tables

    directory = shared / "tables" / "WPC" / "3D-NSS"
    table = np.loadtxt(directory / "features.csv", delimiter=",", skiprows=1, usecols=range(1, 65))
    ratings = np.loadtxt(directory / "mos.csv", delimiter=",", skiprows=1, usecols=1)
    scaled = (table - table.min(axis=0)) / np.maximum(np.ptp(table, axis=0), 1e-30)
    svr = svm.SVR(C=np.ptp(ratings), epsilon=0.1 * np.ptp(ratings)).fit(scaled, ratings)
    shipped = model_file.load_model("3d-nss")
    actual = [regressor.evaluate_regressor(shipped.tensors, row)[0] for row in table]
    assert actual == pytest.approx(svr.predict(scaled), abs=0.2)
    assert fit_from_tables(directory).half_width == pytest.approx(shipped.half_width, abs=0.1)


def test_features_are_invariant_to_unit_and_duplicates(golden):
    cloud = golden.read_cloud("downsample.ply")
    duplicated = cloud[np.arange(2 * len(cloud)) % len(cloud)]
    result = pcqa.score(PointCloud(duplicated.xyz * 0.003 + 5e6, duplicated.rgb), "3d-nss")
    assert list(result.details["features"].values()) == pytest.approx(features(cloud), rel=1e-9)
    assert 0 <= result.interval[0] <= result.score <= result.interval[1] <= 100


def test_out_of_distribution_cloud_gets_a_warning(make_sphere):
    flat = np.mgrid[:40, :40, :1].reshape(3, -1).T
    assert any("unlike any" in warning for warning in pcqa.score(flat, "3d-nss").warnings)
    colourless, black = (
        pcqa.score(PointCloud(make_sphere().xyz, rgb), "3d-nss") for rgb in (None, make_sphere().rgb * 0)
    )
    assert colourless.score == black.score
    assert any("no colour" in warning for warning in black.warnings)
    with pytest.raises(PcqaError, match="at least 11 points"):
        pcqa.score(flat[:5], "3d-nss")


def test_trained_model_ranks_a_new_content_on_its_own_scale(make_sphere, run, tmp_path):
    pytest.importorskip("sklearn")
    with open(tmp_path / "ratings.csv", "w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["path", "mos", "content"])
        for count in 1500, 1700, 1900, 2100:
            for noise, rating in (0.1, 5), (2, 3), (6, 1):
                pcqa.write(tmp_path / f"{count}_{rating}.ply", make_sphere(noise, count))
                table.writerow([f"{count}_{rating}.ply", rating, count])
    model = tmp_path / "model.pcqa"
    assert run("train", tmp_path / "ratings.csv", "-m", "3d-nss", "-o", model).returncode == 0
    scores = [pcqa.score(make_sphere(noise, 1800), model).score for noise in (0.1, 2, 6)]
    assert scores == pytest.approx([5, 3, 1], abs=0.8)
