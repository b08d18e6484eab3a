"""The benchmarks' unit of CPU time, defined in README.md. It scales with the machine's speed."""

import time

import numpy as np
from scipy.spatial import cKDTree


def measure_yardstick() -> float:
    """Return SciPy's CPU seconds for nearest neighbours between two clouds, both ways: the minimum of 3 runs."""
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(800_000, 3))
    clean = 250 * directions / np.linalg.norm(directions, axis=1)[:, None]
    clean = clean[np.lexsort(np.round(clean).T)]
    noisy = clean + rng.normal(size=clean.shape)

    def measure_search() -> float:
        start = time.process_time()
        for indexed, queries in (clean, noisy), (noisy, clean):
            cKDTree(indexed).query(queries)
        return time.process_time() - start

    return min(measure_search() for _ in range(3))
