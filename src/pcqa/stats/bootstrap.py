"""A cluster bootstrap for confidence intervals and paired tests.

It resamples whole clusters (contents), because samples of one content are not independent. Studies have few
contents, and percentile intervals are then too narrow. So only the standard error comes from the resamples,
and it is used with Student's t for that number of clusters.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student_t

type Interval = tuple[float, float]
_MAX_CORRELATION = 1 - 1e-9
_MIN_SAMPLE_COUNT = 6  # fewer are often perfectly ordered by chance, and every resample then gives the same value


def compute_t_test(estimate: float, standard_error: float, count: int) -> tuple[float, Interval, float]:
    """Return an estimate from `count` independent values, its 95% interval, and the two-sided p-value of 0."""
    margin = student_t.ppf(0.975, count - 1) * standard_error
    p_value = 2 * student_t.sf(abs(estimate) / np.maximum(standard_error, 1e-9), count - 1)
    return float(estimate), (float(estimate - margin), float(estimate + margin)), float(p_value)


class Bootstrap:
    """Draws the same seeded resamples on every call, so that the results of two statistics are paired."""

    def __init__(self, cluster_labels: Sequence[str], resample_count: int, seed: int):
        _, self._cluster_ids = np.unique(cluster_labels, return_inverse=True)
        self._resample_count, self._seed = resample_count, seed

    def compute_replicates(self, statistic: Callable[[np.ndarray], Sequence[float]], mask: np.ndarray) -> Replicates:
        """Call `statistic(indices)` on the samples in `mask`, then on each resample of their clusters."""
        indices = np.flatnonzero(mask)
        clusters, cluster_indices = np.unique(self._cluster_ids[indices], return_inverse=True)
        rng = np.random.default_rng(self._seed)
        values = [statistic(indices)]
        for _ in range(self._resample_count if len(clusters) > 1 and len(indices) >= _MIN_SAMPLE_COUNT else 0):
            draw_counts = np.bincount(rng.integers(len(clusters), size=len(clusters)), minlength=len(clusters))
            values.append(statistic(np.repeat(indices, draw_counts[cluster_indices])))
        return Replicates(np.array(values), len(clusters))


@dataclass(frozen=True)
class Replicates:
    values: np.ndarray
    """One column for each statistic. Row 0 holds the estimates, and each other row one resample."""
    cluster_count: int

    def compute_correlation_interval(self, column: int) -> Interval:
        """Return the 95% interval on Fisher's z scale, which keeps it within -1 and 1."""
        estimate, interval, _ = self._compute_test(self.values[:, column])
        # The delta method: transforming each replicate would let those near 1 dominate the standard error.
        clipped = np.clip(estimate, -_MAX_CORRELATION, _MAX_CORRELATION)
        low, high = np.tanh(np.arctanh(clipped) + (np.array(interval) - estimate) / (1 - clipped**2))
        return float(np.minimum(low, estimate)), float(np.maximum(high, estimate))

    def compute_error_interval(self, column: int) -> Interval:
        """Return the 95% interval of a non-negative statistic."""
        _, (low, high), _ = self._compute_test(self.values[:, column])
        return float(np.maximum(low, 0)), high

    def compute_paired_test(self, other: Replicates, column: int) -> tuple[float, Interval, float]:
        """Return this estimate minus `other`'s, its 95% interval, and the two-sided p-value of no difference."""
        return self._compute_test(self.values[:, column] - other.values[:, column])

    def _compute_test(self, values: np.ndarray) -> tuple[float, Interval, float]:
        defined, count = values[1:][~np.isnan(values[1:])], self.cluster_count
        # Resampling n clusters underestimates their variance by the factor (n - 1) / n.
        standard_error = defined.std(ddof=1) * math.sqrt(count / (count - 1)) if len(defined) > 1 else math.nan
        return compute_t_test(values[0], standard_error, count)
