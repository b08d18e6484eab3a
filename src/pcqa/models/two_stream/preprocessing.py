"""Sampling the patches of each slice."""

import math

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.geometry.normalisation import get_normalised_cloud
from pcqa.geometry.pca import decompose_covariance
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs
from pcqa.models.two_stream.config import TwoStreamConfig
from pcqa.models.two_stream.patches import build_grid, downsample_grid, extract_patches, select_centroids
from pcqa.render.camera import get_upright_rotation

_POINTS_PER_SLICE = 50_000
_OBLIQUE_DIRECTION = np.array([0.3737, 0.8419, 0.3893], np.float32)  # not aligned with any voxel grid


def preprocess_cloud(context: MetricContext, config: TwoStreamConfig, _model: Model | None) -> ModelInputs:
    """Return `xyz` (float16 pixels) and `rgb` (uint8) as (slices, draws, spacings, patches, points, 3).

    `coloured` is 0 for a cloud without colour, whose `rgb` is all zeros.
    """
    cloud = context.distorted.get_or_compute(get_normalised_cloud)
    rotation = get_upright_rotation(context.options.up)
    sides = np.abs(rotation) @ cloud.extent
    # Equal sides must not swap through rounding.
    slice_axis = 1 if config.cut == "horizontal" else 2 if sides[2] > 1.001 * sides[0] else 0
    rotation = np.roll(rotation, -slice_axis, axis=0)
    rgb = np.zeros(cloud.xyz.shape, np.uint8) if cloud.rgb is None else cloud.rgb
    grid = build_grid(cloud.xyz @ rotation.T.astype(np.float32), rgb, np.abs(rotation) @ cloud.extent)
    slice_count = min(max(math.ceil(len(rgb) / _POINTS_PER_SLICE), 8), config.most_slices)
    voxels = select_centroids(grid, slice_count, config.draws * config.patches)
    voxels = voxels.reshape(slice_count, config.draws, config.patches)
    patches = [extract_patches(downsample_grid(grid, s) if s else grid, voxels, config.points) for s in config.spacings]
    xyz, colours = (np.stack(arrays, axis=2) for arrays in zip(*patches, strict=True))
    xyz = align_patches(xyz) if config.align else np.roll(xyz, slice_axis, axis=-1)
    return {"xyz": xyz.astype(np.float16), "rgb": colours, "coloured": np.array([cloud.rgb is not None], np.uint8)}


def align_patches(xyz: np.ndarray) -> np.ndarray:
    """Centre each patch of (..., points, 3) on its mean, and rotate its normal onto y."""
    xyz = xyz - xyz.mean(axis=-2, keepdims=True)
    normal = decompose_covariance(xyz)[1][..., 0]
    normal = np.where((normal @ _OBLIQUE_DIRECTION)[..., None] < 0, -normal, normal)
    tangent = np.cross(normal, _OBLIQUE_DIRECTION)
    tangent /= np.maximum(np.linalg.norm(tangent, axis=-1, keepdims=True), 1e-12)
    return xyz @ np.stack([tangent, normal, np.cross(tangent, normal)], axis=-1)
