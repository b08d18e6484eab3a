"""The kernel that fits a patch to each cell of a k-d tree."""

from typing import Any, NamedTuple

import numpy as np

from pcqa.geometry.kdtree.nodes import MAX_DEPTH, Nodes
from pcqa.geometry.kdtree.ranges import Vector, collect_nearest_rows, find_order_statistic
from pcqa.geometry.patches.layers import find_second_layer, is_crossed
from pcqa.geometry.patches.polynomial import (
    CUBIC,
    GENERIC_DIRECTION,
    PLANE,
    QUADRIC,
    RESIDUAL,
    SCRATCH,
    TABLE_ROWS,
    WEIGHT,
    X,
    Y,
    Z,
    fit_normal,
    fit_polynomial,
    load_offsets,
    project_offsets,
    select_band,
)
from pcqa.geometry.patches.sampling import is_centre_sampled, measure_density, measure_voids, measure_white_deviation
from pcqa.runtime.jit import compile_kernel

# Lengths are in units of the ball's radius.
_MIN_VARIANCE_RATIO = 0.12
"""Below this the points are a line. A half disc has 0.28."""
_BAND_DEVIATIONS, _LAYER_BAND_DEVIATIONS = 3.2, 2.7
_MIN_LAYER_FRACTION = 0.3
_INLIER_DEVIATIONS = 4.5
_MAX_BIMODAL_KURTOSIS = 2.2


class FitSettings(NamedTuple):
    neighbour_count: int
    max_deviation: float
    """Above this the ball truncates the noise, and a volume of points could pass for a surface."""
    min_band: float
    """The distance from a layer within which points belong to it, however small its noise is."""
    min_inlier_distance: float
    max_gap: float
    """How far to search for a second layer, in the cloud's units."""


@compile_kernel
def fit_cells(
    nodes: Nodes,
    spacings: np.ndarray,
    cells: np.ndarray,
    settings: FitSettings,
    patches: np.ndarray,
    is_fitted: np.ndarray,
) -> None:
    """Write a `PATCH` for each of `cells`, and set `is_fitted` for the rows that lie on one.

    `spacings` has each row's distance to the nearest other row, and `cells` (m, 2) each cell's start and stop row.
    """
    k, capacity = settings.neighbour_count, 4 * settings.neighbour_count + 64
    stack, rows, squared = np.empty(MAX_DEPTH, np.int32), np.empty(capacity, np.int32), np.empty(capacity)
    table, system = np.empty((TABLE_ROWS, capacity)), np.zeros((CUBIC + 1, CUBIC))
    column = np.empty(capacity, np.int32), np.empty((TABLE_ROWS, capacity)), np.zeros((CUBIC + 1, CUBIC))
    radius = spacings[cells[0, 0]]
    for index in range(len(cells)):
        patch, centre = patches[index], _find_central_point(nodes.xyz, spacings, cells[index, 0], cells[index, 1])
        count, deviation, height, normal = 0, np.inf, 0.0, (0.0, 0.0, 1.0)
        for attempt in range(2):
            count, radius = collect_nearest_rows(nodes, centre, k, radius * 1.12 + 1e-100, stack, rows, squared)
            if not count or not radius:
                deviation = np.inf
                break
            load_offsets(nodes.xyz, rows, count, centre, radius, table)
            deviation, normal = _fit_layer(table, count, settings, system)
            height = system[CUBIC, 0]
            if attempt or not deviation < 1.2 * settings.max_deviation or not 0.2 < abs(height) < 1:
                break
            # A ball around a point far from the surface cuts off the noise on the other side.
            shift = height * radius
            centre = centre[0] + shift * normal[0], centre[1] + shift * normal[1], centre[2] + shift * normal[2]
        for axis in range(3):
            patch.centre[axis], patch.normal[axis] = centre[axis], normal[axis]
        patch.radius = radius
        patch.is_surface = (
            deviation < settings.max_deviation and abs(height) < 0.35 and is_centre_sampled(table, count, height)
        )
        if patch.is_surface:
            patch.deviation = deviation * radius
            _describe_patch(nodes, patch, table, count, system, settings, stack, column)
            limit = max(_INLIER_DEVIATIONS * deviation, settings.min_inlier_distance)
            for point in range(count):
                if abs(table[RESIDUAL, point]) <= limit or table[SCRATCH, point]:
                    is_fitted[rows[point]] = True


@compile_kernel
def _describe_patch(
    nodes: Nodes,
    patch: Any,
    table: np.ndarray,
    count: int,
    system: np.ndarray,
    settings: FitSettings,
    stack: np.ndarray,
    column: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Complete the record. The SCRATCH row ends as 1 for the points of a second layer, and otherwise 0."""
    band = max(_BAND_DEVIATIONS * patch.deviation / patch.radius, settings.min_band)
    measure_density(patch, table, count, system[CUBIC, 0])
    measure_white_deviation(patch, table, count)
    measure_voids(patch, table, count, system[CUBIC])
    patch.is_crossed = is_crossed(table, count, band)
    find_second_layer(nodes, patch, table, count, system[CUBIC], band, settings.max_gap, stack, column)
    foreign_count = 0.0
    for point in range(count):
        foreign_count += 1 - max(table[WEIGHT, point], table[SCRATCH, point])
    patch.foreign_fraction = foreign_count / count
    for axis in range(3):
        patch.centre[axis] += system[CUBIC, 0] * patch.radius * patch.normal[axis]


@compile_kernel
def _find_central_point(xyz: np.ndarray, spacings: np.ndarray, start: int, stop: int) -> Vector:
    """Return the point nearest to the cell's centroid. Isolated points, which may be outliers, do not count."""
    max_spacing = np.inf
    for _ in range(2):
        total = count = 0.0
        for row in range(start, stop):
            is_counted = spacings[row] <= max_spacing
            total, count = total + spacings[row] * is_counted, count + is_counted
        max_spacing = 2.1 * total / count
    x = y = z = count = 0.0
    for row in range(start, stop):
        if spacings[row] <= max_spacing:
            x, y = x + (xyz[0, row] - xyz[0, start]), y + (xyz[1, row] - xyz[1, start])
            z, count = z + (xyz[2, row] - xyz[2, start]), count + 1
    x, y, z = x / count, y / count, z / count
    best_row, best_cost = start, np.inf
    for row in range(start, stop):
        a, b, c = xyz[0, row] - xyz[0, start] - x, xyz[1, row] - xyz[1, start] - y, xyz[2, row] - xyz[2, start] - z
        cost = np.sqrt(a * a + b * b + c * c)
        cost += 0.01 * (a * GENERIC_DIRECTION[0] + b * GENERIC_DIRECTION[1] + c * GENERIC_DIRECTION[2])
        if cost < best_cost and spacings[row] <= max_spacing:
            best_row, best_cost = row, cost
    return xyz[0, best_row], xyz[1, best_row], xyz[2, best_row]


@compile_kernel
def _fit_layer(table: np.ndarray, count: int, settings: FitSettings, system: np.ndarray) -> tuple[float, Vector]:
    """Fit the surface at the centre, without outliers, a second layer or the far side of an edge.

    Returns:
        The standard deviation, which is infinite for a line, and the normal.
    """
    (normal, ratio), min_band = fit_normal(table, count), settings.min_band
    if ratio < _MIN_VARIANCE_RATIO:
        return np.inf, normal
    project_offsets(table, count, normal)
    deviation = fit_polynomial(table, count, CUBIC, system)
    kurtosis = _compute_kurtosis(table, count)
    # Low, normally distributed residuals need no search for a layer.
    if deviation > min_band / 4 and (deviation > 0.09 or not _MAX_BIMODAL_KURTOSIS < kurtosis < 4):
        max_deviation = min(0.55 * deviation, settings.max_deviation)
        for is_split in True, False:
            if is_split and kurtosis > _MAX_BIMODAL_KURTOSIS:
                continue
            if is_split:
                side = -1.0 if system[CUBIC, 0] > 0 else 1.0
                for point in range(count):
                    table[WEIGHT, point] = table[RESIDUAL, point] * side > 0
            else:
                project_offsets(table, count, _select_nearest_points(table, count))
            if _grow_layer(table, count, QUADRIC if is_split else PLANE, min_band, max_deviation, system):
                layer_normal, ratio = fit_normal(table, count)
                if ratio > _MIN_VARIANCE_RATIO:
                    project_offsets(table, count, layer_normal)
                    return fit_polynomial(table, count, CUBIC, system), layer_normal
        if deviation > 1.5 * settings.max_deviation:
            return np.inf, normal
        table[WEIGHT, :count] = 1.0
        project_offsets(table, count, normal)
        deviation = fit_polynomial(table, count, CUBIC, system)
    for _ in range(3):
        if not select_band(table, count, max(_BAND_DEVIATIONS * deviation, min_band))[1]:
            break
        deviation = fit_polynomial(table, count, CUBIC, system)
    return deviation, normal


@compile_kernel(fastmath=True)
def _compute_kurtosis(table: np.ndarray, count: int) -> float:
    second = fourth = 0.0
    for point in range(count):
        squared = table[RESIDUAL, point] ** 2
        second, fourth = second + squared, fourth + squared * squared
    return count * fourth / (second * second + 1e-300)


@compile_kernel
def _select_nearest_points(table: np.ndarray, count: int) -> Vector:
    """Give weight to the points nearest to the centre, and return their normal."""
    for point in range(count):
        table[SCRATCH, point] = table[X, point] ** 2 + table[Y, point] ** 2 + table[Z, point] ** 2
    normal = 0.0, 0.0, 1.0
    for seed_count in max(count // 8, 8), max(count // 3, 8):  # the nearest few may all lie on one scan line
        limit = find_order_statistic(table[SCRATCH], count, seed_count) * (1 + 1e-5)
        for point in range(count):
            table[WEIGHT, point] = table[SCRATCH, point] <= limit
        normal, ratio = fit_normal(table, count)
        if ratio > _MIN_VARIANCE_RATIO:
            break
    return normal


@compile_kernel
def _grow_layer(
    table: np.ndarray, count: int, first_term_count: int, min_band: float, max_deviation: float, system: np.ndarray
) -> bool:
    """Grow a layer from the weighted points. Return whether it is large enough and within `max_deviation`."""
    deviation, layer_count = min(fit_polynomial(table, count, first_term_count, system), 0.6 * max_deviation), 0
    for iteration in range(8):
        layer_count, change_count = select_band(table, count, max(_LAYER_BAND_DEVIATIONS * deviation, min_band))
        if iteration and not change_count:
            break
        deviation = fit_polynomial(table, count, QUADRIC, system)
        if deviation > max_deviation:
            return False
    return layer_count >= max(_MIN_LAYER_FRACTION * count, 2 * CUBIC)
