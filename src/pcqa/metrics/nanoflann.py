"""Tie-breaking as in the nanoflann library, with which pc_error and the original PCQM search.

nanoflann lists equidistant points in the order in which it visits them. That depends on the shape of its tree and
on the order within each leaf, so both are reproduced here.
"""

from typing import NamedTuple

import numpy as np

from pcqa.geometry.kdtree.build import find_value_range, swap_rows
from pcqa.geometry.kdtree.nodes import AXIS, CHILD, HIGH, LOW, SPLIT, START, STOP, Nodes
from pcqa.geometry.neighbours import KDTree, Ties, allocate_stack
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.simd import compute_dot
from pcqa.runtime.threads import map_row_slices

LEAF_SIZE = 10


class NanoflannTree(NamedTuple):
    nodes: Nodes
    rows: np.ndarray
    """The `KDTree` row of each point of `nodes`."""


def build_tree(tree: KDTree, input_rows: np.ndarray, is_float32: bool = False) -> NanoflannTree:
    """Return the tree that nanoflann builds from the rows of `tree` in the order `input_rows`.

    With `is_float32` the splits are rounded to float32, which must represent every coordinate.
    """
    capacity, rows, node_count = 2 * len(input_rows), input_rows.astype(np.int32), np.zeros(1, np.int64)
    xyz, boxes, links = tree.nodes.xyz.take(rows, axis=1), np.empty((capacity, 7)), np.empty((capacity, 4), np.int32)
    _split_cells(Nodes(xyz, boxes, links), rows, int(is_float32), node_count)
    nodes = Nodes(xyz, boxes[: node_count[0]], links[: node_count[0]])
    _compute_tight_boxes(nodes)
    return NanoflannTree(nodes, rows)


def reorder_ties(tree: NanoflannTree, queries: KDTree, ties: Ties, selected: np.ndarray) -> Ties:
    """Return `ties` with the rows that nanoflann finds at the same distances, for the query rows `selected`."""
    reordered, starts = ties._replace(rows=ties.rows.copy()), ties.compute_starts()

    def search_span(span: slice) -> None:
        _search_ties(tree.nodes, tree.rows, queries.nodes.xyz, selected[span], starts, allocate_stack(), reordered)

    map_row_slices(search_span, len(selected))
    return reordered


def resolve_ties(tree: KDTree, queries: KDTree, ties: Ties) -> np.ndarray:
    """Return, for each row of `queries`, the row among its `ties` that nanoflann finds in the input of `tree`."""
    if len(ties.rows) == len(queries):
        return ties.rows
    nanoflann_tree = build_tree(tree, tree.rows)
    return reorder_ties(nanoflann_tree, queries, select_nearest(ties), np.flatnonzero(ties.counts > 1)).rows


def select_nearest(ties: Ties) -> Ties:
    """Return only the first entry of each query."""
    starts = ties.compute_starts()
    return Ties(np.ones_like(ties.counts), ties.rows.take(starts), ties.squared.take(starts))


@compile_kernel(standalone=True)
def _split_cells(nodes: Nodes, order: np.ndarray, is_float32: int, node_count: np.ndarray) -> None:
    """Build the tree, permuting `nodes.xyz` and `order`. Its boxes are partition cells, not tight bounds."""
    xyz, boxes, links = nodes
    links[0, START], links[0, STOP] = 0, len(order)
    for axis in range(3):
        boxes[0, LOW + axis], boxes[0, HIGH + axis] = find_value_range(xyz[axis], 0, len(order))
    node, count = 0, 1
    while node < count:
        start, stop, cell = links[node, START], links[node, STOP], boxes[node]
        links[node, CHILD] = 0
        if stop - start > LEAF_SIZE:
            axis, split_value = _choose_split(xyz, cell, start, stop, is_float32)
            equal_start = _partition_rows(xyz, order, axis, split_value, False, start, stop)
            middle = max((start + stop) // 2, equal_start)
            middle = min(middle, _partition_rows(xyz, order, axis, split_value, True, equal_start, stop))
            links[node, CHILD], links[node, AXIS] = count, axis
            for bound in range(6):
                boxes[count, bound] = boxes[count + 1, bound] = cell[bound]
            boxes[count, HIGH + axis] = boxes[count + 1, LOW + axis] = split_value
            links[count, START], links[count, STOP] = start, middle
            links[count + 1, START], links[count + 1, STOP] = middle, stop
            count += 2
        node += 1
    node_count[0] = count


@compile_kernel(standalone=True)
def _choose_split(xyz: np.ndarray, cell: np.ndarray, start: int, stop: int, is_float32: int) -> tuple[int, float]:
    """Return the longest axis of `cell` with the largest value range, and its midpoint clamped to that range."""
    longest_side = max(cell[HIGH] - cell[LOW], cell[HIGH + 1] - cell[LOW + 1], cell[HIGH + 2] - cell[LOW + 2])
    split_axis, max_range, split_value = 0, -1.0, xyz[0, start]
    for axis in range(3):
        if cell[HIGH + axis] - cell[LOW + axis] > (1 - 1e-5) * longest_side:
            low, high = find_value_range(xyz[axis], start, stop)
            if _round_value(high - low, is_float32) > max_range:
                split_axis, max_range = axis, _round_value(high - low, is_float32)
                midpoint = _round_value((cell[LOW + axis] + cell[HIGH + axis]) / 2, is_float32)
                split_value = min(max(midpoint, low), high)
    return split_axis, split_value


@compile_kernel(standalone=True)
def _round_value(value: float, is_float32: int) -> float:
    return np.float64(np.float32(value)) if is_float32 else value


@compile_kernel(standalone=True)
def _partition_rows(
    xyz: np.ndarray, order: np.ndarray, axis: int, split_value: float, inclusive: bool, start: int, stop: int
) -> int:
    """Run Hoare's partition. Return the first index with a value >= `split_value`, or > it if `inclusive`."""
    values, left, right = xyz[axis], int(np.int64(start)), stop - 1
    while True:
        while left <= right and (values[left] <= split_value if inclusive else values[left] < split_value):
            left += 1
        while left <= right and (values[right] > split_value if inclusive else values[right] >= split_value):
            right -= 1
        if left > right:
            return left
        swap_rows(xyz, order, left, right)
        left, right = left + 1, right - 1


@compile_kernel(standalone=True)
def _compute_tight_boxes(nodes: Nodes) -> None:
    """Replace each cell by the bounds of its points, and set SPLIT midway between the children."""
    xyz, boxes, links = nodes
    for node in range(len(links) - 1, -1, -1):
        child = links[node, CHILD]
        for axis in range(3):
            if child:
                low = min(boxes[child, LOW + axis], boxes[child + 1, LOW + axis])
                high = max(boxes[child, HIGH + axis], boxes[child + 1, HIGH + axis])
            else:
                low, high = find_value_range(xyz[axis], links[node, START], links[node, STOP])
            boxes[node, LOW + axis], boxes[node, HIGH + axis] = low, high
        if child:
            axis = links[node, AXIS]
            boxes[node, SPLIT] = (boxes[child, HIGH + axis] + boxes[child + 1, LOW + axis]) / 2


@compile_kernel(standalone=True)
def _search_ties(
    nodes: Nodes,
    rows: np.ndarray,
    queries: np.ndarray,
    selected: np.ndarray,
    starts: np.ndarray,
    stack: np.ndarray,
    ties: Ties,
) -> None:
    """Overwrite each entry of `ties.rows` with the first unused row at its distance, in nanoflann's traversal.

    The distances are known, so a search ends once its entries are filled, however many more points tie.
    """
    xyz, boxes, links = nodes
    for query in selected:
        x, y, z = queries[0, query], queries[1, query], queries[2, query]
        start, last = starts[query], starts[query] + ties.counts[query] - 1
        for entry in range(start, last + 1):
            ties.rows[entry] = -1
        stack[0], top = 0, 1
        while top and last >= start:
            top -= 1
            node = np.uint64(stack[top])
            box = boxes[node]
            offset = (
                max(box[LOW] - x, x - box[HIGH], 0.0),
                max(box[LOW + 1] - y, y - box[HIGH + 1], 0.0),
                max(box[LOW + 2] - z, z - box[HIGH + 2], 0.0),
            )
            if compute_dot(offset, offset) > ties.squared[last]:
                continue
            while links[node, CHILD]:
                is_low = queries[links[node, AXIS], query] < boxes[node, SPLIT]
                stack[top], node = links[node, CHILD] + is_low, np.uint64(links[node, CHILD] + 1 - is_low)
                top += 1
            for index in range(np.uint64(links[node, START]), np.uint64(links[node, STOP])):
                offset = xyz[0, index] - x, xyz[1, index] - y, xyz[2, index] - z
                squared = compute_dot(offset, offset)
                if squared <= ties.squared[last]:
                    for entry in range(start, last + 1):
                        if ties.rows[entry] < 0 and ties.squared[entry] == squared:
                            ties.rows[entry] = rows[index]
                            break
            while last >= start and ties.rows[last] >= 0:
                last -= 1
