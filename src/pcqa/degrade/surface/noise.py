"""Position noise that is independent from point to point."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade.fields import sample_rotation
from pcqa.degrade.orientation import estimate_coarse_normals


def add_box_noise(cloud: PointCloud, rng: Generator, sigma: float) -> PointCloud:
    """Add Gaussian noise of deviation `sigma` thousandths of each axis's own side, as SJTU-PCQA does."""
    low, high = cloud.get_bounds()
    noise = rng.standard_normal(cloud.xyz.shape, np.float32)
    return PointCloud(cloud.xyz + noise * (sigma * (high - low) / 1000), cloud.rgb)


def add_uniform_noise(cloud: PointCloud, rng: Generator, amplitude: float, fraction: float = 1) -> PointCloud:
    """Move a random `fraction` of the points by up to `amplitude` along each axis."""
    noise = (2 * rng.random(cloud.xyz.shape, np.float32) - 1) * amplitude
    return PointCloud(cloud.xyz + noise * (rng.random((len(cloud), 1), np.float32) < fraction), cloud.rgb)


def add_normal_noise(cloud: PointCloud, rng: Generator, sigma: float) -> PointCloud:
    """Add Gaussian noise of deviation `sigma` along the normals."""
    distances = sigma * rng.standard_normal((len(cloud), 1), np.float32)
    return PointCloud(cloud.xyz + distances * estimate_coarse_normals(cloud.xyz), cloud.rgb)


def add_range_noise(cloud: PointCloud, rng: Generator, sigma: float) -> PointCloud:
    """Add heavy-tailed (Laplace) noise of deviation `sigma` along one viewing direction."""
    direction = sample_rotation(rng)[0]
    return PointCloud(cloud.xyz + rng.laplace(0, sigma / np.sqrt(2), (len(cloud), 1)) * direction, cloud.rgb)
