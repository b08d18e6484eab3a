"""Colours that are taken from the wrong position on the surface."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade.codecs.recolouring import find_nearest
from pcqa.degrade.colour.channels import get_colours, replace_colours
from pcqa.degrade.fields import generate_smooth_shifts, sample_rotation
from pcqa.degrade.orientation import estimate_coarse_normals, project_on_normals
from pcqa.degrade.partition import create_charts


def shift_texture(cloud: PointCloud, rng: Generator, sigma: float, size: float = 80) -> PointCloud:
    """Slide the texture of each chart about `size` across, with deviation `sigma`."""
    charts = create_charts(cloud.xyz, size, rng)
    shifts = charts.to_points(sigma * rng.standard_normal((len(charts), 3), np.float32))
    return replace_colours(cloud, _sample_colours(cloud, shifts))


def warp_texture(cloud: PointCloud, rng: Generator, sigma: float, size: float = 20) -> PointCloud:
    """Slide the texture along a field of deviation `sigma` that varies over `size`."""
    return replace_colours(cloud, _sample_colours(cloud, sigma * generate_smooth_shifts(cloud.xyz, size, rng)))


def double_texture(cloud: PointCloud, rng: Generator, offset: float) -> PointCloud:
    """Average the texture with a copy at a distance `offset`, as blending misaligned photographs does."""
    return replace_colours(cloud, (get_colours(cloud) + _sample_shifted_colours(cloud, rng, offset)) / 2)


def shift_channel(cloud: PointCloud, rng: Generator, offset: float) -> PointCloud:
    """Slide one channel by `offset`: chromatic aberration."""
    colours, channel = get_colours(cloud), rng.integers(3)
    colours[:, channel] = _sample_shifted_colours(cloud, rng, offset)[:, channel]
    return replace_colours(cloud, colours)


def _sample_shifted_colours(cloud: PointCloud, rng: Generator, offset: float) -> np.ndarray:
    return _sample_colours(cloud, np.broadcast_to(offset * sample_rotation(rng)[0], cloud.xyz.shape))


def _sample_colours(cloud: PointCloud, shifts: np.ndarray) -> np.ndarray:
    """Return the colour nearest to each shifted point."""
    # The search is several times faster for queries near the surface.
    tangential = shifts - project_on_normals(shifts, estimate_coarse_normals(cloud.xyz))
    return get_colours(cloud).take(find_nearest(cloud.xyz, cloud.xyz + tangential), axis=0)
