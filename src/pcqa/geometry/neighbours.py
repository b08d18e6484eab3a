"""Exact neighbour search with deterministic tie-breaking.

A `KDTree` stores its points in a spatially coherent order, and a *row* is an index into that order.
`KDTree.to_rows` and `KDTree.to_points` permute values between it and the input order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.geometry.kdtree.build import build_tree, find_first_duplicates
from pcqa.geometry.kdtree.nodes import CHILD, HIGH, LEAF_SIZE, LOW, MAX_DEPTH, MAX_NEIGHBOURS, START, STOP, Nodes
from pcqa.geometry.kdtree.search import search_nearest, search_radius
from pcqa.runtime.simd import LANE_COUNT
from pcqa.runtime.threads import map_row_slices

type _SpanCallback[T] = Callable[[slice, np.ndarray, np.ndarray], T]


class Ties(NamedTuple):
    """Each query's nearest point and those tied with it. Query i has `counts[i]` entries of `rows` and `squared`."""

    counts: np.ndarray
    rows: np.ndarray
    squared: np.ndarray
    """Squared distances."""

    def compute_starts(self) -> np.ndarray:
        """Return the index of each query's first entry: the nearest point, and of equals the earliest input."""
        ends = np.cumsum(self.counts, dtype=np.int64)
        return np.subtract(ends, self.counts, out=ends)

    def select_lowest_cost(self, costs: np.ndarray) -> np.ndarray:
        """Return, for each query, the row of its first entry with the minimum of the integer `costs`."""
        entry_count = len(self.rows)
        keys = costs.astype(np.int64) * entry_count + np.arange(entry_count)
        return self.rows.take(np.minimum.reduceat(keys, self.compute_starts()) % entry_count)


@dataclass(eq=False)
class KDTree:
    """A k-d tree. Create one with `KDTree.from_points`."""

    nodes: Nodes
    order: np.ndarray
    """The input index of each row."""
    rows: np.ndarray
    """The row of each input point."""

    @classmethod
    def from_points(cls, xyz: np.ndarray) -> KDTree:
        """Build the tree of the finite points `xyz` (n, 3)."""
        count = len(xyz)
        if not 0 < count < 2**30:
            raise PcqaError(f"point count is {count:,}; neighbour search expects 1 to {2**30 - 1:,}")
        points, order, node_count = to_padded_columns(xyz), np.arange(count, dtype=np.int32), np.zeros(1, np.int64)
        for capacity in count // 4 + 64, 2 * count:  # only pathological clouds need the second capacity
            nodes = Nodes(points, np.empty((capacity, 7)), np.empty((capacity, 4), np.int32))
            build_tree(nodes, order, allocate_stack(), node_count)
            if node_count[0]:
                break
        points[:, count:] = points[:, count - 1, None]
        links = nodes.links[: node_count[0]]
        # A search reads only the first rows of a leaf of identical points, so sort them by input index.
        is_oversized = (links[:, CHILD] == 0) & (links[:, STOP] - links[:, START] > LEAF_SIZE)
        for link in links[is_oversized]:
            order[link[START] : link[STOP]].sort()
        return cls(Nodes(points, nodes.boxes[: node_count[0]], links), order, invert_permutation(order))

    def __len__(self) -> int:
        return len(self.order)

    @property
    def xyz(self) -> np.ndarray:
        """The point in each row, (n, 3)."""
        return self.nodes.xyz[:, : len(self)].T

    def get_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the minimum and maximum corner of the bounding box."""
        return self.nodes.boxes[0, LOW : LOW + 3], self.nodes.boxes[0, HIGH : HIGH + 3]

    def to_rows(self, values: np.ndarray) -> np.ndarray:
        """Permute `values` from input order to row order."""
        return values.take(self.order, axis=0)

    def to_points(self, values: np.ndarray) -> np.ndarray:
        """Permute `values` from row order to input order."""
        return values.take(self.rows, axis=0)

    def merge_duplicates(self) -> KDTree:
        """Return a tree in which identical points share one row, whose `order` is their lowest input index."""
        return self._merged_tree or self

    @cached_property
    def _merged_tree(self) -> KDTree | None:
        first_rows = np.empty(len(self), np.int32)
        find_first_duplicates(self.nodes, first_rows)
        unique_rows = np.flatnonzero(first_rows == np.arange(len(self), dtype=np.int32))
        if len(unique_rows) == len(self):
            return None
        unique_before = np.zeros(len(self) + 1, np.int32)
        unique_before[unique_rows + 1] = 1
        np.cumsum(unique_before, out=unique_before)
        merged_rows, order = unique_before.take(first_rows), self.order.take(unique_rows)
        np.minimum.at(order, merged_rows, self.order)
        links = self.nodes.links.copy()
        links[:, [START, STOP]] = unique_before[links[:, [START, STOP]]]
        points = self.nodes.xyz.take(np.pad(unique_rows, (0, LANE_COUNT), "edge"), axis=1)
        return KDTree(Nodes(points, self.nodes.boxes, links), order, self.to_points(merged_rows))

    def map_nearest[T](
        self, queries: KDTree, k: int, callback: _SpanCallback[T], rank: np.ndarray | None = None
    ) -> list[T]:
        """Call `callback(span, rows, squared)` with the `k` nearest rows, nearest first, of each span of queries.

        `k` is clamped to the number of points. Equidistant rows are ordered by input index, or by `rank`, which
        is a permutation of the rows.
        """
        k = min(k, len(self))
        ranking = (self.order, self.rows) if rank is None else (rank.astype(np.int32), invert_permutation(rank))

        def search_span(span: slice) -> T:
            _, rows, squared = self._search_span(queries, span, k, math.inf, ranking)
            return callback(span, rows.reshape(-1, k), squared.reshape(-1, k))

        return map_row_slices(search_span, len(queries))

    def query_nearest(self, queries: KDTree, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the `k` nearest points of each row of `queries`, and their squared distances."""
        rows, squared = zip(*self.map_nearest(queries, k, lambda _, rows, squared: (rows, squared)), strict=True)
        return np.concatenate(rows), np.concatenate(squared)

    def query_points(self, xyz: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `query_nearest` for the points `xyz` (n, 3), in their order."""
        queries = KDTree.from_points(xyz)
        rows, squared = self.query_nearest(queries, k)
        return queries.to_points(rows), queries.to_points(squared)

    def query_ties(self, queries: KDTree, gap: float, max_count: int) -> Ties:
        """Return the nearest point of each row of `queries`, and up to `max_count` - 1 points tied with it.

        A point is tied if its squared distance is within `gap` of that of the preceding point.
        """

        def search_span(span: slice) -> tuple[np.ndarray, ...]:
            counts, rows, squared = self._search_span(queries, span, max_count, gap, (self.order, self.rows))
            total = counts.sum()
            return counts, rows[:total].copy(), squared[:total].copy()

        return Ties(*map(np.concatenate, zip(*map_row_slices(search_span, len(queries)), strict=True)))

    def query_radius(self, centre: np.ndarray, radius: float) -> np.ndarray:
        """Return the rows at most `radius` from the point `centre`."""
        rows, count = np.empty(len(self) + 1, np.int32), np.zeros(1, np.int64)
        search_radius(self.nodes, np.array(centre, float), float(radius), allocate_stack(), rows, count)
        return rows[: count[0]]

    def _search_span(self, queries: KDTree, span: slice, k: int, gap: float, ranking: tuple[np.ndarray, ...]) -> Ties:
        assert 0 < k <= MAX_NEIGHBOURS
        count, (rank, row_of_rank), xyz = span.stop - span.start, ranking, queries.nodes.xyz
        counts, rows, squared = np.empty(count, np.uint8), np.empty(count * k, np.int32), np.empty(count * k)
        stack, scratch = allocate_stack(), allocate_slots(3 * MAX_NEIGHBOURS)
        search_nearest(self.nodes, rank, row_of_rank, xyz, span.start, k, gap, stack, scratch, counts, rows, squared)
        return Ties(counts, rows, squared)


def to_padded_columns(values: np.ndarray) -> np.ndarray:
    """Return `values` (n, d) as float64 (d, n + padding), so that a kernel can load eight lanes at any index."""
    padded = np.empty((values.shape[1], len(values) + LANE_COUNT))
    padded[:, : len(values)] = values.T
    padded[:, len(values) :] = values[-1, :, None]
    return padded


def invert_permutation(permutation: np.ndarray) -> np.ndarray:
    inverse = np.empty(len(permutation), np.int32)
    inverse[permutation] = np.arange(len(permutation), dtype=np.int32)
    return inverse


def allocate_stack() -> np.ndarray:
    """Allocate the node stack for one tree traversal."""
    return np.empty(MAX_DEPTH, np.int32)


def allocate_slots(count: int) -> np.ndarray:
    """Allocate `count` slots of eight float64 values, each aligned to a cache line."""
    buffer = np.empty((count + 1) * LANE_COUNT)
    return buffer[-buffer.ctypes.data // buffer.itemsize % LANE_COUNT :]
