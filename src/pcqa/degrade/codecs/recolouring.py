"""Transferring colours to decoded geometry, as the MPEG codecs do before attribute coding."""

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import round_to_uint8
from pcqa.geometry.neighbours import KDTree


def transfer_colours(xyz: np.ndarray, source: PointCloud) -> PointCloud:
    """Give each of `xyz` the mean colour of the `source` points that map to it, or else of its nearest one."""
    if source.rgb is None:
        return PointCloud(xyz)
    targets = find_nearest(xyz, source.xyz)
    counts = np.bincount(targets, minlength=len(xyz))
    totals = np.column_stack([np.bincount(targets, channel, len(xyz)) for channel in source.rgb.T])
    rgb = round_to_uint8(totals / np.maximum(counts, 1)[:, None])
    unmatched = np.flatnonzero(counts == 0)
    rgb[unmatched] = source.rgb[find_nearest(source.xyz, xyz[unmatched])]
    return PointCloud(xyz, rgb)


def find_nearest(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of `points` to each of `queries`."""
    if not len(queries):
        return np.zeros(0, np.int64)
    tree, query_tree = KDTree.from_points(points), KDTree.from_points(queries)
    return query_tree.to_points(tree.order[tree.query_nearest(query_tree, 1)[0][:, 0]])
