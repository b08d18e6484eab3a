"""Krasula's analysis: how well scores detect significantly different pairs, and the better sample of each."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

_SIGNIFICANT_Z = 2.0
MAX_SAMPLE_COUNT = 5000
"""The analysis holds every pair in memory."""


@dataclass(frozen=True)
class KrasulaResult:
    """The field names are JSON keys and CSV columns."""

    different_pairs: int
    similar_pairs: int
    different_similar_auc: float
    better_worse_auc: float
    correct_order: float
    """C0: the fraction of different pairs whose scores are in the order of their ratings."""


def analyse_pairs(scores: np.ndarray, mos: np.ndarray, mos_variance: np.ndarray) -> KrasulaResult:
    """`scores` must be finite and increase with quality. `mos_variance` is the variance of each mean rating."""
    first, second = np.triu_indices(len(mos), 1)
    mos_differences, score_differences = mos[first] - mos[second], scores[first] - scores[second]
    is_different = np.abs(mos_differences) > _SIGNIFICANT_Z * np.sqrt(mos_variance[first] + mos_variance[second])
    better_minus_worse = (score_differences * np.sign(mos_differences))[is_different]
    return KrasulaResult(
        int(is_different.sum()),
        int((~is_different).sum()),
        _compute_auc(np.abs(score_differences[is_different]), np.abs(score_differences[~is_different])),
        _compute_auc(better_minus_worse, -better_minus_worse),
        float(np.mean(better_minus_worse > 0)) if better_minus_worse.size else math.nan,
    )


def _compute_auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Return the probability that a positive exceeds a negative. A tie counts as one half."""
    if not (positives.size and negatives.size):
        return math.nan
    mean_rank = rankdata(np.concatenate([positives, negatives]))[: positives.size].mean()
    return float((mean_rank - (positives.size + 1) / 2) / negatives.size)
