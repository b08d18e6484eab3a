"""Intermediate results that the classic metrics share: k-d trees, nearest points and normals.

`get_*` functions are memoised on their context. A *row* is an index in a k-d tree's own point order.
"""

from typing import NamedTuple

import numpy as np

from pcqa import io
from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.errors import PcqaError
from pcqa.geometry.grid import sort_lexically
from pcqa.geometry.neighbours import KDTree, Ties
from pcqa.geometry.normals import NEIGHBOUR_COUNT, estimate_normals

TIE_TOLERANCE = 1e-8
"""pc_error treats points as equidistant if their squared distances differ by less than this."""
MAX_TIE_COUNT = 30
_MIN_SPACING = 5e-4
"""The point spacing below which `TIE_TOLERANCE` would tie points that are not equidistant."""
_SPACING_SAMPLE_COUNT = 255


class Normals(NamedTuple):
    values: np.ndarray
    """(n, 3), in input order."""
    source: str
    is_estimated: bool = False
    """Whether any normal was estimated, and so has an arbitrary sign."""


def get_tree(cloud_context: CloudContext) -> KDTree:
    """Return the tree with one row for each input point."""
    return cloud_context.get_or_compute(_build_tree)


def _build_tree(cloud_context: CloudContext) -> KDTree:
    tree = KDTree.from_points(cloud_context.cloud.xyz)
    if (magnitude := np.abs(tree.get_bounds()).max()) > 1e120:
        raise PcqaError(f"a coordinate has magnitude {magnitude:g}; distances require at most 1e120")
    return tree


def get_distinct_tree(cloud_context: CloudContext) -> KDTree:
    """Return the tree in which duplicate points have one row."""
    return get_tree(cloud_context).merge_duplicates()


def sort_rows(_: CloudContext, tree: KDTree) -> np.ndarray:
    """Return the rows of `tree` sorted by x, then y, then z, then input index. Call it through `get_or_compute`."""
    has_duplicates = tree.merge_duplicates() is not tree
    return sort_lexically([*tree.xyz.T, tree.order] if has_duplicates else list(tree.xyz.T))


def get_ties(context: MetricContext, source: KDTree, target: KDTree) -> Ties:
    """Return up to `MAX_TIE_COUNT` equidistant nearest rows of `target` for each row of `source`."""
    return context.get_or_compute(_query_ties, source, target)


def _query_ties(context: MetricContext, source: KDTree, target: KDTree) -> Ties:
    return target.query_ties(source, context.reference.get_or_compute(compute_tie_tolerance), MAX_TIE_COUNT)


def compute_tie_tolerance(reference: CloudContext) -> float:
    """Return the difference of squared distances within which points tie. Call it through `get_or_compute`.

    That is `TIE_TOLERANCE`, unless the median point spacing is under `_MIN_SPACING`. Then the tolerance takes the
    spacing as its unit, and is widened by the rounding error of the coordinates.
    """
    tree = get_distinct_tree(reference)
    sample = tree.xyz[:: len(tree) // _SPACING_SAMPLE_COUNT + 1]
    squared_spacings = np.sort(tree.query_nearest(KDTree.from_points(sample), 2)[1][:, -1])
    spacing = float(squared_spacings[len(sample) // 2]) ** 0.5
    if not 0 < spacing < _MIN_SPACING:
        return TIE_TOLERANCE
    magnitude = np.sort(np.abs(sample).max(axis=1))[len(sample) // 2]
    rounding_error = float(magnitude * np.finfo(np.float32 if is_exact_in_float32(sample) else np.float64).eps)
    return spacing * min(TIE_TOLERANCE * spacing + 8 * rounding_error, 0.01 * spacing)


def is_exact_in_float32(values: np.ndarray) -> bool:
    """Return whether float32 represents all `values` exactly."""
    with np.errstate(over="ignore"):
        return bool((values.astype(np.float32) == values).all())


def find_nearest_points(context: MetricContext, source: CloudContext, target: CloudContext) -> np.ndarray:
    """Return the index of the nearest point of `target` for each point of `source`. Ties take the lowest index."""
    source_tree, target_tree = get_distinct_tree(source), get_distinct_tree(target)
    ties = get_ties(context, source_tree, target_tree)
    return source_tree.to_points(target_tree.order.take(ties.rows.take(ties.compute_starts())))


def load_normals(cloud_context: CloudContext, path: str | None) -> Normals | None:
    """Return the normals in the file `path`, or the cloud's own if it is None. Call it through `get_or_compute`."""
    file_context = None if path is None else CloudContext(io.read(path), path)
    values = match_normals(cloud_context, file_context) if file_context else cloud_context.cloud.normals
    if values is None or not (np.abs(values) > 0).any():  # many programs write zeros for missing normals
        return None
    return Normals(values, "stored in the cloud" if path is None else "from the normals file")


def compute_normals(cloud_context: CloudContext, path: str | None) -> Normals:
    """Return `load_normals`, with estimates for missing ones. Call it through `get_or_compute`.

    The estimates are NaN for a cloud of fewer than 3 distinct points.
    """
    stored = cloud_context.get_or_compute(load_normals, path)
    if stored is not None and np.isfinite(stored.values).all():
        return stored
    tree, source = get_distinct_tree(cloud_context), f"estimated from the {NEIGHBOUR_COUNT} nearest points"
    values = tree.to_points(estimate_normals(tree) if len(tree) >= 3 else np.full((len(tree), 3), np.nan))
    if stored is not None:
        is_finite = np.isfinite(stored.values).all(axis=1)
        values[is_finite] = stored.values[is_finite]
        source = f"{stored.source}, with {np.count_nonzero(~is_finite):,} {source}"
    return Normals(values, source, is_estimated=True)


def match_normals(reference: CloudContext, file_context: CloudContext) -> np.ndarray:
    """Return the normal of each point of `reference`, from a file with the same points in any order."""
    normals, path = file_context.cloud.normals, file_context.path
    if normals is None:
        raise PcqaError(f"{path} has no normals")
    if np.array_equal(file_context.cloud.xyz, reference.cloud.xyz):
        return normals
    file_tree, reference_tree = get_tree(file_context), get_tree(reference)
    rows, squared_distances = file_tree.query_nearest(reference_tree, 1)
    low, high = reference_tree.get_bounds()
    # The tolerance allows for text files, which round their coordinates.
    if missing_count := np.count_nonzero(squared_distances > (1e-5 * (high - low).max()) ** 2):
        raise PcqaError(f"{path} lacks {missing_count:,} of the reference's points; expected a normal for each")
    return reference_tree.to_points(normals[file_tree.order[rows[:, 0]]])


def describe_missing_colour(context: MetricContext) -> str | None:
    """Return the reason that a colour metric is undefined, or None if both clouds have colour."""
    for role, cloud_context in _list_roles(context):
        if cloud_context.cloud.rgb is None:
            return f"the {role} has no colour"
    return None


def describe_missing_reflectance(context: MetricContext) -> str | None:
    """Return the reason that a reflectance metric is undefined, or None if both clouds have finite reflectance."""
    for role, cloud_context in _list_roles(context):
        if (values := cloud_context.cloud.reflectance) is None:
            return f"the {role} has no reflectance"
        if count := np.count_nonzero(~np.isfinite(values)):
            return f"the {role} has {count:,} reflectance values that are not finite"
    return None


def describe_too_few_points(context: MetricContext, min_count: int) -> str | None:
    """Return the reason that a metric is undefined, or None if both clouds have `min_count` distinct points."""
    for role, cloud_context in _list_roles(context):
        if (count := len(get_distinct_tree(cloud_context))) < min_count:
            return f"the {role} has {count} distinct points; expected at least {min_count}"
    return None


def _list_roles(context: MetricContext) -> list[tuple[str, CloudContext]]:
    return [("reference", context.reference), ("distorted cloud", context.distorted)]


def average_duplicate_colours(cloud_context: CloudContext, rounding_offset: float) -> np.ndarray:
    """Return the mean colour of each row of the distinct tree, truncated after adding `rounding_offset`."""
    tree, rgb = get_distinct_tree(cloud_context), cloud_context.cloud.rgb
    assert rgb is not None
    if len(tree) == len(rgb):
        return tree.to_rows(rgb)
    rows = tree.rows.astype(np.intp)
    counts = np.bincount(rows)
    return np.stack([(np.bincount(rows, channel) / counts + rounding_offset).astype(np.uint8) for channel in rgb.T], 1)
