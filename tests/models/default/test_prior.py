from dataclasses import replace

import numpy as np
import pytest

import pcqa
from pcqa.core.causes import PRISTINE_SCORE, combine_losses
from pcqa.models.default.task import attach_prior
from pcqa.models.model_file import load_model, save_model
from tests.scoring.pinning import compute_inputs, generate_distorted_clouds

HEAD_BIASES = [f"{stream}.head.2.bias" for stream in ("geometry", "colour", "defects")]


def test_blend_is_the_root_mean_square_of_the_log_losses(tmp_path):
    cloud, model = generate_distorted_clouds()["noisy"], load_model("default.v1")
    bias = "geometry.head.2.bias"
    harsher = replace(model, tensors=model.tensors | {bias: model.tensors[bias] + 2})
    save_model(harsher, tmp_path / "harsher")
    save_model(attach_prior(model, harsher, compute_inputs("default.v1", cloud)), tmp_path / "blend")
    results = pcqa.Scorer(["default.v1", tmp_path / "harsher", tmp_path / "blend"])(cloud)
    own, prior, blended = (np.log(PRISTINE_SCORE / result.score) for result in results)
    assert prior > 1.2 * own and blended == pytest.approx(np.hypot(own, prior) / np.sqrt(2), rel=1e-3)


def test_third_network_has_a_third_of_the_weight_and_no_sparsity_or_holes_of_its_own():
    model, inputs = load_model("default.v3"), compute_inputs("default.v2", generate_distorted_clouds()["noisy"])
    inputs["groups"] = np.arange(len(inputs["shape"]))[None]
    biases = {name: np.full_like(model.tensors[name], -100) for name in HEAD_BIASES}  # so that it predicts no loss
    [blended] = replace(model, tensors=model.tensors | biases).network(**inputs)["losses"]
    [prior] = load_model("default.v2").network(**inputs)["losses"]
    expected = np.sqrt((2 * combine_losses(prior) ** 2 + (prior[0] + prior[4]) ** 2) / 3)
    assert expected < 0.99 * combine_losses(prior) and combine_losses(blended) == pytest.approx(expected, rel=1e-3)
