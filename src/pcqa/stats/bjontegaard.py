"""Bjøntegaard deltas: the mean difference between two rate-distortion curves where they overlap.

With `pchip` this is the computation of the macro `bdRateExtend` in MPEG's G-PCC and V-PCC workbooks.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

Interpolation = Literal["pchip", "cubic"]
Curve = Sequence[tuple[float, float]]
"""Pairs of a positive rate and a finite quality, in any order. Quality is strictly monotonic in the rate."""

MIN_POINT_COUNTS: dict[Interpolation, int] = {"pchip": 2, "cubic": 4}


def compute_bd_rate(anchor: Curve, test: Curve, interpolation: Interpolation = "pchip") -> float:
    """Return the change in rate at equal quality in percent, or NaN if the ranges of quality are disjoint."""
    curves = (np.array([(quality, np.log10(rate)) for rate, quality in curve]) for curve in (anchor, test))
    return float(100 * (np.power(10, _compute_mean_difference(*curves, interpolation=interpolation)) - 1))


def compute_bd_quality(anchor: Curve, test: Curve, interpolation: Interpolation = "pchip") -> float:
    """Return the change in quality at equal rate, or NaN if the ranges of rate are disjoint."""
    curves = (np.array([(np.log10(rate), quality) for rate, quality in curve]) for curve in (anchor, test))
    return _compute_mean_difference(*curves, interpolation=interpolation)


def _compute_mean_difference(anchor: np.ndarray, test: np.ndarray, *, interpolation: Interpolation) -> float:
    """Return the mean of `test` minus `anchor`, whose rows are (x, y), over their common interval of x."""
    low, high = max(anchor[:, 0].min(), test[:, 0].min()), min(anchor[:, 0].max(), test[:, 0].max())
    if low >= high:
        return np.nan
    anchor_area, test_area = (_integrate_curve(curve, low, high, interpolation) for curve in (anchor, test))
    return float((test_area - anchor_area) / (high - low))


def _integrate_curve(curve: np.ndarray, low: float, high: float, interpolation: Interpolation) -> float:
    x, y = curve[np.argsort(curve[:, 0])].T
    if interpolation == "cubic":  # one least-squares polynomial, as in VCEG-M33
        antiderivative = np.polynomial.Polynomial.fit(x, y, 3).integ()
        return antiderivative(high) - antiderivative(low)
    from scipy.interpolate import PchipInterpolator

    return PchipInterpolator(x, y).integrate(low, high)
