"""Kernels that build a k-d tree and find its duplicate points."""

import numpy as np

from pcqa.geometry.kdtree.nodes import AXIS, CHILD, HIGH, LEAF_SIZE, LOW, SPLIT, START, STOP, Nodes
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.simd import (
    LANE_COUNT,
    broadcast_scalar,
    extract_lane,
    find_lowest_bit,
    load_lanes,
    load_points,
    select_max,
    select_min,
    to_bitmask,
)


@compile_kernel(standalone=True)
def build_tree(nodes: Nodes, order: np.ndarray, stack: np.ndarray, node_count: np.ndarray) -> None:
    """Split each box at the midpoint of its longest side, permuting `nodes.xyz` and `order` in place.

    `node_count[0]` receives the number of nodes, and stays 0 if the capacity of `nodes` is too small.
    """
    xyz, boxes, links = nodes
    links[0, START], links[0, STOP] = 0, len(order)
    stack[0], top, count = 0, 1, 1
    while top:
        top -= 1
        node = stack[top]
        start, stop = links[node, START], links[node, STOP]
        split_axis, extent = 0, 0.0
        for axis in range(3):
            low, high = find_value_range(xyz[axis], start, stop)
            boxes[node, LOW + axis], boxes[node, HIGH + axis] = low, high
            if high - low > extent:
                split_axis, extent = axis, high - low
        links[node, CHILD], links[node, AXIS] = 0, split_axis
        if stop - start <= LEAF_SIZE or extent == 0:
            continue
        if count + 2 > len(links):
            return
        low, high = boxes[node, LOW + split_axis], boxes[node, HIGH + split_axis]
        split = low / 2 + high / 2
        split = split if low <= split < high else low  # rounding must not leave one side empty
        middle = _partition_rows(xyz, order, split_axis, split, start, stop)
        boxes[node, SPLIT], links[node, CHILD] = split, count
        links[count, START], links[count, STOP] = start, middle
        links[count + 1, START], links[count + 1, STOP] = middle, stop
        stack[top], stack[top + 1] = count + 1, count
        top, count = top + 2, count + 2
    node_count[0] = count


@compile_kernel(standalone=True)
def find_value_range(values: np.ndarray, start: int, stop: int) -> tuple[float, float]:
    """Return the minimum and maximum of `values[start:stop]`."""
    low = high = values[start]
    if stop - start < LANE_COUNT:
        for row in range(start, stop):
            low, high = min(low, values[row]), max(high, values[row])
        return low, high
    lows = highs = broadcast_scalar(low)
    for row in range(start, stop, LANE_COUNT):
        lanes = load_lanes(values, min(row, stop - LANE_COUNT))
        lows, highs = select_min(lows, lanes), select_max(highs, lanes)
    for lane in range(LANE_COUNT):
        low, high = min(low, extract_lane(lows, lane)), max(high, extract_lane(highs, lane))
    return low, high


@compile_kernel(standalone=True)
def swap_rows(xyz: np.ndarray, order: np.ndarray, row: int, other: int | np.uint64) -> None:
    """Swap two points in `xyz` (3, n) and in `order`."""
    for axis in range(3):
        xyz[axis, row], xyz[axis, other] = xyz[axis, other], xyz[axis, row]
    order[row], order[other] = order[other], order[row]


@compile_kernel(standalone=True)
def _partition_rows(xyz: np.ndarray, order: np.ndarray, axis: int, split: float, start: int, stop: int) -> int:
    # An unconditional swap avoids an unpredictable branch. Unsigned indices skip the sign check.
    middle = np.uint64(start)
    for row in range(np.uint64(start), np.uint64(stop)):
        is_low = xyz[axis, row] <= split
        swap_rows(xyz, order, row, middle)
        middle += np.uint64(is_low)
    return int(np.int64(middle))


@compile_kernel(standalone=True)
def find_first_duplicates(nodes: Nodes, first_rows: np.ndarray) -> None:
    """Write each row's first row with equal coordinates to `first_rows`. Equal points always share a leaf."""
    xyz, _, links = nodes
    for node in range(len(links)):
        if links[node, CHILD]:
            continue
        for row in range(links[node, START], links[node, STOP]):
            block, equal_mask = links[node, START] - LANE_COUNT, 0
            while not equal_mask:
                block += LANE_COUNT
                x, y, z = load_points(xyz, block)
                equal_mask = to_bitmask((x == xyz[0, row]) & (y == xyz[1, row]) & (z == xyz[2, row]))
            first_rows[row] = block + find_lowest_bit(equal_mask)
