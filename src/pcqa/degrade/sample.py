"""A procedural sample cloud: a painted, fluted vase."""

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.degrade.fields import generate_smooth_noise
from pcqa.geometry import voxels

_PALETTE = np.array([[28, 64, 128], [226, 214, 186], [176, 72, 44], [52, 112, 96]], np.float32)


def vase(height: int = 1000) -> PointCloud:
    """Generate an undistorted, coloured cloud on an integer grid, with y up.

    Args:
        height: The height in voxels. At 1000 the cloud has about a million points.
    """
    rng = np.random.default_rng(0)
    heights = np.linspace(0, 1, round(1.9 * height))
    profile = 0.105 + 0.05 * np.sin(6.6 * heights - 0.5) + 0.025 * np.sin(3 * heights) + 0.05 * heights**8
    ring_sizes = np.rint(profile * 2 * np.pi * 1.7 * height).astype(int)
    ring = np.repeat(np.arange(len(heights)), ring_sizes)
    angle = (np.arange(len(ring)) - (np.cumsum(ring_sizes) - ring_sizes)[ring]) * (2 * np.pi / ring_sizes)[ring]
    y, angle = heights[ring].astype(np.float32), angle.astype(np.float32)
    radius = profile[ring] * (1 + 0.035 * np.sin(12 * angle + 9 * y))
    xyz = np.column_stack([0.2 + radius * np.cos(angle), y, 0.2 + radius * np.sin(angle)])
    cloud = voxels.voxelise_cloud(PointCloud(xyz * height))

    position = cloud.xyz * (1000 / height)
    x, y, z = (position - [200, 0, 200]).T
    pattern = y / 85 + 0.45 * np.sin(7 * np.arctan2(z, x)) + 0.2 * generate_smooth_noise(position, 30, rng)
    brightness = 1 + 0.05 * np.sum([generate_smooth_noise(position, size, rng) for size in (3, 9, 60)], axis=0)
    rgb = _PALETTE[np.floor(pattern).astype(int) % len(_PALETTE)] * brightness[:, None]
    return PointCloud(cloud.xyz, np.clip(rgb, 0, 255).astype(np.uint8))  # truncated: pinned scores depend on it
