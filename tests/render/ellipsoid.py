"""The cloud that the rendering tests draw."""

import numpy as np


def sample_ellipsoid(count=4000, seed=0):
    """Return float32 points on an ellipsoid 1000 high, and random colours."""
    rng = np.random.default_rng(seed)
    xyz = rng.normal(size=(count, 3))
    xyz *= np.array([300, 500, 200]) / np.linalg.norm(xyz, axis=1, keepdims=True)
    return xyz.astype(np.float32), rng.integers(0, 250, (count, 3), np.uint8)
