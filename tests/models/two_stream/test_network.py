import numpy as np
import pytest
import torch

from pcqa.models.spec import get_preset
from pcqa.models.split import DatasetSplit
from pcqa.models.two_stream.network import Attention, GraphNorm
from pcqa.models.two_stream.spec import predict_score
from pcqa.models.two_stream.task import TwoStreamTask


def test_patch_attention_equals_pytorchs():
    attention, reference = Attention(8, 2), torch.nn.MultiheadAttention(8, 2, batch_first=True)
    reference.out_proj = attention.out
    reference.in_proj_weight.data = torch.cat(
        [layer.weight for layer in (attention.query, attention.key, attention.value)]
    )
    reference.in_proj_bias.data = torch.cat([layer.bias for layer in (attention.query, attention.key, attention.value)])
    colour, geometry = torch.randn(2, 3, 5, 8)
    torch.testing.assert_close(attention(colour, geometry), reference(colour, geometry, geometry)[0])


def test_graph_norm_with_alpha_one_standardises_each_patch():
    values = torch.randn(2, 3, 9, 4) * 5 + 2
    expected = torch.nn.functional.instance_norm(values.flatten(0, 1).transpose(1, 2)).transpose(1, 2)
    torch.testing.assert_close(GraphNorm(4, 1.0, False)(values).flatten(0, 1), expected)


def test_two_stream_ignores_the_order_of_points_and_patches_and_exports_exactly():
    rng = np.random.default_rng(0)
    shape = 3, 2, 1, 4, 10, 3
    xyz, rgb = rng.normal(0, 9, shape).astype(np.float16), rng.integers(0, 256, shape, np.uint8)
    inputs = {"xyz": xyz, "rgb": rgb, "coloured": np.ones(1, np.uint8)}
    task = TwoStreamTask(
        get_preset("two-stream", "paper").apply_overrides({"widths": "8,12"}), DatasetSplit([], [inputs])
    )
    task.network.eval().rating_spread.fill_(100)
    expected = task.predict_scores([inputs]).item()
    reversed_inputs = inputs | {"xyz": xyz[..., ::-1, ::-1, :], "rgb": rgb[..., ::-1, ::-1, :]}
    assert task.predict_scores([reversed_inputs]).item() == pytest.approx(expected, abs=1e-3)
    exported = task.export_model("two-stream", 1)
    assert predict_score(exported, inputs) == pytest.approx(expected, abs=0.01)
