import math

import numpy as np
import pytest

from pcqa.batch.maps import compute_map_colours, compute_quality_colours
from pcqa.scoring.registry import METRICS


def test_colours_do_not_depend_on_the_other_values():
    colours = compute_quality_colours([-5, 0, 50, 100, math.inf, math.nan])
    assert colours.dtype == np.uint8 and colours.shape == (6, 3)
    assert len({tuple(colour) for colour in colours}) == 4
    assert np.array_equal(compute_quality_colours([50])[0], colours[2])


@pytest.mark.parametrize(
    ("name", "best_middle_worst"),
    [
        ("default", [100, 50, 0]),
        ("d2-psnr", [0, 1, 4]),  # the longest side is 500
        ("yuv-psnr", [0, 0.0025, 0.01]),
        ("pcqm", [0, 0.025, 0.05]),
        ("pointssim", [1, 0.5, 0]),
    ],
)
def test_map_colours_follow_the_documented_scale(name, best_middle_worst):
    bounds = np.zeros(3), np.array([10, 500, 20])
    colours = compute_map_colours(best_middle_worst, METRICS[name].map_scale, bounds)
    assert np.array_equal(colours, compute_quality_colours([100, 50, 0]))
