"""`ghost-ratio`: the fraction of the surface that is doubled.

A ghost and a thin wall both have two parallel layers. They differ where the doubling ends: a ghost's layers stop at
open rims or pass through each other, and a wall's layers are joined by a fold, or never end.
"""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result
from pcqa.metrics.measurements.results import create_result
from pcqa.metrics.measurements.surface import Surface, require_surface
from pcqa.runtime.jit import compile_kernel

_MAX_FOREIGN_FRACTION = 0.06
_MIN_PATCH_COUNT = 6
_MIN_END_FRACTION = 0.2
"""Open rims and crossings as a fraction of the folds, above which a region is a ghost."""


@require_surface
def compute_result(context: MetricContext, surface: Surface) -> Result:
    patches, is_ghost = surface.patches, find_ghosts(surface)
    # Each of the two layers counts for its fraction, so that a doubled area counts once.
    areas = surface.areas * np.where(is_ghost, surface.filter_median(patches["layer_fraction"]), 1)
    gaps = patches["gap"][is_ghost & (patches["gap"] > 0)]
    return create_result(
        context,
        areas[is_ghost].sum() / areas.sum(),
        "1 on a doubled surface",
        lambda: surface.to_points(is_ghost, fill=0),
        area=float(areas.sum()),
        **({"median_gap": float(np.median(gaps))} if len(gaps) else {}),
    )


def find_ghosts(surface: Surface) -> np.ndarray:
    """Return whether each patch is one of the two layers of a ghost."""
    gaps = surface.filter_median(surface.patches["gap"])
    if not (is_doubled := gaps > 0).any():
        return is_doubled
    labels = _find_components(surface.adjacency, is_doubled)
    patch_counts = np.bincount(labels[is_doubled], minlength=len(labels))
    # A patch next to a doubled region gives evidence for it too.
    regions = np.where(is_doubled, labels, labels[surface.adjacency].max(axis=1))

    def sum_by_region(values: np.ndarray) -> np.ndarray:
        return np.bincount(regions[regions >= 0], values[regions >= 0], len(labels))

    mean_gaps, mean_deviations = (
        (sum_by_region(values * is_doubled) / np.maximum(patch_counts, 1))[regions]
        for values in (gaps, surface.patches["deviation"])
    )
    is_end, is_fold = _classify_borders(surface, is_doubled, mean_gaps, mean_deviations)
    # A border's length grows with the square root of the area, and chance ends with the area.
    min_end_counts = np.maximum(0.3 * np.sqrt(patch_counts) + 0.001 * patch_counts, 2)
    is_ghost = sum_by_region(is_end) > np.maximum(min_end_counts, _MIN_END_FRACTION * sum_by_region(is_fold))
    return is_doubled & (is_ghost & (patch_counts >= _MIN_PATCH_COUNT))[labels]


def _classify_borders(
    surface: Surface, is_doubled: np.ndarray, mean_gaps: np.ndarray, mean_deviations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each patch shows the end of a ghost, and whether it shows a fold. The means are its region's."""
    patches, adjacency = surface.patches, surface.adjacency
    has_layer, has_void = patches["gap"] > 0, patches["max_void"] > 0.8 * surface.void_radii
    is_plain = np.maximum(patches["foreign_fraction"], 1.5 * patches["bridge_fraction"]) < _MAX_FOREIGN_FRACTION
    is_open = has_layer & has_void & (patches["foreign_fraction"] < _MAX_FOREIGN_FRACTION / 2)
    # Next to the region, one layer continues alone, or the two have become too close to separate.
    min_gaps = np.where(has_layer, patches["gap"], np.inf)[adjacency].min(axis=1)
    is_thin = patches["deviation"] < 1.3 * mean_deviations + 0.01 * patches["radius"]
    max_gaps = np.minimum(np.where(is_thin, 1.1, 0.6) * mean_gaps, 0.85 * patches["radius"])
    is_single = ~has_layer & ~has_void & (min_gaps < max_gaps)
    is_end = is_plain & (is_open | patches["is_step"] | is_single) | patches["is_crossed"]
    return is_end & (is_end[adjacency].sum(axis=1) > 1), ~is_plain & ~is_end & (has_void | ~is_doubled)


@compile_kernel
def _find_components(adjacency: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """Return the lowest index of each member's connected component, and -1 for the others."""
    parents = np.arange(len(adjacency))
    for index in range(len(adjacency)):
        for other in adjacency[index]:
            if is_member[index] and is_member[other]:
                left, right = _find_root(parents, index), _find_root(parents, int(np.int64(other)))
                parents[max(left, right)] = min(left, right)
    labels = np.empty(len(adjacency), np.int64)
    for index in range(len(adjacency)):
        labels[index] = _find_root(parents, index) if is_member[index] else -1
    return labels


@compile_kernel
def _find_root(parents: np.ndarray, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index
