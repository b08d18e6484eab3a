"""The promises that the shipped models make, on a cloud that none of them learned from."""

import json
import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.stats import mannwhitneyu

import pcqa
from pcqa import PcqaError, PointCloud
from pcqa.degrade.sample import vase
from pcqa.degrade.steps import degrade
from pcqa.models import model_file
from pcqa.models.registry import WEIGHTS_DIRECTORY


@pytest.fixture(scope="module")
def pristine():
    return vase()


@pytest.fixture(scope="module", params=["default", "gc-pcqa", "two-stream", "pqa-net", "resscnn"])
def score(request):
    scorer = pcqa.Scorer(request.param)
    try:
        scorer(vase(40))
    except PcqaError as error:
        if "PCQA_BACKBONES" not in str(error) or os.environ.get("CI"):
            raise
        pytest.skip("the backbone cannot be downloaded")
    return lambda cloud: scorer(cloud)[0].score


def score_degraded(cloud, *steps, **options):
    return pcqa.score(degrade(cloud, steps), **options)


def test_score_is_invariant_to_unit_offset_order_duplicates_far_outliers_and_threads(score, pristine, monkeypatch):
    cloud, rng = degrade(pristine, ["keep=0.3"]), np.random.default_rng(0)
    rows = rng.permutation(np.concatenate([np.arange(len(cloud)), np.arange(0, len(cloud), 3)]))
    xyz = np.vstack([cloud.xyz[rows], rng.normal(0, 20_000, (12, 3))]) * 0.003048 + [5e5, 5e6, 30]
    expected = score(cloud)
    monkeypatch.setenv("PCQA_THREADS", "1")
    assert score(PointCloud(xyz, np.vstack([cloud.rgb[rows], cloud.rgb[:12]]))) == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize("colour", [[], ["no-colour"]])
def test_distortion_lowers_the_score(score, pristine, colour, request):
    clean, mild, heavy = (score(degrade(pristine, [*colour, f"geometry-noise={s}"])) for s in (0, 2, 6))
    assert clean > mild > heavy
    if colour and request.node.callspec.params["score"] == "pqa-net":
        request.applymarker(pytest.mark.xfail(reason="pqa-net.v1 scores 59.9, as its card says", strict=True))
    assert clean > 60


def test_loot_rates_are_in_the_rated_order(score, shared):
    names = "loot_PCL_L", "loot_PCL_M", "loot_PCL_H", "loot_O10"
    scores = [score(shared / "rated" / "IRPC" / f"{name}.ply.gz") for name in names]
    assert scores == sorted(scores)


def test_pristine_cloud_scores_high_without_a_warning(pristine):
    result = score_degraded(pristine)
    assert result.score > 75 and not result.warnings
    assert result.interval[0] < result.score < result.interval[1] <= 100


def test_low_poly_mesh_scores_high(tmp_path):
    trimesh.creation.icosphere(2).export(path := tmp_path / "ball.obj")
    assert pcqa.score(path).score > 75


def test_rotation_moves_the_score_little(pristine):
    assert score_degraded(pristine, "merge=3", "rotate").score == pytest.approx(
        score_degraded(pristine, "merge=3").score, abs=5
    )


def test_sparse_cloud_gains_nothing_from_padding_and_still_loses_to_noise(pristine):
    sparse = degrade(pristine, [f"keep={40_000 / len(pristine)}"])
    clean = score_degraded(sparse).score
    assert score_degraded(sparse, "pad=12").score < clean + 5
    assert score_degraded(sparse, "geometry-noise=5").score < clean - 3


@pytest.mark.parametrize(
    ("step", "levels"),
    [("holes", (0.03, 0.1, 0.3)), ("ghost", (0.1, 0.4, 1)), ("outliers", (0.001, 0.01, 0.1))],
)
@pytest.mark.parametrize("coding", [[], ["raht=49"]])
def test_growing_defects_lower_the_score(pristine, coding, step, levels):
    base = degrade(pristine, coding)
    scores = [score_degraded(base).score, *(score_degraded(base, f"{step}={level}").score for level in levels)]
    assert all(a > b for a, b in pairwise(scores))


@pytest.mark.parametrize("step", ["colour-blur=8", "banding=64", "block-shift=5,32"])
def test_severe_distortion_of_a_real_capture_loses_25(shared, step):
    loot = pcqa.read(shared / "rated" / "IRPC" / "loot_O10.ply.gz")
    assert score_degraded(loot, step).score < score_degraded(loot).score - 25


def test_blur_does_not_repair_compressed_colour_of_a_real_capture(shared):
    coded = degrade(pcqa.read(shared / "rated" / "IRPC" / "loot_O10.ply.gz"), ["raht=51"])
    assert score_degraded(coded, "colour-blur=4").score < score_degraded(coded).score + 5


def test_mild_subsampling_costs_about_what_it_costs_beside_the_original(pristine):
    thinned = degrade(pristine, ["keep=0.66"])
    assert pcqa.score(thinned).score == pytest.approx(pcqa.score(thinned, reference=pristine).score, abs=12)


def test_line_scores_near_zero_with_a_warning():
    result = pcqa.score(np.linspace(0, 1, 50_000)[:, None] * [1, 2, 3])
    assert result.score < 3 and result.warnings


def test_full_ghost_of_a_box_lowers_the_score(tmp_path):
    trimesh.creation.box([1, 0.4, 0.2]).export(path := tmp_path / "box.obj")
    box = pcqa.read(path)
    clean, part, whole = (score_degraded(box, *steps).score for steps in ([], ["ghost=0.4"], ["ghost=1"]))
    assert clean > 80 and clean > part > whole


def test_outliers_do_not_mask_other_distortion(pristine):
    def compute_retained_fraction(*steps):
        """Return the fraction of the score that the other causes leave."""
        result = score_degraded(pristine, "geometry-noise=1.5", *steps)
        losses = result.details["losses"]
        others = 1 - losses["holes_outliers"] / sum(losses.values())
        return (result.score / result.details["pristine_score"]) ** others

    assert compute_retained_fraction("outliers=0.1") == pytest.approx(compute_retained_fraction(), abs=0.05)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("keep=0.2", "sparsity"),
        ("geometry-noise=2", "geometry_noise"),
        ("colour-noise=20", "colour_noise"),
        ("raht=52", "colour_compression"),
        ("outliers=0.02", "holes_outliers"),
    ],
)
def test_diagnosis_names_the_distortion_and_sums_to_the_loss(pristine, step, cause):
    result = score_degraded(pristine, step)
    losses = result.details["losses"]
    assert max(losses, key=losses.get) == cause
    assert sum(losses.values()) == pytest.approx(result.details["pristine_score"] - result.score, abs=0.05)


@pytest.mark.parametrize("step", ["geometry-noise=2", "colour-noise=24"])
def test_noise_on_a_part_costs_a_part_of_what_it_costs_everywhere(pristine, step):
    clean, part, whole = (score_degraded(pristine, *steps).score for steps in ([], [f"{step},0.3"], [step]))
    assert 0.15 < (clean - part) / (clean - whole) < 0.7


def test_map_finds_the_noisy_part(pristine):
    noisy = degrade(pristine, ["geometry-noise=2,0.3"])
    quality, is_noisy = pcqa.score(noisy, map=True).map[::99], (noisy.xyz != pristine.xyz).any(axis=1)[::99]
    assert mannwhitneyu(quality[~is_noisy], quality[is_noisy])[0] > 0.9 * is_noisy.sum() * (~is_noisy).sum()


def test_map_marks_outliers_but_not_the_surface(pristine):
    cloud = degrade(pristine, ["outliers=0.02"])
    quality = pcqa.score(cloud, map=True).map
    distances = KDTree(pristine.xyz).query(cloud.xyz[len(pristine) :], distance_upper_bound=20)[0]
    assert (quality[len(pristine) :][np.isinf(distances)] == 0).mean() > 0.99
    assert np.quantile(quality[: len(pristine)], 0.01) > 60


@pytest.mark.parametrize(
    ("cluster_count", "size", "isolated_count"), [(300, 10, 0), (1, 40, 30), (3, 9, 14), (0, 0, 16)]
)
def test_clusters_without_a_surface_get_a_low_score_and_a_map(cluster_count, size, isolated_count):
    rng = np.random.default_rng(0)
    clustered = rng.random((cluster_count, 3)).repeat(size, axis=0) + rng.normal(0, 7e-4, (cluster_count * size, 3))
    result = pcqa.score(PointCloud(np.vstack([clustered, rng.random((isolated_count, 3))])), map=True)
    assert 0 <= result.score < 30 and np.isfinite(result.map).all()


def generate_lidar_sweep():
    """32 beams from a sensor 1.8 m above the floor of a 60 m hall."""
    down, around = np.meshgrid(np.radians(np.linspace(-25, 8, 32)), np.linspace(0, 2 * np.pi, 1800))
    rays = np.stack([np.cos(down) * np.cos(around), np.cos(down) * np.sin(around), np.sin(down)], -1).reshape(-1, 3)
    distance = np.minimum(30 / np.abs(rays[:, :2]).max(axis=1), 1.8 / np.maximum(-rays[:, 2], 1e-9))
    return PointCloud(rays * (distance + np.random.default_rng(0).normal(0, 0.02, len(rays)))[:, None])


@pytest.mark.parametrize("count", [20_000, 500_000])
def test_cube_of_noise_scores_low_with_a_warning(count):
    rng = np.random.default_rng(0)
    result = pcqa.score(PointCloud(rng.random((count, 3)), rng.random((count, 3))))
    assert result.score < 30 and "volume" in " ".join(result.warnings)


def test_lidar_sweep_gets_a_warning_and_a_wider_interval():
    result = pcqa.score(generate_lidar_sweep())
    assert "lines" in " ".join(result.warnings)
    assert result.interval[1] - result.score > np.interp(
        result.score, *model_file.load_model("default").metadata["half_widths"]
    )


def test_demo_ranks_the_pristine_cloud_first(run, tmp_path):
    completed = run("demo", "-o", tmp_path)
    scores = {line.split()[0]: float(line.split()[2]) for line in completed.stdout.splitlines()[1:7]}
    assert max(scores, key=scores.get) == "pristine"
    [record] = json.loads(run("score", tmp_path / "sparse.ply", "--format", "json").stdout)
    assert record["score"] == pytest.approx(scores["sparse"], abs=0.5)
    assert run("demo", "-o", tmp_path).returncode == 2


def test_scoring_imports_no_pytorch():
    program = (
        "import sys, pcqa; from pcqa.degrade.sample import vase;"
        "pcqa.Scorer(['default', 'two-stream', 'pqa-net', 'resscnn', '3d-nss'])(vase(60));"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_changelog_names_every_shipped_version(pytestconfig):
    changelog = (pytestconfig.rootpath / "CHANGELOG.md").read_text()
    for path in WEIGHTS_DIRECTORY.iterdir():
        assert model_file.load_model(path.stem).version in changelog
