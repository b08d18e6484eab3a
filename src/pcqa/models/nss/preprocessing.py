"""3D-NSS's features of a cloud on a voxel grid."""

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.context import MetricContext
from pcqa.geometry.grid import find_lattice_indices
from pcqa.geometry.normalisation import get_normalised_cloud
from pcqa.geometry.voxels import voxelise_cloud
from pcqa.metrics.extent import get_inlier_context
from pcqa.metrics.matching import get_distinct_tree
from pcqa.metrics.nss_features import features
from pcqa.models.config import TrainingConfig
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs

_MAX_GRID_SIZE = 1500


def preprocess_cloud(context: MetricContext, _config: TrainingConfig, _model: Model | None) -> ModelInputs:
    """The features are unitless ratios, but they differ between a voxel grid and free coordinates.

    The rated clouds lie on grids of about 1000 voxels, so every other cloud is voxelised to one.
    """
    inliers = get_inlier_context(context.distorted)
    cloud = inliers.cloud
    indices = find_lattice_indices(cloud.xyz, _MAX_GRID_SIZE)
    if indices is None:
        normalised = context.distorted.get_or_compute(get_normalised_cloud)
        return {"features": features(voxelise_cloud(PointCloud(normalised.xyz, normalised.rgb)))}
    has_colour = cloud.rgb is not None and (cloud.rgb != cloud.rgb[0]).any()
    distinct_rows = np.sort(get_distinct_tree(inliers).order)
    return {"features": features(PointCloud(indices, cloud.rgb if has_colour else None)[distinct_rows])}
