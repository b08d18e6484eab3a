import numpy as np
import pytest
from scipy.fft import dctn, idctn

from pcqa import PointCloud
from pcqa.degrade.steps import apply_step


@pytest.fixture(scope="module")
def grey_plane(plane):
    return PointCloud(plane.xyz, np.full_like(plane.rgb, 128))


@pytest.mark.parametrize(
    ("step", "mean", "deviation", "correlation"),
    [
        ("channel-speckle=0.5,30", 0, 30 / np.sqrt(6), 0),
        ("luma-noise=10", 0, 10, 1),
        ("poisson-noise=10", 0, 10, 0),
        ("multiplicative-noise=0.1", 0, 12.8, 1),
        ("impulse-noise=0.04", 0, 25.5, 1),
        ("gamma-noise=15", 15, 15 / np.sqrt(3), 0),
        ("rayleigh-noise=10", 10 * np.sqrt(np.pi / 2), 10 * np.sqrt(2 - np.pi / 2), 0),
    ],
)
def test_noise_has_the_moments_of_its_distribution(grey_plane, step, mean, deviation, correlation):
    noise = apply_step(grey_plane, step, 0).rgb - 128.0
    assert noise.mean() == pytest.approx(mean, abs=0.5)
    assert noise.std() == pytest.approx(deviation, rel=0.05)
    assert np.corrcoef(noise.T)[0, 1] == pytest.approx(correlation, abs=0.04)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("brightness=-30", [0, 70, 170]),
        ("gamma=2", [2, 39, 157]),
        ("banding=64", [32, 96, 224]),
        ("saturation=0", [90, 90, 90]),
    ],
)
def test_tone_step_maps_a_colour(step, expected):
    assert apply_step(PointCloud([[0, 0, 0]], [[20, 100, 200]]), step, 0).rgb.tolist() == [expected]


def test_block_mean_averages_aligned_blocks(plane):
    expected = plane.rgb.reshape(16, 8, 16, 8, 3).mean(axis=(1, 3)).repeat(8, 0).repeat(8, 1)
    np.testing.assert_array_equal(apply_step(plane, "block-mean=8", 0).rgb, expected.reshape(-1, 3))


def test_colour_dct_matches_scipy(plane):
    luma = np.random.default_rng(0).integers(90, 160, (16, 8, 16, 8))
    mean = luma.mean(axis=(1, 3), keepdims=True)
    coefficients = np.rint(dctn(luma - mean, axes=(1, 3), norm="ortho") / 37.3) * 37.3
    expected = mean + idctn(coefficients, axes=(1, 3), norm="ortho")
    decoded = apply_step(PointCloud(plane.xyz, np.column_stack([luma.ravel()] * 3)), "colour-dct=37.3,8", 0)
    np.testing.assert_allclose(decoded.rgb[:, 1], expected.ravel(), atol=0.51)


def test_dither_keeps_the_mean_and_palette_has_the_colour_count(plane, grey_plane):
    dithered = apply_step(grey_plane, "dither=100", 0).rgb
    assert set(dithered.ravel()) == {100, 200} and dithered.mean() == pytest.approx(128, abs=100 / 32)
    assert len(np.unique(apply_step(plane, "palette=7", 0).rgb, axis=0)) == 7


def test_texture_warp_takes_colours_from_the_shifted_position(plane):
    shifts = (apply_step(plane, "texture-warp=3,4", 0).rgb[:, :2] - plane.rgb[:, :2].astype(int)) / 2
    assert shifts.std() == pytest.approx(3, rel=0.1)
