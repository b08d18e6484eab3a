"""Random point sets for the geometry tests."""

import numpy as np

from pcqa import PointCloud

DISTRIBUTIONS = {
    "voxels": lambda rng, n: rng.integers(0, 9, (n, 3)).astype(float),
    "floats": lambda rng, n: rng.random((n, 3)) * 9,
    "multiscale": lambda rng, n: rng.normal(size=(n, 3)) * 10.0 ** rng.integers(-4, 3, (n, 1)),
    "outliers": lambda rng, n: rng.random((n, 3)) * np.where(rng.random((n, 1)) < 0.02, 1e12, 9),
    "duplicates": lambda rng, n: rng.integers(0, 9, (n, 3)) * (rng.random((n, 1)) < 0.3).astype(float),
    "survey": lambda rng, n: 5e6 + rng.integers(0, 9, (n, 3)) * 1e-3,
    "geometric": lambda rng, n: 0.5 ** np.arange(n)[:, None] * [1, 0, 0],
}


def sample_box(sides, count=30_000, seed=0):
    """Return randomly coloured points on the surface of a box."""
    rng = np.random.default_rng(seed)
    xyz = rng.random((count, 3))
    xyz[np.arange(count), rng.integers(3, size=count)] = rng.integers(2, size=count)
    return PointCloud(xyz * sides, rng.integers(256, size=(count, 3), dtype=np.uint8))
