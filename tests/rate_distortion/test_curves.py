import math

import pytest

from pcqa.core.result import Result
from pcqa.rate_distortion.curves import Comparison, Curve, average_comparisons, compare_curves, find_target_rate
from pcqa.rate_distortion.points import RatePoint
from pcqa.scoring.registry import METRICS

PSNR, MSE = METRICS["d1-psnr"], METRICS["d1-mse"]


def make_curve(codec, *scores, bits=(100, 200, 400, 800), input_points=10):
    points = [
        RatePoint("c", codec, f"r{index}", f"{index}.ply", 1, size, input_points, dict.fromkeys(METRICS, Result(score)))
        for index, (size, score) in enumerate(zip(bits, scores, strict=False))
    ]
    return Curve("c", codec, points)


@pytest.mark.parametrize(
    ("curve", "reason"),
    [
        (make_curve("b", 30), "too few points: b has 1"),
        (make_curve("b"), "too few points: b has 0"),
        (make_curve("b", 30, 35, 34), "b is not monotonic: 35.0000 at 200 bits, then 34.0000 at 400 bits"),
        (make_curve("b", 30, 35, 35), "not monotonic"),
        (make_curve("b", 36, 33, 30), "not monotonic"),
        (make_curve("b", 30, 35, bits=(100, 100)), "not monotonic"),
        (make_curve("b", 30, 35, math.inf), "2.ply is infinite"),
        (make_curve("b", math.nan, 35, 36), "0.ply is undefined"),
        (make_curve("b", 50, 60, bits=(900, 1000)), "do not overlap in score or rate"),
        (make_curve("b", 30, 35, input_points=11), "the references differ"),
    ],
)
def test_deltas_are_undefined_with_a_reason(curve, reason):
    for pair in (make_curve("a", 30, 33, 36), curve), (curve, make_curve("a", 30, 33, 36)):
        comparison = compare_curves(*pair, PSNR, "pchip")
        assert math.isnan(comparison.bd_rate) and math.isnan(comparison.bd_quality)
        assert reason in comparison.reason


def test_bd_quality_is_defined_where_only_the_rates_overlap():
    comparison = compare_curves(make_curve("a", 30, 33), make_curve("b", 40, 43), PSNR, "pchip")
    assert math.isnan(comparison.bd_rate) and comparison.bd_quality == pytest.approx(10)


def test_repeated_point_counts_once_and_cubic_needs_four():
    anchor, test = make_curve("a", 30, 33, 36), make_curve("b", 30, 30, 33, 36, bits=(50, 50, 100, 200))
    assert compare_curves(anchor, test, PSNR, "pchip").bd_rate == pytest.approx(-50)
    assert "cubic needs 4" in compare_curves(anchor, test, PSNR, "cubic").reason


def test_lower_is_better_gives_a_saving_and_a_negative_change():
    comparison = compare_curves(make_curve("a", 4, 3, 2), make_curve("b", 3, 2, 1), MSE, "pchip")
    assert (comparison.bd_rate, comparison.bd_quality, comparison.reason) == pytest.approx((-50, -1, None))


def test_mean_is_arithmetic_and_names_the_omitted_contents():
    deltas = {"x": (-50, 1), "y": (10, 2), "z": (math.nan, 6)}
    mean = average_comparisons([Comparison(content, "b", "a", "m", *pair) for content, pair in deltas.items()])
    assert mean == Comparison(None, "b", "a", "m", -20, 3, "the BD-rate omits z")


def test_target_is_the_cheapest_measured_point():
    assert find_target_rate(make_curve("a", 30, 36, 33, 40), PSNR, 33).rate == "r1"
    assert find_target_rate(make_curve("a", 30, math.inf), PSNR, 99).bits_per_point == 20
    assert find_target_rate(make_curve("a", 4, 3, 2), MSE, 3).rate == "r1"
    missed = find_target_rate(make_curve("a", 4, 3, math.nan), MSE, 1)
    assert (missed.bits, missed.reason) == (None, "not reached: the best score is 3")
