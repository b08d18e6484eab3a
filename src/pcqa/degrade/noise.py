"""Noise in position and colour, as WPC and SJTU-PCQA add it."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import round_to_uint8
from pcqa.degrade.fields import sample_region_mask


def add_geometry_noise(cloud: PointCloud, rng: Generator, sigma: float, fraction: float = 1) -> PointCloud:
    """Add Gaussian noise of deviation `sigma` to each coordinate, in regions with `fraction` of the points."""
    return PointCloud(cloud.xyz + _sample_gaussian_noise(cloud, rng, sigma, fraction), cloud.rgb)


def add_colour_noise(cloud: PointCloud, rng: Generator, sigma: float, fraction: float = 1) -> PointCloud:
    """Add Gaussian noise of deviation `sigma` (of 255) to each channel, in regions with `fraction` of the points."""
    return shift_colours(cloud, _sample_gaussian_noise(cloud, rng, sigma, fraction))


def add_speckle(cloud: PointCloud, rng: Generator, fraction: float, amplitude: float) -> PointCloud:
    """Change the brightness of a random `fraction` of the points by up to `amplitude`, as SJTU-PCQA does."""
    offsets = rng.uniform(-amplitude, amplitude, len(cloud)) * (rng.random(len(cloud)) < fraction)
    return shift_colours(cloud, offsets[:, None].astype(np.float32))


def shift_colours(cloud: PointCloud, offsets: np.ndarray) -> PointCloud:
    """Add `offsets` (n, 3) or (n, 1) to the colours, rounding and clipping to 8 bits."""
    assert cloud.rgb is not None
    return PointCloud(cloud.xyz, round_to_uint8(cloud.rgb + offsets))


def _sample_gaussian_noise(cloud: PointCloud, rng: Generator, sigma: float, fraction: float) -> np.ndarray:
    noise = rng.standard_normal(cloud.xyz.shape, np.float32) * np.float32(sigma)
    return noise if fraction == 1 else noise * sample_region_mask(cloud.xyz, fraction, rng)[:, None]
