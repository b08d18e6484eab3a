import json
import shutil

import numpy as np
import pytest

import pcqa
from pcqa import PcqaError
from pcqa.degrade.steps import degrade
from pcqa.models.fusion.regressor import Regressor
from pcqa.models.fusion.solver import fit_regressor
from pcqa.models.model_file import load_model
from pcqa.training.fusion import assign_balanced_folds, fit_half_widths
from pcqa.training.fusion_tables import read_feature_tables


@pytest.fixture(scope="module")
def table(shared):
    return read_feature_tables(shared / "tables")


def test_tables_keep_only_the_usable_rows(table):
    counts = dict(zip(*np.unique(table.rated.studies, return_counts=True), strict=True))
    assert counts == {"WPC": 722, "BASICS": 844, "M-PCCD": 224 - 87, "SJTU-PCQA": 350 - 24, "UnB-PC": 60}
    assert 0 <= table.viewer_quality.min() < table.viewer_quality.max() <= 1


def test_content_stays_in_one_fold_across_studies(table):
    folds = assign_balanced_folds(table, seed=0)
    assert set(table.rated.studies[table.contents == "romanoillamp"]) == {"M-PCCD", "SJTU-PCQA", "UnB-PC"}
    assert all(len(set(folds[table.contents == content])) == 1 for content in set(table.contents))
    assert all(len(set(folds[table.rated.studies == study])) == 5 for study in ("WPC", "BASICS", "SJTU-PCQA"))


def test_shipped_weights_equal_a_fit_to_the_tables(table):
    shipped, features = Regressor.from_tensors(load_model("fusion").tensors), table.rated.features
    rebuilt = fit_regressor(table.rated, (0, 100))
    assert rebuilt.predict_quality(features) == pytest.approx(shipped.predict_quality(features), abs=0.005)


def test_invalid_table_is_named(shared, tmp_path):
    with pytest.raises(PcqaError, match=r"739_WPC_Matlab\.csv: cannot read"):
        read_feature_tables(tmp_path)
    (directory := tmp_path / "WPC" / "pointpca2").mkdir(parents=True)
    shutil.copy(shared / "tables" / "conditions.csv", directory / "739_WPC_Matlab.csv")
    with pytest.raises(PcqaError, match="FEATURE_1"):
        read_feature_tables(tmp_path)


def test_half_widths_follow_the_local_error():
    scores = np.linspace(0, 100, 20_000)
    errors = np.random.default_rng(0).normal(size=len(scores)) * np.where(scores < 50, 2, 10)
    _, widths = fit_half_widths(scores, scores + errors)
    assert (widths[1], widths[-2]) == pytest.approx((1.645 * 2, 1.645 * 10), rel=0.05)


def write_ratings(directory, make_sphere, steps):
    """Three contents at four levels of noise, rated from 9 down to 3."""
    lines = ["path,mos,content,reference"]
    for content in range(3):
        original = degrade(make_sphere(count=400 + 50 * content), steps)
        pcqa.write(directory / f"{content}.ply", original)
        for level in range(4):
            pcqa.write(directory / f"{content}-{level}.ply", degrade(original, [f"geometry-noise={4 * 2**level}"]))
            lines.append(f"{content}-{level}.ply,{9 - 2 * level},{content},{content}.ply")
    (directory / "ratings.csv").write_text("\n".join(lines))


@pytest.mark.parametrize("steps", [[], ["no-colour"]])
def test_trained_model_scores_a_new_content_on_the_scale_of_its_ratings(make_sphere, run, tmp_path, steps):
    write_ratings(tmp_path, make_sphere, steps)
    completed = run("train", "ratings.csv", "-m", "fusion", "-o", "model.pcqa", cwd=tmp_path)
    assert completed.returncode == 0, completed.stderr
    original = degrade(make_sphere(count=430), steps)
    scorer = pcqa.Scorer(str(tmp_path / "model.pcqa"), original)
    scores = [scorer(degrade(original, [f"geometry-noise={4 * 2**level}"], 1))[0].score for level in range(4)]
    assert scores == pytest.approx([9, 7, 5, 3], abs=1)


def test_evaluate_trains_on_folds(make_sphere, run, tmp_path):
    write_ratings(tmp_path, make_sphere, [])
    completed = run("evaluate", "ratings.csv", "--train", "fusion", "--resamples", 0, "--format", "json", cwd=tmp_path)
    assert completed.returncode == 0, completed.stderr
    assert json.loads(completed.stdout)["methods"][0]["srcc"] > 0.9
