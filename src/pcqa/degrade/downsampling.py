"""Distortions that reduce the point count."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade.fields import generate_smooth_noise, sample_rotation
from pcqa.geometry import voxels


def sample_points(cloud: PointCloud, rng: Generator, fraction: float) -> PointCloud:
    """Keep a random `fraction` of the points, as SJTU-PCQA does."""
    return cloud[np.flatnonzero(rng.random(len(cloud), np.float32) < fraction)]


def merge_points(cloud: PointCloud, _: Generator, voxel_size: float) -> PointCloud:
    """Replace the points of each voxel by their mean. WPC's level N has a `voxel_size` of 1000 / 2^N."""
    return voxels.merge_voxels(cloud, voxel_size, cloud.get_bounds()[0])


def quantise_points(cloud: PointCloud, _: Generator, voxel_size: float = 1) -> PointCloud:
    """Round the coordinates to multiples of `voxel_size`, and merge duplicate points."""
    return voxels.voxelise_cloud(cloud, voxel_size)


def prune_octree(cloud: PointCloud, _: Generator, fraction: float) -> PointCloud:
    """Snap to the grid that keeps about `fraction` of the points: SJTU-PCQA's octree pruning."""
    low, high = np.log(0.05), np.log(1000)
    origin = cloud.get_bounds()[0]
    for _step in range(10):
        voxel_size = np.exp((low + high) / 2)
        corner = (np.floor(origin / voxel_size) - 0.5) * voxel_size
        count = len(voxels.group_by_voxel(cloud.xyz, corner, voxel_size)[2]) - 1
        low, high = (np.log(voxel_size), high) if count > fraction * len(cloud) else (low, np.log(voxel_size))
    return voxels.voxelise_cloud(cloud, voxel_size)


def simulate_scan(cloud: PointCloud, rng: Generator, spacing: float, view_count: float = 2) -> PointCloud:
    """Keep the points hit by parallel rays `spacing` apart from `view_count` directions, as a range scanner does."""
    view_count = max(1, int(view_count))
    selected_rows = [np.zeros(0, np.intp)]
    for _ in range(view_count):
        # Each view sees half the area on average, and the rays pass through every layer.
        spacings = spacing * np.sqrt(view_count / 2) * np.exp(np.array([1, -1]) * rng.uniform(0, 0.3))
        projected = cloud.xyz @ (sample_rotation(rng) / [*spacings, 2 * spacing])
        squared_distances = (((projected[:, :2] - np.rint(projected[:, :2])) * spacings) ** 2).sum(axis=1)
        rows = np.flatnonzero(squared_distances < 0.5)
        if not len(rows):
            continue
        rows = rows[np.argsort(squared_distances[rows], kind="stable")]
        order, _codes, starts = voxels.group_by_voxel(projected[rows], np.floor(projected.min(axis=0)) - 0.5, 1.0)
        selected_rows.append(rows[order[starts[:-1]]])
    return cloud[np.unique(np.concatenate(selected_rows))]


def vary_density(cloud: PointCloud, rng: Generator, fraction: float) -> PointCloud:
    """Vary the density smoothly between 1 and `fraction` of the original."""
    exponent = np.clip(0.5 + 0.4 * generate_smooth_noise(cloud.xyz, 400, rng), 0, 1)
    return cloud[np.flatnonzero(rng.random(len(cloud)) < fraction**exponent)]
