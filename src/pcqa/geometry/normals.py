"""Normals and local shape, from the principal axes of each point's neighbours."""

import numpy as np

from pcqa.geometry.neighbours import KDTree
from pcqa.geometry.pca_kernels import compute_pca_batch
from pcqa.runtime.simd import LANE_COUNT

NEIGHBOUR_COUNT = 12
"""The neighbourhood size for normal estimation, including the point itself."""


def compute_local_shape(xyz_columns: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each neighbourhood's eigenvalues, as descending fractions of their sum, and its unit normal.

    `neighbours` (m, k) indexes `xyz_columns` (3, n). Both results are (m, 3).
    """
    output = np.empty((6, len(neighbours) + LANE_COUNT))
    compute_pca_batch(xyz_columns, np.ascontiguousarray(neighbours, np.int32), output)
    return output[:3, : len(neighbours)].T, output[3:, : len(neighbours)].T


def estimate_normals(tree: KDTree, k: int = NEIGHBOUR_COUNT) -> np.ndarray:
    """Return an unoriented unit normal for each row of `tree`, as float64 (n, 3)."""
    normals = np.empty((len(tree), 3))

    def fit_normals(span: slice, neighbours: np.ndarray, _: np.ndarray) -> None:
        normals[span] = compute_local_shape(tree.nodes.xyz, neighbours)[1]

    tree.map_nearest(tree, k, fit_normals)
    return normals
