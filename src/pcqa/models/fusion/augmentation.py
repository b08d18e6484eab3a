"""Derived training rows: a pair with lossless geometry keeps its rating under invisible jitter or thinning.

Both reorder equidistant neighbours, which changes features 7 to 9 abruptly. Without these rows, either would raise
the score of a cloud with colour distortion by up to 12.
"""

from functools import cache

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.models.fusion.pointpca import COLOUR_COLUMNS, Neighbourhoods
from pcqa.models.fusion.surface import Surface, ViewGrid

_PERTURBATIONS = (0.03, 1.0), (0.25, 1.0), (0.0, 0.9)
"""Each is a maximum offset per axis in voxels, and a fraction of points kept."""
_DECORRELATION_COLUMNS = slice(6, 9)
_CENTROID_DISTANCE_COLUMN = 21


def create_perturbed_rows(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return perturbed copies of the rows with lossless geometry, and the source row of each."""
    rows = np.flatnonzero(features[:, _CENTROID_DISTANCE_COLUMN] < 1e-6)
    copies = []
    for perturbation in _PERTURBATIONS:
        change, copy = _measure_perturbation(*perturbation) - _measure_perturbation(0, 1), features[rows]
        copy[:, COLOUR_COLUMNS.stop :] += change[COLOUR_COLUMNS.stop :]
        decorrelation = copy[:, _DECORRELATION_COLUMNS]
        decorrelation += change[_DECORRELATION_COLUMNS] * np.maximum(1 - decorrelation, 0)
        copies.append(copy)
    return np.concatenate(copies), np.tile(rows, len(copies))


@cache
def _measure_perturbation(max_offset: float, kept_fraction: float) -> np.ndarray:
    """Return the mean features of a voxelised sphere under one of `_PERTURBATIONS`."""
    rng = np.random.default_rng(0)
    lattice = np.mgrid[-41:42, -41:42, -41:42].reshape(3, -1).T
    xyz = lattice[np.abs(np.linalg.norm(lattice, axis=1) - 40) < 0.5]
    rgb = (128 + 60 * np.sin(xyz / 3) + rng.normal(0, 4, xyz.shape)).astype(np.uint8)
    jittered = xyz + rng.uniform(-max_offset, max_offset, xyz.shape)
    clouds = PointCloud(jittered, rgb)[rng.random(len(xyz)) < kept_fraction], PointCloud(xyz, rgb)
    distorted, reference = (Surface.from_cloud(cloud, ViewGrid(np.zeros(3), 1)) for cloud in clouds)
    neighbourhoods = Neighbourhoods.from_rows(distorted, reference, distorted.get_sample_rows(2048))
    return np.nanmean(neighbourhoods.compute_features(), axis=0)
