from dataclasses import asdict

import numpy as np
import pytest

import pcqa
from pcqa.core.causes import PRISTINE_SCORE, combine_losses
from pcqa.datasets.derived import samples, storage
from pcqa.datasets.derived.bank_recipes import FAMILIES, KINDS, Chain, Stage, plan_chains
from pcqa.datasets.derived.model_labels import attribute_loss, label_chains
from pcqa.datasets.derived.recipes import Recipe
from pcqa.degrade.steps import parse_step
from tests.scoring.pinning import generate_reference


def test_planned_chains_are_valid_and_cover_the_bank():
    chains = [chain for seed in range(120) for chain in plan_chains(900_000, "train", True, seed)]
    stages = [stage for chain in chains for stage in chain.stages]
    assert all(parse_step(step) for stage in stages for step in stage.steps)
    assert {kind.name for kind in KINDS} <= {stage.name for stage in stages} and len(KINDS) >= 60
    assert set().union(*(stage.families for stage in stages)) == set(FAMILIES)
    assert {len(chain.stages) for chain in chains} == {0, 1, 2, 3}
    assert plan_chains(900_000, "train", True, 0) == chains[: len(plan_chains(900_000, "train", True, 0))]


def test_attributed_losses_combine_to_the_total():
    rng, losses = np.random.default_rng(0), np.zeros(5)
    for total in rng.uniform(0, 3, 50):
        weights = rng.random(5) * (np.arange(5) != 2)
        losses = attribute_loss(losses, tuple(weights), total)
        assert combine_losses(losses) == pytest.approx(total, abs=1e-6) and losses.min() == losses[2] == 0


def test_labels_are_the_teachers_scores_and_survive_the_manifest(tmp_path):
    reference = generate_reference()
    storage.save_reference(storage.get_reference_path(tmp_path, "tube"), reference, {})
    entry = {"name": "tube", "content": "tube", "split": "test", "digest": "0"}
    [template] = samples.parse_manifest_entries(tmp_path, [entry | {"recipes": [asdict(Recipe((), "", 1))]}])
    noise = Stage("gaussian_colour_noise", ("colour-noise=20",), (0, 0, 1, 0, 0), 0.5)
    holes = Stage("holes", ("holes=0.2,20",), (0, 0, 0, 0, 1), 0.5)
    _, rotated, noisy, both = label_chains(template, [Chain((), ()), Chain((), (noise, holes))])
    assert (rotated.steps, rotated.mos) == (("rotate",), PRISTINE_SCORE)
    for sample in noisy, both:
        result = pcqa.score(sample.load_cloud(), "fusion", reference)
        assert sample.mos == pytest.approx(PRISTINE_SCORE * result.score / result.details["max_score"], abs=0.01)
    assert both.model_label.losses[2] == noisy.model_label.losses[2] > 0 < both.model_label.losses[4]
    assert both.model_label.families == ("colour_noise", "missing_parts")

    recipe = asdict(Recipe(both.steps, both.distortion, both.seed, both.mos)) | {"model_label": both.model_label}
    samples.write_manifest(tmp_path, [entry | {"recipes": [recipe]}], samples.FORMAT_VERSION)
    assert samples.load_derived_set(tmp_path) == [both]
