"""Searching a k-d tree one query at a time, for queries too far apart to share a traversal."""

import numpy as np

from pcqa.geometry.kdtree.nodes import AXIS, CHILD, HIGH, LOW, SPLIT, START, STOP, Nodes
from pcqa.geometry.neighbours import KDTree, allocate_stack
from pcqa.runtime.jit import compile_kernel

_RADIUS_MARGIN = 1.3
_MIN_GUESSED_COUNT = 32


def query_scattered(tree: KDTree, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `KDTree.query_nearest`, for a sparse sample of points `queries` (n, 3) and for any `k`."""
    shape = len(queries), min(k, len(tree))
    rows, squared = np.empty(shape, np.int32), np.empty(shape)
    _search_queries(tree.nodes, tree.order, np.ascontiguousarray(queries, float), allocate_stack(), rows, squared)
    return rows, squared


@compile_kernel(standalone=True)
def _search_queries(
    nodes: Nodes, order: np.ndarray, queries: np.ndarray, stack: np.ndarray, rows: np.ndarray, squared: np.ndarray
) -> None:
    """Fill `rows` and `squared` (n, k) with each query's nearest rows, by squared distance and then by `order`."""
    k, limit = rows.shape[1], np.inf
    for query in range(len(queries)):
        # The previous query's radius usually suffices, and saves inserting points that are dropped again.
        if _search_within(nodes, order, queries[query], limit, stack, rows[query], squared[query]) < k:
            _search_within(nodes, order, queries[query], np.inf, stack, rows[query], squared[query])
        limit = _RADIUS_MARGIN * squared[query, k - 1] if k >= _MIN_GUESSED_COUNT else np.inf


@compile_kernel(standalone=True)
def _search_within(
    nodes: Nodes,
    order: np.ndarray,
    point: np.ndarray,
    limit: float,
    stack: np.ndarray,
    rows: np.ndarray,
    squared: np.ndarray,
) -> int:
    """List the nearest rows within the squared distance `limit` of `point`, and return their count."""
    xyz, boxes, links = nodes
    x, y, z = point[0], point[1], point[2]
    stack[0], top, length = 0, 1, 0
    while top:
        top -= 1
        node = np.uint64(stack[top])
        box, child = boxes[node], links[node, CHILD]
        dx = max(box[LOW] - x, x - box[HIGH], 0.0)
        dy = max(box[LOW + 1] - y, y - box[HIGH + 1], 0.0)
        dz = max(box[LOW + 2] - z, z - box[HIGH + 2], 0.0)
        if dx * dx + dy * dy + dz * dz > limit:
            continue
        if child:
            is_low = point[links[node, AXIS]] <= box[SPLIT]
            stack[top], stack[top + 1] = child + is_low, child + 1 - is_low
            top += 2
            continue
        for row in range(np.uint64(links[node, START]), np.uint64(links[node, STOP])):
            distance = (xyz[0, row] - x) ** 2 + (xyz[1, row] - y) ** 2 + (xyz[2, row] - z) ** 2
            if distance <= limit:
                length = _insert_row(rows, squared, length, order, row, distance)
                if length == len(rows):
                    limit = squared[length - 1]
    return length


@compile_kernel(standalone=True)
def _insert_row(
    rows: np.ndarray, squared: np.ndarray, length: int, order: np.ndarray, row: int, distance: float
) -> int:
    """Insert `row` into a sorted list, dropping its last entry if it is full. Return the new length."""
    slot = np.uint64(length)  # unsigned indices skip the check for negative values
    one, capacity = np.uint64(1), np.uint64(len(rows))
    while slot:
        previous = slot - one
        if squared[previous] < distance or (squared[previous] == distance and order[rows[previous]] < order[row]):
            break
        if slot < capacity:
            rows[slot], squared[slot] = rows[previous], squared[previous]
        slot = previous
    if slot < capacity:
        rows[slot], squared[slot] = row, distance
    return min(length + 1, len(rows))
