"""PCQM's local quadric fits, which give the curvature of a cloud and projections onto its surface."""

from typing import Any

import numpy as np

from pcqa.geometry.kdtree.nodes import Nodes
from pcqa.geometry.kdtree.search import collect_rows_within
from pcqa.geometry.neighbours import KDTree, allocate_slots, allocate_stack, to_padded_columns
from pcqa.geometry.pca_kernels import (
    add_moments,
    add_scaled,
    compute_principal_axes,
    gather_points,
    init_moments,
    select_vector,
    subtract_vectors,
)
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.simd import (
    LANE_COUNT,
    Lanes,
    broadcast_scalar,
    compute_abs,
    compute_dot,
    compute_offsets,
    compute_sqrt,
    load_points,
    load_slot,
    select_lanes,
    select_max,
    store_lanes,
    store_slot,
)
from pcqa.runtime.threads import map_row_slices

_PROJECTION_NEIGHBOUR_COUNT = 20
_TERM_COUNT = 6
"""The terms of z = a xx + b yy + c xy + d x + e y + f."""
_RIGHT_SIDE, _MIN_PIVOT, _STRIDE = 6, 7, 8
"""Slot offsets in an equation: its right side, the size below which its pivot is rounding error, and its end."""


def compute_curvature(queries: np.ndarray, surface: KDTree, radius: float) -> np.ndarray:
    """Return the absolute mean curvature of `surface` within `radius` of each of `queries` (3, n + padding)."""
    count = queries.shape[1] - LANE_COUNT
    fits, no_neighbours = np.zeros((4, count + LANE_COUNT)), np.empty((0, 0), np.int32)
    map_row_slices(lambda span: _fit_quadrics(queries, surface, span, radius, no_neighbours, fits), count)
    return fits[3, :count]


def project_points(queries: KDTree, surface: KDTree, nearest_xyz: np.ndarray) -> np.ndarray:
    """Return each row of `queries` projected onto `surface`, or its `nearest_xyz` if closer, as padded columns."""
    fits, projected = np.zeros((4, len(queries) + LANE_COUNT)), to_padded_columns(nearest_xyz)

    def project_rows(span: slice, neighbours: np.ndarray, squared_distances: np.ndarray) -> None:
        _fit_quadrics(queries.nodes.xyz, surface, span, 0.0, neighbours, fits)
        offsets = fits[:3, span]
        is_closer = np.einsum("ij,ij->j", offsets, offsets) <= squared_distances[:, 0]
        np.copyto(projected[:, span], queries.nodes.xyz[:, span] + offsets, where=is_closer)

    surface.map_nearest(queries, _PROJECTION_NEIGHBOUR_COUNT, project_rows)
    return projected


def _fit_quadrics(
    queries: np.ndarray, surface: KDTree, span: slice, radius: float, neighbours: np.ndarray, fits: np.ndarray
) -> None:
    stack, rows, system = allocate_stack(), np.empty(len(surface) + 1, np.int32), allocate_slots(64)
    _fit_quadric_lanes(surface.nodes, queries, span.start, span.stop, radius, neighbours, stack, rows, system, fits)


@compile_kernel(standalone=True)
def _fit_quadric_lanes(
    nodes: Nodes,
    queries: np.ndarray,
    start: int,
    stop: int,
    radius: float,
    neighbours: np.ndarray,
    stack: np.ndarray,
    rows: np.ndarray,
    system: np.ndarray,
    fits: np.ndarray,
) -> None:
    """Fit a quadric to each query's row of `neighbours`, or, if that array is empty, to the points within `radius`.

    `fits` (4, n + padding) receives the offset from each query to its quadric, then the absolute mean curvature.
    """
    squared_radius, zeros = radius * radius, init_moments()[0]
    for first in range(start, stop, LANE_COUNT):
        points = load_points(queries, first)
        count = neighbours.shape[1] or collect_rows_within(nodes, stack, points, squared_radius, rows)
        neighbourhood = nodes.xyz, neighbours, rows, first - start, points, squared_radius
        sums, member_count = init_moments(), broadcast_scalar(0.0)
        for index in range(count):
            offset, is_member = _load_neighbour(neighbourhood, index)
            sums, member_count = add_moments(sums, offset), member_count + is_member
        _, (u, v, w) = compute_principal_axes(sums, member_count)

        # Sums of (xx, yy, xy) times xx, yy, x, y, z and 1, and of (x, y, 1) times z and 1.
        by_xx = by_yy = by_x = by_y = by_z = by_one = linear_z = linear_one = zeros
        for index in range(count):
            offset, is_member = _load_neighbour(neighbourhood, index)
            x, y, z = compute_dot(offset, u), compute_dot(offset, v), compute_dot(offset, w)
            quadratic, linear = (x * x, y * y, x * y), (x, y, is_member)
            by_xx, by_yy = add_scaled(by_xx, quadratic, quadratic[0]), add_scaled(by_yy, quadratic, quadratic[1])
            by_x, by_y = add_scaled(by_x, quadratic, x), add_scaled(by_y, quadratic, y)
            by_z, linear_z = add_scaled(by_z, quadratic, z), add_scaled(linear_z, linear, z)
            by_one, linear_one = add_scaled(by_one, quadratic, 1.0), add_scaled(linear_one, linear, 1.0)
        _store_equation(system, 0, by_xx, (by_x[0], by_y[0], by_one[0]), by_z[0])
        _store_equation(system, 1, by_yy, (by_x[1], by_y[1], by_one[1]), by_z[1])
        _store_equation(system, 2, (by_xx[2], by_yy[2], by_xx[1]), (by_x[2], by_y[2], by_one[2]), by_z[2])
        _store_equation(system, 3, by_x, (by_one[0], by_one[2], linear_one[0]), linear_z[0])
        _store_equation(system, 4, by_y, (by_one[2], by_one[1], linear_one[1]), linear_z[1])
        _store_equation(system, 5, by_one, linear_one, linear_z[2])
        _solve_system(system)

        a, b, c = _load_coefficient(system, 0), _load_coefficient(system, 1), _load_coefficient(system, 2)
        d, e, f = _load_coefficient(system, 3), _load_coefficient(system, 4), _load_coefficient(system, 5)
        norm_sq = 1.0 + d * d + e * e
        curvature = compute_abs((1.0 + d * d) * b + (1.0 + e * e) * a - c * d * e) / (norm_sq * compute_sqrt(norm_sq))
        for index, values in enumerate((f * w[0], f * w[1], f * w[2], curvature)):
            store_lanes(fits, index * fits.shape[1] + first, values)


@compile_kernel(standalone=True)
def _load_neighbour(neighbourhood: Any, index: int) -> tuple[Any, Lanes]:
    """Return the offset from each query to its neighbour `index`, and 1; or zeros if it is outside the radius."""
    xyz, neighbours, rows, first, points, squared_radius = neighbourhood
    if len(neighbours):
        return subtract_vectors(gather_points(xyz, neighbours, first, index), points), broadcast_scalar(1.0)
    offset = compute_offsets(xyz, np.uint64(rows[index]), points)
    is_inside = compute_dot(offset, offset) < squared_radius
    return select_vector(is_inside, offset, init_moments()[0]), select_lanes(is_inside, 1.0, 0.0)


@compile_kernel(standalone=True)
def _store_equation(system: np.ndarray, row: int, quadratic: Any, linear: Any, right_side: Lanes) -> None:
    for column, values in enumerate((*quadratic, *linear, right_side)):
        store_slot(system, row * _STRIDE + column, values)


@compile_kernel(standalone=True)
def _solve_system(system: np.ndarray) -> None:
    """Run Gauss-Jordan elimination on the largest remaining pivot, which selects terms as the original's QR does.

    An equation's `_MIN_PIVOT` becomes infinite once it is used. Terms that too few points leave undetermined are
    never used, and their coefficients are zero.
    """
    total = broadcast_scalar(0.0)
    for row in range(_TERM_COUNT):
        total += load_slot(system, row * _STRIDE + row)
    for row in range(_TERM_COUNT):
        store_slot(system, row * _STRIDE + _MIN_PIVOT, 1e-12 * load_slot(system, row * _STRIDE + row) + 1e-26 * total)
    pivot_row = _TERM_COUNT * _STRIDE
    for _ in range(_TERM_COUNT):
        pivot, pivot_index = broadcast_scalar(0.0), broadcast_scalar(-1.0)
        for row in range(_TERM_COUNT):
            value = load_slot(system, row * _STRIDE + row)
            is_larger = value > select_max(pivot, load_slot(system, row * _STRIDE + _MIN_PIVOT))
            pivot, pivot_index = select_lanes(is_larger, value, pivot), select_lanes(is_larger, row, pivot_index)
        scale = select_lanes(pivot > 0.0, 1.0 / pivot, 0.0)
        for column in range(_RIGHT_SIDE + 1):
            store_slot(system, pivot_row + column, _select_slot(system, column, _STRIDE, pivot_index) * scale)
        for row in range(_TERM_COUNT):
            start = row * _STRIDE
            factor = select_lanes(pivot_index == row, 0.0, _select_slot(system, start, 1, pivot_index))
            for column in range(_RIGHT_SIDE + 1):
                value = load_slot(system, start + column) - factor * load_slot(system, pivot_row + column)
                store_slot(system, start + column, value)
            min_pivot = select_lanes(pivot_index == row, np.inf, load_slot(system, start + _MIN_PIVOT))
            store_slot(system, start + _MIN_PIVOT, min_pivot)


@compile_kernel(standalone=True)
def _select_slot(system: np.ndarray, start: int, stride: int, pivot_index: Lanes) -> Lanes:
    """Return, in each lane, the slot at `start + pivot_index * stride`."""
    value = broadcast_scalar(0.0)
    for index in range(_TERM_COUNT):
        value = select_lanes(pivot_index == index, load_slot(system, start + index * stride), value)
    return value


@compile_kernel(standalone=True)
def _load_coefficient(system: np.ndarray, row: int) -> Lanes:
    start = row * _STRIDE
    is_used = load_slot(system, start + _MIN_PIVOT) == np.inf
    return select_lanes(is_used, load_slot(system, start + _RIGHT_SIDE) / load_slot(system, start + row), 0.0)
