"""Which points pc_error matches: its options for duplicates and ties, and the order in which it finds ties."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pcqa.core.context import CloudContext, MetricContext
from pcqa.geometry.neighbours import KDTree, Ties
from pcqa.metrics import matching, nanoflann

KEEP, DROP, AVERAGE = range(3)
"""The values of `dropdups`."""
ANY, MEAN, WEIGHTED_MEAN, CLOSEST, FARTHEST = range(5)
"""The values of `neighborsProc`."""

_INITIAL_NEIGHBOUR_COUNT, _NEIGHBOUR_COUNT_STEP = 10, 5


@dataclass(frozen=True)
class MatchingRules:
    """pc_error's `dropdups`, `neighborsProc` and `averageNormals`, with its defaults."""

    duplicates: int = AVERAGE
    tied_colours: int = MEAN
    average_normals: bool = True
    is_exact: bool = False
    """Also follow pc_error's summation order and its truncation of long ties. Non-default options require this."""

    def get_tree(self, cloud_context: CloudContext) -> KDTree:
        tree = matching.get_tree(cloud_context)
        return tree if self.duplicates == KEEP else tree.merge_duplicates()

    def iter_directions(self, context: MetricContext) -> Iterator[tuple[CloudContext, CloudContext, Ties]]:
        """Yield the source, the target and the source's ties in the target, starting from the reference."""
        for source, target in (context.reference, context.distorted), (context.distorted, context.reference):
            yield source, target, context.get_or_compute(_find_ties, self, source, target)


DEFAULT_RULES = MatchingRules()


def find_first_nearest(
    rules: MatchingRules, source: CloudContext, target: CloudContext, ties: Ties, target_values: np.ndarray
) -> np.ndarray:
    """Return each source row's nearest target row: the first that pc_error finds, or one of equal `target_values`."""
    if len(ties.rows) == len(ties.counts):
        return ties.rows
    starts, values = ties.compute_starts(), target_values.take(ties.rows)
    is_ambiguous = ties.counts == matching.MAX_TIE_COUNT
    differs = (values[1:] != values[:-1]) & (ties.squared[1:] == ties.squared[:-1])
    differs[starts[1:] - 1] = False
    is_ambiguous[np.searchsorted(starts, np.flatnonzero(differs), "right") - 1] = True
    return _reorder_ties(rules, source, target, nanoflann.select_nearest(ties), is_ambiguous).rows


def _find_ties(context: MetricContext, rules: MatchingRules, source: CloudContext, target: CloudContext) -> Ties:
    ties = matching.get_ties(context, rules.get_tree(source), rules.get_tree(target))
    if not rules.is_exact:
        return ties
    is_ambiguous = ties.counts == matching.MAX_TIE_COUNT
    if ties.counts.max() > _INITIAL_NEIGHBOUR_COUNT:
        truncated = _truncate_ties(ties, rules.average_normals)
        ties, is_ambiguous = truncated, is_ambiguous | (truncated.counts < ties.counts)
    if not rules.average_normals or rules.tied_colours not in (MEAN, WEIGHTED_MEAN):
        is_ambiguous = ties.counts > 1
    return _reorder_ties(rules, source, target, ties, is_ambiguous)


def _truncate_ties(ties: Ties, average_normals: bool) -> Ties:
    """Keep what pc_error fetches: 10 points and, with `average_normals`, 5 more while all are exactly tied."""
    starts, counts = ties.compute_starts(), np.minimum(ties.counts, _INITIAL_NEIGHBOUR_COUNT)
    max_count = matching.MAX_TIE_COUNT if average_normals else _INITIAL_NEIGHBOUR_COUNT
    longer = np.flatnonzero(ties.counts > counts)
    for count in range(_INITIAL_NEIGHBOUR_COUNT, max_count, _NEIGHBOUR_COUNT_STEP):
        longer = longer[ties.counts[longer] > count]
        longer = longer[ties.squared[starts[longer] + count - 1] == ties.squared[starts[longer]]]
        counts[longer] = np.minimum(ties.counts[longer], count + _NEIGHBOUR_COUNT_STEP)
    if np.array_equal(counts, ties.counts):
        return ties
    is_kept = np.arange(len(ties.rows)) < np.repeat(starts + counts, ties.counts)
    return Ties(counts, ties.rows[is_kept], ties.squared[is_kept])


def _reorder_ties(
    rules: MatchingRules, source: CloudContext, target: CloudContext, ties: Ties, is_ambiguous: np.ndarray
) -> Ties:
    if not is_ambiguous.any():
        return ties
    tree = target.get_or_compute(_build_nanoflann_tree, rules.get_tree(target))
    return nanoflann.reorder_ties(tree, rules.get_tree(source), ties, np.flatnonzero(is_ambiguous))


def _build_nanoflann_tree(cloud_context: CloudContext, tree: KDTree) -> nanoflann.NanoflannTree:
    sorted_rows = cloud_context.get_or_compute(matching.sort_rows, tree)
    return nanoflann.build_tree(tree, sorted_rows, matching.is_exact_in_float32(tree.nodes.xyz))
