import math

import numpy as np
import pytest

from pcqa.evaluation.agreement import agreement


def test_agreement_ignores_the_unit_and_keeps_the_sign():
    rng = np.random.default_rng(1)
    x = rng.normal(size=50)
    y = np.tanh(x) + rng.normal(0, 0.2, 50)
    original, scaled, negated = agreement(x, y), agreement(7 - 1e-6 * x, y), agreement(-x, y, higher_is_better=False)
    assert (-scaled.srcc, -scaled.krcc, scaled.plcc) == pytest.approx((original.srcc, original.krcc, original.plcc))
    assert (negated.srcc, negated.rmse) == pytest.approx((original.srcc, original.rmse))


def test_agreement_ranks_infinity_last_and_excludes_nan():
    result = agreement([30, 35, 41, 50, 58, 60, math.inf, math.nan], [1, 2, 3, 4, 5, 6, 7, 0])
    assert (result.clouds, result.srcc) == (7, pytest.approx(1)) and 0.97 < result.plcc <= 1
