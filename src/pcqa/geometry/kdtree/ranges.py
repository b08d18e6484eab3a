"""Kernels that list the points of a k-d tree within a capsule or a ball."""

import numpy as np

from pcqa.geometry.kdtree.nodes import CHILD, HIGH, LOW, START, STOP, Nodes
from pcqa.runtime.jit import compile_kernel

type Vector = tuple[float, float, float]


@compile_kernel(fastmath=True)
def collect_rows_in_capsule(
    nodes: Nodes,
    centre: Vector,
    axis: Vector,
    half_length: float,
    radius: float,
    resolution: float,
    stack: np.ndarray,
    rows: np.ndarray,
) -> int:
    """List the rows within `radius` of a segment along the unit `axis`. Return their count, or -1 if `rows` is full.

    A node whose diagonal is under `resolution` contributes only its first row.
    """
    xyz, boxes, links = nodes
    (cx, cy, cz), (ax, ay, az) = centre, axis
    stack[0], top, count = 0, 1, 0
    while top:
        top -= 1
        node = np.uint64(stack[top])
        hx = (boxes[node, HIGH] - boxes[node, LOW]) / 2
        hy = (boxes[node, HIGH + 1] - boxes[node, LOW + 1]) / 2
        hz = (boxes[node, HIGH + 2] - boxes[node, LOW + 2]) / 2
        x, y, z = boxes[node, LOW] - cx + hx, boxes[node, LOW + 1] - cy + hy, boxes[node, LOW + 2] - cz + hz
        gx = max(abs(x) - hx - half_length * abs(ax), 0.0)
        gy = max(abs(y) - hy - half_length * abs(ay), 0.0)
        gz = max(abs(z) - hz - half_length * abs(az), 0.0)
        if gx * gx + gy * gy + gz * gz > radius * radius:
            continue
        squared_half_diagonal = hx * hx + hy * hy + hz * hz
        if half_length:
            along = x * ax + y * ay + z * az
            if x * x + y * y + z * z - along * along > (radius + np.sqrt(squared_half_diagonal)) ** 2:
                continue
        start, stop, child = links[node, START], links[node, STOP], links[node, CHILD]
        if 4 * squared_half_diagonal < resolution * resolution:
            stop = start + 1
        elif child:
            stack[top], stack[top + 1] = child + 1, child
            top += 2
            continue
        if count + stop - start > len(rows):
            return -1
        for row in range(np.uint64(start), np.uint64(stop)):
            a, b, c = xyz[0, row] - cx, xyz[1, row] - cy, xyz[2, row] - cz
            t = min(max(a * ax + b * ay + c * az, -half_length), half_length)
            rows[np.uint64(count)] = row
            count += (a - t * ax) ** 2 + (b - t * ay) ** 2 + (c - t * az) ** 2 <= radius * radius
    return count


@compile_kernel
def collect_nearest_rows(
    nodes: Nodes, centre: Vector, k: int, guess: float, stack: np.ndarray, rows: np.ndarray, squared: np.ndarray
) -> tuple[int, float]:
    """List the `k` nearest rows and those tied with the last, unsorted. Return their count and the ball's radius.

    `guess` is a positive estimate of the radius, which changes only the time. The count is 0 if ties overflow `rows`.
    """
    low, high, count = 0.0, np.inf, -1
    for _ in range(2200):  # enough doublings to span the range of float64
        count = collect_rows_in_capsule(nodes, centre, (0.0, 0.0, 1.0), 0.0, guess * 1.0001, 0.0, stack, rows)
        if count >= k or high - low < 1e-9 * low:
            break
        low, high = (low, guess) if count < 0 else (guess, high)
        guess = (low + high) / 2 if high < np.inf else guess * min(2.0, 1.15 * np.sqrt(k / (count + 1)))
    if count < k:
        return 0, guess
    xyz, (x, y, z) = nodes.xyz, centre
    for index in range(count):
        row = np.uint64(rows[index])
        squared[index] = (xyz[0, row] - x) ** 2 + (xyz[1, row] - y) ** 2 + (xyz[2, row] - z) ** 2
    limit = find_order_statistic(squared, count, k) * (1 + 1e-5)
    kept_count = 0
    for index in range(count):
        rows[kept_count] = rows[index]
        kept_count += squared[index] <= limit
    return kept_count, np.sqrt(limit)


@compile_kernel(fastmath=True)
def find_order_statistic(values: np.ndarray, count: int, k: int) -> float:
    """Return the `k`-th smallest of `count` non-negative values. Counting vectorises, and partitioning does not."""
    low, high, low_count, high_count = -1e-300, 0.0, 0, count
    for index in range(count):
        high = max(high, values[index])
    for step in range(60):
        if high_count == k or high - low < 1e-9 * high:
            break
        middle = low + (high - low) * (0.5 if step % 3 == 2 else (k + 0.5 - low_count) / (high_count + 1 - low_count))
        below_count = 0
        for index in range(count):
            below_count += values[index] <= middle
        if below_count >= k:
            high, high_count = middle, below_count
        else:
            low, low_count = middle, below_count
    result = 0.0
    for index in range(count):
        result = max(result, values[index] if values[index] <= high else 0.0)
    return result
