import numpy as np
import pytest

from pcqa import PointCloud
from pcqa.degrade.steps import apply_step


@pytest.mark.parametrize(
    ("step", "expected"),
    [("box-noise=10", [1.27, 1.27, 0]), ("normal-noise=2", [0, 0, 2]), ("uniform-noise=3", [np.sqrt(3)] * 3)],
)
def test_noise_has_the_expected_deviation_on_each_axis(plane, step, expected):
    assert (apply_step(plane, step, 0).xyz - plane.xyz).std(axis=0) == pytest.approx(expected, rel=0.03, abs=1e-5)


def test_smooth_shrinks_a_sphere_by_the_variance_over_the_radius():
    directions = np.random.default_rng(0).normal(size=(30_000, 3))
    sphere = PointCloud(40 * directions / np.linalg.norm(directions, axis=1, keepdims=True))
    radii = np.linalg.norm(apply_step(sphere, "smooth=6", 0).xyz, axis=1)
    assert 40 - radii.mean() == pytest.approx(6**2 / 40, rel=0.1)


@pytest.mark.parametrize("step", ["block-shift=5,16", "block-rotate=30,16"])
def test_blocks_move_rigidly(plane, step):
    blocks = apply_step(plane, step, 0).xyz.reshape(8, 16, 8, 16, 3)
    np.testing.assert_allclose(np.linalg.norm(blocks[:, 0, :, 0] - blocks[:, 3, :, 4], axis=-1), 5, atol=1e-4)


@pytest.mark.parametrize("step", ["facets=20", "upsample=3", "splat=5", "smooth=4", "depth-dct=20", "cubify=8"])
def test_simplification_keeps_a_plane_flat(plane, step):
    assert np.abs(apply_step(plane, step, 0).xyz[:, 2]).max() < 1e-4


def test_upsample_interpolates_colours_with_positions(plane):
    upsampled = apply_step(plane, "upsample=2.5", 0)
    np.testing.assert_allclose(upsampled.rgb[:, :2], 2 * upsampled.xyz[:, :2], atol=0.501)


@pytest.mark.parametrize(
    ("step", "ratio"),
    [
        ("block-loss=0.25,16", 0.75),
        ("grazing-loss=0.2", 0.8),
        ("dark-loss=0.3", 0.7),
        ("random-loss=0.4", 0.6),
        ("flying-pixels=0.1", 1.1),
        ("clusters=0.2", 1.2),
        ("upsample=2.5", 2.5),
        ("splat=3", 3),
    ],
)
def test_step_gives_the_expected_ratio_of_points(plane, step, ratio):
    assert len(apply_step(plane, step, 0)) / len(plane) == pytest.approx(ratio, abs=0.001)
