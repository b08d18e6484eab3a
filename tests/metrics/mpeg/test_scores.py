import math

import numpy as np
import pytest

import pcqa
from pcqa import PointCloud
from pcqa.core.errors import PcqaError, UsageError
from pcqa.metrics.mpeg.scores import compute_default_peak
from pcqa.scoring.registry import METRICS

NAMES = [metric.name for metric in METRICS.values() if "pc_error" in metric.source]
PLANE = np.mgrid[:20, :20, :1].reshape(3, -1).T.astype(float)


def test_scores_match_pc_error(golden):
    for record in golden.select_records("mpeg", "pc_error"):
        if not set(record["options"].split()) <= {"--color=1", "--hausdorff=1", "--resolution=127"}:
            continue
        values = record["values"]
        scorer = pcqa.Scorer(NAMES, golden.read_cloud(record["reference"]), peak=values["peak"])
        for result in scorer(golden.read_cloud(record["distorted"])):
            if result.metric == "yuv-psnr":
                y, cb, cr = (values.get(f"{name}_psnr_sym", math.inf) for name in ("y", "cb", "cr"))
                assert result.score == pytest.approx((6 * y + cb + cr) / 8, abs=1e-5)
                continue
            actual = result.score, *(result.details[key] for key in result.details if "_to_" in key)
            key = result.metric.replace("-", "_")
            expected = [values.get(f"{key}_{direction}", math.inf) for direction in ("sym", "ab", "ba")]
            tolerance = {"abs": 1e-5} if key.endswith("psnr") else {"rel": 1e-6}
            assert actual == pytest.approx(expected, **tolerance), (record["distorted"], key)


@pytest.mark.parametrize("offset", [0, 5e6])
def test_d1_and_d2_keep_millimetre_precision_at_any_offset(offset):
    reference, shifted = PLANE * 0.1 + offset, PLANE * 0.1 + offset + [0.003, 0, 0.001]
    d1, d2 = pcqa.Scorer(["d1-mse", "d2-mse"], reference)(shifted)
    assert (d1.score, d2.score) == pytest.approx((1e-5, 1e-6), rel=1e-5)
    assert "estimated" in d2.details["normals"]


def test_d2_aligns_estimated_normals_before_averaging(make_sphere):
    reference, sparse = make_sphere(count=9000), make_sphere(0.5, count=300)
    exact, estimated = (
        pcqa.score(sparse, "d2-mse", reference=cloud).details["reference_to_distorted"]
        for cloud in (reference, PointCloud(reference.xyz))
    )
    assert estimated == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize(
    ("low", "high", "peak"),
    [
        (0, 1023, 1023),
        (0, 1024, 2047),
        (700, 800, 1023),
        (-100, 100, 255),
        (5e6, 5e6 + 200, 255),
        (0.5, 3, 2.5),
    ],
)
def test_default_peak_follows_the_bit_depth_or_the_longest_side(low, high, peak):
    assert compute_default_peak(PointCloud([[low] * 3, [high] * 3])) == peak


@pytest.mark.parametrize("peak", [0, -1, math.nan, math.inf])
def test_invalid_peak_is_rejected(peak):
    with pytest.raises(UsageError, match="peak"):
        pcqa.score(PLANE, "d1-psnr", reference=PLANE, peak=peak)


def test_normals_file_may_have_any_order_but_must_contain_every_point(make_sphere, tmp_path):
    reference, path = make_sphere(), str(tmp_path / "normals.ply")
    without_normals, expected = PointCloud(reference.xyz), pcqa.score(make_sphere(1), "d2-mse", reference=reference)
    pcqa.write(path, reference[::-1])
    result = pcqa.score(make_sphere(1), "d2-mse", reference=without_normals, normals=path)
    assert result.score == pytest.approx(expected.score)
    assert (result.details["normals"], expected.details["normals"]) == (
        "from the normals file",
        "stored in the cloud",
    )
    for cloud, message in (reference[10:], "lacks 10 of the reference's points"), (without_normals, "has no normals"):
        pcqa.write(path, cloud)
        with pytest.raises(PcqaError, match=message):
            pcqa.score(make_sphere(1), "d2-mse", reference=without_normals, normals=path)


@pytest.mark.parametrize("fill_value", [0, np.nan])
def test_zero_or_nan_normals_are_replaced_by_estimates(fill_value):
    reference = PointCloud(PLANE, normals=np.full(PLANE.shape, fill_value))
    assert pcqa.score(PLANE + np.array([0, 0, 0.25]), "d2-mse", reference=reference).score == 0.0625


def test_map_has_the_error_of_every_input_point(make_sphere):
    reference, distorted = (
        make_sphere(count=300),
        make_sphere(2, count=300)[np.random.default_rng(0).integers(0, 300, 400)],
    )
    expected = ((distorted.xyz[:, None] - reference.xyz) ** 2).sum(axis=2).min(axis=1)
    assert pcqa.score(distorted, "d1-psnr", reference=reference, map=True).map == pytest.approx(expected)


@pytest.mark.parametrize(("unit", "dtype"), [(1e-4, float), (1e-9, float), (1e-4, np.float32), (1e-6, np.float32)])
def test_scores_do_not_depend_on_a_small_unit(make_sphere, unit, dtype):
    sphere = make_sphere(count=20_000)
    xyz, names = np.round(sphere.xyz / 4), ["y-mse", "d2-mse"]

    def compute_results(unit, dtype):
        reference = PointCloud((xyz * unit).astype(dtype), sphere.rgb, sphere.normals)
        return pcqa.Scorer(names, reference)(PointCloud((xyz // 2 * 2 * unit).astype(dtype), sphere.rgb))

    (y, d2), (expected_y, expected_d2) = compute_results(unit, dtype), compute_results(1, float)
    assert (y.score, d2.score / unit**2) == pytest.approx((expected_y.score, expected_d2.score), rel=1e-5)
    assert not y.warnings


def test_dense_cloud_of_unit_size_has_no_colour_error_against_itself():
    xyz, rgb = np.concatenate([PLANE * 5e-5, PLANE * 5e-5 + 1]), np.random.default_rng(0).random((800, 3))
    assert pcqa.score(PointCloud(xyz, rgb), "y-mse", reference=PointCloud(xyz, rgb)).score == 0


@pytest.mark.parametrize("outlier", [10_000, 10_000.5, -3000, 1e12])
@pytest.mark.parametrize("repeat_count", [1, 1000])
@pytest.mark.parametrize(("unit", "peak"), [(1, 31), (0.5, 9.5)])
def test_far_outlier_does_not_set_the_default_peak(outlier, repeat_count, unit, peak):
    reference = np.concatenate([PLANE * unit, np.tile([0, 0, outlier], (repeat_count, 1))])
    result = pcqa.score(reference + np.array([0, 0, 0.125]), "d1-psnr", reference=reference)
    assert result.details["peak"] == peak
    assert result.score == pytest.approx(10 * math.log10(3 * peak**2 / 0.125**2))


def test_rescaled_float64_grid_breaks_ties_as_pc_error_does(golden):
    reference = golden.read_cloud("ref.ply")
    voxels, first_indices = np.unique(np.floor(reference.xyz * 0.75 + 0.5), axis=0, return_index=True)
    result = pcqa.score(PointCloud(voxels / 0.75, reference.rgb[first_indices]), "y-psnr", reference=reference)
    assert result.score == pytest.approx(28.9996033, abs=1e-5)  # pc_error 0.14.2 on the same pair
