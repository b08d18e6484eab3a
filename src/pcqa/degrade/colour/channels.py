"""Reading and replacing a cloud's colours as floats."""

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import LUMA_WEIGHTS, round_to_uint8


def get_colours(cloud: PointCloud) -> np.ndarray:
    """Return a float32 copy of the colours, from 0 to 255."""
    assert cloud.rgb is not None
    return cloud.rgb.astype(np.float32)


def replace_colours(cloud: PointCloud, colours: np.ndarray) -> PointCloud:
    """Return the points of `cloud` with `colours`, rounded and clipped to 8 bits."""
    return PointCloud(cloud.xyz, round_to_uint8(colours))


def extract_luma(colours: np.ndarray) -> np.ndarray:
    """Return the unrounded luma (n, 1) of `colours` or of colour differences."""
    return (colours @ np.array(LUMA_WEIGHTS, np.float32))[:, None]


def replace_chroma(cloud: PointCloud, colours: np.ndarray) -> PointCloud:
    """Return `cloud` with its own luma and the chroma of `colours`."""
    return replace_colours(cloud, colours + extract_luma(get_colours(cloud) - colours))
