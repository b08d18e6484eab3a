import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from pcqa.stats.logistic import fit_logistic


def evaluate_logistic(x, b1, b2, b3, b4, b5):
    return b1 * (0.5 - special.expit(-b2 * (x - b3))) + b4 * x + b5


def compute_rmse(predicted, actual):
    return math.sqrt(np.mean((predicted - actual) ** 2))


@pytest.mark.parametrize("sign", [1, -1])
def test_fit_recovers_known_parameters(sign):
    expected = 3.0 * sign, 0.4, 61.0, 0.01 * sign, 2.0
    x = np.random.default_rng(0).uniform(40, 80, 60)
    assert fit_logistic(x, evaluate_logistic(x, *expected)).parameters == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_fit_matches_scipy_initialised_with_the_true_parameters(seed):
    rng = np.random.default_rng(seed)
    x, true_parameters = rng.normal(size=150), (3, 2.5, 0.3, 0.2, 3)
    y = evaluate_logistic(x, *true_parameters) + rng.normal(0, 0.3, 150)
    optimum, _ = optimize.curve_fit(evaluate_logistic, x, y, true_parameters, bounds=([0, 0, -9, 0, -9], 99))
    expected_rmse = compute_rmse(evaluate_logistic(x, *optimum), y)
    assert compute_rmse(fit_logistic(x, y)(x), y) == pytest.approx(expected_rmse, rel=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_fit_is_monotonic_finite_and_no_worse_than_a_line(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(3, 60)
    inputs = rng.normal(size=count), rng.lognormal(0, 5, count), np.arange(count) % 2.0
    x = [*inputs, 1e9 + inputs[0], 1e-12 * inputs[0]][seed % 5]
    y = [rng.normal(size=count), np.cos(stats.zscore(x) * 2) + x * 0.1 / x.std(), -stats.zscore(x)][seed % 3]
    curve = fit_logistic(x, y)
    mapped = curve(np.linspace(x.min(), x.max(), 500))
    increments = np.diff(mapped)
    assert np.isfinite(mapped).all() and (increments.min() > -1e-6 or increments.max() < 1e-6)
    line_rmse = y.std() * math.sqrt(max(0, 1 - stats.pearsonr(x - x[0], y).statistic ** 2))
    assert compute_rmse(curve(x), y) <= line_rmse + 1e-6
