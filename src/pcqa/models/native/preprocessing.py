"""From a cloud to the statistics of its anchors. No axis is special, so the option `up` has no effect."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.models.model import Model
from pcqa.models.native.config import NativeConfig
from pcqa.models.native.indexing import IndexedCloud, TooFewPointsError, get_indexed_cloud
from pcqa.models.native.neighbourhoods import describe_anchors
from pcqa.models.spec import ModelInputs


def preprocess_cloud(context: MetricContext, config: NativeConfig, model: Model | None) -> ModelInputs:
    """A cloud with too few points has no inputs when it is scored, and raises `PcqaError` in training."""
    try:
        cloud = context.distorted.get_or_compute(get_indexed_cloud)
    except TooFewPointsError:
        if model is None:
            raise
        return {}
    rows, weights = cloud.select_anchors(config.anchors)
    return compute_inputs(cloud, rows) | {"weights": weights}


def compute_inputs(cloud: IndexedCloud, rows: np.ndarray) -> ModelInputs:
    """Return the network's inputs for these rows of the cloud's tree."""
    shape, colour = describe_anchors(cloud, rows)
    return {"shape": shape, "colour": colour, "coloured": np.array([cloud.is_coloured], np.float32)}
