"""Kernels for the principal component analysis of eight neighbourhoods at a time."""

from typing import Any

import numpy as np

from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.simd import (
    LANE_COUNT,
    Lanes,
    broadcast_scalar,
    compute_abs,
    compute_dot,
    compute_sqrt,
    insert_lane,
    select_lanes,
    store_lanes,
    to_bitmask,
)


@compile_kernel(standalone=True)
def compute_pca_batch(xyz: np.ndarray, rows: np.ndarray, output: np.ndarray) -> None:
    """Write each neighbourhood's three descending variance fractions, then its normal, to a column of `output`."""
    for first in range(0, len(rows), LANE_COUNT):
        origin = gather_points(xyz, rows, first, 0)
        sums = init_moments()
        for column in range(1, rows.shape[1]):
            sums = add_moments(sums, subtract_vectors(gather_points(xyz, rows, first, column), origin))
        fractions, axes = compute_principal_axes(sums, broadcast_scalar(rows.shape[1]))
        for index, values in enumerate(fractions + axes[2]):
            store_lanes(output, index * output.shape[1] + first, values)


@compile_kernel(standalone=True)
def gather_points(xyz: np.ndarray, rows: np.ndarray, first: int, column: int) -> Any:
    """Return the points that `rows[first : first + 8, column]` indexes, repeating the last row as padding."""
    x = y = z = broadcast_scalar(0.0)
    for lane in range(LANE_COUNT):
        row = np.uint64(rows[np.uint64(min(first + lane, len(rows) - 1)), np.uint64(column)])
        x = insert_lane(x, lane, xyz[0, row])
        y = insert_lane(y, lane, xyz[1, row])
        z = insert_lane(z, lane, xyz[2, row])
    return x, y, z


@compile_kernel(standalone=True)
def subtract_vectors(left: Any, right: Any) -> Any:
    return left[0] - right[0], left[1] - right[1], left[2] - right[2]


@compile_kernel(standalone=True)
def add_scaled(total: Any, vector: Any, factor: Lanes) -> Any:
    """Return `total + vector * factor`."""
    return total[0] + vector[0] * factor, total[1] + vector[1] * factor, total[2] + vector[2] * factor


@compile_kernel(standalone=True)
def init_moments() -> Any:
    zeros = broadcast_scalar(0.0), broadcast_scalar(0.0), broadcast_scalar(0.0)
    return zeros, zeros, zeros


@compile_kernel(standalone=True)
def add_moments(sums: Any, point: Any) -> Any:
    """Add `point` to the running sums of (x, y, z), of (xx, yy, zz) and of (xy, xz, yz)."""
    (x, y, z), (linear, squares, products) = point, sums
    return (
        (linear[0] + x, linear[1] + y, linear[2] + z),
        (squares[0] + x * x, squares[1] + y * y, squares[2] + z * z),
        (products[0] + x * y, products[1] + x * z, products[2] + y * z),
    )


@compile_kernel(standalone=True)
def compute_principal_axes(sums: Any, count: Lanes) -> Any:
    """Return the covariance's eigenvalues, as descending fractions of their sum, and its unit eigenvectors.

    Jacobi rotations need no branches and stay accurate for equal eigenvalues, which voxel grids produce.
    """
    (x, y, z), squares, products = sums
    xx, yy, zz = squares[0] * count - x * x, squares[1] * count - y * y, squares[2] * count - z * z
    xy, xz, yz = products[0] * count - x * y, products[1] * count - x * z, products[2] * count - y * z
    scale = select_lanes(xx + yy + zz > 0.0, 1.0 / (xx + yy + zz), 0.0)
    xx, yy, zz, xy, xz, yz = xx * scale, yy * scale, zz * scale, xy * scale, xz * scale, yz * scale
    zero, one = broadcast_scalar(0.0), broadcast_scalar(1.0)
    u, v, w = (one, zero, zero), (zero, one, zero), (zero, zero, one)
    for _ in range(30):
        if not to_bitmask(compute_dot((xy, xz, yz), (xy, xz, yz)) > 1e-30):
            break
        # Eliminate xy, then permute the axes cyclically so that the next iteration eliminates the next pair.
        difference = yy - xx
        denominator = compute_abs(difference) + compute_sqrt(difference * difference + 4.0 * xy * xy)
        tangent = select_lanes(denominator > 0.0, select_lanes(difference < 0.0, -2.0, 2.0) * xy / denominator, 0.0)
        cosine = 1.0 / compute_sqrt(1.0 + tangent * tangent)
        sine = tangent * cosine
        xx, yy, zz = yy + tangent * xy, zz, xx - tangent * xy
        xy, xz, yz = sine * xz + cosine * yz, zero, cosine * xz - sine * yz
        u, v, w = _combine_vectors(u, sine, v, cosine), w, _combine_vectors(u, cosine, v, 0.0 - sine)
    xx, u, yy, v = _sort_eigenpairs(xx, u, yy, v)
    yy, v, zz, w = _sort_eigenpairs(yy, v, zz, w)
    xx, u, yy, v = _sort_eigenpairs(xx, u, yy, v)
    return (xx, yy, zz), (u, v, w)


@compile_kernel(standalone=True)
def _combine_vectors(u: Any, u_weight: Lanes, v: Any, v_weight: Lanes) -> Any:
    return add_scaled((u[0] * u_weight, u[1] * u_weight, u[2] * u_weight), v, v_weight)


@compile_kernel(standalone=True)
def select_vector(mask: Lanes, u: Any, v: Any) -> Any:
    """Return `u` in the lanes where `mask` is set, and `v` in the others."""
    return select_lanes(mask, u[0], v[0]), select_lanes(mask, u[1], v[1]), select_lanes(mask, u[2], v[2])


@compile_kernel(standalone=True)
def _sort_eigenpairs(a: Lanes, u: Any, b: Lanes, v: Any) -> Any:
    swap = a < b
    return select_lanes(swap, b, a), select_vector(swap, v, u), select_lanes(swap, a, b), select_vector(swap, u, v)
