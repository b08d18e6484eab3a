"""Structured groups of points that are not on the surface."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade.capture import append_copies
from pcqa.degrade.fields import generate_smooth_noise, sample_rotation
from pcqa.degrade.orientation import estimate_coarse_normals
from pcqa.degrade.partition import create_charts


def add_flying_pixels(cloud: PointCloud, rng: Generator, fraction: float, length: float = 60) -> PointCloud:
    """Add `fraction` more points, in trails of about `length` behind the silhouettes that a depth camera sees."""
    direction = sample_rotation(rng)[0]
    cosines = np.abs(estimate_coarse_normals(cloud.xyz) @ direction.astype(np.float32))
    cosines += 0.05 * generate_smooth_noise(cloud.xyz, 40, rng)
    silhouette = np.flatnonzero(cosines <= np.quantile(cosines, 0.05))
    uniform = rng.random((round(fraction * len(cloud)), 2))
    rows = silhouette[(uniform[:, 0] * len(silhouette)).astype(np.intp)]
    return append_copies(cloud, rows, cloud.xyz[rows] - length * np.log1p(-uniform[:, 1:]) * direction)


def add_clusters(cloud: PointCloud, rng: Generator, fraction: float, size: float = 6, spread: float = 40) -> PointCloud:
    """Add `fraction` more points, in clusters of deviation `size`, offset from the surface with deviation `spread`."""
    count, cluster_length = round(fraction * len(cloud)), max(1, round(6 * size * size))
    labels = np.arange(count) // cluster_length
    row_rng, offset_rng, shape_rng = rng.spawn(3)  # separate streams, so that a higher level extends a lower one
    rows = row_rng.integers(len(cloud), size=count // cluster_length + 1)
    centres = cloud.xyz[rows] + offset_rng.normal(0, spread, (len(rows), 3))
    scales = size * np.exp(shape_rng.normal(-0.3, 0.5, (len(rows), 3)))
    return append_copies(cloud, rows[labels], centres[labels] + scales[labels] * rng.normal(size=(count, 3)))


def add_fragments(
    cloud: PointCloud, rng: Generator, fraction: float, size: float = 25, spread: float = 30
) -> PointCloud:
    """Copy `fraction` of the charts about `size` across, each to an offset of deviation `spread`."""
    charts = create_charts(cloud.xyz, size, rng)
    rows = np.flatnonzero(charts.to_points(charts.sample_mask(fraction, rng)))
    return append_copies(cloud, rows, cloud.xyz[rows] + rng.normal(0, spread, (len(charts), 3))[charts.labels[rows]])
