"""Properties that several classic metrics have in common."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

import pcqa
from pcqa import PointCloud

IDEAL_SCORES = {"angular-mean": 1, "pcqm": 0, "pointssim": 1, "graphsim": 1, "pcm-rr": 0}


@pytest.mark.parametrize("name", IDEAL_SCORES)
def test_score_moves_away_from_the_ideal_with_noise(make_sphere, name):
    reference = PointCloud(make_sphere().xyz, make_sphere().rgb)
    scorer = pcqa.Scorer(name, reference, map=True)
    results = [scorer(cloud)[0] for cloud in (reference, make_sphere(0.5), make_sphere(4))]
    identical, mild, severe = (abs(result.score - IDEAL_SCORES[name]) for result in results)
    assert identical == 0 < mild < severe
    assert "rescaled" not in results[1].details


@pytest.mark.parametrize("name", ["angular-mean", "pcqm", "pointssim"])
def test_map_localises_the_distortion(make_sphere, name):
    clean, noisy = make_sphere(), make_sphere(3)
    is_distorted = clean.xyz[:, :1] > 150
    mixed = PointCloud(np.where(is_distorted, noisy.xyz, clean.xyz), np.where(is_distorted, noisy.rgb, clean.rgb))
    loss = np.abs(
        pcqa.score(mixed, name, reference=PointCloud(clean.xyz, clean.rgb), map=True).map - IDEAL_SCORES[name]
    )
    assert loss[is_distorted[:, 0]].mean() > 100 * loss[clean.xyz[:, 0] < 100].mean()


DEGENERATE_TRANSFORMS = {
    "flat": lambda cloud: PointCloud(cloud.xyz * [1, 1, 0], cloud.rgb),
    "colourless": lambda cloud: PointCloud(cloud.xyz),
    "five points": lambda cloud: cloud[:5],
    "one point": lambda cloud: cloud[np.zeros(40, int)],
    "negative": lambda cloud: PointCloud(cloud.xyz - 210, cloud.rgb),
    "duplicated": lambda cloud: PointCloud(cloud.xyz[np.arange(3000) % 1500], cloud.rgb),
}


def get_expected_reasons(kind, role):
    """Return a phrase of the reason for each undefined metric. `role` is the degenerate cloud's, or "both"."""
    cloud = "the distorted cloud" if role == "distorted" else "the reference"
    match kind, role:
        case "flat", "reference" | "both":
            return {"graphsim": "the reference is flat"}
        case "colourless", _:
            return dict.fromkeys(["pcqm", "pointssim", "graphsim", "pcm-rr", "y-mse"], f"{cloud} has no colour")
        case "five points", _:
            reasons = dict.fromkeys(["pointssim", "pcm-rr"], f"{cloud} has 5 distinct points")
            return reasons | ({"graphsim": "no keypoint has a neighbour"} if role == "both" else {})
        case "one point", _:
            reasons = dict.fromkeys(["pointssim", "graphsim", "pcm-rr"], f"{cloud} has 1 distinct point")
            return reasons | ({} if role == "distorted" else {"pcqm": "the reference is a single point"})
        case "negative", "distorted":
            return {"pcm-rr": "outside the range of positive voxel coordinates"}
    return {}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("role", ["both", "reference", "distorted"])
@pytest.mark.parametrize("kind", DEGENERATE_TRANSFORMS)
def test_degenerate_cloud_gives_a_score_or_the_expected_reason(make_sphere, kind, role):
    cloud = DEGENERATE_TRANSFORMS[kind](make_sphere())
    reference = make_sphere() if role == "distorted" else cloud
    distorted = make_sphere(1) if role == "reference" else cloud
    ideal_scores, reasons = IDEAL_SCORES | {"d1-mse": 0, "d2-mse": 0, "y-mse": 0}, get_expected_reasons(kind, role)
    for result in pcqa.Scorer(list(ideal_scores), reference)(distorted):
        if result.metric in reasons:
            assert math.isnan(result.score), result.metric
            assert reasons[result.metric] in result.details["reason"]
        elif role == "both":
            assert result.score == ideal_scores[result.metric], result.metric
        else:
            assert math.isfinite(result.score), result.metric


@pytest.mark.parametrize("name", ["d2-psnr", "pcqm"])
def test_cached_code_runs_without_importing_numba_or_scipy(name):
    source = f"""
import sys, numpy, pcqa
rng = numpy.random.default_rng(0)
a, b = (pcqa.PointCloud(rng.integers(0, 99, (999, 3)), rng.random((999, 3))) for _ in range(2))
print(pcqa.score(a, {name!r}, b).score, *sorted({{"numba", "scipy"}} & set(sys.modules)))
"""
    command, environment = [sys.executable, "-c", source], os.environ | {"PCQA_KERNELS": ""}
    first_output, cached_output = (subprocess.check_output(command, text=True, env=environment) for _ in range(2))
    score = first_output.split()[0]
    assert math.isfinite(float(score))
    assert cached_output.split() == [score]
