"""Kernels that search a k-d tree for eight queries at a time. Nearby queries share most of the traversal."""

from typing import Any

import numpy as np

from pcqa.geometry.kdtree.nodes import AXIS, CHILD, HIGH, LOW, MAX_NEIGHBOURS, SPLIT, START, STOP, Nodes
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.simd import (
    LANE_COUNT,
    Lanes,
    broadcast_scalar,
    compute_dot,
    compute_offsets,
    count_bits,
    find_lowest_bit,
    load_points,
    load_slot,
    select_lanes,
    select_max,
    select_min,
    store_slot,
    to_bitmask,
)

ALL_LANES = 2**LANE_COUNT - 1
LEAF_DISTANCES, DISTANCES, RANKS = 0, MAX_NEIGHBOURS, 2 * MAX_NEIGHBOURS
"""Slot offsets in `scratch`: the current leaf's distances, then the sorted result list's distances and ranks."""


@compile_kernel(standalone=True)
def search_nearest(
    nodes: Nodes,
    rank: np.ndarray,
    row_of_rank: np.ndarray,
    queries: np.ndarray,
    start: int,
    k: int,
    gap: float,
    stack: np.ndarray,
    scratch: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    squared: np.ndarray,
) -> None:
    """List up to `k` points for each query from `start` on, by squared distance and then by `rank`.

    A list ends early where the squared distance rises by more than `gap`.
    """
    candidates = stack[-MAX_NEIGHBOURS:]
    tolerance, output_index = gap * k, 0
    for first in range(0, len(counts), LANE_COUNT):
        points = load_points(queries, start + first)
        if gap == np.inf:
            limit = _compute_distance_bound(nodes, points, k)
        else:
            limit = _compute_distance_bound(nodes, points, 1) + tolerance
        stack[0], top, length = 0, 1, 0
        while True:
            leaf, top = _find_next_leaf(nodes, stack, top, points, limit)
            if leaf < 0:
                break
            begin = nodes.links[leaf, START]
            size = min(nodes.links[leaf, STOP] - begin, MAX_NEIGHBOURS)
            min_distance = limit
            for index in range(size):
                offset = compute_offsets(nodes.xyz, np.uint64(begin + index), points)
                distance = compute_dot(offset, offset)
                store_slot(scratch, LEAF_DISTANCES + index, distance)
                min_distance = select_min(min_distance, distance)
            limit = select_min(limit, min_distance + tolerance)
            candidate_count = 0
            for index in range(size):
                candidates[candidate_count] = index
                candidate_count += to_bitmask(load_slot(scratch, LEAF_DISTANCES + index) <= limit) != 0
            for candidate in range(candidate_count):
                index = candidates[candidate]
                distance = load_slot(scratch, LEAF_DISTANCES + index)
                distance = select_lanes(distance <= limit, distance, np.inf)
                length = _insert_candidate(scratch, length, k, distance, broadcast_scalar(rank[begin + index]))
                while length and not to_bitmask(load_slot(scratch, DISTANCES + length - 1) <= limit):
                    length -= 1
                if length == k:
                    limit = select_min(limit, load_slot(scratch, DISTANCES + k - 1))
        for lane in range(min(LANE_COUNT, len(counts) - first)):
            count, previous = 0, np.inf
            while count < length:
                value = scratch[(DISTANCES + count) * LANE_COUNT + lane]
                if value - previous > gap:
                    break
                rows[output_index] = row_of_rank[np.int64(scratch[(RANKS + count) * LANE_COUNT + lane])]
                squared[output_index] = previous = value
                count, output_index = count + 1, output_index + 1
            counts[first + lane] = count


@compile_kernel(standalone=True)
def _insert_candidate(scratch: np.ndarray, length: int, k: int, distance: Lanes, rank: Lanes) -> int:
    """Insert one candidate into the sorted list of every lane, and return the lists' new length."""
    if length < k:
        store_slot(scratch, DISTANCES + length, distance)
        store_slot(scratch, RANKS + length, rank)
        length += 1
    slot = length - 1
    entry, entry_rank = load_slot(scratch, DISTANCES + slot), load_slot(scratch, RANKS + slot)
    replaces = (distance < entry) | ((distance == entry) & (rank < entry_rank))
    while slot:
        prior, prior_rank = load_slot(scratch, DISTANCES + slot - 1), load_slot(scratch, RANKS + slot - 1)
        shifts = (distance < prior) | ((distance == prior) & (rank < prior_rank))
        if slot >= 12 and not to_bitmask(shifts):  # in a short list, mispredicting this exit costs more than it saves
            break
        store_slot(scratch, DISTANCES + slot, select_lanes(shifts, prior, select_lanes(replaces, distance, entry)))
        store_slot(scratch, RANKS + slot, select_lanes(shifts, prior_rank, select_lanes(replaces, rank, entry_rank)))
        entry, entry_rank, replaces, slot = prior, prior_rank, shifts, slot - 1
    store_slot(scratch, DISTANCES + slot, select_lanes(replaces, distance, entry))
    store_slot(scratch, RANKS + slot, select_lanes(replaces, rank, entry_rank))
    return length


@compile_kernel(standalone=True)
def _compute_distance_bound(nodes: Nodes, points: Any, k: int) -> Lanes:
    """Return a squared distance within which each query has at least `k` points.

    Without this bound, a query far from the others would be tested against every leaf that they visit.
    """
    (_, boxes, links), (x, y, z) = nodes, points
    bound, pending = broadcast_scalar(np.inf), ALL_LANES
    while pending:
        lane, node, same_path = find_lowest_bit(pending), 0, pending
        while links[node, CHILD]:
            low_side = _compute_low_side_mask(nodes, node, points)
            is_low = low_side >> lane & 1
            child = links[node, CHILD] + 1 - is_low
            if links[child, STOP] - links[child, START] < k:
                break
            node, same_path = child, same_path & (low_side if is_low else ~low_side)
        box = boxes[node]
        corner = _compute_max_offset(box, 0, x), _compute_max_offset(box, 1, y), _compute_max_offset(box, 2, z)
        sides = box[HIGH] - box[LOW], box[HIGH + 1] - box[LOW + 1], box[HIGH + 2] - box[LOW + 2]
        bound = select_min(bound, compute_dot(corner, corner))
        pending &= ~(same_path | to_bitmask(bound <= 9 * compute_dot(sides, sides)))
    return bound


@compile_kernel(standalone=True)
def _compute_max_offset(box: np.ndarray, axis: int, values: Lanes) -> Lanes:
    return select_max(values - box[LOW + axis], box[HIGH + axis] - values)


@compile_kernel(standalone=True)
def _compute_min_offset(box: np.ndarray, axis: int, values: Lanes) -> Lanes:
    return select_max(select_max(box[LOW + axis] - values, values - box[HIGH + axis]), 0.0)


@compile_kernel(standalone=True)
def _compute_low_side_mask(nodes: Nodes, node: int | np.uint64, points: Any) -> int:
    split, (x, y, z) = nodes.boxes[node, SPLIT], points
    sides = to_bitmask(x <= split) | to_bitmask(y <= split) << LANE_COUNT | to_bitmask(z <= split) << 2 * LANE_COUNT
    return sides >> nodes.links[node, AXIS] * LANE_COUNT & ALL_LANES


@compile_kernel(standalone=True)
def _find_next_leaf(nodes: Nodes, stack: np.ndarray, top: int, points: Any, limit: Lanes) -> tuple[int, int]:
    """Return the next leaf within the squared distance `limit` of any query, or -1, and the new stack size."""
    x, y, z = points
    while top:
        top -= 1
        node = np.uint64(stack[top])
        while True:
            box = nodes.boxes[node]
            offset = _compute_min_offset(box, 0, x), _compute_min_offset(box, 1, y), _compute_min_offset(box, 2, z)
            in_range = to_bitmask(compute_dot(offset, offset) <= limit)
            if not in_range:
                break
            child = nodes.links[node, CHILD]
            if not child:
                return int(np.int64(node)), top
            low_first = 2 * count_bits(_compute_low_side_mask(nodes, node, points) & in_range) >= count_bits(in_range)
            stack[top], node = child + low_first, np.uint64(child + 1 - low_first)
            top += 1
    return -1, 0


@compile_kernel(standalone=True)
def collect_rows_within(nodes: Nodes, stack: np.ndarray, points: Any, limit: float, rows: np.ndarray) -> int:
    """List the rows within the squared distance `limit` of any query. `rows` needs one extra element."""
    stack[0], top, count = 0, 1, 0
    while True:
        leaf, top = _find_next_leaf(nodes, stack, top, points, broadcast_scalar(limit))
        if leaf < 0:
            return count
        for row in range(np.uint64(nodes.links[leaf, START]), np.uint64(nodes.links[leaf, STOP])):
            offset = compute_offsets(nodes.xyz, row, points)
            rows[count] = row
            count += to_bitmask(compute_dot(offset, offset) <= limit) != 0


@compile_kernel(standalone=True)
def search_radius(
    nodes: Nodes, centre: np.ndarray, radius: float, stack: np.ndarray, rows: np.ndarray, count: np.ndarray
) -> None:
    """List the rows at most `radius` from one point."""
    points = broadcast_scalar(centre[0]), broadcast_scalar(centre[1]), broadcast_scalar(centre[2])
    count[0] = collect_rows_within(nodes, stack, points, radius * radius, rows)
