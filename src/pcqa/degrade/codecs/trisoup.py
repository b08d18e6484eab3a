"""Simulating G-PCC's trisoup geometry coding: a triangle fan in each leaf node of the octree."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.degrade.codecs.recolouring import transfer_colours
from pcqa.geometry import voxels
from pcqa.io.surface import WHITE, Surface, sample_surface
from pcqa.runtime.jit import compile_kernel


def simulate_trisoup(cloud: PointCloud, _: Generator, node_log2: float, vertex_bits: float = 2) -> PointCloud:
    """Simulate G-PCC's trisoup, with one vertex on each intersected edge of nodes of side 2^node_log2."""
    if not 2 <= node_log2 <= 8:
        raise PcqaError(f"trisoup's node_log2 is {node_log2:g}; expected 2 to 8")
    side = 2 ** int(node_log2)
    source = voxels.voxelise_cloud(cloud)
    origin = np.floor(source.get_bounds()[0] / side) * side
    grid = (source.xyz - origin).astype(np.int32)
    order, _codes, starts = voxels.group_by_voxel(grid.astype(np.float64), np.full(3, -0.5), float(side))
    vertices = _compute_edge_vertices(grid, side, max(1, side >> min(8, int(vertex_bits))))
    triangles = _build_triangle_fans(grid[order], starts, vertices, side)
    if not len(triangles):
        raise PcqaError(f"is too sparse for trisoup: no node of side {side} has three intersected edges")
    uv, tint = np.zeros((len(triangles), 3, 2)), np.ones(triangles.shape, np.float32)
    surface = sample_surface([Surface(triangles + origin, uv, tint, WHITE)], 0.62)
    return transfer_colours(voxels.voxelise_cloud(PointCloud(surface.xyz)).xyz, source)


@compile_kernel
def _compute_edge_vertices(grid: np.ndarray, side: int, step: int) -> np.ndarray:
    """Return, for each lattice corner and axis, the position of the vertex along that edge, or -1."""
    shape = (grid[:, 0].max() // side + 2, grid[:, 1].max() // side + 2, grid[:, 2].max() // side + 2, 3)
    totals, counts = np.zeros(shape, np.float32), np.zeros(shape, np.uint16)
    edge = np.empty(3, np.int64)
    for i in range(len(grid)):
        for axis in range(3):
            u, v = (axis + 1) % 3, (axis + 2) % 3
            if (grid[i, u] + 1) & (side - 1) < 2 and (grid[i, v] + 1) & (side - 1) < 2:
                edge[axis] = grid[i, axis] // side
                edge[u], edge[v] = (grid[i, u] + 1) // side, (grid[i, v] + 1) // side
                totals[edge[0], edge[1], edge[2], axis] += grid[i, axis] & (side - 1)
                counts[edge[0], edge[1], edge[2], axis] += 1
    flat_totals, flat_counts = totals.reshape(-1), counts.reshape(-1)
    for i in range(len(flat_totals)):
        flat_totals[i] = ((flat_totals[i] / flat_counts[i] + 0.5) // step + 0.5) * step if flat_counts[i] else -1
    return totals


@compile_kernel
def _build_triangle_fans(grid: np.ndarray, starts: np.ndarray, vertices: np.ndarray, side: int) -> np.ndarray:
    triangles = np.empty((12 * (len(starts) - 1), 3, 3))
    polygon, edge = np.empty((12, 3)), np.empty(3, np.int64)
    count = 0
    for node in range(len(starts) - 1):
        vertex_count = 0
        for k in range(12):
            axis = k >> 2
            for a in range(3):
                edge[a] = grid[starts[node], a] // side
            edge[(axis + 1) % 3] += k >> 1 & 1
            edge[(axis + 2) % 3] += k & 1
            position = vertices[edge[0], edge[1], edge[2], axis]
            if position >= 0:
                for a in range(3):
                    polygon[vertex_count, a] = edge[a] * side - 0.5 + (position if a == axis else 0)
                vertex_count += 1
        if vertex_count < 3:
            continue
        centre = polygon[:vertex_count].sum(axis=0) / vertex_count
        offsets, normal = _sort_by_angle(polygon[:vertex_count] - centre)
        outer_vertices = offsets * (1 + (side > 4) / side) + centre  # enlarged, so that adjacent fans meet
        if vertex_count > 3 and side > 4:
            centre += normal * _compute_centroid_drift(grid[starts[node] : starts[node + 1]], centre, normal, side)
        for k in range(vertex_count):
            for a in range(3):
                triangles[count, 0, a], triangles[count, 1, a] = centre[a], outer_vertices[k, a]
                triangles[count, 2, a] = outer_vertices[(k + 1) % vertex_count, a]
            count += 1
    return triangles[:count]


@compile_kernel
def _sort_by_angle(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `offsets` sorted by angle about the axis of the fan's largest projected area, and the fan's normal."""
    max_area, best_order = -1.0, np.arange(len(offsets))
    normal = np.zeros(3)
    for axis in range(3):
        order = np.argsort(np.arctan2(offsets[:, (axis + 1) % 3], offsets[:, (axis + 2) % 3]))
        area = np.zeros(3)
        for k in range(len(order)):
            p, q = order[k], order[(k + 1) % len(order)]
            for a in range(3):
                u, v = (a + 1) % 3, (a + 2) % 3
                area[a] += offsets[p, u] * offsets[q, v] - offsets[p, v] * offsets[q, u]
        if abs(area[axis]) > max_area:
            max_area, best_order, normal = abs(area[axis]), order, area
    return offsets[best_order], normal / (np.sqrt((normal**2).sum()) + 1e-9)


@compile_kernel
def _compute_centroid_drift(points: np.ndarray, centre: np.ndarray, normal: np.ndarray, side: int) -> float:
    """Return the distance along `normal` from the fan's `centre` to the surface, quantised to quarters of `side`."""
    total, count = 0.0, 0
    for i in range(len(points)):
        x, y, z = points[i, 0] - centre[0], points[i, 1] - centre[1], points[i, 2] - centre[2]
        height = x * normal[0] + y * normal[1] + z * normal[2]
        if x * x + y * y + z * z - height * height <= 9:
            total, count = total + height, count + 1
    drift = total / max(count, 1) / (side / 4)
    return np.sign(drift) * np.floor(abs(drift) + 1 / 3) * side / 4
