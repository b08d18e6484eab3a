"""The analysis that the measurements share: a cloud as small fitted patches, and its outliers.

Lengths are in the cloud's units. A *pitch* is the side of the square that one point covers: 1 / sqrt(density).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps

import numpy as np

from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.result import Result, make_undefined_result
from pcqa.geometry.kdtree.nodes import CHILD, LEAF_SIZE, START, STOP
from pcqa.geometry.neighbours import KDTree
from pcqa.geometry.normals import compute_local_shape
from pcqa.geometry.patches.fitting import FitSettings, fit_cells
from pcqa.geometry.patches.polynomial import GENERIC_DIRECTION
from pcqa.geometry.patches.record import PATCH, VOID_RATIO
from pcqa.geometry.terraces import Terraces, dither_terraces, find_terraces
from pcqa.metrics.matching import get_distinct_tree
from pcqa.metrics.measurements.spacing import compute_spacings
from pcqa.runtime.threads import map_chunks

MIN_POINT_COUNT = 50
_MIN_SPACING = 1e-100
_CELL_SIZE, _NEIGHBOUR_COUNT = 48, 96
_MAX_DEVIATIONS = {1: 0.15, 4: 0.205, 16: 0.205}
"""In ball radii, by multiple of both counts. A cell that is too noisy or too linear for one is fitted at the next."""
_MIN_INLIER_DISTANCE = 0.15
_MIN_BAND, _MIN_LATTICE_BAND = 0.08, 0.2
"""In ball radii. On a lattice, the band must span the steps between adjacent planes."""
_MAX_GAP_FRACTION = 0.04
"""The range of the search for a second layer, as a fraction of the diagonal."""
_SAMPLE_COUNT = 2000
_ADJACENT_COUNT = 9
_MIN_SUPPORT_COUNT = 2
_CLUSTER_COUNT, _CLUSTER_RADIUS = 13, 5.5
"""Points off the surface are an object, such as foliage, if this many lie within this many pitches."""


@dataclass
class Surface:
    """Every row of `tree` belongs to one cell, and each cell has a patch."""

    tree: KDTree
    """The distinct points, dithered if the cloud has terraces. `to_points` gives the cloud's order."""
    patches: np.ndarray
    """One `PATCH` for each cell that lies on a surface."""
    owners: np.ndarray
    """Each row's index in `patches`: its cell's patch, or else the one nearest to its cell."""
    has_patch: np.ndarray
    """For each row, whether its cell has a patch. Foliage, outliers and some edges have none."""
    is_fitted: np.ndarray
    """For each row, whether it lies on any patch, within the noise."""
    terraces: Terraces | None
    is_penetrated: np.ndarray
    """For each row, whether a later return of its LiDAR pulse follows it, as in foliage."""

    @cached_property
    def adjacency(self) -> np.ndarray:
        """The indices of each patch's nearest patches, itself included."""
        return find_adjacent_points(self.patches["centre"], _ADJACENT_COUNT)[0]

    @cached_property
    def point_counts(self) -> np.ndarray:
        """The number of surface points in each patch's cell."""
        return np.bincount(self.owners[self.has_patch & self.is_fitted], minlength=len(self.patches))

    @cached_property
    def areas(self) -> np.ndarray:
        """The area of each patch's cell."""
        medians = self.pitches**-2  # the limits correct patches at edges, and those around an outlier
        return self.point_counts / np.clip(self.patches["density"], medians / 1.25, medians * 1.15)

    @cached_property
    def pitches(self) -> np.ndarray:
        """Each patch's pitch, smoothed."""
        return self.filter_median(self.patches["density"]) ** -0.5

    @cached_property
    def void_radii(self) -> np.ndarray:
        """For each patch, the radius above which a void is no accident of sampling. Scan lines raise it."""
        return np.maximum(VOID_RATIO * self.filter_median(self.patches["median_void"]), 2 * self.pitches)

    @cached_property
    def is_outlier(self) -> np.ndarray:
        """For each row, whether it is off the surface and part of no object."""
        is_outlier = np.zeros(len(self.tree), bool)
        if not len(rows := np.flatnonzero(~self.is_fitted)):
            return is_outlier
        tree = KDTree.from_points(self.tree.xyz[rows])
        rows = tree.to_rows(rows)
        owners = self.owners[rows]
        max_distances = _CLUSTER_RADIUS * self.void_radii[owners] / 2.1 * np.where(self.is_penetrated[rows], 4, 1)
        pitches, patches = self.pitches[owners], self.patches
        is_near = np.linalg.norm(tree.xyz - patches["centre"][owners], axis=1) < 2 * patches["radius"][owners]

        def classify_span(span: slice, neighbours: np.ndarray, squared: np.ndarray) -> None:
            variances = compute_local_shape(tree.nodes.xyz, neighbours)[0]
            is_sparse = squared[:, -1] > max_distances[span] ** 2
            is_line = (variances[:, 0] > 0.97) & (squared[:, 1] > squared[:, -1] / 400)  # a wire, or a distant ring
            is_edge = is_near[span] & (squared[:, 2] < (1.9 * pitches[span]) ** 2)
            is_outlier[rows[span]] = is_sparse & ~is_line & ~is_edge

        if len(rows) < _CLUSTER_COUNT:
            is_outlier[rows] = True
        else:
            tree.map_nearest(tree, _CLUSTER_COUNT, classify_span)
        # The fits miss a few points at corners and on a second layer. They are as near to their neighbours as any.
        if (is_checked := is_outlier[rows] & is_near).any():
            queries = KDTree.from_points(tree.xyz[is_checked])
            distances = np.sqrt(queries.to_points(self.tree.query_nearest(queries, 7)[1]))
            distances /= pitches[is_checked, None]
            is_outlier[rows[is_checked]] = (distances[:, 1] > 0.75) & (distances[:, -1] > 1.65)
        return is_outlier

    def filter_median(self, values: np.ndarray) -> np.ndarray:
        """Return the median of `values` over each patch's adjacent patches."""
        return np.sort(values[self.adjacency], axis=1)[:, self.adjacency.shape[1] // 2]

    def to_points(self, values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """Return the value of each input point's patch, or `fill` for a point without one."""
        return self.tree.to_points(np.where(self.has_patch, values.astype(np.float32)[self.owners], np.float32(fill)))


def get_surface(cloud_context: CloudContext) -> Surface | str:
    """Return the cloud's surface, or the reason that it has none."""
    return cloud_context.get_or_compute(_analyse_surface)


def require_surface(measure: Callable[[MetricContext, Surface], Result]) -> Callable[[MetricContext, str], Result]:
    """Turn `measure` into a metric's function, whose result is undefined for a cloud without a surface."""

    @wraps(measure)
    def compute_result(context: MetricContext, _name: str) -> Result:
        surface = get_surface(context.distorted)
        return make_undefined_result(surface) if isinstance(surface, str) else measure(context, surface)

    return compute_result


def find_adjacent_points(xyz: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the `k` nearest of `xyz` to each of them, and the distances."""
    tree = KDTree.from_points(xyz)
    rows, squared = tree.query_nearest(tree, k)
    return tree.to_points(tree.order[rows]), np.sqrt(tree.to_points(squared))


def _analyse_surface(cloud_context: CloudContext) -> Surface | str:
    tree = get_distinct_tree(cloud_context)
    if len(tree) < MIN_POINT_COUNT:
        return f"the cloud has {len(tree)} distinct points; a surface needs at least {MIN_POINT_COUNT}"
    spacings, sample = cloud_context.get_or_compute(compute_spacings), _sample_points(tree)
    if (spacing := np.median(spacings)) < _MIN_SPACING:
        return f"the spacing is under {_MIN_SPACING:g}, which is too small to square; scale the cloud up"
    if terraces := find_terraces(tree, sample):
        dithered = KDTree.from_points(dither_terraces(tree, terraces))
        spacings, terraces = dithered.to_rows(spacings), terraces._replace(steps=dithered.to_rows(terraces.steps))
        tree = replace(dithered, order=tree.order[dithered.order], rows=dithered.rows[tree.rows])
    is_lattice = np.mean(np.abs(spacings / spacing - 1) < 1e-3) > 0.5
    max_gap = _MAX_GAP_FRACTION * float(np.linalg.norm(np.ptp(np.quantile(sample.xyz, [0.03, 0.97], axis=0), axis=0)))
    cells, patches, is_fitted = _fit_patches(tree, spacings, _MIN_LATTICE_BAND if is_lattice else _MIN_BAND, max_gap)
    is_surface = patches["is_surface"] & np.logical_or.reduceat(is_fitted, cells[:, 0])
    if len(cells) > _ADJACENT_COUNT and is_surface.any():
        is_surface[is_surface] = _find_supported_patches(patches[is_surface])
    if not is_surface.any():
        return "no part of the cloud is a surface: its points lie on lines, or fill a volume"
    owners = np.cumsum(is_surface, dtype=np.int32) - 1
    if not is_surface.all():
        targets, queries = (KDTree.from_points(patches["centre"][mask]) for mask in (is_surface, ~is_surface))
        owners[~is_surface] = queries.to_points(targets.order[targets.query_nearest(queries, 1)[0][:, 0]])
    sizes = cells[:, 1] - cells[:, 0]
    returns = cloud_context.cloud.returns
    is_penetrated = np.zeros(len(tree), bool) if returns is None else tree.to_rows(returns[:, 0] < returns[:, 1])
    patches, owners, has_patch = patches[is_surface], owners.repeat(sizes), is_surface.repeat(sizes)
    rows = np.flatnonzero(is_fitted & ~has_patch)  # a rejected patch may have set them
    distances = np.linalg.norm(tree.xyz[rows] - patches["centre"][owners[rows]], axis=1)
    is_fitted[rows] = distances < 2 * patches["radius"][owners[rows]]
    return Surface(tree, patches, owners, has_patch, is_fitted, terraces, is_penetrated)


def _find_supported_patches(patches: np.ndarray) -> np.ndarray:
    """Return whether each patch continues in others of its size. Among outliers, a few fits succeed by chance."""
    neighbours, distances = find_adjacent_points(patches["centre"], _ADJACENT_COUNT)
    radii = patches["radius"]
    is_support = (distances < 2 * radii[:, None]) & (radii[neighbours] > radii[:, None] / 4)
    return is_support.sum(axis=1) > _MIN_SUPPORT_COUNT


def _sample_points(tree: KDTree) -> KDTree:
    """Return a few thousand points, spread evenly over the rows. The choice does not depend on the input order."""
    leaves = _list_cells(tree, 0)
    leaves = leaves[np.searchsorted(leaves[:, 0], np.arange(0, len(tree), len(tree) // _SAMPLE_COUNT + 1), "right") - 1]
    rows = np.minimum(leaves[:, :1] + np.arange(LEAF_SIZE), leaves[:, 1:] - 1)
    xyz = tree.xyz[rows]
    offsets = xyz - xyz.min(axis=1, keepdims=True)
    costs = np.abs(offsets - 0.47 * offsets.max(axis=1, keepdims=True)) @ GENERIC_DIRECTION
    return KDTree.from_points(xyz[np.arange(len(xyz)), costs.argmin(axis=1)])


def _list_cells(tree: KDTree, max_size: int) -> np.ndarray:
    """Return the ascending start and stop rows of the largest nodes with at most `max_size` points, or of leaves."""
    links = tree.nodes.links
    is_split = (links[:, STOP] - links[:, START] > max_size) & (links[:, CHILD] > 0)
    nodes = np.concatenate([[0], links[is_split, CHILD], links[is_split, CHILD] + 1])
    cells = links[nodes[~is_split[nodes]]][:, [START, STOP]]
    return np.ascontiguousarray(cells[np.argsort(cells[:, 0])])


def _fit_patches(
    tree: KDTree, spacings: np.ndarray, min_band: float, max_gap: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the cells, their patches, and whether each row lies on a patch."""
    is_fitted = np.zeros(len(tree), bool)

    def fit_scale(cells: np.ndarray, scale: int) -> np.ndarray:
        patches, k = np.zeros(len(cells), PATCH), min(_NEIGHBOUR_COUNT * scale, len(tree))
        shrinkage = scale**-0.5  # keeps the distances the same in pitches
        settings = FitSettings(
            k, _MAX_DEVIATIONS[scale], min_band * shrinkage, _MIN_INLIER_DISTANCE * shrinkage, max_gap
        )

        def fit_chunk(start: int, stop: int) -> None:
            fit_cells(tree.nodes, spacings, cells[start:stop], settings, patches[start:stop], is_fitted)

        map_chunks(fit_chunk, len(cells), 2048 // scale)
        return patches

    cells = _list_cells(tree, _CELL_SIZE)
    patches = fit_scale(cells, 1)
    for scale in list(_MAX_DEVIATIONS)[1:]:
        if len(tree) < 2 * _NEIGHBOUR_COUNT * scale:
            break
        parents = _list_cells(tree, _CELL_SIZE * scale)
        parent_indices = np.searchsorted(parents[:, 0], cells[:, 0], "right") - 1
        failed_counts = np.bincount(parent_indices, (cells[:, 1] - cells[:, 0]) * ~patches["is_surface"])
        is_retried = failed_counts > 0.3 * (parents[:, 1] - parents[:, 0])
        parent_patches = np.zeros(len(parents), PATCH)
        parent_patches[is_retried] = fit_scale(parents[is_retried], scale)
        is_merged = parent_patches["is_surface"]
        is_kept = ~is_merged[parent_indices]
        cells = np.concatenate([cells[is_kept], parents[is_merged]])
        order = np.argsort(cells[:, 0])
        cells, patches = cells[order], np.concatenate([patches[is_kept], parent_patches[is_merged]])[order]
    return cells, patches, is_fitted
