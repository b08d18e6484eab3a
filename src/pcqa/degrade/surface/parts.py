"""Rigid displacements of parts of the surface."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade.fields import sample_rotation
from pcqa.degrade.partition import Partition, create_charts


def shift_blocks(cloud: PointCloud, rng: Generator, sigma: float, size: float = 64, fraction: float = 1) -> PointCloud:
    """Move `fraction` of the blocks of side `size`, with deviation `sigma` along each axis."""
    return _shift_groups(cloud, Partition(cloud.xyz, size), rng, sigma, fraction)


def shift_charts(cloud: PointCloud, rng: Generator, sigma: float, size: float = 120, fraction: float = 1) -> PointCloud:
    """Move `fraction` of the irregular charts about `size` across, with deviation `sigma` along each axis."""
    return _shift_groups(cloud, create_charts(cloud.xyz, size, rng), rng, sigma, fraction)


def shift_slices(cloud: PointCloud, rng: Generator, sigma: float, size: float = 15) -> PointCloud:
    """Move each slice of thickness `size` with deviation `sigma`, as the pose errors of a line scanner do."""
    return _shift_groups(cloud, Partition(cloud.xyz @ sample_rotation(rng) * [1, 0, 0], size), rng, sigma, 1)


def rotate_blocks(cloud: PointCloud, rng: Generator, angle: float, size: float = 64, fraction: float = 1) -> PointCloud:
    """Rotate `fraction` of the blocks of side `size` by `angle` degrees, each about a random axis."""
    from scipy.spatial.transform import Rotation

    blocks = Partition(cloud.xyz, size)
    axes = rng.normal(size=(len(blocks), 3))
    axes *= (blocks.sample_mask(fraction, rng) / np.linalg.norm(axes, axis=1))[:, None]
    changes = (Rotation.from_rotvec(np.radians(angle) * axes).as_matrix() - np.eye(3)).astype(np.float32)
    offsets = (cloud.xyz - blocks.fill_with_means(cloud.xyz)).astype(np.float32)
    return PointCloud(cloud.xyz + np.einsum("nij,nj->ni", blocks.to_points(changes), offsets), cloud.rgb)


def _shift_groups(cloud: PointCloud, groups: Partition, rng: Generator, sigma: float, fraction: float) -> PointCloud:
    shifts = rng.normal(0, sigma, (len(groups), 3)) * groups.sample_mask(fraction, rng)[:, None]
    return PointCloud(cloud.xyz + groups.to_points(shifts), cloud.rgb)
