import numpy as np
import pytest

import pcqa
from tests.metrics.mpeg import generated_clouds


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-7, 0), (1, 5e6)])
def test_score_and_map_match_brute_force(unit, offset):
    rng = np.random.default_rng(0)
    reference, distorted = (rng.random((count, 3)) * unit + offset for count in (300, 170))
    distances = np.linalg.norm(reference[:, None] - distorted, axis=2)
    forward, backward = distances.min(axis=1), distances.min(axis=0)
    result = pcqa.score(distorted, "chamfer", reference, map=True)
    np.testing.assert_allclose(result.score, np.mean(forward**2) + np.mean(backward**2))
    np.testing.assert_allclose(result.details["unsquared"], forward.mean() + backward.mean())
    np.testing.assert_allclose(result.map, backward**2)


@pytest.mark.parametrize("kind", ["half scale", "duplicates"])
def test_score_is_the_sum_of_both_directions_of_pc_error(tmp_path, kind):
    reference, distorted = generated_clouds.write_pair(tmp_path, kind)
    values = generated_clouds.read_default_values(kind)
    expected = values["mse1(p2point)"] + values["mse2(p2point)"]
    assert pcqa.score(distorted, "chamfer", reference).score == pytest.approx(expected)
