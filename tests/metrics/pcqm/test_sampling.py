import numpy as np
import pytest

import pcqa
from pcqa import PointCloud
from pcqa.metrics.pcqm import sampling


@pytest.mark.parametrize("jitter", [0, 0.3])
def test_sampled_dense_cluster_agrees_with_the_full_computation(make_sphere, monkeypatch, jitter):
    rng, sphere = np.random.default_rng(0), make_sphere(count=6000)
    xyz = np.vstack([sphere.xyz[:3000], sphere.xyz[0] + rng.normal(0, jitter, (3000, 3))])
    reference, distorted = PointCloud(xyz, sphere.rgb), PointCloud(xyz + rng.normal(0, 0.1, xyz.shape), sphere.rgb // 2)
    sampled = pcqa.score(distorted, "pcqm", reference=reference, map=True)
    monkeypatch.setattr(sampling, "_BASE_NEIGHBOUR_LIMIT", np.inf)
    full = pcqa.score(distorted, "pcqm", reference=reference, map=True)
    assert sampled.details["sampled_points"] < 4000
    assert "sampled_points" not in full.details
    assert sampled.score == pytest.approx(full.score, rel=0.005)
    assert sampled.map.mean() == pytest.approx(full.map.mean(), rel=0.005)
