"""Transformations that preserve quality. Training on them makes a model invariant to them."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import round_to_uint8
from pcqa.degrade.capture import append_copies
from pcqa.degrade.fields import generate_smooth_noise, generate_smooth_shifts, sample_rotation
from pcqa.degrade.noise import shift_colours
from pcqa.geometry import voxels


def rotate_cloud(cloud: PointCloud, rng: Generator) -> PointCloud:
    """Apply a random rotation about the centre of the bounding box."""
    centre = np.mean(cloud.get_bounds(), axis=0)
    rotation = sample_rotation(rng)
    return PointCloud(cloud.xyz @ rotation + (centre - centre @ rotation), cloud.rgb)


def add_jitter(cloud: PointCloud, rng: Generator, max_offset: float = 0.4) -> PointCloud:
    """Move each point off the grid, by at most `max_offset` along each axis."""
    return PointCloud(cloud.xyz + (rng.random(cloud.xyz.shape, np.float32) * 2 - 1) * max_offset, cloud.rgb)


def pad_points(cloud: PointCloud, rng: Generator, factor: float, sigma: float = 0.3) -> PointCloud:
    """Multiply the point count by `factor`, with copies offset by Gaussian noise of deviation `sigma`."""
    rows = np.arange(max(0, round((factor - 1) * len(cloud)))) % len(cloud)
    return append_copies(cloud, rows, cloud.xyz[rows] + rng.standard_normal((len(rows), 3), np.float32) * sigma)


def remove_colour(cloud: PointCloud, _: Generator) -> PointCloud:
    """Remove the colours."""
    return PointCloud(cloud.xyz)


def permute_channels(cloud: PointCloud, rng: Generator, contrast: float = 1) -> PointCloud:
    """Permute the colour channels at random, and scale the contrast by `contrast`."""
    assert cloud.rgb is not None
    mean = cloud.rgb.mean()
    lookup_table = round_to_uint8(mean + contrast * (np.arange(256) - mean))
    return PointCloud(cloud.xyz, lookup_table[cloud.rgb[:, rng.permutation(3)]])


def add_grain(cloud: PointCloud, rng: Generator, sigma: float, size: float = 2.5) -> PointCloud:
    """Add the fine brightness texture of photographed material, which a mesh's magnified texture lacks."""
    strength = np.clip(1 + 0.6 * generate_smooth_noise(cloud.xyz, 150, rng), 0.1, None)
    texture = generate_smooth_noise(cloud.xyz, size, rng) + generate_smooth_noise(cloud.xyz, 3 * size, rng)
    return shift_colours(cloud, (sigma * strength * texture)[:, None])


def add_relief(cloud: PointCloud, rng: Generator, slope: float, size: float = 25) -> PointCloud:
    """Add the smooth displacement of a real surface, which a mesh's flat triangles lack."""
    strength = np.clip(0.7 + generate_smooth_noise(cloud.xyz, 200, rng), 0, 2)
    displacement = generate_smooth_shifts(cloud.xyz, size, rng) * strength[:, None]
    return PointCloud(cloud.xyz + displacement * (slope * size / 2), cloud.rgb)


def voxelise_surface(cloud: PointCloud, rng: Generator, min_area: float = 0.3) -> PointCloud:
    """Voxelise, omitting voxels with less than about `min_area` of surface. Real scans are voxelised this thinly."""
    means = voxels.merge_voxels(cloud, 1.0, np.floor(cloud.get_bounds()[0]) - 0.5)
    centres = np.floor(means.xyz + 0.5)
    # The nearer a voxel's mean is to two of its faces, the less surface area it contains.
    x, y, z = (1 - 2 * np.abs(means.xyz - centres)).astype(np.float32).T
    area = np.maximum(np.maximum(x * y, y * z), x * z)
    return PointCloud(centres, means.rgb)[np.flatnonzero(area >= min_area * rng.uniform(0.3, 1.7, len(x)))]


def crop_cloud(cloud: PointCloud, rng: Generator, fraction: float = 0.6) -> PointCloud:
    """Crop two sides and both ends, keeping about `fraction` of the points. A scan's open boundary is not a hole."""
    low, high = cloud.get_bounds()
    long_axis = int(np.argmax(high - low))
    direction = rng.normal(size=3) * (np.arange(3) != long_axis)
    depth = cloud.xyz @ (direction / np.linalg.norm(direction))
    depth += rng.uniform(0, 12) * generate_smooth_noise(cloud.xyz, 250, rng)
    start = rng.uniform(0, 1 - fraction)
    min_depth, max_depth = np.quantile(depth, [start, start + fraction])
    inset = np.minimum(cloud.xyz[:, long_axis] - low[long_axis], high[long_axis] - cloud.xyz[:, long_axis])
    min_inset = rng.uniform(0, 0.02) * (high - low).max()
    return cloud[np.flatnonzero((depth >= min_depth) & (depth <= max_depth) & (inset >= min_inset))]


def select_excerpt(cloud: PointCloud, rng: Generator, thousands: float = 100) -> PointCloud:
    """Keep `thousands` thousand points in three regions. Two are an object length apart, which keeps the scale."""
    candidates = cloud.xyz[rng.choice(len(cloud), 1000)]
    distances = np.linalg.norm(candidates[:, None] - candidates, axis=2)
    length = np.ptp(candidates, axis=0).max() * rng.uniform(0.88, 1.03)
    mismatch = np.abs(distances - length) + rng.uniform(0, 20, distances.shape)
    first, last = np.unravel_index(np.argmin(mismatch), distances.shape)
    middle = np.argmin(np.maximum(distances[first], distances[last]) + rng.uniform(0, 250, len(candidates)))
    offsets, axis = cloud.xyz - candidates[first], candidates[last] - candidates[first]
    between = np.flatnonzero(np.abs(offsets @ axis - axis @ axis / 2) <= axis @ axis / 2)
    xyz, centres = cloud.xyz[between], candidates[[first, middle, last]]
    squared_distances = (np.sum(centres**2, axis=1)[:, None] - 2 * centres @ xyz.T).min(axis=0) + np.sum(xyz**2, axis=1)
    return cloud[between[squared_distances <= np.quantile(squared_distances, min(1000 * thousands / len(xyz), 1))]]
