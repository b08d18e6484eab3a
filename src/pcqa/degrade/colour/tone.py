"""Functions of each point's colour alone."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import round_to_uint8
from pcqa.degrade.colour.channels import extract_luma, get_colours, replace_colours
from pcqa.degrade.fields import select_variant

_LEVELS = np.arange(256.0)


def shift_brightness(cloud: PointCloud, _: Generator, shift: float) -> PointCloud:
    """Add `shift`, which may be negative, to each channel."""
    return _apply_curves(cloud, _LEVELS + shift)


def apply_gamma(cloud: PointCloud, _: Generator, exponent: float) -> PointCloud:
    """Raise each channel, from 0 to 1, to `exponent`: LS-PCQA's contrast distortion."""
    return _apply_curves(cloud, 255 * (_LEVELS / 255) ** exponent)


def scale_contrast(cloud: PointCloud, _: Generator, gain: float) -> PointCloud:
    """Multiply each channel's difference from the mean brightness by `gain`."""
    mean = get_colours(cloud).mean()
    return _apply_curves(cloud, mean + gain * (_LEVELS - mean))


def scale_saturation(cloud: PointCloud, _: Generator, gain: float) -> PointCloud:
    """Multiply the chroma by `gain`."""
    colours = get_colours(cloud)
    return replace_colours(cloud, gain * colours + (1 - gain) * extract_luma(colours))


def clip_colours(cloud: PointCloud, _: Generator, fraction: float, highlights: float = 1) -> PointCloud:
    """Stretch the levels until `fraction` of the values clip: to white, or to black if `highlights` is 0."""
    level = np.quantile(get_colours(cloud[:: 1 + len(cloud) // 20_000]), 1 - fraction if highlights else fraction)
    curve = _LEVELS / max(level, 1) if highlights else (_LEVELS - level) / max(255 - level, 1)
    return _apply_curves(cloud, 255 * curve)


def apply_random_curves(
    cloud: PointCloud, rng: Generator, sigma: float, knot_count: float = 4, variant: float = 0
) -> PointCloud:
    """Apply tone curves whose `knot_count` knots move with deviation `sigma`. `variant` selects them."""
    rng = select_variant(rng, variant)
    offsets = rng.normal(size=int(knot_count)) + rng.exponential(0.5) * rng.normal(size=(3, int(knot_count)))
    offsets *= sigma / np.sqrt(np.mean(offsets**2))
    knots = np.linspace(0, 255, int(knot_count))
    return _apply_curves(cloud, _LEVELS + np.array([np.interp(_LEVELS, knots, row) for row in offsets]))


def mix_channels(cloud: PointCloud, rng: Generator, sigma: float, variant: float = 0) -> PointCloud:
    """Multiply the colours by the identity plus a random matrix of deviation `sigma`. `variant` selects it."""
    matrix = select_variant(rng, variant).normal(size=(3, 3))
    matrix = np.eye(3) + 3 * sigma * matrix / np.linalg.norm(matrix)
    return replace_colours(cloud, get_colours(cloud) @ matrix.astype(np.float32))


def _apply_curves(cloud: PointCloud, curves: np.ndarray) -> PointCloud:
    """Map the channels through `curves`: (256,) for all of them, or (3, 256)."""
    assert cloud.rgb is not None
    tables = round_to_uint8(np.broadcast_to(curves, (3, 256)))
    channels = [table.take(channel) for table, channel in zip(tables, cloud.rgb.T, strict=True)]
    return PointCloud(cloud.xyz, np.column_stack(channels))
