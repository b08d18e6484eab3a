"""The native model's rates around each point."""

from collections.abc import Callable

import numpy as np

from pcqa.core.context import CloudContext
from pcqa.geometry.neighbours import KDTree
from pcqa.models.native.indexing import IndexedCloud, get_indexed_cloud
from pcqa.models.native.losses import OUTLIERS
from pcqa.models.native.neighbourhoods import find_neighbour_distances
from pcqa.models.native.preprocessing import compute_inputs
from pcqa.models.spec import ModelInputs

_ANCHOR_COUNT, _MAX_CANDIDATE_COUNT = 4096, 2048
_GROUP_SIZE = 4
_NEIGHBOUR_COUNT, _ISOLATION_RATIO = 3, 2.5
"""A point may be an outlier if its third neighbour is this many times further away than the surface's."""


def compute_local_rates(
    cloud_context: CloudContext, run_network: Callable[[ModelInputs], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rates of some anchors, and the index of the one that stands for each input point.

    Anchors on the surface are averaged with their neighbours. Isolated points get anchors of their own.
    """
    cloud = cloud_context.get_or_compute(get_indexed_cloud)
    tree, rows = cloud.tree, np.unique(cloud.select_anchors(_ANCHOR_COUNT)[0])
    rates, spacings = run_network(compute_inputs(cloud, rows)), _compute_spacings(cloud, rows)
    is_isolated_outlier = (rates[:, OUTLIERS] > 0.5) & (spacings > _ISOLATION_RATIO * np.quantile(spacings, 0.3))
    rows, rates, spacings = (array[~is_isolated_outlier] for array in (rows, rates, spacings))
    anchors = KDTree.from_points(tree.xyz[rows])
    groups = anchors.order[anchors.query_nearest(anchors, _GROUP_SIZE)[0]]
    rates, spacings = rates[groups].mean(axis=1), np.median(spacings[groups], axis=1)
    indices = anchors.query_nearest(tree, 1)[0][:, 0]
    candidates = np.flatnonzero(np.repeat(cloud.leaves.rates > 1, cloud.leaves.counts))
    if len(candidates):
        candidates = candidates[_compute_spacings(cloud, candidates) > _ISOLATION_RATIO * spacings[indices[candidates]]]
    if len(candidates):
        candidates = candidates[np.argsort(tree.nodes.xyz[0, candidates])]  # the rows depend on the input's order
        sample = KDTree.from_points(tree.xyz[candidates[:: -(-len(candidates) // _MAX_CANDIDATE_COUNT)]])
        sample_rows = tree.query_nearest(sample, 1)[0][:, 0]
        indices[candidates] = len(rates) + sample.query_points(tree.xyz[candidates], 1)[0][:, 0]
        rates = np.vstack([rates, run_network(compute_inputs(cloud, sample_rows))])
    return rates, indices[cloud.find_point_rows(cloud_context.cloud.xyz)]


def _compute_spacings(cloud: IndexedCloud, rows: np.ndarray) -> np.ndarray:
    return find_neighbour_distances(cloud.tree, rows, _NEIGHBOUR_COUNT)[:, -1]
