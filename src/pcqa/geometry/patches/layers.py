"""Kernels that find other surfaces near a fitted patch: a parallel second layer, or one that crosses it."""

from typing import Any

import numpy as np

from pcqa.geometry.kdtree.nodes import Nodes
from pcqa.geometry.kdtree.ranges import collect_rows_in_capsule
from pcqa.geometry.patches.polynomial import (
    CUBIC,
    HEIGHT,
    PLANE,
    QUADRIC,
    RESIDUAL,
    SCRATCH,
    WEIGHT,
    U,
    V,
    fit_polynomial,
    load_offsets,
    project_offsets,
    select_band,
    subtract_polynomial,
)
from pcqa.runtime.jit import compile_kernel

# Lengths are in units of the ball's radius.
_COLUMN_RADIUS = 0.65
_MIN_COLUMN_HALF_LENGTH = 3.0
_MIN_LAYER_COUNT = 7
_MAX_SLOPE = 0.45
_CONTACT_DISTANCE = 0.25
_MIN_CONTACT_COUNT = 3


@compile_kernel
def find_second_layer(
    nodes: Nodes,
    patch: Any,
    table: np.ndarray,
    count: int,
    coefficients: np.ndarray,
    band: float,
    max_gap: float,
    stack: np.ndarray,
    workspace: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Search a column along the normal, describe the second layer, and flag its points in the SCRATCH row."""
    (rows, column, system), radius = workspace, patch.radius
    patch.gap, patch.layer_fraction, patch.bridge_fraction, patch.is_step = 0.0, 1.0, 0.0, False
    table[SCRATCH, :count] = 0.0
    centre = patch.centre[0], patch.centre[1], patch.centre[2]
    normal = patch.normal[0], patch.normal[1], patch.normal[2]
    half_length = max(max_gap, _MIN_COLUMN_HALF_LENGTH * radius)
    size = collect_rows_in_capsule(nodes, centre, normal, half_length, _COLUMN_RADIUS * radius, 0.0, stack, rows)
    if size < 2 * _MIN_LAYER_COUNT:
        return
    load_offsets(nodes.xyz, rows, size, centre, radius, column)
    project_offsets(column, size, normal)
    subtract_polynomial(column, size, CUBIC, coefficients)
    own_count = select_band(column, size, band)[0]
    min_count = max(_MIN_LAYER_COUNT, own_count // 5)
    if size - own_count < min_count:
        return
    own_u, own_v = _compute_centroid(column, size)
    for index in range(size):
        column[HEIGHT, index] = column[RESIDUAL, index]
    _select_densest_window(column, size, band)
    layer_deviation, layer_count, deviation = fit_polynomial(column, size, PLANE, system), 0, patch.deviation / radius
    for _ in range(2):
        select_band(column, size, max(2.5 * layer_deviation, band))
        layer_count = 0
        for index in range(size):
            column[WEIGHT, index] *= abs(column[HEIGHT, index]) > band
            layer_count += column[WEIGHT, index] > 0
        layer_deviation = fit_polynomial(column, size, PLANE, system)
    gap, slope_u, slope_v = system[CUBIC, 0], system[CUBIC, 1], system[CUBIC, 2]
    layer_u, layer_v = _compute_centroid(column, size)
    between_count = 0
    for index in range(size):
        height = column[HEIGHT, index]
        between_count += not column[WEIGHT, index] and band < abs(height) < 1.5 * abs(gap) and height * gap > 0
    if (
        layer_count < min_count
        or not layer_deviation < max(2 * deviation, band / 2, 0.05)
        or abs(gap) < max(band, 2.2 * (deviation + layer_deviation))
        or np.hypot(slope_u, slope_v) > _MAX_SLOPE
        or between_count > 0.3 * layer_count
        or _is_opposite_wall(coefficients, gap, deviation / np.sqrt(count))
    ):
        return
    offset = np.hypot(layer_u - own_u, layer_v - own_v) / _COLUMN_RADIUS
    patch.is_step = offset > 0.42
    if not patch.is_step:
        patch.gap, patch.layer_fraction = abs(gap) * radius, own_count / (own_count + layer_count)
    for index in range(count):
        distance = table[RESIDUAL, index] - gap - slope_u * table[U, index] - slope_v * table[V, index]
        table[SCRATCH, index] = abs(distance) < max(3.5 * layer_deviation, band)
        patch.bridge_fraction += (distance * table[RESIDUAL, index] < -0.21 * gap * gap) / count  # 30% to 70% of it


@compile_kernel
def _compute_centroid(table: np.ndarray, count: int) -> tuple[float, float]:
    total, u, v = 1e-9, 0.0, 0.0
    for index in range(count):
        weight = table[WEIGHT, index]
        total, u, v = total + weight, u + weight * table[U, index], v + weight * table[V, index]
    return u / total, v / total


@compile_kernel(fastmath=True)
def _select_densest_window(column: np.ndarray, size: int, band: float) -> None:
    """Give weight to the fullest interval of heights outside `band`. Of two that are about as full, take the nearer."""
    half_width, best_score, best_height, heights = max(band, 0.25), 0.0, 0.0, column[SCRATCH]
    other_count = 0
    for index in range(size):
        heights[other_count] = column[HEIGHT, index]
        other_count += abs(column[HEIGHT, index]) > band
    for index in range(other_count):
        height, window_count = heights[index], 0
        for other in range(other_count):
            window_count += abs(heights[other] - height) <= half_width
        score = window_count / (3 + abs(height))
        if score > best_score:
            best_score, best_height = score, height
    for index in range(size):
        height = column[HEIGHT, index]
        column[WEIGHT, index] = abs(height) > band and abs(height - best_height) <= half_width


@compile_kernel
def _is_opposite_wall(coefficients: np.ndarray, gap: float, standard_error: float) -> bool:
    """Return whether a layer at `gap` lies beyond the centre of curvature, as the far side of a pipe does."""
    uu, uv, vv = coefficients[PLANE], coefficients[PLANE + 1], coefficients[QUADRIC - 1]
    curvature = np.sign(gap) * (uu + vv) + np.hypot(uu - vv, uv)
    return abs(gap) * (curvature - 25 * standard_error) > 0.9


@compile_kernel
def is_crossed(table: np.ndarray, count: int, band: float) -> bool:
    """Return whether points of another surface touch the fitted layer on both of its sides."""
    above_count = below_count = 0
    for index in range(count):
        if table[WEIGHT, index] or not 1.25 * band < abs(table[RESIDUAL, index]) < band + _CONTACT_DISTANCE:
            continue
        for other in range(count):
            squared = (table[U, index] - table[U, other]) ** 2 + (table[V, index] - table[V, other]) ** 2
            if table[WEIGHT, other] and squared < _CONTACT_DISTANCE**2:
                above_count += table[RESIDUAL, index] > 0
                below_count += table[RESIDUAL, index] < 0
                break
    return min(above_count, below_count) >= max(_MIN_CONTACT_COUNT, count // 32)
