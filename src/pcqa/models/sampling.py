"""Choosing the regions of a cloud that a network reads."""

import numpy as np

_PHASE = 0.3819  # irregular, so that equal weights put no sample on a boundary


def sample_systematically(weights: np.ndarray, count: int) -> np.ndarray:
    """Return `count` ascending indices, at equal steps of the cumulative `weights`. An index may repeat."""
    cumulative = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(cumulative, (np.arange(count) + _PHASE) * (cumulative[-1] / count))
