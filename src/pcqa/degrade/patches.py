"""Confining a step to random patches of the surface."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import round_to_uint8
from pcqa.degrade.fields import generate_smooth_noise
from pcqa.degrade.partition import Partition

_AREA_BLOCK_SIZE = 12
_CORE_FRACTION = 0.75
"""The fraction of the patches' area in which a step has its full strength."""


def compute_patch_weights(xyz: np.ndarray, fraction: float, rng: Generator) -> np.ndarray:
    """Return weights that are positive on `fraction` of the surface, and rise to 1 away from the patches' borders."""
    field = generate_smooth_noise(xyz, rng.uniform(100, 300), rng)
    # Area is measured in blocks, so that the patches stay the same after a step has changed their density.
    block_values = Partition(xyz, _AREA_BLOCK_SIZE).compute_means(field[:, None])
    core, border = np.quantile(block_values, [_CORE_FRACTION * fraction, fraction])
    return np.clip((border - field) / max(border - core, 1e-9), 0, 1).astype(np.float32)


def blend_clouds(cloud: PointCloud, distorted: PointCloud, weights: np.ndarray) -> PointCloud:
    """Interpolate from each point of `cloud` to the same row of `distorted`, by its weight."""
    xyz, rgb = cloud.xyz, cloud.rgb
    if not np.may_share_memory(xyz, distorted.xyz):
        xyz = xyz + weights[:, None] * (distorted.xyz - xyz)
    if rgb is not None and distorted.rgb is not None and not np.may_share_memory(rgb, distorted.rgb):
        rgb = round_to_uint8(rgb + weights[:, None] * (distorted.rgb.astype(np.float32) - rgb))
    return PointCloud(xyz, rgb)


def replace_points(cloud: PointCloud, mask: np.ndarray, distort: Callable[[PointCloud], PointCloud]) -> PointCloud:
    """Return the points outside `mask`, followed by the result of `distort` on those inside it."""
    if not mask.any():
        return cloud
    outside, inside = cloud[np.flatnonzero(~mask)], distort(cloud[np.flatnonzero(mask)])
    rgb = None if outside.rgb is None or inside.rgb is None else np.concatenate([outside.rgb, inside.rgb])
    return PointCloud(np.concatenate([outside.xyz, inside.xyz]), rgb)
