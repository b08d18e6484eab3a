"""The rotations of poses and scene nodes. SciPy has them too, and is slow to import."""

import math

import numpy as np


def to_rotation_matrix(w: float, x: float, y: float, z: float) -> np.ndarray:
    """Convert a quaternion. A zero quaternion, which some writers store for no rotation, gives the identity."""
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * (w * cross + cross @ cross) / (math.hypot(w, x, y, z) ** 2 or 1)
