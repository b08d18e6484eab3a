"""The per-point map: the model applied to measurements that are averaged locally, not over the whole cloud."""

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.geometry.neighbours import KDTree
from pcqa.models.fusion import comparison
from pcqa.models.fusion.comparison import Measurements, PreparedReference
from pcqa.models.fusion.penalties import predict_penalised_quality
from pcqa.models.fusion.regressor import Regressor
from pcqa.models.fusion.search import query_scattered
from pcqa.models.fusion.surface import Surface
from pcqa.runtime.threads import map_chunks

_WINDOW_SIZE = 12
"""The number of sampled points in each local average."""


def compute_quality_map(
    regressor: Regressor, cloud: PointCloud, distorted: Surface, reference: PreparedReference
) -> np.ndarray:
    """Return the quality at each point of `cloud`, whose surface is `distorted`. A hole lowers its rim."""
    rows = distorted.get_sample_rows()
    anchors = KDTree.from_points(distorted.tree.xyz[rows])
    reference_sample = KDTree.from_points(reference.surface.tree.xyz[reference.surface.get_sample_rows()])
    features, signals = comparison.compare_neighbourhoods(distorted, reference, rows)
    forward, backward = comparison.match_surfaces(distorted, reference)

    def predict_anchors(start: int, stop: int) -> np.ndarray:
        trees = anchors, reference_sample
        own, other = (tree.order[query_scattered(tree, anchors.xyz[start:stop], _WINDOW_SIZE)[0]] for tree in trees)
        local = Measurements(
            *map(comparison.average_finite, (features[own], signals[own], forward[own], backward[other]))
        )
        return predict_penalised_quality(regressor, local)

    anchor_quality = np.concatenate(map_chunks(predict_anchors, len(anchors), 2048))
    quality = anchor_quality[anchors.query_nearest(distorted.tree, 1)[0][:, 0]]
    # Most outliers are not in the sample, and would take the quality of the surface near them.
    distances = np.sqrt(reference.surface.tree.query_nearest(distorted.tree, 1)[1][:, 0])
    quality *= 1 - comparison.compute_spurious_weights(distances / reference.length_unit)
    cell_indices = np.unique(reference.grid.encode_cells(cloud.xyz), return_inverse=True)[1]
    return distorted.tree.to_points(quality)[cell_indices]
