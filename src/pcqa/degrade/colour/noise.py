"""Colour noise that is independent from point to point."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade.colour.channels import extract_luma, get_colours, replace_chroma, replace_colours
from pcqa.degrade.noise import shift_colours
from pcqa.degrade.smoothing import smooth_values


def add_channel_speckle(cloud: PointCloud, rng: Generator, fraction: float, amplitude: float) -> PointCloud:
    """Add uniform noise of up to `amplitude` to each channel of `fraction` of the points, as SJTU-PCQA does."""
    offsets = (2 * rng.random(cloud.xyz.shape, np.float32) - 1) * amplitude
    return shift_colours(cloud, offsets * (rng.random((len(cloud), 1), np.float32) < fraction))


def add_luma_noise(cloud: PointCloud, rng: Generator, sigma: float) -> PointCloud:
    """Add Gaussian noise of deviation `sigma` to the brightness."""
    return shift_colours(cloud, sigma * rng.standard_normal((len(cloud), 1), np.float32))


def add_chroma_noise(cloud: PointCloud, rng: Generator, sigma: float) -> PointCloud:
    """Add Gaussian noise of deviation `sigma` to each channel, and restore the brightness."""
    return replace_chroma(cloud, get_colours(cloud) + sigma * rng.standard_normal(cloud.xyz.shape, np.float32))


def add_impulse_noise(cloud: PointCloud, rng: Generator, fraction: float) -> PointCloud:
    """Turn `fraction` of the points black or white: salt-and-pepper noise."""
    is_selected, is_white = rng.random((2, len(cloud), 1), np.float32) < np.array([fraction, 0.5])[:, None, None]
    return replace_colours(cloud, np.where(is_selected, np.float32(255) * is_white, get_colours(cloud)))


def add_poisson_noise(cloud: PointCloud, rng: Generator, sigma: float) -> PointCloud:
    """Add photon noise, whose deviation is `sigma` at mid-grey and grows with the root of the brightness."""
    colours = get_colours(cloud)
    # The Gaussian limit: unlike Poisson variates, it uses the same random numbers at every level.
    noise = rng.standard_normal(colours.shape, np.float32)
    return replace_colours(cloud, colours + sigma * np.sqrt(colours / 128) * noise)


def add_multiplicative_noise(cloud: PointCloud, rng: Generator, sigma: float) -> PointCloud:
    """Multiply each point's colour by Gaussian noise of mean 1 and deviation `sigma`."""
    return replace_colours(cloud, get_colours(cloud) * (1 + sigma * rng.standard_normal((len(cloud), 1), np.float32)))


def add_gamma_noise(cloud: PointCloud, rng: Generator, mean: float) -> PointCloud:
    """Add positive noise with a gamma distribution of shape 3 and the given `mean` to each channel."""
    return shift_colours(cloud, mean / 3 * rng.standard_gamma(3, cloud.xyz.shape, np.float32))


def add_rayleigh_noise(cloud: PointCloud, rng: Generator, sigma: float) -> PointCloud:
    """Add positive noise with a Rayleigh distribution of mode `sigma` to each channel."""
    return shift_colours(cloud, sigma * np.sqrt(2 * rng.standard_exponential(cloud.xyz.shape, np.float32)))


def add_high_frequency_noise(cloud: PointCloud, rng: Generator, sigma: float) -> PointCloud:
    """Add Gaussian noise of deviation `sigma` to each channel, minus its local mean."""
    noise = sigma * rng.standard_normal(cloud.xyz.shape, np.float32)
    return shift_colours(cloud, noise - smooth_values(cloud.xyz, noise, 1.2))


def add_mosquito_noise(cloud: PointCloud, rng: Generator, gain: float, sigma: float = 3) -> PointCloud:
    """Add noise near edges, of `gain` times the difference from a blur of deviation `sigma`."""
    colours = get_colours(cloud)
    detail = extract_luma(colours - smooth_values(cloud.xyz, colours, sigma))
    return replace_colours(cloud, colours + gain * detail * rng.standard_normal(detail.shape, np.float32))
