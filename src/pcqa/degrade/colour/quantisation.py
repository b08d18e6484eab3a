"""Reducing the number of colours."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade.colour.channels import extract_luma, get_colours, replace_chroma, replace_colours

_BAYER_MATRIX = (np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]], np.float32) - 7.5) / 16
_PALETTE_SAMPLE_COUNT, _KMEANS_ITERATIONS = 4000, 6


def quantise_channels(cloud: PointCloud, _: Generator, step: float) -> PointCloud:
    """Quantise each channel with `step`, which causes banding. A `step` of 64 leaves 2 bits."""
    return replace_colours(cloud, _quantise_values(get_colours(cloud), step))


def quantise_luma(cloud: PointCloud, _: Generator, step: float) -> PointCloud:
    """Quantise the brightness with `step`."""
    colours = get_colours(cloud)
    luma = extract_luma(colours)
    return replace_colours(cloud, colours + (_quantise_values(luma, step) - luma))


def quantise_chroma(cloud: PointCloud, _: Generator, step: float) -> PointCloud:
    """Quantise the chroma with `step`."""
    colours = get_colours(cloud)
    luma = extract_luma(colours)
    return replace_chroma(cloud, luma + _quantise_values(colours - luma + step / 2, step) - step / 2)


def dither_channels(cloud: PointCloud, _: Generator, step: float, size: float = 1) -> PointCloud:
    """Quantise each channel with `step`, after adding a Bayer pattern whose cells have the side `size`."""
    x, y, z = np.floor(cloud.xyz / size + 0.5).astype(np.int64).T
    thresholds = _BAYER_MATRIX[(x + z) & 3, (y + 2 * z) & 3][:, None]
    return replace_colours(cloud, _quantise_values(get_colours(cloud) + step * (thresholds + 0.5), step) - step / 2)


def reduce_palette(cloud: PointCloud, rng: Generator, colour_count: float, dither: float = 0) -> PointCloud:
    """Map to `colour_count` colours found by k-means, after adding noise of deviation `dither`."""
    from scipy.cluster.vq import vq

    colours = get_colours(cloud)
    samples = colours[rng.integers(len(cloud), size=_PALETTE_SAMPLE_COUNT)]
    palette, distances = samples[: int(colour_count)].copy(), np.full(len(samples), np.inf)
    for index in range(1, len(palette)):  # k-means++
        distances = np.minimum(distances, ((samples - palette[index - 1]) ** 2).sum(axis=1))
        palette[index] = samples[np.searchsorted(distances.cumsum(), rng.random() * distances.sum() * 0.999)]
    for _ in range(_KMEANS_ITERATIONS):
        labels = vq(samples, palette)[0]
        for label in np.unique(labels):
            palette[label] = samples[labels == label].mean(axis=0)
    if dither:
        colours += dither * rng.standard_normal((len(cloud), 1), np.float32)
    # In slices, because `vq` allocates a matrix of all distances.
    labels = np.concatenate([vq(part, palette)[0] for part in np.array_split(colours, 1 + len(cloud) // 8192)])
    return replace_colours(cloud, palette.take(labels, axis=0))


def _quantise_values(values: np.ndarray, step: float) -> np.ndarray:
    """Return the centre of the interval of length `step` that contains each value."""
    return (np.floor(values / step) + 0.5) * step if step > 1e-3 else values
