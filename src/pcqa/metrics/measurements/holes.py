"""`hole-ratio`: the fraction of the surface that is missing inside its outline."""

from typing import NamedTuple

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result
from pcqa.geometry.neighbours import KDTree
from pcqa.geometry.patches.voids import Rims, Samples, find_holes
from pcqa.metrics.measurements.results import create_result
from pcqa.metrics.measurements.surface import Surface, find_adjacent_points, require_surface

_MIN_VOID_FRACTION = 0.7
"""A probe seldom lands at the centre of a small hole, so smaller distances than the void radius are examined too."""
_MAX_FOREIGN_FRACTION = 0.2
_FIRST_REACH = 10.0
_LINK_COUNT = 10
_MIN_COVER_POINTS = 60
_COVER_RANGE = 40
"""In pitches."""


class Holes(NamedTuple):
    areas: np.ndarray
    is_bordering: np.ndarray
    """For each patch, whether it borders a hole."""


@require_surface
def compute_result(context: MetricContext, surface: Surface) -> Result:
    holes = measure_holes(surface)
    area = float(surface.areas.sum() + holes.areas.sum())
    return create_result(
        context,
        holes.areas.sum() / area,
        "1 at the border of a hole",
        lambda: surface.to_points(holes.is_bordering, fill=0),
        area=area,
        count=len(holes.areas),
        max_hole_area=float(holes.areas.max(initial=0)),
    )


def measure_holes(surface: Surface) -> Holes:
    """Search for small holes first, then with twice the reach around the rims that are left, and so on."""
    patches, void_radii = surface.patches, surface.void_radii
    is_rim = patches["max_void"] > _MIN_VOID_FRACTION * void_radii
    indices = np.flatnonzero(is_rim & (patches["foreign_fraction"] < _MAX_FOREIGN_FRACTION))
    samples = Samples(surface.owners, surface.is_outlier, void_radii)
    is_bordering, found, reach = np.zeros(len(patches), bool), [np.empty((0, 4))], _FIRST_REACH
    while len(indices):
        rims = patches[indices]
        links, distances = find_adjacent_points(rims["void_centre"], _LINK_COUNT)
        links[distances > np.maximum(2.5 * rims["radius"], reach / 6 * void_radii[indices])[:, None]] = -1
        centres, normals, deviations = (rims[name].copy() for name in ("void_centre", "normal", "deviation"))
        is_pending = np.ones(len(indices), bool)
        directions = centres - rims["centre"]
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        rim_arrays = Rims(centres, directions, normals, void_radii[indices], deviations, links)
        found.append(find_holes(surface.tree.nodes, samples, rim_arrays, reach, is_pending, is_bordering))
        is_pending &= reach * void_radii[indices] < 2.5 * np.linalg.norm(np.ptp(centres, axis=0))
        indices, reach = indices[is_pending], 2 * reach
    holes = _drop_repeated_holes(np.concatenate(found))
    return Holes(_drop_covered_holes(surface, holes, is_bordering)[:, 3], is_bordering)


def _drop_repeated_holes(holes: np.ndarray) -> np.ndarray:
    """Return `holes` (h, 4) without those that are centred within a larger one."""
    if not len(holes):
        return holes
    holes = holes[np.argsort(-holes[:, 3], kind="stable")]
    neighbours, distances = find_adjacent_points(holes[:, :3], 6)
    is_inside = (neighbours < np.arange(len(holes))[:, None]) & (distances < 0.4 * np.sqrt(holes[neighbours, 3]))
    return holes[~is_inside.any(axis=1)]


def _drop_covered_holes(surface: Surface, holes: np.ndarray, is_bordering: np.ndarray) -> np.ndarray:
    """Return `holes` without those under a separate part of their own size, such as a roof, and clear their borders."""
    if not len(holes) or not is_bordering.any():
        return holes
    centres, normals = surface.patches["centre"].copy(), surface.patches["normal"]
    tree, is_kept, is_cleared = KDTree.from_points(centres), np.ones(len(holes), bool), np.zeros(len(centres), bool)
    border_indices = np.flatnonzero(is_bordering)
    borders, queries = KDTree.from_points(centres[border_indices]), KDTree.from_points(holes[:, :3])
    nearest = border_indices[queries.to_points(borders.order[borders.query_nearest(queries, 1)[0][:, 0]])]
    for index in np.flatnonzero(holes[:, 3] > _MIN_COVER_POINTS * surface.pitches[nearest] ** 2):
        centre, area, normal = holes[index, :3], holes[index, 3], normals[nearest[index]]
        radius, pitch = np.sqrt(area / np.pi), surface.pitches[nearest[index]]
        near = tree.order[tree.query_radius(centre, 3 * radius + _COVER_RANGE * pitch)]
        heights = (centres[near] - centre) @ normal
        distances = np.linalg.norm(centres[near] - centre - heights[:, None] * normal, axis=1) / radius
        areas = surface.areas[near] * np.abs(normals[near] @ normal)
        is_over = (distances < 1) & (np.abs(heights) > 3 * pitch) & (np.abs(normals[near] @ normal) > 0.7)
        if areas[is_over].sum() < 0.6 * area:
            continue
        # The far side of an object also lies over a hole, but continues beyond it.
        height = np.median(heights[is_over])
        is_beyond = (np.abs(distances - 1.5) < 0.25) & (heights / height > 0.4)
        if surface.areas[near][is_beyond].sum() < 0.4 * 1.5 * area:
            is_kept[index], is_cleared[near[distances < 2 + 8 * pitch / radius]] = False, True
    is_bordering &= ~is_cleared
    return holes[is_kept]
