"""The four measures of agreement between scores and ratings."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pcqa.stats.correlation import compute_krcc, compute_plcc, compute_srcc
from pcqa.stats.logistic import LogisticCurve, fit_logistic

MEASURES = "srcc", "krcc", "plcc", "rmse"
MIN_CLOUD_COUNT = 3


@dataclass(frozen=True)
class Agreement:
    clouds: int
    """The number of clouds that have a score."""
    srcc: float = math.nan
    krcc: float = math.nan
    plcc: float = math.nan
    rmse: float = math.nan
    curve: LogisticCurve | None = None
    """None if the measures are undefined."""

    def to_dict(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in (*MEASURES, "clouds")}


def agreement(scores: ArrayLike, mos: ArrayLike, higher_is_better: bool = True) -> Agreement:
    """Compute SRCC and KRCC of the raw scores, and PLCC and RMSE after the logistic mapping.

    Args:
        scores: One score for each cloud. Clouds whose score is NaN are excluded.
        mos: The mean opinion score of each cloud.
        higher_is_better: The direction of `scores`. SRCC and KRCC are negative if the ratings contradict it.

    Returns:
        The measures. They are NaN for fewer than 3 scores, or if `scores` or `mos` is constant.

    Raises:
        IndexError: `scores` and `mos` differ in length.
    """
    x, y = np.asarray(scores, float), np.asarray(mos, float)
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    if len(x) < MIN_CLOUD_COUNT or math.isnan(compute_srcc(x, y)):
        return Agreement(len(x))
    curve = fit_logistic(x, y)
    return Agreement(len(x), *compute_measures(x if higher_is_better else -x, curve(x), y), curve=curve)


def compute_measures(oriented: np.ndarray, mapped: np.ndarray, mos: np.ndarray) -> tuple[float, float, float, float]:
    """Return the `MEASURES` of scores `oriented` so that higher is better, and `mapped` by the logistic."""
    rmse = math.sqrt(np.mean((mapped - mos) ** 2))
    return compute_srcc(oriented, mos), compute_krcc(oriented, mos), compute_plcc(mapped, mos), rmse
