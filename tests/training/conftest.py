import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import pcqa
from pcqa.datasets.sample import RatedSample
from tests.training.settings import BACKBONE


@pytest.fixture(scope="module", autouse=True)
def local_backbone(tmp_path_factory):
    """A tiny timm model with random weights, supplied as a user supplies one offline."""
    directory = tmp_path_factory.mktemp("backbones")
    torch.manual_seed(0)
    model = timm.create_model(BACKBONE, bn_momentum=1.0)
    model(torch.randn(4, 3, 64, 64))
    save_file(model.state_dict(), directory / f"{BACKBONE}.safetensors")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PCQA_BACKBONES", str(directory))
        patch.setenv("PCQA_THREADS", "1")
        yield model.eval()


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """Six shapes, each at five levels of colour noise. The first level is the reference."""
    directory, rng, rated = tmp_path_factory.mktemp("clouds"), np.random.default_rng(0), []
    for content in range(6):
        xyz = rng.normal(size=(3000, 3))
        xyz *= rng.uniform(0.6, 1, 3) / np.linalg.norm(xyz, axis=1, keepdims=True)
        for level in range(5):
            rgb = np.clip(128 + 20 * xyz + rng.normal(0, 15 * level, xyz.shape), 0, 255)
            pcqa.write(path := directory / f"{content}-{level}.ply", pcqa.PointCloud(xyz, rgb))
            reference = str(directory / f"{content}-0.ply")
            rated.append(RatedSample(str(path), 5.0 - level, f"shape{content}", reference=reference))
    return rated
