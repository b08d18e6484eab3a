"""Spatially coherent errors of colour: stains, stripes, and the seams of a texture atlas."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade import fields
from pcqa.degrade.colour.channels import extract_luma, get_colours, replace_colours
from pcqa.degrade.noise import shift_colours
from pcqa.degrade.orientation import estimate_coarse_normals
from pcqa.degrade.partition import Partition, compute_border_distances, create_charts

_BACKGROUNDS = np.array([[0, 0, 0], [255, 255, 255], [128, 128, 128], [40, 190, 70], [130, 170, 235]], np.float32)


def add_correlated_noise(
    cloud: PointCloud, rng: Generator, sigma: float, size: float = 4, chroma: float = 1
) -> PointCloud:
    """Add noise of deviation `sigma` that varies over `size`; it is grey if `chroma` is 0."""
    return shift_colours(cloud, sigma * _scale_chroma(fields.generate_smooth_shifts(cloud.xyz, size, rng), chroma))


def add_stripes(cloud: PointCloud, rng: Generator, amplitude: float, size: float = 12, chroma: float = 0) -> PointCloud:
    """Add stripes of period `size`, as flicker and structured light do; they are grey if `chroma` is 0."""
    waves = fields.generate_waves(cloud.xyz, size, rng)
    return shift_colours(cloud, amplitude * waves[:, None] * _sample_colour_direction(rng, chroma))


def tint_blocks(cloud: PointCloud, rng: Generator, sigma: float, size: float = 64, chroma: float = 1) -> PointCloud:
    """Add a colour offset of deviation `sigma` to each block of side `size`; it is grey if `chroma` is 0."""
    return _tint_groups(cloud, Partition(cloud.xyz, size), rng, sigma, chroma)


def add_seams(cloud: PointCloud, rng: Generator, sigma: float, size: float = 100, chroma: float = 0.3) -> PointCloud:
    """Add a colour offset of deviation `sigma` to each irregular chart, as unequal exposures of cameras do."""
    return _tint_groups(cloud, create_charts(cloud.xyz, size, rng), rng, sigma, chroma)


def add_seam_lines(cloud: PointCloud, rng: Generator, width: float, size: float = 100) -> PointCloud:
    """Draw lines of `width` along the borders of charts, as the background of a texture atlas does."""
    distances = compute_border_distances(cloud.xyz, size, rng)
    return _blend_background(cloud, _BACKGROUNDS[rng.integers(3)], 1 - distances / max(width, 1e-6))


def erase_texture(cloud: PointCloud, rng: Generator, fraction: float, size: float = 40) -> PointCloud:
    """Give one flat colour to `fraction` of the charts, as where no camera saw the surface."""
    charts = create_charts(cloud.xyz, size, rng)
    return _blend_background(cloud, _BACKGROUNDS[rng.integers(3)], charts.to_points(charts.sample_mask(fraction, rng)))


def add_fringes(cloud: PointCloud, rng: Generator, fraction: float) -> PointCloud:
    """Blend a background colour into the `fraction` of the surface that a camera sees at a grazing angle."""
    cosines = np.abs(estimate_coarse_normals(cloud.xyz) @ fields.sample_rotation(rng)[0].astype(np.float32))
    cosines *= np.exp(0.4 * fields.generate_smooth_noise(cloud.xyz, 6, rng))
    return _blend_background(cloud, _BACKGROUNDS[rng.integers(len(_BACKGROUNDS))], 1.5 - 1.5 * cosines / fraction)


def add_random_pattern(cloud: PointCloud, rng: Generator, sigma: float, variant: float = 0) -> PointCloud:
    """Add a field of deviation `sigma` with a random spectrum, distribution and colour. `variant` selects it."""
    rng = fields.select_variant(rng, variant)
    field = fields.generate_fractal_noise(cloud.xyz, rng, 2, 50)[:, None]
    return shift_colours(cloud, sigma * field * _sample_colour_direction(rng, rng.exponential(0.7)))


def _tint_groups(cloud: PointCloud, groups: Partition, rng: Generator, sigma: float, chroma: float) -> PointCloud:
    offsets = sigma * _scale_chroma(rng.standard_normal((len(groups), 3), np.float32), chroma)
    return shift_colours(cloud, groups.to_points(offsets))


def _scale_chroma(noise: np.ndarray, chroma: float) -> np.ndarray:
    """Return independent `noise` (n, 3) with its chroma multiplied by `chroma`, and about the same deviation."""
    luma = extract_luma(noise)
    return (luma + chroma * (noise - luma)) / float(np.hypot(0.75, 0.66 * chroma))


def _sample_colour_direction(rng: Generator, chroma: float) -> np.ndarray:
    direction = rng.choice([-1, 1]) + chroma * rng.normal(size=3)
    return (direction / np.sqrt(np.mean(direction**2))).astype(np.float32)


def _blend_background(cloud: PointCloud, background: np.ndarray, opacity: np.ndarray) -> PointCloud:
    colours = get_colours(cloud)
    return replace_colours(cloud, colours + np.clip(opacity.astype(np.float32), 0, 1)[:, None] * (background - colours))
