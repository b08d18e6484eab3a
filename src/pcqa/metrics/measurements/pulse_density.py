"""`pulse-density`: first returns for each square metre of covered ground."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result, make_undefined_result
from pcqa.geometry.morton import find_run_starts
from pcqa.geometry.repeats import find_distinct_rows
from pcqa.metrics.measurements.results import create_result

QUALITY_LEVELS = {"QL1": 8.0, "QL2": 2.0, "QL3": 0.5}
"""The minimum aggregate nominal pulse density, from table 1 of the USGS Lidar Base Specification.

QL0 has the density of QL1, and differs in accuracy.
"""
_MIN_PULSE_COUNT = 50
_PULSES_PER_CELL = 32
_ROW_STRIDE = 1 << 31
_NEIGHBOUR_OFFSETS = [row * _ROW_STRIDE + column for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column]


def compute_result(context: MetricContext, _name: str) -> Result:
    cloud = context.distorted.cloud
    if cloud.returns is None:
        return make_undefined_result("only LAS and LAZ files have return numbers", is_applicable=False)
    first_returns = cloud.xyz[cloud.returns[:, 0] <= 1]  # some writers leave the return number at 0
    xy = first_returns[find_distinct_rows(first_returns), :2].T.copy()
    if (count := xy.shape[1]) < _MIN_PULSE_COUNT:
        return make_undefined_result(
            f"the cloud has {count} distinct first returns; expected {_MIN_PULSE_COUNT} or more"
        )
    origin = xy.min(axis=1, keepdims=True)
    xy -= origin
    if (cell_size := _select_cell_size(xy)) is None:
        return make_undefined_result("the first returns cover no ground: seen from above, they lie on a line")
    keys, counts = _count_cells(xy, cell_size)
    cell_areas = _estimate_coverage(keys, counts) * (cell_size * (cloud.metres_per_unit or 1)) ** 2
    density = count / cell_areas.sum()

    def compute_map() -> np.ndarray:
        return _get_cell_values(keys, counts / cell_areas, _encode_cells(cloud.xyz.T[:2] - origin, cell_size))

    details = {"area": float(cell_areas.sum()), "first_returns": count, "quality_level": find_quality_level(density)}
    result = create_result(context, density, "first returns for each square metre", compute_map, **details)
    if cloud.metres_per_unit is None:
        result.warnings.append("the file declares no unit, so pulse-density assumes metres")
    return result


def find_quality_level(density: float) -> str | None:
    """Return the highest USGS quality level whose pulse density is met, if any."""
    return next((level for level, min_density in QUALITY_LEVELS.items() if density >= min_density), None)


def _select_cell_size(xy: np.ndarray) -> float | None:
    """Return the side of a square that holds about `_PULSES_PER_CELL` pulses, or None if they cover no area."""
    variances = np.linalg.eigvalsh(np.cov(xy))
    if not variances[0] > 1e-12 * variances[1]:
        return None
    min_size = xy.max() / 2**30
    size = max(float(np.sqrt(12 * np.sqrt(variances.prod()) * _PULSES_PER_CELL / xy.shape[1])), min_size)
    for _ in range(12):
        counts = _count_cells(xy, size)[1]
        ratio = _PULSES_PER_CELL / np.quantile(counts, 0.3, weights=counts, method="inverted_cdf")
        if 0.7 < ratio < 1.4:
            break
        size = max(size * float(np.sqrt(ratio)), min_size)
    return size


def _encode_cells(xy: np.ndarray, size: float) -> np.ndarray:
    row, column = (np.floor(np.clip(values / size, -2, 2**30 + 2)).astype(np.int64) for values in xy)
    return row * _ROW_STRIDE + column


def _count_cells(xy: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending keys of the occupied cells, and their point counts."""
    keys = np.sort(_encode_cells(xy, size))
    starts = find_run_starts(keys)
    return keys[starts[:-1]], np.diff(starts)


def _get_cell_values(keys: np.ndarray, values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the value of each queried cell, or 0 if it is empty."""
    indices = np.minimum(np.searchsorted(keys, queries), len(keys) - 1)
    return values[indices] * (keys[indices] == queries)


def _estimate_coverage(keys: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the covered fraction of each cell. Next to an empty cell, that is its count over that of full cells."""
    neighbour_counts = np.array([_get_cell_values(keys, counts, keys + offset) for offset in _NEIGHBOUR_OFFSETS])
    is_interior = neighbour_counts.all(axis=0)
    weights = np.array([_get_cell_values(keys, is_interior, keys + offset) for offset in _NEIGHBOUR_OFFSETS])
    interior_means = (neighbour_counts * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
    full_counts = np.where(weights.any(axis=0), interior_means, np.maximum(neighbour_counts.max(axis=0), counts))
    return np.where(is_interior, 1, np.minimum(counts / full_counts, 1.25))
