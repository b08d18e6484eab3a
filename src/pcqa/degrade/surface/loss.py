"""Missing parts of the surface."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade import fields
from pcqa.degrade.colour.channels import extract_luma, get_colours
from pcqa.degrade.orientation import estimate_coarse_normals
from pcqa.degrade.partition import Partition, compute_border_distances


def remove_blocks(cloud: PointCloud, rng: Generator, fraction: float, size: float = 32) -> PointCloud:
    """Remove `fraction` of the blocks of side `size`, as packet loss does."""
    blocks = Partition(cloud.xyz, size)
    return cloud[np.flatnonzero(~blocks.to_points(blocks.sample_mask(fraction, rng)))]


def add_cracks(cloud: PointCloud, rng: Generator, width: float, size: float = 100) -> PointCloud:
    """Remove strips of `width` along the borders of charts about `size` across."""
    return cloud[np.flatnonzero(compute_border_distances(cloud.xyz, size, rng) >= width / 2)]


def remove_scan_lines(cloud: PointCloud, rng: Generator, fraction: float, size: float = 4) -> PointCloud:
    """Remove a random `fraction` of the slices of thickness `size`."""
    slices = Partition(cloud.xyz @ fields.sample_rotation(rng) * [1, 0, 0], size)
    return cloud[np.flatnonzero(~slices.to_points(slices.sample_mask(fraction, rng)))]


def remove_grazing_points(cloud: PointCloud, rng: Generator, fraction: float) -> PointCloud:
    """Remove the `fraction` of the points that a sensor sees at the most grazing angle."""
    cosines = np.abs(estimate_coarse_normals(cloud.xyz) @ fields.sample_rotation(rng)[0].astype(np.float32))
    return _remove_lowest(cloud, cosines + 0.05 * fields.generate_smooth_noise(cloud.xyz, 8, rng), fraction)


def remove_dark_points(cloud: PointCloud, rng: Generator, fraction: float) -> PointCloud:
    """Remove the darkest `fraction` of the points, which return too little light to a sensor."""
    luma = extract_luma(get_colours(cloud))[:, 0]
    return _remove_lowest(cloud, luma + 6 * fields.generate_smooth_noise(cloud.xyz, 10, rng), fraction)


def remove_random_regions(cloud: PointCloud, rng: Generator, fraction: float, variant: float = 0) -> PointCloud:
    """Remove `fraction` of the points, in regions of random size, shape and sharpness. `variant` selects them."""
    rng = fields.select_variant(rng, variant)
    field = rng.choice([-1, 1]) * fields.generate_fractal_noise(cloud.xyz, rng, 6, 80)
    field += 0.1 * fields.generate_smooth_noise(cloud.xyz, 25, rng)  # breaks the ties of plateaus
    return _remove_lowest(cloud, field + rng.exponential(0.1) * rng.standard_normal(len(cloud), np.float32), fraction)


def _remove_lowest(cloud: PointCloud, values: np.ndarray, fraction: float) -> PointCloud:
    return cloud[np.flatnonzero(values >= np.quantile(values, fraction))]
