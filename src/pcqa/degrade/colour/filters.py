"""Spatial filters on colour."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade.colour.channels import extract_luma, get_colours, replace_chroma, replace_colours
from pcqa.degrade.fields import sample_rotation, select_variant
from pcqa.degrade.partition import Partition, create_charts
from pcqa.degrade.smoothing import smooth_values


def blur_colours(cloud: PointCloud, _: Generator, sigma: float) -> PointCloud:
    """Blur the colours with deviation `sigma`."""
    return replace_colours(cloud, smooth_values(cloud.xyz, get_colours(cloud), sigma))


def blur_chroma(cloud: PointCloud, _: Generator, sigma: float) -> PointCloud:
    """Blur the chroma with deviation `sigma`, so that colours bleed across edges."""
    return replace_chroma(cloud, smooth_values(cloud.xyz, get_colours(cloud), sigma))


def smear_colours(cloud: PointCloud, rng: Generator, sigma: float) -> PointCloud:
    """Blur the colours with deviation `sigma` along one direction, as motion does, and a sixth of it across."""
    squeezed = cloud.xyz @ (sample_rotation(rng) * [1, 6, 6])
    return replace_colours(cloud, smooth_values(squeezed, get_colours(cloud), sigma))


def flatten_texture(cloud: PointCloud, rng: Generator, sigma: float, step: float = 50) -> PointCloud:
    """Blur with deviation `sigma` within each band of `step` brightness levels, as an edge-preserving denoiser does."""
    colours, separated = get_colours(cloud), cloud.xyz.copy()
    bands = np.floor(extract_luma(colours)[:, 0] / max(step, 1) + rng.random())
    separated[:, 0] += bands * (np.ptp(cloud.xyz[:, 0]) + 8 * sigma)  # so that no neighbourhood spans two bands
    return replace_colours(cloud, smooth_values(separated, colours, sigma))


def sharpen_colours(cloud: PointCloud, _: Generator, gain: float, sigma: float = 2) -> PointCloud:
    """Add `gain` times the difference from a blur of deviation `sigma`, which causes halos."""
    colours = get_colours(cloud)
    return replace_colours(cloud, colours + gain * (colours - smooth_values(cloud.xyz, colours, sigma)))


def apply_random_filter(cloud: PointCloud, rng: Generator, sigma: float, variant: float = 0) -> PointCloud:
    """Give random gains and dead zones to two bands of detail finer than `sigma`. `variant` selects them."""
    rng = select_variant(rng, variant)
    colours, xyz = get_colours(cloud), cloud.xyz @ (sample_rotation(rng) * np.exp([0, *rng.uniform(0, 0.8, 2)]))
    fine, coarse = (smooth_values(xyz, colours, scale * sigma) for scale in (rng.uniform(0.25, 0.5), 1))
    gains = rng.permutation([rng.uniform(-0.5, 0.3), float(rng.choice([0, 0.4, 1.8, 2.5]))]).tolist()
    for gain, band in zip(gains, (colours - fine, fine - coarse), strict=True):
        threshold = rng.choice([0, 0, 0.7]) * band.std()
        coarse += gain * (band - np.clip(band, -float(threshold), float(threshold)))
    return replace_colours(cloud, coarse)


def average_blocks(cloud: PointCloud, _: Generator, size: float) -> PointCloud:
    """Give each block of side `size` its mean colour."""
    return replace_colours(cloud, Partition(cloud.xyz, size).fill_with_means(get_colours(cloud)))


def average_charts(cloud: PointCloud, rng: Generator, size: float) -> PointCloud:
    """Give each irregular chart about `size` across its mean colour."""
    return replace_colours(cloud, create_charts(cloud.xyz, size, rng).fill_with_means(get_colours(cloud)))


def subsample_chroma(cloud: PointCloud, _: Generator, size: float) -> PointCloud:
    """Give each block of side `size` its mean chroma."""
    return replace_chroma(cloud, Partition(cloud.xyz, size).fill_with_means(get_colours(cloud)))
