"""Kernels that describe how the points of a fitted patch sample its surface."""

from typing import Any

import numpy as np

from pcqa.geometry.kdtree.ranges import find_order_statistic
from pcqa.geometry.patches.polynomial import HEIGHT, RESIDUAL, SCRATCH, WEIGHT, U, V, compute_tangents
from pcqa.runtime.jit import compile_kernel

_PROBE_COUNT, _INNER_PROBE_COUNT = 24, 12
_PROBE_RADII = np.append(0.55 * np.sqrt((np.arange(12) + 0.5) / 12), np.full(12, 0.8))
_PROBE_ANGLES = np.append(np.arange(12) * np.pi * (3 - 5**0.5), np.arange(12) * np.pi / 6)
_PROBES = np.column_stack([np.cos(_PROBE_ANGLES), np.sin(_PROBE_ANGLES)]) * _PROBE_RADII[:, None]
"""Positions (u, v): a Fermat spiral, then a ring."""
_POINTS_PER_BIN = 3
_HALF_DISC_CENTROID = 16 / (15 * np.pi)
"""The offset of the centroid of a half disc under the weights of `measure_density`."""


@compile_kernel(fastmath=True)
def is_centre_sampled(table: np.ndarray, count: int, centre_height: float) -> bool:
    """Return whether the layer has points near the centre. A ball around an outlier meets a surface only at its rim."""
    total = central_count = 0.0
    for index in range(count):
        total += table[WEIGHT, index]
        height = table[HEIGHT, index] - table[RESIDUAL, index] - centre_height
        central_count += table[WEIGHT, index] * (table[U, index] ** 2 + table[V, index] ** 2 + height * height < 0.36)
    return central_count > 0.16 * total


@compile_kernel(fastmath=True)
def measure_density(patch: Any, table: np.ndarray, count: int, centre_height: float) -> None:
    """Set `density` from an Epanechnikov kernel over the points projected onto the surface.

    The kernel takes chord lengths, within which a sphere has the area of a flat disc.
    """
    squared_radius = max(1 - (2 * patch.deviation / patch.radius + abs(centre_height)) ** 2, 0.4)
    total = u = v = 0.0
    for index in range(count):
        height = table[HEIGHT, index] - table[RESIDUAL, index] - centre_height
        squared = table[U, index] ** 2 + table[V, index] ** 2 + height * height
        weight = table[WEIGHT, index] * max(1 - squared / squared_radius, 0.0)
        total, u, v = total + weight, u + weight * table[U, index], v + weight * table[V, index]
    total = max(total, 1.0)
    # At a rim the surface covers only part of the kernel, which the centroid's offset reveals.
    offset = np.sqrt((u * u + v * v) / squared_radius) / total
    coverage = max(1 - 0.5 * offset / _HALF_DISC_CENTROID, 0.3) if offset > 1.2 / np.sqrt(count) else 1.0
    patch.density = total / (coverage * np.pi / 2 * squared_radius * patch.radius**2)


@compile_kernel
def measure_white_deviation(patch: Any, table: np.ndarray, count: int) -> None:
    """Set `white_deviation` from the variance of the residuals within square bins."""
    bin_count = 2 * int(np.sqrt(count / _POINTS_PER_BIN) / 2 + 0.5)
    bins = np.zeros((bin_count**2, 2))
    total = degrees_of_freedom = 0.0
    for index in range(count):
        if table[WEIGHT, index]:
            u = min(int((table[U, index] + 1.001) * (bin_count / 2)), bin_count - 1)
            v = min(int((table[V, index] + 1.001) * (bin_count / 2)), bin_count - 1)
            bins[u * bin_count + v, 0] += 1
            bins[u * bin_count + v, 1] += table[RESIDUAL, index]
            total += table[RESIDUAL, index] ** 2
    for index in range(len(bins)):
        if bins[index, 0]:
            total -= bins[index, 1] ** 2 / bins[index, 0]
            degrees_of_freedom += bins[index, 0] - 1
    patch.white_deviation = np.sqrt(max(total, 0.0) / max(degrees_of_freedom, 1.0)) * patch.radius


@compile_kernel(fastmath=True)
def measure_voids(patch: Any, table: np.ndarray, count: int, coefficients: np.ndarray) -> None:
    """Set `median_void`, `max_void` and `void_centre` from the distances of fixed probes to the nearest point."""
    squared = table[SCRATCH, :_PROBE_COUNT]
    squared[:] = 4.0
    probe_u, probe_v = _PROBES[:, 0].copy(), _PROBES[:, 1].copy()
    for index in range(count):
        if table[WEIGHT, index]:
            u, v = table[U, index], table[V, index]
            for probe in range(_PROBE_COUNT):
                squared[probe] = min(squared[probe], (probe_u[probe] - u) ** 2 + (probe_v[probe] - v) ** 2)
    widest = 0
    for probe in range(_PROBE_COUNT):
        widest = probe if squared[probe] > squared[widest] else widest
    patch.median_void = np.sqrt(find_order_statistic(squared, _INNER_PROBE_COUNT, 7)) * patch.radius
    patch.max_void = np.sqrt(squared[widest]) * patch.radius
    u, v = probe_u[widest], probe_v[widest]
    height = coefficients[0] + u * (coefficients[1] + coefficients[3] * u + coefficients[4] * v)
    height += v * (coefficients[2] + coefficients[5] * v)
    first, second = compute_tangents((patch.normal[0], patch.normal[1], patch.normal[2]))
    for axis in range(3):
        offset = u * first[axis] + v * second[axis] + height * patch.normal[axis]
        patch.void_centre[axis] = patch.centre[axis] + offset * patch.radius
