import numpy as np
import pytest
import torch

from pcqa.models.gc_pcqa.network import AttentionPooling, GcPcqaNetwork
from pcqa.models.gc_pcqa.task import GcPcqaTask
from pcqa.models.spec import get_preset
from pcqa.models.split import DatasetSplit


def test_attention_equals_the_papers_formula():
    torch.manual_seed(0)
    attention, maps = AttentionPooling(32), torch.randn(2, 3, 32, 5, 5)
    f = maps.flatten(0, 1)
    s = torch.sigmoid(torch.conv2d(f, attention.spatial.weight[:, :, None, None]))
    g = torch.sigmoid(attention.channel(f.mean((2, 3))))[:, :, None, None]
    torch.testing.assert_close(attention(maps), (f + s * g * f).mean((2, 3)))


def test_the_papers_graph_networks_have_the_published_size():
    example = {"level0": np.empty((20, 256, 1, 1)), "level1": np.empty((20, 2048, 1, 1))}
    task = GcPcqaTask(get_preset("gc-pcqa", "paper").apply_overrides({"trained": "gcn"}), DatasetSplit([], [example]))
    assert sum(parameter.numel() for parameter in task.get_trained_parameters()) == 2_498_744
    gap = np.abs(np.subtract.outer(np.arange(10), np.arange(10)))
    np.testing.assert_allclose(task.network.rings[0].adjacency, np.isin(gap, (0, 1, 9)) / 3)


@pytest.mark.parametrize(("rings", "used"), [("horizontal", [1, 0]), ("vertical", [0, 1]), ("both", [1, 1])])
def test_only_the_chosen_rings_count(rings, used):
    maps = torch.randn(1, 20, 16, 2, 2, requires_grad=True)
    config = get_preset("gc-pcqa").apply_overrides({"rings": rings, "levels": "4"})
    GcPcqaNetwork(config, [16]).eval()(maps).backward()
    assert maps.grad.reshape(2, -1).any(dim=1).tolist() == used
