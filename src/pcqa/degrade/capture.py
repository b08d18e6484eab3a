"""Defects of capture and reconstruction."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade.fields import generate_smooth_noise, sample_region_mask, sample_rotation


def add_holes(cloud: PointCloud, rng: Generator, fraction: float, size: float = 50) -> PointCloud:
    """Remove `fraction` of the points, in holes of diameter about `size`."""
    field = generate_smooth_noise(cloud.xyz, size * 1.3, rng)
    return cloud[np.flatnonzero(field >= np.quantile(field, fraction))]


def add_ghost(cloud: PointCloud, rng: Generator, fraction: float, offset: float = 12, density: float = 1) -> PointCloud:
    """Duplicate `fraction` of the surface at a distance `offset` and a relative `density`, as misregistration does."""
    shift = offset * sample_rotation(rng)[0]
    in_region = sample_region_mask(cloud.xyz, fraction, rng)
    rows = np.flatnonzero(in_region & (rng.random(len(cloud), np.float32) < density))
    return append_copies(cloud, rows, cloud.xyz[rows] + shift)


def add_outliers(cloud: PointCloud, rng: Generator, fraction: float, spread: float = 0) -> PointCloud:
    """Add `fraction` more points, offset from the surface with deviation `spread`, or uniform in the box if it is 0."""
    rows = rng.integers(len(cloud), size=round(fraction * len(cloud)))
    if spread:
        return append_copies(cloud, rows, cloud.xyz[rows] + rng.normal(0, spread, (len(rows), 3)))
    low, high = cloud.get_bounds()
    margin = rng.uniform(0, 100)
    return append_copies(cloud, rows, rng.uniform(low - margin, high + margin, (len(rows), 3)))


def append_copies(cloud: PointCloud, rows: np.ndarray, xyz: np.ndarray) -> PointCloud:
    """Return `cloud` with new points at `xyz`, which have the colours of `rows`."""
    rgb = None if cloud.rgb is None else np.concatenate([cloud.rgb, cloud.rgb[rows]])
    return PointCloud(np.concatenate([cloud.xyz, xyz]), rgb)
