import csv
import math
import sys

import numpy as np
import pytest
import trimesh

from pcqa import PcqaError, PointCloud
from pcqa.core.causes import PRISTINE_SCORE, combine_losses, compute_loss_fractions
from pcqa.datasets import derived
from pcqa.datasets.derived import building, procedural, recipes, references, studies
from pcqa.datasets.derived.labels import compute_labels
from pcqa.degrade.steps import parse_step
from pcqa.io import mesh


def predict_rating(*steps):
    return PRISTINE_SCORE * math.exp(-combine_losses(np.array(compute_labels(steps).losses)))


def test_conditions_match_the_published_means(shared):
    with open(shared / "tables" / "conditions.csv") as stream:
        published = {(row["dataset"], row["condition"]): float(row["mos_mean"]) for row in csv.DictReader(stream)}
    scales = {"SJTU-PCQA": studies.SJTU_TO_WPC, "M-PCCD": studies.M_PCCD_TO_WPC}
    rated = [condition for condition in studies.CONDITIONS if condition.steps]
    assert len(rated) == 33 + 25 + 42 + 6
    for condition in rated:
        mean = np.interp(published[condition.study, condition.name], *scales.get(condition.study, [(0, 100)] * 2))
        assert condition.mos == pytest.approx(mean, abs=0.25), condition


def test_labels_of_single_distortions_predict_rated_mixtures():
    for geometry in 2, 4:
        for colour, (mos, _) in studies.WPC_NOISE[geometry].items():
            assert predict_rating(f"geometry-noise={geometry}", f"colour-noise={colour}") == pytest.approx(mos, abs=2.5)


def test_labels_have_no_loss_for_augmentations():
    assert predict_rating("snap", "rotate", "jitter", "pad=5") == pytest.approx(PRISTINE_SCORE)
    assert predict_rating("merge=2", "colour-noise=30", "no-colour") == predict_rating("merge=2")


def test_loss_fractions_sum_to_one():
    assert compute_loss_fractions(np.array([0.2, 0.5, 0.5, 0, 0])).sum() == pytest.approx(1)
    np.testing.assert_allclose(compute_loss_fractions(np.array([0.1, 0, 0.3, 0, 0])), [0.25, 0, 0.75, 0, 0], atol=1e-6)


def test_noise_masks_noise_but_not_holes():
    assert combine_losses(np.array([0, 1, 1, 0, 0])) == pytest.approx(2 ** (2 / 3))
    assert combine_losses(np.array([0, 1, 0, 0, 0.25])) == pytest.approx(1.25)
    np.testing.assert_allclose(compute_loss_fractions(np.array([0, 1, 0, 0, 0.25])), [0, 0.8, 0, 0, 0.2], atol=1e-6)


def test_plan_recipes_is_deterministic_and_covers_wpc_in_the_test_split():
    planned = recipes.plan_recipes(1_200_000, True, "test", True, 5)
    assert planned == recipes.plan_recipes(1_200_000, True, "test", True, 5)
    assert len({recipe.condition for recipe in planned if recipe.study == "WPC"}) == 34
    names = {parse_step(step)[0] for recipe in planned for step in recipe.steps}
    assert {"tmc3-trisoup", "tmc3-octree", "holes", "ghost", "outliers", "pad"} <= names


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "CONDITIONS", [c for c in studies.CONDITIONS if c.name.startswith(("tsl_6", "pr"))])
    directory = tmp_path / "corpus"
    directory.mkdir()
    for index, name in enumerate(["a", "b", "c", "twin_1", "twin_2"]):
        cylinder = trimesh.creation.cylinder(0.006 + index / 2000, 1, sections=8)
        cylinder.visual.vertex_colors = np.random.default_rng(index).integers(256, size=(len(cylinder.vertices), 3))
        cylinder.export(directory / f"{name}.glb")
    (directory / "broken.ply").write_text("ply\n")
    return directory


def test_labels_have_no_snapping_error_on_axis_aligned_planes():
    u, v = np.mgrid[:300, :300].reshape(2, -1).astype(float)
    planar, sloped = (PointCloud(np.column_stack([u, v, 7 + slope * u])) for slope in (0, 0.3))
    assert (references.compute_aligned_fraction(planar), references.compute_aligned_fraction(sloped)) == pytest.approx(
        (1, 0), abs=0.03
    )
    assert compute_labels(["snap=8"], aligned_fraction=1).losses[1] == 0 < compute_labels(["snap=8"]).losses[1]
    assert compute_labels(["rotate", "snap=8"], aligned_fraction=1) == compute_labels(["snap=8"])


@pytest.mark.parametrize("seed", range(4))
def test_procedural_content_is_a_deterministic_pristine_reference(seed):
    cloud, repeated = (procedural.generate_content([], np.random.default_rng(seed)) for _ in range(2))
    assert np.array_equal(cloud.xyz, repeated.xyz) and np.array_equal(cloud.rgb, repeated.rgb)
    assert 990 < np.ptp(cloud.xyz, axis=0).max() < 1024
    assert references.is_solid(cloud) and cloud.rgb.std(axis=0).min() > 0
    planned = recipes.plan_procedural_recipes(len(cloud), seed)
    assert all(compute_labels(recipe.steps) for recipe in planned)
    assert "pristine" in {recipe.condition for recipe in planned}


def test_procedural_contents_use_only_training_meshes(corpus, tmp_path, monkeypatch):
    before, read_paths = building.build_dataset(corpus, tmp_path / "set", invented_count=0), []
    monkeypatch.setattr(recipes, "_PROCEDURAL_PROBABILITIES", [("pristine", "WPC", 1)])
    monkeypatch.setattr(
        mesh, "read_surfaces", lambda path, read=mesh.read_surfaces: read_paths.append(path) or read(path)
    )
    added = building.build_dataset(corpus, tmp_path / "set", invented_count=3)[len(before) :]
    assert {(sample.content, sample.split) for sample in added} == {
        (f"invented+{name}", "train") for name in (0, 1, 2, "low-poly+3")
    }
    assert {path.stem for path in read_paths} == {sample.source for sample in before if sample.split == "train"}


def test_build_dataset_splits_by_content_and_resumes(corpus, tmp_path):
    directory = tmp_path / "set"
    samples = building.build_dataset(corpus, directory, ["twin_"], invented_count=0)
    assert {sample.split for sample in samples} == {"train", "validation", "test"}
    assert len({(sample.content, sample.split) for sample in samples}) == 4

    def get_modification_times():
        return {path: path.stat().st_mtime_ns for path in directory.glob("*/*")}

    before = get_modification_times()
    repeated = building.build_dataset(corpus, directory, ["twin_"], invented_count=0)
    assert get_modification_times() == before and len(before) > 5
    assert [sample.compute_digest() for sample in repeated] == [
        sample.compute_digest() for sample in derived.load_derived_set(directory)
    ]
    assert len(next(sample for sample in repeated if sample.condition == "tsl_6_tqs_64").load_cloud()) > 1000

    (directory / "dataset.json").write_text('{"format": 99}')
    with pytest.raises(PcqaError, match="newer"):
        derived.load_derived_set(directory)


def test_filters_select_a_subset_with_the_same_split(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "_try_codecs", lambda sample: True)
    full = building.build_dataset(corpus, tmp_path, invented_count=0)
    rated = building.build_dataset(corpus, tmp_path, invented_count=0, is_rated_only=True)
    assert rated == [sample for sample in full if np.isfinite(sample.mos)] and 0 < len(rated) < len(full)
    small = building.build_dataset(corpus, tmp_path, invented_count=0, is_rated_only=True, max_point_count=1)
    assert small == [sample for sample in rated if sample.split == "test"]


def test_build_dataset_requires_pyav_before_sampling(corpus, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(PcqaError, match="extra `codecs`"):
        building.build_dataset(corpus, tmp_path / "set")
    assert not (tmp_path / "set").exists()
