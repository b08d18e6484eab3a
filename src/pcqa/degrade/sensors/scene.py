"""Triangles that sensors scan, and ray casting against them."""

from dataclasses import dataclass

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.degrade.sensors.scan import Scan
from pcqa.geometry.neighbours import KDTree
from pcqa.geometry.normals import estimate_normals
from pcqa.io.surface import Sampler, Surface, sample_texels
from pcqa.runtime.jit import compile_kernel

_MIN_DEPTH = 1e-9
_SPLAT_NEIGHBOUR_COUNT = 6


@dataclass(frozen=True)
class Scene:
    surfaces: list[Surface]
    foliage_count: int = 0
    """The number of leading `surfaces` that are leaves."""

    def cast_rays(self, origin: np.ndarray, directions: np.ndarray) -> tuple[Scan, np.ndarray]:
        """Return the first hit of each ray from `origin`, and the indices of the rays that hit."""
        hits = np.zeros((len(directions), 5))  # the distance, two barycentric weights, the surface and the triangle
        hits[:, 0] = np.inf
        axes = np.abs(directions).argmax(axis=1)
        cube_faces = 2 * axes + (directions[np.arange(len(axes)), axes] < 0)
        for cube_face in np.flatnonzero(np.bincount(cube_faces)).tolist():
            rays = np.flatnonzero(cube_faces == cube_face)
            axis, sign = cube_face // 2, 1.0 - 2 * (cube_face % 2)
            image = directions[rays][:, [(axis + 1) % 3, (axis + 2) % 3]] / (sign * directions[rays, axis, None])
            # Sorting the rays into a grid on the cube's face lets each triangle test only those behind it.
            low, high, side = image.min(axis=0), image.max(axis=0) + 1e-9, int(np.sqrt(len(rays))) + 1
            cells = ((image - low) / (high - low) * side).astype(np.int64) @ [side, 1]
            starts = np.append(0, np.cumsum(np.bincount(cells, minlength=side * side)))
            grid = axis, sign, np.array([low, high]), side, starts, rays[np.argsort(cells)]
            for index, surface in enumerate(self.surfaces):
                _intersect_triangles(np.ascontiguousarray(surface.corners), index, origin, directions, grid, hits)
        rays = np.flatnonzero(np.isfinite(hits[:, 0]))
        surfaces, triangles = hits[rays, 3:].astype(np.intp).T
        return self._create_scan(surfaces, triangles, hits[rays, 1:3]), rays

    def sample_points(self, count: int, rng: np.random.Generator) -> Scan:
        """Return `count` independent points, uniform by area, whether visible or not."""
        areas = [surface.compute_areas() for surface in self.surfaces]
        all_areas, starts = np.concatenate(areas), np.cumsum([0, *map(len, areas)])
        triangles = np.repeat(np.arange(len(all_areas)), rng.multinomial(count, all_areas / all_areas.sum()))
        surfaces, weights = np.searchsorted(starts, triangles, "right") - 1, rng.random((count, 2))
        weights = np.where(weights.sum(axis=1, keepdims=True) > 1, 1 - weights, weights)
        return self._create_scan(surfaces, triangles - starts[surfaces], weights)

    def _create_scan(self, surfaces: np.ndarray, triangles: np.ndarray, weights: np.ndarray) -> Scan:
        xyz, normals, uv = np.empty((len(weights), 3)), np.zeros((len(weights), 3)), np.empty((len(weights), 2))
        rgb = np.empty(xyz.shape, np.uint8)
        for index in np.flatnonzero(np.bincount(surfaces)).tolist():
            surface, rows = self.surfaces[index], np.flatnonzero(surfaces == index)
            corners, corner_uv = np.ascontiguousarray(surface.corners), np.ascontiguousarray(surface.uv)
            _interpolate_triangles(corners, corner_uv, rows, triangles, weights, xyz, normals, uv)
            rgb[rows] = sample_texels(surface.texture, surface.sampler, uv[rows])[:, :3]
        normals[surfaces < self.foliage_count] = 0
        return Scan.from_points(xyz, rgb, normals)


def splat_cloud(cloud: PointCloud) -> Scene:
    """Return a scene with a tangent triangle at each point, large enough to close the gaps."""
    tree = KDTree.from_points(cloud.xyz).merge_duplicates()
    normals, radii = estimate_normals(tree), np.sqrt(tree.query_nearest(tree, _SPLAT_NEIGHBOUR_COUNT)[1][:, -1])
    first = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    angles = np.arange(3)[:, None] * 2 * np.pi / 3
    offsets = np.cos(angles) * first[:, None] + np.sin(angles) * np.cross(normals, first)[:, None]
    corners = tree.xyz[:, None] + 1.5 * np.minimum(radii, 3 * np.median(radii))[:, None, None] * offsets
    texture = np.full((1, len(tree), 4), 255, np.uint8)  # one texel for each point
    if cloud.rgb is not None:
        texture[0, :, :3] = tree.to_rows(cloud.rgb)
    uv = np.broadcast_to(((np.arange(len(tree)) + 0.5) / len(tree))[:, None, None], (len(tree), 3, 2))
    return Scene(
        [Surface(corners, uv, np.broadcast_to(np.float32(1), corners.shape), texture, Sampler(is_nearest=True))]
    )


@compile_kernel(fastmath=True)
def _compute_cross(a: tuple[float, float, float], b: tuple[float, float, float]) -> tuple[float, float, float]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compile_kernel(fastmath=True)
def _subtract_points(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float]:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compile_kernel
def _intersect_triangles(
    corners: np.ndarray,
    surface_index: int,
    origin: np.ndarray,
    directions: np.ndarray,
    grid: tuple[int, float, np.ndarray, int, np.ndarray, np.ndarray],
    hits: np.ndarray,
) -> None:
    """Update `hits` for the rays of one cube face, wherever a triangle is nearer than the recorded hit."""
    axis, sign, bounds, side, starts, rays = grid
    cells = np.empty((2, 2), np.int64)
    for triangle in range(len(corners)):
        is_visible = True
        for image_axis in range(2):
            other, low, high = (axis + 1 + image_axis) % 3, np.inf, -np.inf
            for corner in range(3):
                depth = sign * (corners[triangle, corner, axis] - origin[axis])
                lateral = corners[triangle, corner, other] - origin[other]
                next_depth = sign * (corners[triangle, (corner + 1) % 3, axis] - origin[axis])
                if depth > _MIN_DEPTH:
                    low, high = min(low, lateral / depth), max(high, lateral / depth)
                if (depth > _MIN_DEPTH) != (next_depth > _MIN_DEPTH):  # the edge crosses the near plane
                    step = corners[triangle, (corner + 1) % 3, other] - corners[triangle, corner, other]
                    position = (lateral + step * (_MIN_DEPTH - depth) / (next_depth - depth)) / _MIN_DEPTH
                    low, high = min(low, position), max(high, position)
            if low > bounds[1, image_axis] or high < bounds[0, image_axis]:
                is_visible = False
                break
            scale = side / (bounds[1, image_axis] - bounds[0, image_axis])
            cells[image_axis, 0] = int(min(max((low - bounds[0, image_axis]) * scale, 0), side - 1))
            cells[image_axis, 1] = int(min((high - bounds[0, image_axis]) * scale, side - 1))
        if not is_visible:
            continue
        a, b = _subtract_points(corners[triangle, 0], origin), _subtract_points(corners[triangle, 1], origin)
        c = _subtract_points(corners[triangle, 2], origin)
        bc, ca, ab = _compute_cross(b, c), _compute_cross(c, a), _compute_cross(a, b)
        volume = a[0] * bc[0] + a[1] * bc[1] + a[2] * bc[2]
        for row in range(cells[0, 0], cells[0, 1] + 1):
            for slot in range(starts[row * side + cells[1, 0]], starts[row * side + cells[1, 1] + 1]):
                ray = rays[slot]
                x, y, z = directions[ray, 0], directions[ray, 1], directions[ray, 2]
                wa, wb = x * bc[0] + y * bc[1] + z * bc[2], x * ca[0] + y * ca[1] + z * ca[2]
                wc = x * ab[0] + y * ab[1] + z * ab[2]
                total = wa + wb + wc
                if min(wa * volume, wb * volume, wc * volume) >= 0 < total * volume and volume / total < hits[ray, 0]:
                    hits[ray, 0], hits[ray, 1], hits[ray, 2] = volume / total, wb / total, wc / total
                    hits[ray, 3], hits[ray, 4] = surface_index, triangle


@compile_kernel(fastmath=True)
def _interpolate_triangles(
    corners: np.ndarray,
    corner_uv: np.ndarray,
    rows: np.ndarray,
    triangles: np.ndarray,
    weights: np.ndarray,
    xyz: np.ndarray,
    normals: np.ndarray,
    uv: np.ndarray,
) -> None:
    for row in rows:
        points, texels = corners[triangles[row]], corner_uv[triangles[row]]
        ab, ac = _subtract_points(points[1], points[0]), _subtract_points(points[2], points[0])
        normal, wb, wc = _compute_cross(ab, ac), weights[row, 0], weights[row, 1]
        length = np.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2) + 1e-300
        for axis in range(3):
            xyz[row, axis], normals[row, axis] = points[0, axis] + wb * ab[axis] + wc * ac[axis], normal[axis] / length
        for axis in range(2):
            uv[row, axis] = (1 - wb - wc) * texels[0, axis] + wb * texels[1, axis] + wc * texels[2, axis]
