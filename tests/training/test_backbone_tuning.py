import subprocess
import sys

import numpy as np
import pytest
import torch

from pcqa import UsageError
from pcqa.models.gc_pcqa import task as gc_task
from pcqa.models.gc_pcqa.task import GcPcqaTask, flip_views
from pcqa.models.model import Model
from pcqa.models.spec import get_preset
from pcqa.models.split import DatasetSplit, Label
from pcqa.training.fitting import fit
from tests.training.settings import ACCELERATED, FEW_VIEWS

LABELS = [Label(1, "a"), Label(-1, "b"), Label(3, "c")]
VIEWS = [{"views": views} for views in np.random.default_rng(0).integers(0, 256, (3, 4, 32, 32, 3), np.uint8)]


def compute_gradients(overrides, inputs, device=None):
    torch.manual_seed(0)
    config = get_preset("gc-pcqa").apply_overrides(FEW_VIEWS | overrides)
    task = GcPcqaTask(config, DatasetSplit(LABELS, inputs))
    task.move_to_device(device or task.device)
    task.compute_loss(inputs, LABELS, np.random.default_rng(0)).backward()
    return {name: p.grad.cpu() for name, p in task.network.named_parameters() if p.grad is not None}


def test_tuned_backbone_is_stored_and_scores_without_pytorch(local_backbone, samples, tmp_path):
    overrides = FEW_VIEWS | {"flips": "true", "backbone_learning_rate": "1e-3"}
    fitted = fit("gc-pcqa", samples[:5:2], samples[5:6], overrides=overrides, device="cpu")
    fitted.save(path := tmp_path / "m.pcqa")
    tensors = fitted.model.tensors
    # Adam's first step moves each weight by the learning rate, which the warm-up divides by 10.
    change = tensors["features.backbone.conv_stem.weight"] - local_backbone.conv_stem.weight.detach().numpy()
    assert np.median(np.abs(change)) == pytest.approx(1e-4, rel=0.05)
    np.testing.assert_array_equal(tensors["features.backbone.bn1.running_var"], local_backbone.bn1.running_var)
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'timm', 'onnx', 'huggingface_hub']));"
        "import os, pcqa; del os.environ['PCQA_BACKBONES']; print(pcqa.score(*sys.argv[1:]).score)"
    )
    score = float(subprocess.check_output([sys.executable, "-c", script, samples[5].path, path]))
    [pytorch_error] = fitted.model.training_record["validation_errors"]
    assert abs(score - samples[5].mos) == pytest.approx(pytorch_error, abs=2e-3)  # scoring rounds maps to float16
    assert fitted.predict_scores(samples[5:6])[0] == pytest.approx(score, abs=1e-6)
    with pytest.raises(UsageError, match="backbone is fine-tuned"):
        fit("gc-pcqa", samples[:5:2], samples[5:6], start=path, overrides={"backbone_learning_rate": "0"})


def test_model_with_a_frozen_backbone_can_start_a_tuned_one(local_backbone):
    config = get_preset("gc-pcqa").apply_overrides(FEW_VIEWS)
    frozen, tuned = (
        GcPcqaTask(config.apply_overrides({"backbone_learning_rate": rate}), DatasetSplit([], VIEWS)) for rate in (0, 1)
    )
    tensors = {name: tensor.numpy() for name, tensor in frozen.network.state_dict().items()}
    tuned.load_weights(Model("gc-pcqa", config, 1, tensors))
    frozen.network.eval(), tuned.network.eval()
    torch.testing.assert_close(tuned.predict_scores(VIEWS), frozen.predict_scores(VIEWS))


def test_chunks_do_not_change_the_gradients(monkeypatch):
    maps = [{"level0": each} for each in np.random.default_rng(0).normal(size=(3, 4, 16, 2, 2)).astype(np.float16)]
    cases = ({}, maps), ({"backbone_learning_rate": "1e-5"}, VIEWS)
    monkeypatch.setattr(gc_task, "_VIEWS_PER_CPU_CHUNK", 12)
    expected = [compute_gradients(*case) for case in cases]
    monkeypatch.setattr(gc_task, "_MAP_BYTES_PER_CHUNK", 1)
    monkeypatch.setattr(gc_task, "_VIEWS_PER_CPU_CHUNK", 5)
    torch.testing.assert_close([compute_gradients(*case) for case in cases], expected, atol=2e-3, rtol=2e-3)


def test_mixed_precision_gradient_points_the_same_way():
    overrides, name = {"backbone_learning_rate": "1e-5", "norm": "nodes"}, "features.backbone.conv_stem.weight"
    exact, mixed = (compute_gradients(overrides, VIEWS, device)[name].flatten() for device in (None, ACCELERATED))
    assert not torch.equal(exact, mixed) and torch.cosine_similarity(exact, mixed, 0) > 0.9


def test_each_view_is_flipped_independently_on_each_axis():
    image = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    flipped = flip_views(torch.tensor(np.stack([image] * 4)), torch.tensor([[0, 1, 0, 1], [0, 0, 1, 1]]).bool())
    np.testing.assert_array_equal(flipped, [image, image[::-1], image[:, ::-1], image[::-1, ::-1]])
    with_flips, without = (compute_gradients({"flips": flips}, VIEWS)["head.weight"] for flips in (True, False))
    assert not torch.equal(with_flips, without)
