import math

import numpy as np
import pytest

from pcqa.stats.bjontegaard import compute_bd_quality, compute_bd_rate

# D1 of one sequence in the V-PCC workbook R4.0-anchor-vs-R5.0-32frames.xlsm.
ANCHOR = [
    (1524720, 66.416709375),
    (1835872, 68.286290625),
    (2270880, 69.6641125),
    (3007544, 70.772203125),
    (4251672, 71.648625),
]
TEST = [
    (1530968, 66.3152),
    (1851672, 68.236996875),
    (2295000, 69.661175),
    (3041464, 70.73971875),
    (4892200, 72.071484375),
]


def test_bd_rate_matches_the_workbook_in_any_order_and_direction():
    assert compute_bd_rate(ANCHOR, TEST) == pytest.approx(1.2475799168, abs=1e-9)
    assert compute_bd_rate(ANCHOR[::-1], TEST[2:] + TEST[:2]) == pytest.approx(1.2475799168, abs=1e-9)
    negated = ([(rate, -quality) for rate, quality in curve] for curve in (ANCHOR, TEST))
    assert compute_bd_rate(*negated) == pytest.approx(1.2475799168, abs=1e-9)


@pytest.mark.parametrize("interpolation", ["pchip", "cubic"])
def test_constant_shifts_are_recovered(interpolation):
    cheaper, better = [(0.8 * r, q) for r, q in ANCHOR], [(r, q + 0.5) for r, q in ANCHOR]
    assert compute_bd_rate(ANCHOR, cheaper, interpolation) == pytest.approx(-20)
    assert compute_bd_quality(ANCHOR, better, interpolation) == pytest.approx(0.5)


def test_cubic_is_exact_for_a_cubic_over_the_common_interval():
    line, cubic = [(10.0**x, x) for x in (0, 1, 2, 3)], [(10.0**x, x**3) for x in np.linspace(1, 5, 6)]
    assert compute_bd_quality(line, cubic, "cubic") == pytest.approx((20 - 4) / 2)


def test_disjoint_or_touching_ranges_are_undefined():
    assert math.isnan(compute_bd_rate([(1, 30), (2, 31)], [(1, 31), (2, 32)]))
    assert math.isnan(compute_bd_quality([(1, 30), (2, 31)], [(3, 30), (4, 31)]))
