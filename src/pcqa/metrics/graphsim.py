"""GraphSIM (Yang et al.): colour gradients on local graphs around keypoints of the reference."""

import math
from typing import NamedTuple

import numpy as np

from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.result import Result, make_undefined_result
from pcqa.geometry.grid import sort_lexically
from pcqa.geometry.neighbours import KDTree, invert_permutation
from pcqa.metrics import matching
from pcqa.metrics.rescaling import compute_in_voxel_range
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.threads import SLICE_LENGTH, map_row_slices

NEIGHBOUR_COUNT = 50
POINTS_PER_KEYPOINT = 10_000
MIN_KEYPOINT_COUNT = 100
"""The authors set no minimum, and so score a small cloud on two or three keypoints."""

_RGB_TO_GAUSSIAN_COLOUR = np.array([[0.06, 0.63, 0.27], [0.30, 0.04, -0.35], [0.34, -0.60, 0.17]])
_CHANNEL_WEIGHTS = np.array([6, 1, 1]) / 8
_STABILISER = 0.001


class _Graph(NamedTuple):
    xyz: np.ndarray
    gradients: np.ndarray
    """From the keypoint to each neighbour, in each colour channel."""


def compute_result(context: MetricContext, name: str) -> Result:
    if reason := matching.describe_missing_colour(context) or matching.describe_too_few_points(context, 2):
        return make_undefined_result(reason)
    return compute_in_voxel_range(context, _compare_at_sampled_keypoints)


def _compare_at_sampled_keypoints(context: MetricContext) -> Result:
    if not _compute_search_radius(context.reference):
        return make_undefined_result("the reference is flat: GraphSIM's radius, a tenth of its shortest side, is 0")
    result = compare_at_keypoints(context, context.reference.get_or_compute(_sample_keypoints, context.options.seed))
    result.details["seed"] = context.options.seed
    return result


def compare_at_keypoints(context: MetricContext, indices: np.ndarray) -> Result:
    """Return GraphSIM at the reference points `indices`, without rescaling."""
    keypoints = tuple(map(tuple, _gather_xyzrgb(context.reference, indices).tolist()))  # hashable, for memoisation
    radius, clouds = _compute_search_radius(context.reference), (context.reference, context.distorted)
    pairs = zip(*(cloud.get_or_compute(_build_graphs, keypoints, radius) for cloud in clouds), strict=True)
    scores = [_compare_graphs(a, b) for a, b in pairs if len(a.xyz) or len(b.xyz)]
    if not scores:
        return make_undefined_result("the clouds are too sparse: no keypoint has a neighbour")
    error = float(np.std(scores, ddof=1)) / math.sqrt(len(scores)) if len(scores) > 1 else None
    return Result(float(np.mean(scores)), {"keypoints": len(scores), "standard_error": error})


def compute_sampling_weights(tree: KDTree) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in the authors' order, and each row's squared displacement after four smoothing passes."""
    x, y, z = tree.xyz.T
    order = sort_lexically([z, x, y])
    radius = _estimate_edge_radius(tree, tree.xyz[order[_select_probes(len(tree))]]) or 1.0

    def compute_edges(_: slice, rows: np.ndarray, squared_distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = np.exp(np.multiply(squared_distances, -4 / radius**2, dtype=np.float32))
        weights[:, 0] = 0
        weights[weights.sum(axis=1) <= 1e-6] = np.arange(rows.shape[1]) == 0  # an isolated point does not move
        return rows, weights

    edges = tree.map_nearest(tree, NEIGHBOUR_COUNT, compute_edges, invert_permutation(order))
    smoothed = np.ascontiguousarray(tree.xyz)
    for _ in range(4):
        smoothed = _smooth_points(smoothed, edges)
    return order, ((smoothed - tree.xyz) ** 2).sum(axis=1)


def _smooth_points(xyz: np.ndarray, edges: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Return the weighted neighbour means. `edges` holds the neighbour rows and weights of each row slice."""
    smoothed = np.empty_like(xyz)

    def smooth_rows(span: slice) -> None:
        rows, weights = edges[span.start // SLICE_LENGTH]
        _average_neighbours(xyz, rows, weights, smoothed[span])

    map_row_slices(smooth_rows, len(xyz))
    return smoothed


@compile_kernel(standalone=True)
def _average_neighbours(xyz: np.ndarray, rows: np.ndarray, weights: np.ndarray, means: np.ndarray) -> None:
    """Set `means[i]` to the mean of `xyz[rows[i]]`, weighted by `weights[i]`."""
    for point in range(len(rows)):
        x = y = z = total = 0.0
        for neighbour in range(rows.shape[1]):
            row, weight = np.uint64(rows[point, neighbour]), np.float64(weights[point, neighbour])
            x += weight * xyz[row, 0]
            y += weight * xyz[row, 1]
            z += weight * xyz[row, 2]
            total += weight
        means[point, 0], means[point, 1], means[point, 2] = x / total, y / total, z / total


def _sample_keypoints(reference: CloudContext, seed: int) -> np.ndarray:
    tree = matching.get_tree(reference)
    order, weights = compute_sampling_weights(tree)
    count = max(int(len(tree) / POINTS_PER_KEYPOINT + 0.5), MIN_KEYPOINT_COUNT)
    probabilities = weights[order] / weights.sum() if weights.any() else None
    return tree.order[np.random.default_rng(seed).choice(order, count, p=probabilities)]


def _compute_search_radius(reference: CloudContext) -> int:
    low, high = matching.get_tree(reference).get_bounds()
    return math.floor((high - low).min() / 10)


def _select_probes(count: int) -> np.ndarray:
    """Return 100 evenly spaced indices below `count`."""
    return (np.linspace(1, count, 100) + 0.5).astype(np.intp) - 1


def _estimate_edge_radius(tree: KDTree, probes: np.ndarray) -> float:
    """Return the maximum distance from any of `probes` to its `NEIGHBOUR_COUNT` nearest points."""
    return math.sqrt(tree.query_nearest(KDTree.from_points(probes), NEIGHBOUR_COUNT)[1].max())


def _gather_xyzrgb(cloud_context: CloudContext, indices: np.ndarray) -> np.ndarray:
    assert cloud_context.cloud.rgb is not None
    return np.hstack([cloud_context.cloud.xyz.take(indices, axis=0), cloud_context.cloud.rgb.take(indices, axis=0)])


def _build_graphs(cloud_context: CloudContext, keypoints: tuple[tuple[float, ...], ...], radius: int) -> list[_Graph]:
    cloud = cloud_context.cloud
    assert cloud.rgb is not None
    order = sort_lexically([*cloud.xyz.T, *cloud.rgb.T])
    xyz, rgb = cloud.xyz.take(order, axis=0), cloud.rgb.take(order, axis=0)
    is_first = np.append(True, np.logical_or.reduce([column[1:] != column[:-1] for column in (*xyz.T, *rgb.T)]))
    columns, rgb = np.ascontiguousarray(xyz.T[:, is_first]), rgb[is_first]
    buffer = np.empty((4, len(rgb) + 1))
    graphs = {point: _build_graph(columns, rgb, np.array(point), radius, buffer) for point in set(keypoints)}
    return [graphs[keypoint] for keypoint in keypoints]


def _build_graph(
    columns: np.ndarray, rgb: np.ndarray, keypoint: np.ndarray, search_radius: int, ball: np.ndarray
) -> _Graph:
    """`columns` (3, n) and `rgb` hold the distinct points in lexical order. `ball` (4, n + 1) is scratch space."""
    reach = search_radius + 1e-9 * (search_radius + abs(keypoint[0]))
    start, stop = np.searchsorted(columns[0], [keypoint[0] - reach, keypoint[0] + reach]).tolist()
    count, squared_radius = np.zeros(1, np.int64), np.zeros(1)
    _collect_ball(columns, start, stop, keypoint, float(search_radius) ** 2, ball, count)
    nearest = np.empty(min(NEIGHBOUR_COUNT, count[0]))
    _find_max_neighbour_distance(ball, int(count[0]), _select_probes(count[0]), nearest, squared_radius)
    radius = math.sqrt(squared_radius[0])
    start, stop = np.searchsorted(ball[0, : count[0]], keypoint[0] + np.array([-1.01, 1.01]) * radius)
    distances = np.sqrt(sum((ball[axis, start:stop] - keypoint[axis]) ** 2 for axis in range(3)))
    is_neighbour = (distances > 0) & (distances <= radius)
    rows = ball[3, start:stop][is_neighbour].astype(np.intp)
    differences = (keypoint[3:] - rgb[rows]) @ _RGB_TO_GAUSSIAN_COLOUR.T
    return _Graph(columns[:, rows].T, np.exp(-((distances[is_neighbour, None] / radius) ** 2)) * differences)


@compile_kernel(standalone=True)
def _collect_ball(
    columns: np.ndarray, start: int, stop: int, centre: np.ndarray, limit: float, ball: np.ndarray, count: np.ndarray
) -> None:
    """List x, y, z and the index of the points within the squared distance `limit` of `centre`, in lexical order.

    `centre` itself is listed exactly once, whether or not it is among the points.
    """
    length, has_centre = 0, False
    centre_x, centre_y, centre_z = centre[0], centre[1], centre[2]
    for row in range(start, stop):
        x, y, z = columns[0, row], columns[1, row], columns[2, row]
        dx, dy, dz = x - centre_x, y - centre_y, z - centre_z
        if not 0 < dx * dx + dy * dy + dz * dz <= limit:
            continue
        if not has_centre and (dx > 0 or (dx == 0 and (dy > 0 or (dy == 0 and dz > 0)))):
            ball[0, length], ball[1, length], ball[2, length] = centre_x, centre_y, centre_z
            length, has_centre = length + 1, True
        ball[0, length], ball[1, length], ball[2, length], ball[3, length] = x, y, z, row
        length += 1
    if not has_centre:
        ball[0, length], ball[1, length], ball[2, length] = centre_x, centre_y, centre_z
        length += 1
    count[0] = length


@compile_kernel(standalone=True)
def _find_max_neighbour_distance(
    ball: np.ndarray, count: int, probes: np.ndarray, nearest: np.ndarray, maximum: np.ndarray
) -> None:
    """Set `maximum[0]` to the maximum squared distance from any of `probes` to its `len(nearest)` nearest points.

    `ball` is sorted by x, so each search moves outwards from its probe. It ends as soon as it cannot raise the
    maximum, which costs far less than a k-d tree for each keypoint.
    """
    last = len(nearest) - 1
    for index in range(len(probes)):
        probe = probes[index - 1]  # the two ends first: they lie on the ball's boundary, and tend to give the maximum
        for slot in range(len(nearest)):
            nearest[slot] = np.inf
        for step in -1, 1:
            row = probe + max(step, 0)
            while 0 <= row < count and nearest[last] > maximum[0]:
                dx, dy, dz = ball[0, row] - ball[0, probe], ball[1, row] - ball[1, probe], ball[2, row] - ball[2, probe]
                if dx * dx >= nearest[last]:
                    break
                distance, slot = dx * dx + dy * dy + dz * dz, last
                if distance < nearest[last]:
                    while slot and nearest[slot - 1] > distance:
                        nearest[slot] = nearest[slot - 1]
                        slot -= 1
                    nearest[slot] = distance
                row += step
        maximum[0] = max(maximum[0], nearest[last])


def _compare_graphs(reference: _Graph, distorted: _Graph) -> float:
    if all(map(np.array_equal, reference, distorted, strict=True)):
        return 1.0
    smaller, larger = sorted((reference, distorted), key=lambda graph: len(graph.xyz))
    if len(smaller.xyz) < 2:
        return 0.0
    larger_tree, smaller_tree = KDTree.from_points(larger.xyz), KDTree.from_points(smaller.xyz)
    nearest = larger_tree.order[smaller_tree.to_points(larger_tree.query_nearest(smaller_tree, 1)[0][:, 0])]
    a, b = (values - values.mean(axis=0) for values in (smaller.gradients, larger.gradients[nearest]))
    aa, bb, ab = (products.sum(axis=0) / (len(a) - 1) for products in (a * a, b * b, a * b))
    similarity = (ab + _STABILISER) / (np.sqrt(aa * bb) + _STABILISER)
    for pool in np.sum, np.mean:
        a, b = pool(smaller.gradients, axis=0) / 255, pool(larger.gradients, axis=0) / 255
        similarity *= (2 * a * b + _STABILISER) / (a * a + b * b + _STABILISER)
    return float(_CHANNEL_WEIGHTS @ np.abs(similarity))
