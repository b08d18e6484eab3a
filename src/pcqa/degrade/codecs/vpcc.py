"""Simulating V-PCC: patches are packed into a depth image and a colour image, which HEVC compresses."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import convert_to_rgb, convert_to_ycbcr
from pcqa.degrade.codecs import video
from pcqa.geometry import voxels
from pcqa.geometry.pca import decompose_covariance
from pcqa.runtime.jit import compile_kernel

_SEGMENT_VOXEL_SIZE = 8
_DEPTH_RANGE = 248
_THICKNESS = 4
_OCCUPANCY_BLOCK = 4
_PACKING_BLOCK = 16
_ATLAS_WIDTH = 1280
_MIN_PATCH_POINTS = 16


@dataclass
class _Patch:
    axes: np.ndarray
    """The cloud's axes that serve as row, column and depth."""
    corner: np.ndarray
    layers: np.ndarray
    """uint8 (rows, columns, 5): occupancy, depth, Y, Cb, Cr."""
    region: tuple[slice, slice] = (slice(0), slice(0))
    """The patch's rows and columns in the atlas."""


def simulate_vpcc(cloud: PointCloud, _: Generator, geometry_qp: float, colour_qp: float) -> PointCloud:
    """Simulate V-PCC, compressing depth and colour with HEVC at `geometry_qp` and `colour_qp` (0 to 51)."""
    source = voxels.voxelise_cloud(cloud)
    patches = _generate_patches(source)
    atlas = _pack_patches(patches)
    occupied = atlas[..., 0] > 0
    padded = video.pad_image(atlas[..., 1:], occupied)
    neutral_chroma = np.full_like(padded[..., :2], 128)
    depth = video.compress_image(np.dstack([padded[..., 0], neutral_chroma]), int(geometry_qp))[..., 0]
    colour = padded[..., 1:] if source.rgb is None else video.compress_image(padded[..., 1:], int(colour_qp))
    blocks = occupied.reshape(-1, _OCCUPANCY_BLOCK, occupied.shape[1] // _OCCUPANCY_BLOCK, _OCCUPANCY_BLOCK)
    occupied = blocks.any(axis=(1, 3)).repeat(_OCCUPANCY_BLOCK, 0).repeat(_OCCUPANCY_BLOCK, 1)

    positions, colours = [], []
    for patch in patches:
        mask = occupied[patch.region]
        local = np.column_stack([*np.nonzero(mask), depth[patch.region][mask]]) + patch.corner
        positions.append(local[:, np.argsort(patch.axes)])
        colours.append(colour[patch.region][mask])
    rgb = None if source.rgb is None else convert_to_rgb(np.concatenate(colours))
    return voxels.voxelise_cloud(PointCloud(np.concatenate(positions), rgb))


def _generate_patches(source: PointCloud) -> list[_Patch]:
    """Split the surface into connected segments that face one axis, and project each along that axis."""
    grid = source.xyz.astype(np.int32)
    colours = np.zeros(grid.shape, np.uint8) if source.rgb is None else convert_to_ycbcr(source.rgb)
    patches: list[_Patch] = []
    for _ in range(4):  # points that one pass occludes go into the next pass's patches
        occluded = [np.zeros(0, np.int64)]
        for axis, rows in _split_surface(grid):
            if len(rows) < _MIN_PATCH_POINTS and patches:
                continue
            axes = (axis + np.array([1, 2, 0])) % 3
            local = grid[rows][:, axes]
            corner = np.array([column.min() for column in local.T])
            layers, is_occluded = _project_patch(local - corner, colours[rows])
            patches.append(_Patch(axes, corner, layers))
            occluded.append(rows[is_occluded])
        remaining = np.concatenate(occluded)
        if len(remaining) < _MIN_PATCH_POINTS:
            break
        grid, colours = grid[remaining], colours[remaining]
    return patches


def _split_surface(grid: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Return the projection axis and the rows of each connected segment."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    xyz = grid.astype(np.float64)
    order, _, starts = voxels.group_by_voxel(xyz, np.full(3, grid.min() - 0.5), float(_SEGMENT_VOXEL_SIZE))
    centres = voxels.average_groups(xyz, order, starts)
    tree = KDTree(centres)  # not `geometry.neighbours`: it breaks ties differently, which changes the output
    neighbours = tree.query(centres, range(1, min(13, len(centres)) + 1))[1]
    neighbourhoods = centres[neighbours]
    normals = decompose_covariance(neighbourhoods - neighbourhoods.mean(axis=1, keepdims=True))[1][..., 0]
    axes = np.abs(normals)[neighbours].sum(axis=1).argmax(axis=1)
    slabs = (grid[order[starts[:-1]], axes] - grid.min()) // _DEPTH_RANGE
    pairs = tree.query_pairs(1.5 * _SEGMENT_VOXEL_SIZE, output_type="ndarray")
    classes = slabs * 3 + axes
    pairs = pairs[classes[pairs[:, 0]] == classes[pairs[:, 1]]]
    adjacency = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(centres),) * 2)
    labels = connected_components(adjacency, directed=False)[1]
    point_labels = np.repeat(labels, np.diff(starts))
    groups = np.split(order[np.argsort(point_labels, kind="stable")], np.cumsum(np.bincount(point_labels))[:-1])
    return list(zip(axes[np.unique(labels, return_index=True)[1]], groups, strict=True))


@compile_kernel
def _project_patch(local: np.ndarray, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a patch's layers, and the mask of the points that are occluded in them."""
    rows = (local[:, 0].max() // _PACKING_BLOCK + 1) * _PACKING_BLOCK
    columns = (local[:, 1].max() // _PACKING_BLOCK + 1) * _PACKING_BLOCK
    layers = np.zeros((rows, columns, 5), np.uint8)
    for i in range(len(local)):
        row, column, depth = local[i]
        if not layers[row, column, 0] or depth < layers[row, column, 1]:
            layers[row, column, 0], layers[row, column, 1] = 1, depth
            for channel in range(3):
                layers[row, column, 2 + channel] = colours[i, channel]
    is_occluded = np.empty(len(local), np.bool_)
    for i in range(len(local)):
        is_occluded[i] = local[i, 2] > layers[local[i, 0], local[i, 1], 1] + _THICKNESS
    return layers, is_occluded


def _pack_patches(patches: list[_Patch]) -> np.ndarray:
    """Return the atlas, with the patches shelf-packed in order of decreasing height."""
    width = max(_ATLAS_WIDTH, *(patch.layers.shape[1] for patch in patches))
    top = bottom = left = 0
    for patch in sorted(patches, key=lambda patch: -len(patch.layers)):
        rows, columns = patch.layers.shape[:2]
        if left + columns > width:
            top, left = bottom, 0
        patch.region = slice(top, top + rows), slice(left, left + columns)
        left, bottom = left + columns, max(bottom, top + rows)
    atlas = np.zeros((-(-bottom // 64) * 64, -(-width // 64) * 64, 5), np.uint8)
    for patch in patches:
        atlas[patch.region] = patch.layers
    return atlas
