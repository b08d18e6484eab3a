"""Continuous deformations of the surface."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade import fields
from pcqa.degrade.orientation import estimate_coarse_normals, project_on_normals
from pcqa.degrade.partition import Partition
from pcqa.degrade.smoothing import smooth_values


def warp_surface(cloud: PointCloud, rng: Generator, sigma: float, size: float = 100) -> PointCloud:
    """Move the points along a field of deviation `sigma` that varies over `size`."""
    return PointCloud(cloud.xyz + sigma * fields.generate_smooth_shifts(cloud.xyz, size, rng), cloud.rgb)


def add_bumps(cloud: PointCloud, rng: Generator, sigma: float, size: float = 10) -> PointCloud:
    """Move the points along their normals, by noise of deviation `sigma` that varies over `size`."""
    shifts = sigma * fields.generate_smooth_shifts(cloud.xyz, size, rng)
    return PointCloud(cloud.xyz + project_on_normals(shifts, estimate_coarse_normals(cloud.xyz)), cloud.rgb)


def add_ripples(cloud: PointCloud, rng: Generator, amplitude: float, size: float = 20) -> PointCloud:
    """Add waves of period `size`, as phase errors of structured light and vibration do."""
    return _displace_surface(cloud, rng, amplitude * fields.generate_waves(cloud.xyz, size, rng))


def add_spikes(cloud: PointCloud, rng: Generator, height: float, fraction: float = 0.1, size: float = 10) -> PointCloud:
    """Pull a spike of about `height` out of `fraction` of the blocks of side `size`, as false stereo matches do."""
    blocks = Partition(cloud.xyz, size)
    heights = height * rng.uniform(0.4, 1.4, len(blocks)) * rng.choice([-1, 1], len(blocks))
    heights = blocks.to_points(heights * blocks.sample_mask(fraction, rng))
    rows = np.flatnonzero(heights)
    distances = np.linalg.norm(cloud.xyz[rows] - blocks.compute_means(cloud.xyz)[blocks.labels[rows]], axis=1)
    heights = heights[rows] * np.maximum(1 - distances / (0.55 * size), 0)
    xyz = cloud.xyz.copy()
    xyz[rows] += heights[:, None] * estimate_coarse_normals(cloud.xyz)[rows]
    return PointCloud(xyz, cloud.rgb)


def sharpen_surface(cloud: PointCloud, _: Generator, gain: float, sigma: float = 4) -> PointCloud:
    """Add `gain` times the difference from a surface smoothed with deviation `sigma`."""
    detail = cloud.xyz - smooth_values(cloud.xyz, cloud.xyz, sigma)
    return PointCloud(cloud.xyz + gain * project_on_normals(detail, estimate_coarse_normals(cloud.xyz)), cloud.rgb)


def apply_random_displacement(cloud: PointCloud, rng: Generator, sigma: float, variant: float = 0) -> PointCloud:
    """Displace by a field of deviation `sigma` with a random spectrum and distribution. `variant` selects it."""
    rng = fields.select_variant(rng, variant)
    return _displace_surface(cloud, rng, sigma * fields.generate_fractal_noise(cloud.xyz, rng, 5, 45))


def _displace_surface(cloud: PointCloud, rng: Generator, distances: np.ndarray) -> PointCloud:
    """Move the points by `distances` along a slowly turning direction, so that surfaces of any orientation deform."""
    directions = fields.generate_smooth_shifts(cloud.xyz, 150, rng)
    lengths = np.sqrt(np.einsum("ij,ij->i", directions, directions)) + 1e-6
    return PointCloud(cloud.xyz + directions * (distances / lengths)[:, None], cloud.rgb)
