"""A k-d tree that also serves as a pyramid, and the selection of anchors from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.context import CloudContext
from pcqa.core.errors import PcqaError
from pcqa.geometry.kdtree.nodes import CHILD, HIGH, LEAF_SIZE, LOW, START, STOP, Nodes
from pcqa.geometry.neighbours import KDTree
from pcqa.geometry.normalisation import MIN_POINTS
from pcqa.geometry.repeats import find_distinct_rows
from pcqa.runtime.jit import compile_kernel

_ROTATION = np.load(Path(__file__).parents[1] / "default" / "grid_rotations.npy")[0].astype(float)
"""Oblique, so that no split passes through a row of a lattice, where rounding would decide the side."""
_MAX_COORDINATE = 1e15
_SCALE_SAMPLE_SIZE = 1024
_MIN_LEAF_POINTS = 4
_SPARSE_SPACING_RATIO, _MAX_OVERSAMPLING = 1.5, 12


class TooFewPointsError(PcqaError):
    """The cloud has fewer than `MIN_POINTS` distinct points."""


class Leaves(NamedTuple):
    """The leaves of a tree, in row order."""

    starts: np.ndarray
    counts: np.ndarray
    rates: np.ndarray
    """How densely anchors sample each leaf. Sparse leaves get more, so that a few outliers are counted reliably."""


@dataclass(frozen=True)
class IndexedCloud:
    """The distinct points of a cloud, centred, scaled and rotated."""

    tree: KDTree
    rgb: np.ndarray
    """The colour of each row of `tree`; black if the cloud has no colour."""
    is_coloured: bool
    point_indices: np.ndarray
    """The input index of each row of `tree`."""
    centre: np.ndarray
    scale: float

    @cached_property
    def node_means(self) -> np.ndarray:
        """(nodes, 6): the mean position and colour of each node's points."""
        return _compute_node_means(self.tree.nodes, self.rgb)

    @cached_property
    def leaves(self) -> Leaves:
        _, boxes, links = self.tree.nodes
        diagonals = np.linalg.norm(boxes[:, HIGH : HIGH + 3] - boxes[:, LOW : LOW + 3], axis=1)
        counts, parents = links[:, STOP] - links[:, START], np.flatnonzero(links[:, CHILD])
        parent_diagonals = diagonals.copy()
        for offset in 0, 1:
            parent_diagonals[links[parents, CHILD] + offset] = diagonals[parents]
        spacings = np.where(counts < _MIN_LEAF_POINTS, parent_diagonals, diagonals) / np.sqrt(counts)
        leaves = np.flatnonzero(links[:, CHILD] == 0)
        leaves = leaves[np.argsort(links[leaves, START])]
        median = np.quantile(spacings[leaves], 0.5, weights=counts[leaves], method="inverted_cdf")
        ratios = spacings[leaves] / (_SPARSE_SPACING_RATIO * median + 1e-30)
        # Integer rates keep rounding errors from moving the anchors.
        return Leaves(links[leaves, START], counts[leaves], np.clip(ratios**2, 1, _MAX_OVERSAMPLING).astype(np.int64))

    def find_point_rows(self, xyz: np.ndarray) -> np.ndarray:
        """Return the row of each point of the input cloud `xyz`, repeated points included."""
        if len(xyz) == len(self.tree):
            return self.tree.rows
        return self.tree.query_points(_transform_points(xyz, self.centre, self.scale, _ROTATION), 1)[0][:, 0]

    def select_anchors(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return up to `count` rows, evenly spread, and the fraction of the cloud that each stands for."""
        starts, counts, rates = self.leaves
        ends = np.cumsum(counts * rates)
        count = min(count, int(ends[-1]))
        positions = (2 * np.arange(count) + 1) * ends[-1] // (2 * count)
        leaves = np.searchsorted(ends, positions, "right")
        ranks = np.minimum((ends[leaves] - 1 - positions) // rates[leaves], LEAF_SIZE - 1)
        # The order within a leaf depends on the input's order, so its points are ranked by a coordinate.
        rows = starts[leaves, None] + np.arange(LEAF_SIZE)
        keys = np.where(rows < (starts + counts)[leaves, None], self.tree.nodes.xyz[0].take(rows, mode="clip"), np.inf)
        weights = 1 / rates[leaves]
        return starts[leaves] + keys.argsort(axis=1)[np.arange(count), ranks], (weights / weights.sum()).astype(
            np.float32
        )


def get_indexed_cloud(cloud_context: CloudContext) -> IndexedCloud:
    """`index_cloud`, for `CloudContext.get_or_compute`."""
    return index_cloud(cloud_context.cloud)


def index_cloud(cloud: PointCloud) -> IndexedCloud:
    """Raise `TooFewPointsError` if the cloud has too few distinct points."""
    rows = find_distinct_rows(cloud.xyz) if len(cloud) else slice(None)
    xyz = cloud.xyz[rows]
    if len(xyz) < MIN_POINTS:
        raise TooFewPointsError(f"cannot be scored: it has {len(xyz)} distinct points; expected at least {MIN_POINTS}")
    # Medians, so that a far outlier costs the other points no precision.
    sample = xyz[:: max(1, len(xyz) // _SCALE_SAMPLE_SIZE)]
    centre = np.median(sample, axis=0)
    scale = float(np.median(np.abs(sample - centre).max(axis=1)))
    tree = KDTree.from_points(_transform_points(xyz, centre, scale, _ROTATION))
    indices = tree.order if isinstance(rows, slice) else rows[tree.order]
    rgb = np.zeros(xyz.shape, np.uint8) if cloud.rgb is None else cloud.rgb.take(indices, axis=0)
    return IndexedCloud(tree, rgb, bool((rgb[1:] != rgb[:-1]).any()), indices, centre, scale)


@compile_kernel
def _transform_points(xyz: np.ndarray, centre: np.ndarray, scale: float, rotation: np.ndarray) -> np.ndarray:
    transformed = np.zeros(xyz.shape)
    for row in range(len(xyz)):
        for axis in range(3):
            value = min(max((xyz[row, axis] - centre[axis]) / scale, -_MAX_COORDINATE), _MAX_COORDINATE)
            for column in range(3):
                transformed[row, column] += value * rotation[axis, column]
    return transformed


@compile_kernel
def _compute_node_means(nodes: Nodes, rgb: np.ndarray) -> np.ndarray:
    xyz, _, links = nodes
    means = np.zeros((len(links), 6))
    for node in range(len(links) - 1, -1, -1):  # children come after their parent
        start, stop, child = links[node, START], links[node, STOP], links[node, CHILD]
        if child:
            fraction = (links[child, STOP] - start) / (stop - start)
            for column in range(6):
                means[node, column] = fraction * means[child, column] + (1 - fraction) * means[child + 1, column]
            continue
        for axis in range(3):
            position = colour = 0.0
            for row in range(start, stop):
                position, colour = position + xyz[axis, row], colour + rgb[row, axis]
            means[node, axis], means[node, 3 + axis] = position / (stop - start), colour / (stop - start)
    return means
