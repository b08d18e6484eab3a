"""The code that a GPU runs. It runs here on the CPU, and on CUDA too where there is one."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import pcqa
from pcqa import PcqaError, UsageError, cli
from pcqa.models.backbone.network import FeatureNetwork, create_feature_network
from pcqa.models.device import CPU, Device, resolve_device
from pcqa.models.model_file import load_model
from pcqa.training import loop
from pcqa.training.calibration import FittedModel
from pcqa.training.fitting import fit, hold_out
from pcqa.training.loader import load_batches
from tests.training.settings import ACCELERATED, BACKBONE, FEW_VIEWS, SMALL


def test_accelerated_training_gives_a_model_that_scores_alike_on_the_cpu(samples, tmp_path, monkeypatch):
    fitted = fit("gc-pcqa", samples[:5:2], samples[5:7], overrides=FEW_VIEWS, device=ACCELERATED)
    fitted.save(path := tmp_path / "m.pcqa")
    assert fitted.model.training_record["device"] == ACCELERATED.name
    expected = [pcqa.score(sample.path, path).score for sample in samples[5:7]]
    assert abs(expected[0] - expected[1]) > 0.04
    # 0.5 of 100 points, on this scale of 1 to 5.
    np.testing.assert_allclose(fitted.predict_scores(samples[5:7]), expected, atol=0.02)
    # The accelerated run has cached nothing that changes the CPU's scores.
    np.testing.assert_allclose(replace(fitted, device=CPU).predict_scores(samples[5:7]), expected, atol=1e-6)
    monkeypatch.setattr(FeatureNetwork, "extract_maps", lambda self, images, _: self(images))  # in float32
    without_tf32 = replace(fitted, device=Device("cpu", is_accelerated=True))
    # Scoring rounds the float32 maps to float16.
    np.testing.assert_allclose(without_tf32.predict_scores(samples[5:7]), expected, atol=2e-3)


def test_accelerated_two_stream_scores_every_draw(samples):
    scores = FittedModel(load_model("two-stream"), device=ACCELERATED).predict_scores(samples[:2])
    np.testing.assert_allclose(scores, FittedModel(load_model("two-stream")).predict_scores(samples[:2]), atol=0.01)


def test_mixed_precision_is_close_to_float32_and_survives_overflow():
    network = create_feature_network(BACKBONE, (4,), 16, 32).requires_grad_(False).to(ACCELERATED.name)
    images = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8, device=ACCELERATED.name)
    [exact], [mixed] = (network.extract_maps(images, is_mixed) for is_mixed in (False, True))
    assert 0 < (mixed - exact).norm() < 0.01 * exact.norm()
    network.image_std /= 1e6
    torch.testing.assert_close(network.extract_maps(images, True), network.extract_maps(images, False))


def test_loader_keeps_the_order_and_reads_a_bounded_number_ahead():
    batches = iter([[index, 0] for index in range(9)])
    loader = load_batches(range(0, 90, 10), batches, ACCELERATED)
    assert next(loader) == [0, 0] and next(batches) == [3, 0]
    assert [first for first, _ in loader] == [10, 20, 40, 50, 60, 70, 80]


@pytest.mark.parametrize("is_available", [False, True])
def test_auto_selects_cuda_if_it_is_available(is_available, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: is_available)
    assert resolve_device("auto") == (Device("cuda", True) if is_available else CPU)
    assert resolve_device("cpu") == resolve_device("auto", is_used=False) == CPU
    with pytest.raises(UsageError, match="auto, cpu, cuda"):
        resolve_device("gpu")


@pytest.mark.parametrize("arguments", [("train", "-o", "m.pcqa"), ("evaluate", "--train", "gc-pcqa"), ("evaluate",)])
def test_cuda_without_a_gpu_is_a_usage_error(arguments, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("sys.argv", ["pcqa", *arguments, "ratings.csv", "--device", "cuda"])
    with pytest.raises(SystemExit) as stopped:
        raise SystemExit(cli.main())
    assert stopped.value.code == 2 and "no GPU is available" in capsys.readouterr().err


def test_out_of_memory_error_names_the_remedy(samples, monkeypatch):
    def exhaust_memory(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(loop, "_train_epoch", exhaust_memory)
    with pytest.raises(PcqaError, match="lower the setting batch"):
        fit("two-stream", *hold_out(samples[:10]), overrides=SMALL["two-stream"])
