"""Correlation coefficients. Each is NaN for fewer than two pairs, a NaN input or a constant input."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import kendalltau, rankdata


def compute_plcc(a: ArrayLike, b: ArrayLike) -> float:
    """Return Pearson's linear correlation, with no logistic mapping."""
    if not _is_defined(a, b):
        return math.nan
    x, y = (values - values.mean() for values in (np.asarray(a, float), np.asarray(b, float)))
    return float(np.clip(x @ y / math.sqrt((x @ x) * (y @ y)), -1, 1))


def compute_srcc(a: ArrayLike, b: ArrayLike) -> float:
    """Return Spearman's rank correlation. Tied values get their mean rank."""
    return compute_plcc(rankdata(a), rankdata(b)) if _is_defined(a, b) else math.nan


def compute_krcc(a: ArrayLike, b: ArrayLike) -> float:
    """Return Kendall's tau-b."""
    return float(kendalltau(a, b).statistic) if _is_defined(a, b) else math.nan


def _is_defined(a: ArrayLike, b: ArrayLike) -> bool:
    return all(values.size > 1 and values.min() < values.max() for values in (np.asarray(a), np.asarray(b)))
