"""ResSCNN's entry point, and its inference."""

import numpy as np

from pcqa.models.model import Model
from pcqa.models.resscnn.config import PRESETS
from pcqa.models.resscnn.preprocessing import preprocess_cloud
from pcqa.models.resscnn.voxels import build_sparse_inputs, group_blocks
from pcqa.models.spec import ModelInputs, ModelSpec


def predict_score(model: Model, inputs: ModelInputs) -> float:
    """Return the mean score of the groups of blocks."""
    arguments = (build_sparse_inputs(group, model.config)[0] for group in group_blocks(inputs, model.config))
    return float(np.mean([model.network(**each)["score"] for each in arguments]))


SPEC = ModelSpec(
    presets=PRESETS,
    preprocessors={1: preprocess_cloud},
    input_fields=("blocks",),
    predict=predict_score,
    task="pcqa.models.resscnn.task:ResScnnTask",
)
