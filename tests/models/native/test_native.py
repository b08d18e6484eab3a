import math

import numpy as np
import pytest

import pcqa
from pcqa.datasets.derived.scenes import SceneGenerator
from pcqa.degrade.fields import sample_rotation
from pcqa.degrade.sensors import lidar
from pcqa.io.surface import WHITE
from pcqa.models.native.indexing import index_cloud
from pcqa.models.native.layering import fit_normal

POINT_COUNT, RADIUS = 60_000, 70
PITCH = math.sqrt(4 * math.pi * RADIUS**2 / POINT_COUNT)


def score_native(xyz, rgb=None, **options):
    return pcqa.score(pcqa.PointCloud(xyz, rgb), "native", **options)


@pytest.fixture(scope="module")
def sphere():
    """A shape that no training scene has, with a pitch of about 1."""
    directions = np.random.default_rng(0).normal(size=(POINT_COUNT, 3))
    return RADIUS * directions / np.linalg.norm(directions, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def noisy_sphere(sphere):
    rng = np.random.default_rng(1)
    return np.vstack([sphere + rng.normal(0, 0.5, sphere.shape), rng.uniform(-100, 100, (300, 3))])


def add_fault(xyz, cause):
    """Return the points with a fault on the side of positive x, and the mask of the points at the fault."""
    rng, in_region = np.random.default_rng(2), xyz[:, 0] > 20
    if cause == "geometry_noise":
        return xyz + in_region[:, None] * rng.normal(0, 2 * PITCH, xyz.shape), in_region
    if cause == "holes":
        distances = np.linalg.norm(xyz[:, None] - xyz[in_region][:20], axis=2).min(axis=1)
        return xyz[distances > 9], distances[distances > 9] < 12
    added = xyz[in_region] + [8, 0, 0] if cause == "ghosts" else xyz[in_region][:900] * rng.uniform(1.1, 1.6, (900, 1))
    return np.vstack([xyz, added]), np.arange(len(xyz) + len(added)) >= len(xyz)


def test_clean_surface_scores_about_90_at_any_density_and_extent(sphere):
    is_kept = np.random.default_rng(0).random(len(sphere)) < np.exp((sphere[:, 0] - RADIUS) / 40)
    lattice, plane = np.unique(sphere.round(), axis=0), np.indices((150, 150, 1)).reshape(3, -1).T
    for xyz in sphere, sphere[::10], sphere[sphere[:, 2] > 40], sphere[is_kept], lattice, plane:
        result = score_native(xyz)
        assert 84 < result.score <= 91 and not result.warnings


@pytest.mark.parametrize("cause", ["geometry_noise", "outliers", "holes", "ghosts"])
def test_fault_lowers_the_score_and_is_named_and_located(sphere, cause):
    xyz, is_faulty = add_fault(sphere, cause)
    result = score_native(xyz, map=True)
    losses = result.details["losses"]
    assert result.score < 80 and max(losses, key=losses.get) == cause
    assert sum(losses.values()) == pytest.approx(91 - result.score, abs=0.03)
    assert np.median(result.map[is_faulty]) < 75 and np.median(result.map[xyz[:, 0] < -20]) > 85


def test_score_falls_as_noise_rises(sphere):
    noise = np.random.default_rng(3).normal(size=sphere.shape) * PITCH
    scores = [score_native(sphere + sigma * noise).score for sigma in (0, 0.3, 0.6, 1.2, 2.4, 10)]
    assert scores == sorted(scores, reverse=True) and scores[-1] < 10
    assert scores[3] == pytest.approx(91 * math.exp(-0.53), abs=6)  # fusion's log-loss at this level


def test_colour_noise_costs_only_a_coloured_cloud(sphere):
    rgb = 128 + 60 * np.sin(sphere / 9)
    noisy = (rgb + np.random.default_rng(3).normal(0, 20, rgb.shape)).clip(0, 255).astype(np.uint8)
    assert score_native(sphere, rgb.astype(np.uint8)).score > 84
    assert score_native(sphere, noisy).details["losses"]["colour_noise"] > 25
    assert score_native(sphere, np.full_like(noisy, 90)).score == score_native(sphere).score


def test_scan_lines_and_foliage_are_no_distortion():
    rng = np.random.default_rng(4)
    scene = SceneGenerator([], [WHITE], rng).generate_landscape(40)
    sweep = lidar.create_polar_rays(np.linspace(0, 2 * np.pi, 1500), np.linspace(-0.4, 0.2, 32))
    swath = np.column_stack([lidar.create_swath(rng, 40_000, 2) * 40, np.full(40_000, -600)])
    for height, rays in (2, sweep), (600, swath):
        scan = lidar.simulate_lidar(scene, np.array([0.0, 0, height]), rays, rng)
        assert (~scan.normals.any(axis=1)).mean() > 0.02
        assert score_native(scan.xyz).score > 80


def test_score_and_map_ignore_unit_offset_order_and_repeats(noisy_sphere):
    expected, order = score_native(noisy_sphere, map=True), np.random.default_rng(0).permutation(len(noisy_sphere))
    rows = np.concatenate([order, order[:9000]])
    result = score_native(noisy_sphere[rows] * 0.037 + [5e5, 4e6, 100], map=True)
    assert result.score == pytest.approx(expected.score, abs=0.1)
    assert np.abs(result.map - expected.map[rows]).mean() < 0.5


def test_orientation_and_one_far_point_barely_move_the_score(noisy_sphere):
    expected = score_native(noisy_sphere).score
    for xyz in noisy_sphere @ sample_rotation(np.random.default_rng(0)), np.vstack([noisy_sphere, [1e30, 0, 0]]):
        assert score_native(xyz).score == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize("shape", ["cube", "blob", "line"])
def test_points_without_a_surface_score_near_0_with_a_warning(shape):
    rng = np.random.default_rng(0)
    xyz = {
        "cube": rng.random((200_000, 3)),
        "blob": rng.normal(size=(20000, 3)),
        "line": rng.random((5000, 1)) * [1, 2, 3],
    }
    result = score_native(xyz[shape], map=shape == "line")
    assert result.score < 10 and "instead of lying on a surface" in result.warnings[0]


def test_tiny_cloud_is_undefined_or_has_a_warning(sphere):
    assert "fewer than 16 distinct points" in score_native(np.tile(sphere[:15], (9, 1))).details["reason"]
    result = score_native(sphere[:16], map=True)
    assert "16 distinct points" in result.warnings[0] and np.isfinite(result.map).all()


def test_anchor_weights_estimate_the_fraction_of_oversampled_outliers(noisy_sphere):
    cloud = index_cloud(pcqa.PointCloud(noisy_sphere))
    rows, weights = cloud.select_anchors(1536)
    is_outlier = cloud.point_indices[rows] >= POINT_COUNT
    assert is_outlier.mean() > 5 * 300 / len(noisy_sphere)
    assert weights @ is_outlier == pytest.approx(300 / len(noisy_sphere), rel=0.2)


def test_fit_normal_matches_the_smallest_eigenvector():
    rng, normal = np.random.default_rng(0), np.empty(3)
    samples = np.zeros((200, 7), np.float32)
    samples[:, :3] = rng.normal(0, [0.4, 0.3, 0.1], (200, 3)) @ sample_rotation(rng) + 0.1
    fit_normal(samples, normal)
    assert abs(normal @ np.linalg.eigh(np.cov(samples[:, :3].T))[1][:, 0]) == pytest.approx(1, abs=1e-5)
