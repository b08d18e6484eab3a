"""The kernel that finds enclosed voids in a surface, by flood-filling a raster around each cluster of rim patches."""

from typing import NamedTuple

import numpy as np

from pcqa.geometry.kdtree.nodes import MAX_DEPTH, Nodes
from pcqa.geometry.kdtree.ranges import Vector, collect_rows_in_capsule
from pcqa.geometry.patches.polynomial import compute_tangents
from pcqa.runtime.jit import compile_kernel

_MAX_SIDE = 72
_CELLS_PER_VOID_RADIUS = 2.5
_MAX_ROWS = 1 << 17
_EMPTY, _COVERED, _OPEN, _FIRST_LABEL = range(4)
_MIN_CONVERGENCE = 0.45
"""The mean cosine between the rims' directions and those to the void's centre.

It is 1 around a flat hole, 0 at the end of a pipe or a hemisphere, and -1 around an island.
"""
_MAX_ONE_SIDEDNESS = 0.68
"""The length of the mean of the rims' directions. It is 0 for a full circle of rims, and 0.64 for half of one."""
_REGROWTH = 0.8
"""The fraction of the void radius by which a hole extends beyond its core. The rest belongs to the rim's points."""


class Rims(NamedTuple):
    """The patches that border a void."""

    centres: np.ndarray
    """(m, 3): a position in the void."""
    directions: np.ndarray
    """The unit vectors from the patches to `centres`."""
    normals: np.ndarray
    void_radii: np.ndarray
    """The radius above which a void is no accident of sampling."""
    deviations: np.ndarray
    links: np.ndarray
    """(m, k): the indices of adjacent rims, or -1."""


class Samples(NamedTuple):
    """What a raster needs to know of the points."""

    owners: np.ndarray
    """Each row's patch."""
    is_outlier: np.ndarray
    void_radii: np.ndarray
    """For each patch."""


class _Chart(NamedTuple):
    """A square raster in a plane."""

    centre: Vector
    normal: Vector
    first: Vector
    second: Vector
    cell_size: float
    side: int


@compile_kernel
def find_holes(
    nodes: Nodes, samples: Samples, rims: Rims, reach: float, is_pending: np.ndarray, is_bordering: np.ndarray
) -> np.ndarray:
    """Return the centre and the area of each hole that is at most about `reach` void radii wide, as (h, 4).

    A hole may be listed more than once. `is_pending` is cleared for the rims that need no greater reach, and
    `is_bordering` is set for the patches around a hole.
    """
    rim_count = len(is_pending)
    holes, hole_count = np.empty((rim_count, 4)), 0
    members, signs = np.empty(rim_count, np.int64), np.empty(rim_count)
    cluster_ids, is_visited = np.full(rim_count, -1), np.zeros(rim_count, np.bool_)
    stack, rows = np.empty(MAX_DEPTH, np.int32), np.empty(_MAX_ROWS, np.int32)
    raster, queue = np.empty((_MAX_SIDE, _MAX_SIDE), np.int32), np.empty((_MAX_SIDE**2, 2), np.int64)
    mask = np.empty((_MAX_SIDE, _MAX_SIDE), np.int32)
    for start in range(rim_count):
        if is_visited[start] or not is_pending[start]:
            continue
        void_radius = rims.void_radii[start]
        size = _collect_cluster(rims, start, reach * void_radius, is_pending, is_visited, cluster_ids, members, signs)
        cluster = members[:size]
        chart, extent, half_height = _create_chart(rims, cluster, signs, void_radius)
        if reach * void_radius > 6 * extent + 24 * void_radius:  # the cluster has stopped growing
            is_pending[start] = False
        radius = max(void_radius, _CELLS_PER_VOID_RADIUS * chart.cell_size)
        search_radius = np.hypot(0.71 * chart.side * chart.cell_size + radius, half_height)
        resolution = 0.6 * radius
        count = collect_rows_in_capsule(nodes, chart.centre, chart.normal, 0.0, search_radius, resolution, stack, rows)
        if count < 0:
            continue
        _cover_raster(nodes.xyz, rows[:count], samples, chart, radius, half_height, raster)
        next_label = _FIRST_LABEL
        for rim in cluster:
            i, j = _find_nearest_void(raster, chart, rims.centres[rim], 1.3 * radius / chart.cell_size)
            if i < 0:
                is_pending[rim] &= radius > 1.5 * void_radius  # a coarse raster misses small voids
                continue
            if raster[i, j] == _EMPTY:
                core = queue[: _fill_void(raster, chart.side, i, j, next_label, queue)]
                next_label += 1
                if raster[i, j] != _OPEN and hole_count < rim_count:
                    holes[hole_count] = _measure_hole(core, chart, radius, rims, cluster, mask)
                    if holes[hole_count, 3]:
                        hole_count += 1
                        _mark_border(
                            nodes.xyz, rows[:count], samples, chart, radius, half_height, core, mask, is_bordering
                        )
                    else:
                        for cell in core:
                            raster[cell[0], cell[1]] = _OPEN
            is_pending[rim] &= raster[i, j] == _OPEN
    return holes[:hole_count]


@compile_kernel
def _collect_cluster(
    rims: Rims,
    start: int,
    reach: float,
    is_pending: np.ndarray,
    is_visited: np.ndarray,
    cluster_ids: np.ndarray,
    members: np.ndarray,
    signs: np.ndarray,
) -> int:
    """List the pending rims connected to `start` within `reach` of it, with signs that orient their normals alike."""
    centres, normals = rims.centres, rims.normals
    members[0], signs[start], cluster_ids[start], is_visited[start] = start, 1.0, start, True
    head, size, is_complete = 0, 1, True
    while head < size:
        rim, head = members[head], head + 1
        for other in rims.links[rim]:
            if other < 0 or cluster_ids[other] == start or not is_pending[other]:
                continue
            squared = cosine = 0.0
            for axis in range(3):
                squared += (centres[other, axis] - centres[start, axis]) ** 2
                cosine += normals[other, axis] * normals[rim, axis]
            if squared > reach**2:
                is_complete = False
                continue
            members[size], cluster_ids[other], size = other, start, size + 1
            signs[other] = signs[rim] if cosine >= 0 else -signs[rim]
            is_visited[other] |= squared < (0.6 * reach) ** 2
    for index in range(size if is_complete else 0):
        is_visited[members[index]] = True
    return size


@compile_kernel
def _create_chart(
    rims: Rims, cluster: np.ndarray, signs: np.ndarray, void_radius: float
) -> tuple[_Chart, float, float]:
    """Return a chart that contains `cluster`, the cluster's radius, and the half height of the slab to project."""
    x = y = z = a = b = c = deviation = 0.0
    for rim in cluster:
        x, y, z = x + rims.centres[rim, 0], y + rims.centres[rim, 1], z + rims.centres[rim, 2]
        sign = signs[rim] + 1e-6 * (rim == cluster[0])  # the sum must not vanish
        a, b, c = a + sign * rims.normals[rim, 0], b + sign * rims.normals[rim, 1], c + sign * rims.normals[rim, 2]
        deviation += rims.deviations[rim]
    size, length = len(cluster), np.sqrt(a * a + b * b + c * c)
    centre, normal = (x / size, y / size, z / size), (a / length, b / length, c / length)
    first, second = compute_tangents(normal)
    unit_chart, extent, height = _Chart(centre, normal, first, second, 1.0, 0), 0.0, 0.0
    for rim in cluster:
        u, v, w = _project_point(unit_chart, rims.centres[rim, 0], rims.centres[rim, 1], rims.centres[rim, 2])
        extent, height = max(extent, np.hypot(u, v)), max(height, abs(w))
    half_width = 1.25 * extent + 4 * void_radius
    cell_size = max(void_radius / _CELLS_PER_VOID_RADIUS, 2 * half_width / _MAX_SIDE)
    side = min(int(2 * half_width / cell_size + 0.5), _MAX_SIDE)
    half_height = height + 3 * deviation / size + void_radius + 0.1 * extent
    return _Chart(centre, normal, first, second, cell_size, side), extent, half_height


@compile_kernel(standalone=True)
def _project_point(chart: _Chart, x: float, y: float, z: float) -> Vector:
    """Return the point's two raster coordinates, in cells, and its height."""
    x, y, z = x - chart.centre[0], y - chart.centre[1], z - chart.centre[2]
    u = (x * chart.first[0] + y * chart.first[1] + z * chart.first[2]) / chart.cell_size + chart.side / 2
    v = (x * chart.second[0] + y * chart.second[1] + z * chart.second[2]) / chart.cell_size + chart.side / 2
    return u, v, x * chart.normal[0] + y * chart.normal[1] + z * chart.normal[2]


@compile_kernel
def _draw_disc(raster: np.ndarray, side: int, u: float, v: float, radius: float) -> None:
    for i in range(max(int(np.ceil(u - radius)), 0), min(int(np.floor(u + radius)) + 1, side)):
        half_chord = np.sqrt(max(radius * radius - (i - u) ** 2, 0.0))
        for j in range(max(int(np.ceil(v - half_chord)), 0), min(int(np.floor(v + half_chord)) + 1, side)):
            raster[np.uint64(i), np.uint64(j)] = _COVERED


@compile_kernel
def _cover_raster(
    xyz: np.ndarray,
    rows: np.ndarray,
    samples: Samples,
    chart: _Chart,
    radius: float,
    half_height: float,
    raster: np.ndarray,
) -> None:
    """Draw a disc around each point of the slab. What stays empty is the *core* of a void."""
    raster[: chart.side, : chart.side] = _EMPTY
    for row in rows:
        u, v, height = _project_point(chart, xyz[0, row], xyz[1, row], xyz[2, row])
        if abs(height) <= half_height and not samples.is_outlier[row]:
            own_radius = samples.void_radii[samples.owners[row]]
            disc_radius = min(own_radius, 4 * radius) if own_radius > 1.3 * radius else radius
            _draw_disc(raster, chart.side, u, v, disc_radius / chart.cell_size)


@compile_kernel
def _find_nearest_void(raster: np.ndarray, chart: _Chart, point: np.ndarray, max_distance: float) -> tuple[int, int]:
    """Return the nearest cell that is not covered, or (-1, -1)."""
    u, v, _ = _project_point(chart, point[0], point[1], point[2])
    nearest, min_squared = (-1, -1), max_distance**2
    for i in range(max(int(u - max_distance), 0), min(int(u + max_distance) + 1, chart.side)):
        for j in range(max(int(v - max_distance), 0), min(int(v + max_distance) + 1, chart.side)):
            squared = (i - u) ** 2 + (j - v) ** 2
            if raster[i, j] != _COVERED and squared < min_squared:
                nearest, min_squared = (i, j), squared
    return nearest


@compile_kernel
def _fill_void(raster: np.ndarray, side: int, i: int, j: int, label: int, queue: np.ndarray) -> int:
    """Label the core that contains a cell, as `_OPEN` if it reaches the border. List its cells and return the count."""
    queue[0, 0], queue[0, 1], raster[i, j] = i, j, label
    head, size, is_open = 0, 1, False
    while head < size:
        i, j, head = queue[head, 0], queue[head, 1], head + 1
        is_open |= min(i, j) == 0 or max(i, j) == side - 1
        for a in range(max(i - 1, 0), min(i + 2, side)):
            for b in range(max(j - 1, 0), min(j + 2, side)):
                if raster[a, b] == _EMPTY:
                    queue[size, 0], queue[size, 1], raster[a, b] = a, b, label
                    size += 1
    for index in range(size if is_open else 0):
        raster[queue[index, 0], queue[index, 1]] = _OPEN
    return size


@compile_kernel
def _dilate_core(core: np.ndarray, side: int, radius: float, mask: np.ndarray) -> int:
    """Draw the cells within `radius` cells of `core`, and return their count."""
    mask[:side, :side] = _EMPTY
    for cell in core:
        _draw_disc(mask, side, float(cell[0]), float(cell[1]), radius)
    count = 0
    for i in range(side):
        for j in range(side):
            count += mask[i, j]
    return count


@compile_kernel
def _measure_hole(
    core: np.ndarray, chart: _Chart, radius: float, rims: Rims, cluster: np.ndarray, mask: np.ndarray
) -> tuple[float, float, float, float]:
    """Return the centre and the area of an enclosed void. The area is 0 if the rims show that it is no hole."""
    u = v = 0.0
    for cell in core:
        u, v = u + cell[0] / len(core), v + cell[1] / len(core)
    _dilate_core(core, chart.side, 1.5 * radius / chart.cell_size, mask)
    members, rim_count, height = np.empty_like(cluster), 0, 0.0
    for rim in cluster:
        a, b, w = _project_point(chart, rims.centres[rim, 0], rims.centres[rim, 1], rims.centres[rim, 2])
        if mask[min(int(a + 0.5), chart.side - 1), min(int(b + 0.5), chart.side - 1)]:
            members[rim_count], rim_count, height = rim, rim_count + 1, height + w
    u, v, height = (u - chart.side / 2) * chart.cell_size, (v - chart.side / 2) * chart.cell_size, height / rim_count
    x = chart.centre[0] + u * chart.first[0] + v * chart.second[0] + height * chart.normal[0]
    y = chart.centre[1] + u * chart.first[1] + v * chart.second[1] + height * chart.normal[1]
    z = chart.centre[2] + u * chart.first[2] + v * chart.second[2] + height * chart.normal[2]
    alignment = convergence = spread = sum_x = sum_y = sum_z = 0.0
    for rim in members[:rim_count]:
        normal, direction = rims.normals[rim], rims.directions[rim]
        alignment += abs(normal[0] * chart.normal[0] + normal[1] * chart.normal[1] + normal[2] * chart.normal[2])
        sum_x, sum_y, sum_z = sum_x + direction[0], sum_y + direction[1], sum_z + direction[2]
        a, b, c = x - rims.centres[rim, 0], y - rims.centres[rim, 1], z - rims.centres[rim, 2]
        spread += abs(a * chart.normal[0] + b * chart.normal[1] + c * chart.normal[2]) / rim_count
        # The step back keeps the direction to the centre defined for a hole that is hardly larger than its core.
        step = 1.5 * rims.void_radii[rim]
        a, b, c = a + step * direction[0], b + step * direction[1], c + step * direction[2]
        convergence += (a * direction[0] + b * direction[1] + c * direction[2]) / np.sqrt(a * a + b * b + c * c)
    cell_count = _dilate_core(core, chart.side, _REGROWTH * radius / chart.cell_size + 0.25, mask)
    area = cell_count * chart.cell_size**2
    # Where the surface leaves the slab it also looks empty, but such a void has rims on one side at most.
    is_small = area < (3.5 * rims.void_radii[cluster[0]]) ** 2
    is_surrounded = is_small or np.sqrt(sum_x**2 + sum_y**2 + sum_z**2) < _MAX_ONE_SIDEDNESS * rim_count
    # The rims of a roof and of the ground below it enclose voids only in projection.
    is_level = spread < rims.void_radii[cluster[0]] + 0.3 * np.sqrt(area)
    if not (is_surrounded and is_level and min(convergence, alignment) > _MIN_CONVERGENCE * rim_count):
        return 0.0, 0.0, 0.0, 0.0
    return x, y, z, area * 2 / (1 + alignment / rim_count)  # a spherical cap over the projected area


@compile_kernel
def _mark_border(
    xyz: np.ndarray,
    rows: np.ndarray,
    samples: Samples,
    chart: _Chart,
    radius: float,
    half_height: float,
    core: np.ndarray,
    mask: np.ndarray,
    is_bordering: np.ndarray,
) -> None:
    _dilate_core(core, chart.side, 1.6 * radius / chart.cell_size, mask)
    for row in rows:
        u, v, height = _project_point(chart, xyz[0, row], xyz[1, row], xyz[2, row])
        is_in_slab = abs(height) <= half_height and min(u, v) >= 0 and max(u, v) < chart.side - 1
        if is_in_slab and mask[int(u + 0.5), int(v + 0.5)]:
            is_bordering[samples.owners[row]] = True
