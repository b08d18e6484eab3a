"""The native model's features: statistics around each anchor, at six multiples of the local spacing.

The first level holds the anchor's 32 nearest points. Each further level doubles the radius and holds voxel means.
Lengths are relative to the radius, so no feature depends on the unit, the extent or the absolute density.
"""

import numpy as np

from pcqa.core.colour import YCBCR_MATRIX
from pcqa.geometry.kdtree.nodes import CHILD, HIGH, LEAF_SIZE, LOW, MAX_DEPTH, START, STOP, Nodes
from pcqa.geometry.neighbours import KDTree
from pcqa.models.default.local_statistics import SHAPE_FEATURES, compute_statistics
from pcqa.models.default.pyramid import MAX_NEIGHBOURS
from pcqa.models.native.indexing import IndexedCloud
from pcqa.models.native.layering import LAYERING_FEATURE_COUNT, describe_layers, fit_normal
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.threads import map_chunks

LEVEL_COUNT = 6
NEIGHBOUR_COUNT = 32
_COLOUR_LEVEL_COUNT = 3
_DISTANCE_RANKS = [1, 2, 4, 8, 16]
_RADIUS_PIXELS = 8.0
"""The radius that every level has in `compute_statistics`."""
_VOXELS_PER_RADIUS = 3
_GRID_SIDE = 2 * _VOXELS_PER_RADIUS + 1
_MAX_SAMPLES = 16384
_ANCHORS_PER_CHUNK = 256
_VOLUME_LEVEL, _MIN_VOLUME_GROWTH = 2, 1.0
"""At this level, the log of the point count relative to a plane's is 0 on a surface and 1.39 in a volume."""


def find_neighbour_distances(tree: KDTree, rows: np.ndarray, count: int) -> np.ndarray:
    """Return the distances from each of `rows` to itself and its `count` nearest points, or to all if fewer exist."""
    return np.sqrt(tree.query_points(tree.xyz[rows], count + 1)[1])


def find_volume_anchors(shape: np.ndarray) -> np.ndarray:
    """Return whether the points fill the space around each anchor. A few do in dense foliage."""
    return shape[:, LEVEL_COUNT * len(SHAPE_FEATURES) + _VOLUME_LEVEL * LAYERING_FEATURE_COUNT] > _MIN_VOLUME_GROWTH


def describe_anchors(cloud: IndexedCloud, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shape and the colour features: a float16 row for each of the tree's `rows`."""
    distances = find_neighbour_distances(cloud.tree, rows, NEIGHBOUR_COUNT)
    # Just inside the last neighbour, so that equidistant points are dropped together.
    radii, centres, node_means = np.maximum(0.999 * distances[:, -1], 1e-30), cloud.tree.xyz[rows], cloud.node_means

    def describe_chunk(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        neighbours = np.zeros((stop - start, LEVEL_COUNT, 7, MAX_NEIGHBOURS), np.float32)
        counts = np.zeros(neighbours.shape[:2], np.int64)
        layering = np.zeros((*counts.shape, LAYERING_FEATURE_COUNT), np.float32)
        anchors = np.column_stack([centres[start:stop], radii[start:stop]])
        _gather_levels(cloud.tree.nodes, node_means, cloud.rgb, anchors, neighbours, counts, layering)
        neighbours[:, :, 3:6] = YCBCR_MATRIX.astype(np.float32) @ neighbours[:, :, 3:6]
        shape, colour = compute_statistics(neighbours, counts, np.full(LEVEL_COUNT, _RADIUS_PIXELS, np.float32))
        colour = colour[:, : colour.shape[1] * _COLOUR_LEVEL_COUNT // LEVEL_COUNT]
        return np.hstack([shape, layering.reshape(len(shape), -1)]), colour

    shape, colour = map(np.vstack, zip(*map_chunks(describe_chunk, len(rows), _ANCHORS_PER_CHUNK), strict=True))
    relative_distances = distances.take(_DISTANCE_RANKS, axis=1, mode="clip") / radii[:, None]
    return np.hstack([shape, relative_distances]).astype(np.float16), colour.astype(np.float16)


@compile_kernel(fastmath=True)
def _gather_levels(
    nodes: Nodes,
    node_means: np.ndarray,
    rgb: np.ndarray,
    anchors: np.ndarray,
    neighbours: np.ndarray,
    counts: np.ndarray,
    layering: np.ndarray,
) -> None:
    """Fill the last three arguments for `anchors` (n, 4), which holds each position and first radius."""
    samples, stack = np.empty((_MAX_SAMPLES, 7), np.float32), np.empty(MAX_DEPTH, np.int32)
    voxels, normal = np.empty((_GRID_SIDE**3, 7), np.float32), np.empty(3)
    for index in range(len(anchors)):
        for level in range(LEVEL_COUNT):
            radius = anchors[index, 3] * 2**level
            max_node_size = radius / _VOXELS_PER_RADIUS if level > 1 else 0.0
            count = _collect_samples(nodes, node_means, rgb, anchors[index], radius, max_node_size, stack, samples)
            # Coarse levels use the previous level's normal, which a second layer has not tilted.
            if level < 2:
                fit_normal(samples[:count], normal)
            describe_layers(samples[:count], normal, NEIGHBOUR_COUNT * 4**level, layering[index, level])
            if level >= 2:
                fit_normal(samples[:count], normal)
            points = _merge_samples(samples[:count], voxels) if level else samples[: min(count, MAX_NEIGHBOURS)]
            counts[index, level] = len(points)
            for i in range(len(points)):
                for column in range(7):
                    neighbours[index, level, column, i] = points[i, column] * (_RADIUS_PIXELS if column < 3 else 1)


@compile_kernel(fastmath=True)
def _collect_samples(
    nodes: Nodes,
    node_means: np.ndarray,
    rgb: np.ndarray,
    centre: np.ndarray,
    radius: float,
    max_node_size: float,
    stack: np.ndarray,
    samples: np.ndarray,
) -> int:
    """Write the points within `radius` to `samples`, and return their number. A small node counts as one point.

    The columns are the offset from `centre` as a fraction of `radius`, the colour, and the number of input points.
    """
    xyz, boxes, links = nodes
    stack[0], top, count = 0, 1, 0
    scale = 1 / radius
    while top and count < len(samples) - LEAF_SIZE:
        top -= 1
        node, squared_gap, squared_size = stack[top], 0.0, 0.0
        for axis in range(3):
            low, high = boxes[node, LOW + axis], boxes[node, HIGH + axis]
            squared_gap += max(low - centre[axis], centre[axis] - high, 0.0) ** 2
            squared_size += (high - low) ** 2
        if squared_gap >= radius * radius:
            continue
        if squared_size < max_node_size * max_node_size:
            for axis in range(3):
                samples[count, axis] = (node_means[node, axis] - centre[axis]) * scale
                samples[count, 3 + axis] = node_means[node, 3 + axis]
            samples[count, 6] = links[node, STOP] - links[node, START]
            count += samples[count, 0] ** 2 + samples[count, 1] ** 2 + samples[count, 2] ** 2 < 1
        elif links[node, CHILD]:
            stack[top], stack[top + 1] = links[node, CHILD], links[node, CHILD] + 1
            top += 2
        else:
            for row in range(links[node, START], min(links[node, STOP], links[node, START] + LEAF_SIZE)):
                x, y, z = xyz[0, row] - centre[0], xyz[1, row] - centre[1], xyz[2, row] - centre[2]
                samples[count, 0], samples[count, 1], samples[count, 2] = x * scale, y * scale, z * scale
                samples[count, 3], samples[count, 4], samples[count, 5] = rgb[row, 0], rgb[row, 1], rgb[row, 2]
                samples[count, 6] = 1
                count += x * x + y * y + z * z < radius * radius
    return count


@compile_kernel(fastmath=True)
def _merge_samples(samples: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """Return the means of the occupied voxels nearest the centre, as a view of `voxels`."""
    voxels[:] = 0
    for i in range(len(samples)):
        voxel = 0
        for axis in range(3):
            voxel = voxel * _GRID_SIDE + int(samples[i, axis] * _VOXELS_PER_RADIUS + _GRID_SIDE / 2)
        for column in range(6):
            voxels[voxel, column] += samples[i, column] * samples[i, 6]
        voxels[voxel, 6] += samples[i, 6]
    count = 0
    for voxel in range(len(voxels)):
        weight = voxels[voxel, 6]
        if weight:
            for column in range(6):
                voxels[count, column] = voxels[voxel, column] / weight
            voxels[count, 6] = weight
            count += 1
    squared_radius = 1.0
    while count > MAX_NEIGHBOURS:
        squared_radius *= 0.9
        previous_count = count
        count = 0
        for voxel in range(previous_count):
            for column in range(7):
                voxels[count, column] = voxels[voxel, column]
            count += voxels[count, 0] ** 2 + voxels[count, 1] ** 2 + voxels[count, 2] ** 2 < squared_radius
    return voxels[:count]
