"""The five-parameter logistic that maps scores to ratings, constrained to be monotonic.

    q(x) = b1 (1/2 - 1 / (1 + exp(b2 (x - b3)))) + b4 x + b5

For a given steepness b2 and centre b3, the other three have a closed-form least-squares solution. So only two
bounded parameters are optimised, starting from a grid search, and the fit needs no initial guess.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from scipy.special import expit

_PARAMETER_COUNT = 5
_MAX_STEEPNESS = 30.0  # per interquartile range of the scores; a steeper sigmoid is a step that fits noise
_MIN_SIGMOID_VARIANCE = 1e-6  # over the scores; a flatter sigmoid would need an unbounded height


@dataclass(frozen=True)
class LogisticCurve:
    parameters: tuple[float, float, float, float, float]
    """b1 to b5. b2 is never negative, and b1 and b4 never differ in sign."""
    limits: tuple[float, float]
    """The values that replace scores of -inf and +inf."""

    @property
    def form(self) -> str:
        return "logistic" if self.parameters[0] else "line"

    def __call__(self, scores: ArrayLike) -> np.ndarray:
        height, steepness, centre, slope, offset = self.parameters
        x = replace_infinities(scores, self.limits)
        return height * (expit(steepness * (x - centre)) - 0.5) + slope * x + offset


def replace_infinities(scores: ArrayLike, limits: tuple[float, float]) -> np.ndarray:
    """Replace -inf and +inf by `limits`. NaN stays."""
    return np.nan_to_num(np.asarray(scores, float), nan=np.nan, neginf=limits[0], posinf=limits[1])


def fit_logistic(scores: np.ndarray, mos: np.ndarray) -> LogisticCurve:
    """Fit the monotonic least-squares curve, or a line to five samples or fewer. `scores` must not be constant."""
    limits = _compute_limits(scores)
    values = replace_infinities(scores, limits)
    # Errors such as the MSE span orders of magnitude, so the quartiles set the scale.
    low, median, high = np.percentile(values, [25, 50, 75])
    scale = max(high - low, 1e-9 * np.ptp(values)) if high > low else values.std()
    x, y = (values - median) / scale, mos - mos.mean()
    log_steepness, centre = _fit_shape(x, y) if len(x) > _PARAMETER_COUNT else (-np.inf, 0.0)
    sigmoid = _evaluate_sigmoids(x, np.array([[log_steepness, centre]]))
    (height,), (slope,), _ = _solve_linear_terms(sigmoid, x, y)
    offset = np.mean(mos - height * (sigmoid[0] - 0.5) - slope / scale * values)
    steepness = np.exp(log_steepness) / scale
    b1, b2, b3, b4, b5 = map(float, (height, steepness, median + centre * scale, slope / scale, offset))
    return LogisticCurve((b1, b2, b3, b4, b5), limits)


def _compute_limits(scores: np.ndarray) -> tuple[float, float]:
    """Return the range of the finite scores, extended by a tenth at each end."""
    finite = scores[np.isfinite(scores)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    margin = (high - low) / 10 or max(abs(high), 1.0)
    return low - margin, high + margin


def _fit_shape(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the shape, (log steepness, centre), with the minimum squared error."""
    span = np.ptp(x)
    lower, upper = (np.log(1 / span), x.min() - span), (np.log(max(_MAX_STEEPNESS, 2 / span)), x.max() + span)
    centres = np.concatenate([np.quantile(x, np.linspace(0, 1, 13)), np.linspace(x.min(), x.max(), 9)[1:-1]])
    grid = np.stack(np.meshgrid(np.linspace(lower[0], upper[0], 12), centres), axis=-1).reshape(-1, 2)

    def compute_residuals(shapes: np.ndarray) -> np.ndarray:
        return _solve_linear_terms(_evaluate_sigmoids(x, shapes), x, y / (y.std() or 1))[2]

    start = grid[np.square(compute_residuals(grid)).sum(axis=1).argmin()]
    return least_squares(lambda shape: compute_residuals(shape[None])[0], start, bounds=(lower, upper), max_nfev=50).x


def _evaluate_sigmoids(x: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    return expit(np.exp(shapes[:, :1]) * (x - shapes[:, 1:]))


def _solve_linear_terms(sigmoids: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each sigmoid's least-squares height and slope of equal sign for the centred `y`, and the residuals."""
    s, x = sigmoids - sigmoids.mean(axis=1, keepdims=True), x - x.mean()
    ss, sx, sy, xx, xy = np.square(s).sum(axis=1), s @ x, s @ y, x @ x, x @ y
    is_usable = ss > _MIN_SIGMOID_VARIANCE * len(x)
    determinant = ss * xx - sx**2
    with np.errstate(divide="ignore", invalid="ignore"):
        height, slope = (sy * xx - sx * xy) / determinant, (ss * xy - sx * sy) / determinant
        has_both_terms = is_usable & (determinant > 1e-9 * ss * xx) & (height * slope >= 0)
        # If the unconstrained optimum has mixed signs, the best monotonic curve has only one of the two terms.
        is_sigmoid_only = is_usable & (sy**2 / ss > xy**2 / xx)
        height = np.select([has_both_terms, is_sigmoid_only], [height, sy / ss], 0.0)
        slope = np.select([has_both_terms, is_sigmoid_only], [slope, 0.0], xy / xx)
    return height, slope, y - height[:, None] * s - slope[:, None] * x
