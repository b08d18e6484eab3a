"""Bounding PCQM's work, which is quadratic in the number of points within its radius."""

import numpy as np

from pcqa.geometry.kdtree.nodes import CHILD, HIGH, LOW, START, STOP
from pcqa.geometry.neighbours import KDTree
from pcqa.runtime.simd import LANE_COUNT

_PROBE_COUNT = 128
_BASE_NEIGHBOUR_LIMIT, _NEIGHBOUR_LIMIT_FRACTION = 700, 0.001
"""Their sum limits the mean neighbour count. An evenly sampled object has 0.0003 of its points within the radius."""
_SAMPLES_PER_CELL = 64


class RowSample:
    """The rows of the reference's tree at which PCQM is evaluated. Each stands for a run of adjacent rows."""

    def __init__(self, tree: KDTree, radius: float):
        """Take every row, unless the points have too many neighbours within `radius`."""
        probes = tree.xyz[np.linspace(0, len(tree) - 1, _PROBE_COUNT).astype(np.intp)]
        neighbour_count = np.mean([len(tree.query_radius(probe, radius)) for probe in probes])
        is_dense = neighbour_count > _BASE_NEIGHBOUR_LIMIT + _NEIGHBOUR_LIMIT_FRACTION * len(tree)
        self._run_bounds = _split_dense_cells(tree, radius) if is_dense else None
        self.count = len(tree) if self._run_bounds is None else len(self._run_bounds) - 1

    def select_columns(self, values: np.ndarray) -> np.ndarray:
        """Return the sampled columns of `values` (d, n + padding), with padding."""
        if self._run_bounds is None:
            return values
        rows = (self._run_bounds[:-1] + self._run_bounds[1:]) // 2
        return values.take(np.pad(rows, (0, LANE_COUNT), "edge"), axis=1)

    def expand_values(self, values: np.ndarray) -> np.ndarray:
        """Return a value for each row of the tree, from one for each sampled row."""
        return values if self._run_bounds is None else values.repeat(np.diff(self._run_bounds))

    def sum_columns(self, values: np.ndarray, span: slice) -> np.ndarray:
        """Return the sum over the rows that the sampled rows `span` stand for, given their `values` (d, m)."""
        if self._run_bounds is None:
            return values.sum(axis=1)
        return values @ np.diff(self._run_bounds[span.start : span.stop + 1])


def _split_dense_cells(tree: KDTree, radius: float) -> np.ndarray:
    """Return the bounds of runs of rows: at most `_SAMPLES_PER_CELL` in each node that is at most `radius` wide."""
    _, boxes, links = tree.nodes
    is_wide = (boxes[:, HIGH : HIGH + 3] - boxes[:, LOW : LOW + 3]).max(axis=1) > radius
    split_rows = links[links[is_wide & (links[:, CHILD] > 0), CHILD], STOP]
    cell_bounds = np.sort(np.concatenate([links[0, [START, STOP]], split_rows]))
    sizes = np.diff(cell_bounds)
    offsets = np.arange(len(tree)) - cell_bounds[:-1].repeat(sizes)
    strides = -(-sizes // _SAMPLES_PER_CELL)
    return np.append(np.flatnonzero(offsets % strides.repeat(sizes) == 0), len(tree))
