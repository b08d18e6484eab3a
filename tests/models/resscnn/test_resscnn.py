import numpy as np
import pytest
import torch

from pcqa import PointCloud
from pcqa.core.context import CloudContext, MetricContext, Options
from pcqa.models.resscnn.config import PRESETS
from pcqa.models.resscnn.network import ResScnnNetwork, SparseConvolution
from pcqa.models.resscnn.preprocessing import preprocess_cloud
from pcqa.models.resscnn.task import ResScnnTask
from pcqa.models.resscnn.voxels import build_sparse_inputs
from pcqa.models.split import DatasetSplit, Label
from pcqa.stats.correlation import compute_srcc
from pcqa.training.loop import train_network

UNIT_VOXELS = PRESETS["paper"].apply_overrides({"voxel_size": 1, "widths": "4"})


def test_paper_preset_has_the_authors_parameter_count():
    assert sum(parameter.numel() for parameter in ResScnnNetwork(PRESETS["paper"]).parameters()) == 1_231_489


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("stride", [1, 2])
def test_sparse_convolution_and_its_gradients_match_conv3d(stride, is_training):
    rng = np.random.default_rng(0)
    is_occupied = rng.random((2, 12, 12, 12)) < 0.04  # two blocks, which must not see each other
    blocks = [(np.argwhere(block).astype(np.float32), np.zeros((block.sum(), 0), np.uint8)) for block in is_occupied]
    arguments, _ = build_sparse_inputs(blocks, UNIT_VOXELS)
    is_output = is_occupied.reshape(2, 6, 2, 6, 2, 6, 2).any(axis=(2, 4, 6))
    is_input, table = (is_occupied, arguments["strided_0"]) if stride == 2 else (is_output, arguments["residual_0"])
    layer = SparseConvolution(3, 5, is_strided=stride == 2).train(is_training)
    features = torch.randn(is_input.sum(), 3, requires_grad=True)
    dense = torch.zeros(*is_input.shape, 3)
    dense[is_input] = features
    weight = layer.weight.transpose(1, 2).reshape(5, 3, 3, 3, 3)
    expected = torch.nn.functional.conv3d(dense.movedim(-1, 1), weight, None, stride, 1).movedim(1, -1)[is_output]
    actual = layer.convolve_features(features, torch.from_numpy(table))
    results = [(y, *torch.autograd.grad(y.square().sum(), (features, layer.weight))) for y in (actual, expected)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=0)


def test_voxel_keeps_one_colour_without_averaging():
    xyz = np.array([[0.2, 0, 0], [0.7, 0, 0], [5, 0, 0]], np.float32)
    arguments, _ = build_sparse_inputs([(xyz, np.array([[0] * 3, [99] * 3, [255] * 3], np.uint8))], UNIT_VOXELS)
    assert arguments["features"].tolist() == [[-0.5] * 3, [0.5] * 3]


def test_detail_measures_the_distance_from_a_plane_and_the_luma_variance():
    # Two sheets, 1 voxel to each side of a plane, with lumas 10 to each side of their mean.
    xyz = np.indices((16, 16, 2)).reshape(3, -1).T * np.float32([1, 1, 2]) + 0.5
    rgb = np.repeat(100 + 10 * (xyz[:, 2:] - 0.5), 3, axis=1).astype(np.uint8)
    arguments, _ = build_sparse_inputs([(xyz, rgb)], UNIT_VOXELS.apply_overrides({"features": "detail"}))
    residual = 1 / (1 + 2 / np.var(np.arange(16)))
    expected = 0.7 * np.log(residual) + 2, np.log(1 + 4 * 10**2) / 2 - 1.5
    assert arguments["features"][:, -2:] == pytest.approx(np.tile(expected, (len(xyz), 1)), abs=0.002)


@pytest.mark.parametrize("preset", PRESETS)
def test_score_rises_with_the_rating_and_the_export_matches_pytorch(preset, monkeypatch):
    monkeypatch.setenv("PCQA_THREADS", "1")
    overrides = {"widths": "8,8", "epochs": 8, "batch": 4, "voxel_size": 12, "learning_rate": 0.01}
    config = PRESETS[preset].apply_overrides(overrides | {"blocks": min(PRESETS[preset].blocks, 9)})
    rng, levels = np.random.default_rng(0), np.arange(16) % 4

    def create_inputs(level, has_colour=True):
        xyz = rng.random((1500, 3)) * [1000, 20, 20]
        cloud = PointCloud(xyz, rng.integers(127 - 40 * level, 130 + 40 * level, xyz.shape, np.uint8) * has_colour)
        return preprocess_cloud(MetricContext(CloudContext(cloud), None, Options()), config, None)

    train, validation = (
        DatasetSplit([Label(4.0 - n, "a") for n in levels], [*map(create_inputs, levels)]) for _ in "ab"
    )
    torch.manual_seed(0)
    task = ResScnnTask(config, train)
    train_network(task, validation, 0, None, preset)
    one_point = {"xyz": np.ones((1, 3), np.float32), "rgb": np.ones((1, 3), np.uint8), "starts": np.array([0, 1])}
    model, clouds = task.export_model("resscnn", 1), [*validation.inputs, create_inputs(0, False), one_point]
    scores = [model.spec.predict(model, inputs) for inputs in clouds]
    assert scores == pytest.approx(task.predict_scores(clouds).tolist(), abs=1e-4)
    assert compute_srcc(scores[:-2], -levels) > 0.8
