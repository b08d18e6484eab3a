"""PQA-Net's entry point, and its inference."""

import numpy as np

from pcqa.models.model import Model
from pcqa.models.pqa_net.config import PRESETS
from pcqa.models.pqa_net.preprocessing import preprocess_cloud
from pcqa.models.spec import ModelInputs, ModelSpec


def predict_score(model: Model, inputs: ModelInputs) -> float:
    """Return the mean score of the view sets."""
    return float(np.mean([model.network(views=views[None])["score"] for views in inputs["views"]]))


SPEC = ModelSpec(
    presets=PRESETS,
    preprocessors={1: preprocess_cloud},
    input_fields=("view_sets", "crop", "side", "splat"),
    predict=predict_score,
    task="pcqa.models.pqa_net.task:PqaNetTask",
)
