"""Finding points with identical coordinates, with NumPy alone."""

import numpy as np

_BLOCK_ROWS = 16384
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def find_distinct_rows(xyz: np.ndarray) -> np.ndarray | slice:
    """Return the ascending index of each position's first point, or a slice of all rows if no point repeats."""
    hashes = _hash_points(xyz)
    sorted_hashes = np.sort(hashes)  # several times faster than the argsort, which most clouds then skip
    is_first = np.append(True, sorted_hashes[1:] != sorted_hashes[:-1])
    if is_first.all():
        return slice(None)
    return np.sort(np.minimum.reduceat(np.argsort(hashes), np.flatnonzero(is_first)))


def _hash_points(xyz: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash of each point. Among 10 million points, a collision has a probability of 3e-6."""
    hashes = np.zeros(len(xyz), np.uint64)
    for start in range(0, len(xyz), _BLOCK_ROWS):
        block = hashes[start : start + _BLOCK_ROWS]
        for column in xyz[start : start + _BLOCK_ROWS].T:
            block ^= np.add(column, 0.0, dtype=np.float64).view(np.uint64)  # the addition turns -0.0 into 0.0
            block ^= block >> 32  # short mantissas leave the low bits zero
            block *= _MULTIPLIER
            block ^= block >> 29
            block *= _MULTIPLIER
    return hashes
