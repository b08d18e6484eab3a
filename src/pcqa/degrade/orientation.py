"""The orientation of the surface, estimated coarsely so that it is fast and tolerates noise."""

import numpy as np

from pcqa.degrade.partition import Partition
from pcqa.geometry.neighbours import KDTree
from pcqa.geometry.normals import estimate_normals

_BLOCK_SIZE = 5


def estimate_coarse_normals(xyz: np.ndarray) -> np.ndarray:
    """Return an unoriented float32 unit normal for each of `xyz`, from the centroids of nearby blocks."""
    blocks = Partition(xyz, _BLOCK_SIZE)
    tree = KDTree.from_points(blocks.compute_means(xyz))
    return blocks.to_points(tree.to_points(estimate_normals(tree)).astype(np.float32))


def project_on_normals(vectors: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return the component of each of `vectors` along its normal, which does not depend on the normal's sign."""
    return normals * np.einsum("ij,ij->i", vectors, normals)[:, None]
