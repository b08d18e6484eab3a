"""The measurements against analytic surfaces, and defects of a known size."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial import cKDTree

import pcqa
from benchmarks import surfaces
from pcqa.scoring.registry import METRICS

NAMES = [name for name in pcqa.INSPECTION_METRICS if not name.startswith(("native", "pulse"))]
RATIOS = "outlier-ratio", "hole-ratio", "ghost-ratio"


@cache
def get_sample(shape, pattern="random"):
    return surfaces.sample_surface(shape, 20_000, pattern)


def measure_cloud(xyz):
    return {result.metric: result for result in pcqa.Scorer(NAMES, map=True)(xyz)}


def assert_ratios(results, **expected):
    """Each ratio is within its tolerance of its expected value, or else near 0."""
    for name in RATIOS:
        if value := expected.get(name.partition("-")[0]):
            assert results[name].score == pytest.approx(value, rel=0.2 if name == "outlier-ratio" else 0.3), name
        else:
            assert results[name].score < 0.005, name


@pytest.mark.parametrize("pattern", surfaces.PATTERNS)
@pytest.mark.parametrize("shape", surfaces.SHAPES)
def test_clean_surface_has_its_density_and_no_defect(shape, pattern):
    sample = get_sample(shape, pattern)
    results = measure_cloud(sample.xyz)
    assert results["density"].score == pytest.approx(len(sample.xyz) / sample.area, rel=0.1)
    assert results["noise"].score < (0.5 if pattern == "voxels" else 0.03) * sample.pitch
    assert_ratios(results)


@pytest.mark.parametrize("pitches", [0.1, 0.5, 2])
@pytest.mark.parametrize(("shape", "pattern"), [("sphere", "random"), ("torus", "grid"), ("sheet", "lines")])
def test_noise_is_measured_without_the_curvature(shape, pattern, pitches):
    sample = get_sample(shape, pattern)
    results = measure_cloud(surfaces.add_noise(sample, pitches).xyz)
    assert results["noise"].score == pytest.approx(pitches * sample.pitch, rel=0.2)
    assert results["density"].score == pytest.approx(sample.pitch**-2, rel=0.1)
    assert_ratios(results)


@pytest.mark.parametrize("shape", ["box", "slab", "shell"])
@pytest.mark.parametrize("pitches", [0.1, 0.5])
def test_edges_and_thin_walls_are_neither_noise_nor_ghosts(shape, pitches):
    sample = get_sample(shape)
    results = measure_cloud(surfaces.add_noise(sample, pitches).xyz)
    assert results["noise"].score == pytest.approx(pitches * sample.pitch, rel=0.2)
    assert_ratios(results)


@pytest.mark.parametrize(("step", "is_rotated"), [(1, False), (2, False), (2, True), (5, False)])
def test_depth_terraces_are_noise(step, is_rotated):
    sample = surfaces.scan_range_image(40_000, step)
    rotation = np.linalg.qr(np.arange(9).reshape(3, 3) ** 2.0)[0] if is_rotated else np.eye(3)
    results = measure_cloud((sample.xyz @ rotation).astype(np.float32))
    assert results["noise"].score == pytest.approx(step * sample.pitch / 12**0.5, rel=0.2)
    assert results["noise"].details["terrace_step"] == pytest.approx(step * sample.pitch, rel=0.01)
    assert_ratios(results)


def test_noise_in_a_region_adds_to_the_terraces():
    sample = surfaces.scan_range_image(40_000, 4)
    noisy = np.where(sample.xyz[:, 1:2] > 0.8, surfaces.add_noise(sample, 1.5).xyz, sample.xyz)
    assert pcqa.score(noisy, "noise").score > 1.05 * pcqa.score(sample.xyz, "noise").score


@pytest.mark.parametrize("is_shell", [False, True])
def test_foliage_is_neither_noise_nor_outliers(is_shell):
    sample = get_sample("sheet")
    results = measure_cloud(surfaces.add_trees(surfaces.add_noise(sample, 0.2), 0.3, is_shell))
    assert results["noise"].score == pytest.approx(0.2 * sample.pitch, rel=0.2)
    assert results["outlier-ratio"].score < 0.005


def test_noise_in_a_region_raises_the_score_and_the_map():
    sample = get_sample("sphere")
    is_noisy = sample.xyz[:, 0] > 0
    result = pcqa.score(np.where(is_noisy[:, None], surfaces.add_noise(sample, 0.6).xyz, sample.xyz), "noise", map=True)
    assert result.score == pytest.approx(0.6 * sample.pitch / 2**0.5, rel=0.2)
    assert np.nanmedian(result.map[is_noisy]) == pytest.approx(0.6, rel=0.2)
    assert np.nanmedian(result.map[~is_noisy]) < 0.01


@pytest.mark.parametrize(("fraction", "is_near"), [(0.02, False), (0.05, True)])
@pytest.mark.parametrize("shape", ["sphere", "sheet", "box"])
def test_outliers_are_counted_and_located(shape, fraction, is_near):
    sample = surfaces.add_noise(get_sample(shape), 0.1)
    results = measure_cloud(surfaces.add_outliers(sample, fraction, is_near))
    assert_ratios(results, outlier=fraction)
    assert results["outlier-ratio"].map[len(sample.xyz) :].mean() > 0.8
    assert results["noise"].score == pytest.approx(0.1 * sample.pitch, rel=0.2)
    assert results["density"].score == pytest.approx(sample.pitch**-2, rel=0.1)


@pytest.mark.parametrize("count", [6, 30, 200])
@pytest.mark.parametrize("extent", [5, 50, 1e6])
def test_far_outliers_do_not_change_the_surface(count, extent):
    sample = get_sample("sheet")
    xyz = np.vstack([sample.xyz, np.random.default_rng(count).uniform(-extent, extent, (count, 3))])
    results = measure_cloud(xyz)
    assert_ratios(results, outlier=count / len(xyz))
    assert results["density"].score == pytest.approx(sample.pitch**-2, rel=0.03)


@pytest.mark.parametrize(("fraction", "count"), [(0.02, 10), (0.05, 5), (0.12, 1)])
@pytest.mark.parametrize(("shape", "pattern"), [("sphere", "random"), ("sheet", "grid"), ("cylinder", "jittered")])
def test_holes_are_measured_and_located(shape, pattern, fraction, count):
    sample = get_sample(shape, pattern)
    mask = surfaces.select_discs(sample, fraction, count)
    results = measure_cloud(sample.xyz[~mask])
    assert_ratios(results, hole=mask.mean())
    distances = cKDTree(sample.xyz[mask]).query(sample.xyz[~mask])[0] / sample.pitch
    assert results["hole-ratio"].map[distances < 1.5].mean() > 0.8
    assert results["hole-ratio"].map[distances > 15].mean() < 0.01


def test_ground_under_a_roof_is_no_hole():
    sample = get_sample("sheet")
    is_roof = (np.abs(sample.xyz[:, :2] % 1 - 0.5) < (0.15, 0.1)).all(axis=1)
    results = measure_cloud(sample.xyz + is_roof[:, None] * (0, 0, 16 * sample.pitch))
    assert_ratios(results)
    assert results["hole-ratio"].map.mean() < 0.01
    assert_ratios(measure_cloud(sample.xyz[~is_roof]), hole=is_roof.mean())


def test_notch_in_the_outline_is_no_hole():
    xyz = get_sample("sheet").xyz
    assert_ratios(measure_cloud(xyz[(np.abs(xyz[:, 0] - 1) > 0.2) | (xyz[:, 1] > 1.2)]))


@pytest.mark.parametrize(("fraction", "pitches", "degrees"), [(0.2, 3, 0), (0.1, 6, 2), (1, 6, 0)])
@pytest.mark.parametrize(("shape", "pattern"), [("sphere", "random"), ("sheet", "grid"), ("hemisphere", "jittered")])
def test_ghosts_are_measured_and_located(shape, pattern, fraction, pitches, degrees):
    sample = surfaces.add_noise(get_sample(shape, pattern), 0.1)
    mask = surfaces.select_discs(sample, fraction, 1, margin=1) if fraction < 1 else np.ones(len(sample.xyz), bool)
    results = measure_cloud(surfaces.add_ghost(sample, mask, pitches, degrees))
    assert_ratios(results, ghost=mask.mean())
    original_map, copy_map = np.split(results["ghost-ratio"].map, [len(mask)])
    assert copy_map.mean() > 0.7
    assert original_map[~mask].sum() < 0.06 * len(mask)
    assert results["noise"].score < 0.13 * sample.pitch


def test_spacing_and_duplicates_match_brute_force():
    xyz = get_sample("torus").xyz[::10]
    distances = cKDTree(xyz).query(xyz, 2)[0][:, 1]
    results = measure_cloud(np.vstack([xyz, xyz[:500]]))
    assert results["spacing"].score == pytest.approx(np.median(distances))
    assert results["spacing"].details["p95"] == pytest.approx(np.percentile(distances, 95))
    np.testing.assert_allclose(results["spacing"].map, np.append(distances, distances[:500]), rtol=1e-6)
    assert results["duplicate-ratio"].score == 500 / (len(xyz) + 500)
    assert results["duplicate-ratio"].map.tolist() == [0] * len(xyz) + [1] * 500


@pytest.mark.parametrize("kind", ["random", "voxels", "terraces"])
def test_results_follow_the_unit_and_ignore_offset_order_repeats_and_threads(kind, monkeypatch):
    sample = surfaces.scan_range_image(20_000, 2) if kind == "terraces" else get_sample("sheet", kind)
    if kind == "random":
        sample = surfaces.add_noise(sample, 0.2)
    xyz = surfaces.add_outliers(sample, 0.01)
    centre = sample.xyz[cKDTree(sample.xyz).query(sample.xyz.mean(axis=0))[1]]
    xyz = xyz[np.linalg.norm(xyz - centre, axis=1) > 10 * sample.pitch]
    expected, order = measure_cloud(xyz), np.random.default_rng(0).permutation(2 * len(xyz)) % len(xyz)
    monkeypatch.setenv("PCQA_THREADS", "1")
    shuffled, moved = measure_cloud(xyz[order]), measure_cloud(xyz * 1000 + (6e5, 5e6, 300))
    for name in set(NAMES) - {"duplicate-ratio"}:
        assert shuffled[name].score == pytest.approx(expected[name].score, rel=1e-6), name
        np.testing.assert_allclose(shuffled[name].map, expected[name].map[order], rtol=1e-4, atol=1e-6, err_msg=name)
        factor = {"spacing": 1e3, "noise": 1e3, "density": 1e-6}.get(name, 1)
        assert moved[name].score == pytest.approx(factor * expected[name].score, rel=0.05), name


@pytest.mark.parametrize(
    ("xyz", "reason"),
    [
        (np.ones((100, 3)), "1 distinct point"),
        (np.eye(3), "3 distinct points"),
        (np.random.default_rng(0).random((10, 3)), "10 distinct points"),
        (np.arange(5000)[:, None] * [1, 2, 3.0], "no part of the cloud is a surface"),
        (np.random.default_rng(0).random((5000, 3)), "no part of the cloud is a surface"),
    ],
)
def test_cloud_without_a_surface_is_undefined(xyz, reason):
    results = measure_cloud(xyz)
    for name in "density", "noise", *RATIOS:
        assert np.isnan(results[name].score)
        assert reason in results[name].details["reason"]
    assert np.isnan(results["spacing"].score) == (len(np.unique(xyz, axis=0)) == 1)


def test_results_match_their_records():
    xyz = surfaces.add_outliers(get_sample("sphere"), 0.01)
    for result, plain in zip(measure_cloud(xyz).values(), pcqa.Scorer(NAMES)(xyz), strict=True):
        metric = METRICS[result.metric]
        assert metric.range[0] <= result.score <= (metric.range[1] or np.inf)
        assert (result.score, result.map.shape, plain.map) == (plain.score, (len(xyz),), None)
        assert all((metric.unit, metric.description, metric.map_scale, result.details["map"]))
