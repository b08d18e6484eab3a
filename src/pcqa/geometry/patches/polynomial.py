"""Kernels that fit a polynomial height field to one neighbourhood.

The neighbourhood is a `table` with one column for each point. Its lengths are in units of the ball's radius.
"""

import numpy as np

from pcqa.geometry.kdtree.ranges import Vector
from pcqa.geometry.pca_kernels import compute_principal_axes
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.simd import broadcast_scalar, extract_lane

PLANE, QUADRIC, CUBIC = 3, 6, 10
"""Term counts. The first rows of the table hold the terms: 1, u, v, uu, uv, vv, uuu, uuv, uvv, vvv."""
U, V = 1, 2
HEIGHT, RESIDUAL, WEIGHT, X, Y, Z, SCRATCH = range(CUBIC, CUBIC + 7)
"""WEIGHT is 1 for the points to fit, and otherwise 0. X, Y and Z are the offsets from the centre."""
TABLE_ROWS = SCRATCH + 1
GENERIC_DIRECTION = 0.2718, 0.5772, 0.7701
"""Breaks ties on lattices, which would otherwise depend on the order of the points."""


@compile_kernel(fastmath=True)
def load_offsets(xyz: np.ndarray, rows: np.ndarray, count: int, centre: Vector, unit: float, table: np.ndarray) -> None:
    """Write the offsets of `rows` from `centre`, divided by `unit`, and set every weight to 1."""
    for index in range(count):
        row = np.uint64(rows[index])
        for axis in range(3):
            table[X + axis, index] = (xyz[axis, row] - centre[axis]) / unit
        table[WEIGHT, index] = 1.0


@compile_kernel(fastmath=True)
def fit_normal(table: np.ndarray, count: int) -> tuple[Vector, float]:
    """Return the weighted points' normal, and the ratio of their two tangential variances, which is 0 for a line."""
    total = x = y = z = xx = yy = zz = xy = xz = yz = 0.0
    for index in range(count):
        weight = table[WEIGHT, index]
        a, b, c = table[X, index] * weight, table[Y, index] * weight, table[Z, index] * weight
        total, x, y, z = total + weight, x + a, y + b, z + c
        xx, yy, zz, xy, xz, yz = xx + a * a, yy + b * b, zz + c * c, xy + a * b, xz + a * c, yz + b * c
    sums = _broadcast_vector((x, y, z)), _broadcast_vector((xx, yy, zz)), _broadcast_vector((xy, xz, yz))
    variances, axes = compute_principal_axes(sums, broadcast_scalar(total))
    x, y, z = extract_lane(axes[2][0], 0), extract_lane(axes[2][1], 0), extract_lane(axes[2][2], 0)
    sign = -1.0 if x * GENERIC_DIRECTION[0] + y * GENERIC_DIRECTION[1] + z * GENERIC_DIRECTION[2] < 0 else 1.0
    return (sign * x, sign * y, sign * z), extract_lane(variances[1], 0) / max(extract_lane(variances[0], 0), 1e-300)


@compile_kernel(standalone=True)
def _broadcast_vector(vector: Vector) -> Vector:
    return broadcast_scalar(vector[0]), broadcast_scalar(vector[1]), broadcast_scalar(vector[2])


@compile_kernel
def compute_tangents(normal: Vector) -> tuple[Vector, Vector]:
    """Return the unit vectors along u and v."""
    x, y, z = normal
    gx, gy, gz = GENERIC_DIRECTION
    if abs(x * gx + y * gy + z * gz) > 0.9:
        gx, gy, gz = gz, -gx, -gy
    a, b, c = y * gz - z * gy, z * gx - x * gz, x * gy - y * gx
    length = np.sqrt(a * a + b * b + c * c)
    a, b, c = a / length, b / length, c / length
    return (a, b, c), (y * c - z * b, z * a - x * c, x * b - y * a)


@compile_kernel(fastmath=True)
def project_offsets(table: np.ndarray, count: int, normal: Vector) -> None:
    """Write the terms and the height of each point, in the frame of `normal`."""
    first, second = compute_tangents(normal)
    for row, axis in (U, first), (V, second), (HEIGHT, normal):
        for index in range(count):
            table[row, index] = table[X, index] * axis[0] + table[Y, index] * axis[1] + table[Z, index] * axis[2]
    for index in range(count):
        table[0, index] = 1.0
    for row, left, right in (3, U, U), (4, U, V), (5, V, V), (6, 3, U), (7, 3, V), (8, 5, U), (9, 5, V):
        product, a, b = table[row], table[left], table[right]
        for index in range(count):
            product[index] = a[index] * b[index]


@compile_kernel(fastmath=True)
def fit_polynomial(table: np.ndarray, count: int, term_count: int, system: np.ndarray) -> float:
    """Fit the weighted points, write every point's residual, and return the weighted points' standard deviation.

    `system` (CUBIC + 1, CUBIC) is scratch space, whose last row receives the coefficients.
    """
    coefficients = system[CUBIC]
    for row in range(term_count):
        total = 0.0
        for index in range(count):
            table[SCRATCH, index] = table[row, index] * table[WEIGHT, index]
            total += table[SCRATCH, index] * table[HEIGHT, index]
        coefficients[row] = total
        for column in range(row + 1):
            total = 0.0
            for index in range(count):
                total += table[SCRATCH, index] * table[column, index]
            system[row, column] = total
    weight = system[0, 0]
    # A Cholesky factorisation. The ridge settles the terms that two or three scan lines leave undetermined.
    for row in range(term_count):
        system[row, row] += (1e-7 if row >= PLANE else 1e-12) * (weight + 1)
        for column in range(row + 1):
            total = system[row, column]
            for inner in range(column):
                total -= system[row, inner] * system[column, inner]
            system[row, column] = total * system[column, column] if column < row else 1 / np.sqrt(max(total, 1e-30))
        for column in range(row):
            coefficients[row] -= system[row, column] * coefficients[column]
        coefficients[row] *= system[row, row]
    for row in range(term_count - 1, -1, -1):
        for column in range(row + 1, term_count):
            coefficients[row] -= system[column, row] * coefficients[column]
        coefficients[row] *= system[row, row]
    subtract_polynomial(table, count, term_count, coefficients)
    total = 0.0
    for index in range(count):
        total += table[WEIGHT, index] * table[RESIDUAL, index] ** 2
    return np.sqrt(total / (weight - term_count)) if weight > term_count + 1 else np.inf


@compile_kernel(fastmath=True)
def subtract_polynomial(table: np.ndarray, count: int, term_count: int, coefficients: np.ndarray) -> None:
    """Write each point's residual."""
    for index in range(count):
        table[RESIDUAL, index] = table[HEIGHT, index]
    for row in range(term_count):
        coefficient = coefficients[row]
        for index in range(count):
            table[RESIDUAL, index] -= coefficient * table[row, index]


@compile_kernel(fastmath=True)
def select_band(table: np.ndarray, count: int, band: float) -> tuple[int, int]:
    """Give weight to the points whose residual is within `band`. Return their count, and how many weights changed."""
    total = changes = 0.0
    for index in range(count):
        weight = 1.0 if abs(table[RESIDUAL, index]) <= band else 0.0
        total, changes = total + weight, changes + abs(weight - table[WEIGHT, index])
        table[WEIGHT, index] = weight
    return int(total), int(changes)
