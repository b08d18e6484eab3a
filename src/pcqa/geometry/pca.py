"""Principal component analysis of many small point sets at once."""

import numpy as np


def decompose_covariance(centred: np.ndarray, divisor: np.ndarray | float = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending eigenvalues (..., 3) and the eigenvectors, as columns (..., 3, 3).

    Args:
        centred: Point sets (..., k, 3), each minus its mean. The result has their precision.
        divisor: What the scatter matrices are divided by: k gives the covariance.
    """
    return np.linalg.eigh(centred.swapaxes(-1, -2) @ centred / divisor)
