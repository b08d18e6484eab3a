import numpy as np
import pytest

import pcqa
from pcqa.geometry.neighbours import KDTree
from pcqa.metrics import graphsim


def test_graphsim_matches_the_original(golden):
    table = np.loadtxt(golden.directory / "graphsim_keypoints.csv", delimiter=",", skiprows=1)
    keypoints = table[:, 0].astype(int)
    for record in golden.select_records("classic", "GraphSIM", "100 keypoints"):
        result = graphsim.compare_at_keypoints(golden.create_context(record), keypoints)
        assert result.score == pytest.approx(record["values"]["graphsim"], abs=1e-6)
    tree = KDTree.from_points(golden.read_cloud("ref_jitter.ply").xyz)
    assert tree.to_points(graphsim.compute_sampling_weights(tree)[1])[keypoints] == pytest.approx(table[:, 7], rel=1e-3)


def test_graphsim_depends_on_the_seed_and_not_on_point_order(make_sphere):
    first, reversed_order, other_seed = (
        pcqa.score(make_sphere(1)[::step], "graphsim", reference=make_sphere()[::step], seed=seed).score
        for seed, step in ((1, 1), (1, -1), (2, 1))
    )
    assert reversed_order == pytest.approx(first, abs=1e-9)
    assert other_seed != pytest.approx(first, abs=1e-6)
