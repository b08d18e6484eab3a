"""Losing geometric detail, and interpolating points after it is lost."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import round_to_uint8
from pcqa.degrade.fields import sample_rotation
from pcqa.degrade.orientation import estimate_coarse_normals, project_on_normals
from pcqa.degrade.partition import create_charts
from pcqa.degrade.smoothing import smooth_values
from pcqa.geometry.neighbours import KDTree
from pcqa.runtime.jit import compile_kernel

_NEIGHBOUR_COUNT = 9


def smooth_surface(cloud: PointCloud, _: Generator, sigma: float) -> PointCloud:
    """Move each point to the mean of its neighbourhood of deviation `sigma`, which also shrinks thin parts."""
    return PointCloud(smooth_values(cloud.xyz, cloud.xyz, sigma), cloud.rgb)


def flatten_charts(cloud: PointCloud, rng: Generator, size: float) -> PointCloud:
    """Project each chart about `size` across on its least-squares plane, as a coarse mesh does."""
    charts = create_charts(cloud.xyz, size, rng)
    offsets = (cloud.xyz - charts.fill_with_means(cloud.xyz)).astype(np.float32)
    covariances = np.stack([charts.compute_means(offsets * offsets[:, [axis]]) for axis in range(3)], axis=1)
    normals = np.linalg.eigh(covariances)[1][..., 0].astype(np.float32)
    return PointCloud(cloud.xyz - project_on_normals(offsets, charts.to_points(normals)), cloud.rgb)


def quantise_depth(cloud: PointCloud, rng: Generator, spacing: float) -> PointCloud:
    """Round the depth along one direction to multiples of `spacing`, which leaves terraces."""
    direction = sample_rotation(rng)[0]
    depths = cloud.xyz @ direction
    return PointCloud(cloud.xyz + (np.rint(depths / spacing) * spacing - depths)[:, None] * direction, cloud.rgb)


def cubify_surface(cloud: PointCloud, _: Generator, size: float) -> PointCloud:
    """Move each point to the nearest face of a grid of cubes of side `size`: a dense, blocky surface."""
    shifts = (np.rint(cloud.xyz / size) * size - cloud.xyz).astype(np.float32)
    axes = np.abs(estimate_coarse_normals(cloud.xyz)).argmax(axis=1)
    return PointCloud(cloud.xyz + shifts * (axes[:, None] == np.arange(3)), cloud.rgb)


def clump_points(cloud: PointCloud, rng: Generator, fraction: float, size: float = 8) -> PointCloud:
    """Move each point `fraction` of the way to the centroid of its chart, as learned decoders do."""
    centroids = create_charts(cloud.xyz, size, rng).fill_with_means(cloud.xyz)
    return PointCloud(cloud.xyz + fraction * (centroids - cloud.xyz), cloud.rgb)


def upsample_points(cloud: PointCloud, rng: Generator, factor: float) -> PointCloud:
    """Multiply the point count by `factor`, interpolating positions and colours between neighbours."""
    tree = KDTree.from_points(cloud.xyz)
    neighbours = tree.order.take(tree.query_nearest(tree, _NEIGHBOUR_COUNT)[0])
    count = round((factor - 1) * len(cloud))
    corners, weights = _sample_triangles(neighbours, rng.random((count, 4), np.float32))
    xyz = _append_interpolated(cloud.xyz, corners, weights)
    if cloud.rgb is None:
        return PointCloud(xyz)
    return PointCloud(xyz, round_to_uint8(_append_interpolated(cloud.rgb.astype(np.float32), corners, weights)))


def splat_points(cloud: PointCloud, rng: Generator, factor: float, size: float = 4) -> PointCloud:
    """Replace each point by about `factor` points of its colour, on a tangent disc of diameter `size`."""
    normals, count = estimate_coarse_normals(cloud.xyz), round(factor)
    u = np.cross(normals, sample_rotation(rng)[0])
    u /= np.linalg.norm(u, axis=1, keepdims=True) + 1e-12
    indices = np.arange(count)
    spiral = size / 2 * np.sqrt(indices / count) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * indices)
    offsets = np.column_stack([spiral.real, spiral.imag]) @ np.stack([u, np.cross(normals, u)], axis=1)
    rgb = None if cloud.rgb is None else cloud.rgb.repeat(count, axis=0)
    return PointCloud((cloud.xyz[:, None] + offsets).reshape(-1, 3), rgb)


@compile_kernel
def _sample_triangles(neighbours: np.ndarray, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return triangles of a point and two of its `neighbours`, and uniform barycentric weights, from `uniform`."""
    corners, weights = np.empty((len(uniform), 3), np.int32), np.empty((len(uniform), 3), np.float32)
    last = neighbours.shape[1] - 1
    for i in range(len(uniform)):
        row = i * len(neighbours) // len(uniform)
        corners[i, 0] = neighbours[row, 0]
        for k in range(2):
            corners[i, k + 1] = neighbours[row, min(1 + int(uniform[i, k] * last), last)]
        low, high = min(uniform[i, 2], uniform[i, 3]), max(uniform[i, 2], uniform[i, 3])
        weights[i, 0], weights[i, 1], weights[i, 2] = low, high - low, 1 - high
    return corners, weights


@compile_kernel
def _append_interpolated(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    result = np.empty((len(values) + len(corners), 3), values.dtype)
    for column in range(3):
        for i in range(len(values)):
            result[i, column] = values[i, column]
    for i in range(len(corners)):
        for column in range(3):
            first = values[corners[i, 0], column]
            second, third = values[corners[i, 1], column] - first, values[corners[i, 2], column] - first
            result[len(values) + i, column] = first + weights[i, 1] * second + weights[i, 2] * third
    return result
