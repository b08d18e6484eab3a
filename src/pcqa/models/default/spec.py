"""The default model's entry point, and its inference."""

from functools import partial

import numpy as np

from pcqa.core.causes import CAUSES, compute_loss_fractions
from pcqa.core.context import MetricContext
from pcqa.core.result import Result
from pcqa.models.default.config import PRESETS
from pcqa.models.default.out_of_distribution import get_ood_warnings
from pcqa.models.default.preprocessing import preprocess_cloud
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs, ModelSpec


def predict_score(model: Model, inputs: ModelInputs) -> float:
    return _run_network(model, inputs)["score"].item()


def compute_result(model: Model, context: MetricContext, inputs: ModelInputs) -> Result:
    outputs = _run_network(model, inputs)
    score, max_score = outputs["score"].item(), model.tensors["ends"][1].item()
    result = model.create_result(context, score, get_ood_warnings(inputs["shape"], model.metadata["usual"]))
    if model.metadata["knows_causes"]:
        costs = (max_score - score) * compute_loss_fractions(outputs["losses"][0].astype(float))
        result.details["losses"] = dict(zip(CAUSES, costs.round(2).tolist(), strict=True))
        result.details["pristine_score"] = max_score
    if context.options.map:
        from pcqa.models.default.quality_map import compute_quality_map

        result.map = compute_quality_map(model, context.distorted)
    return result


def _run_network(model: Model, inputs: ModelInputs) -> ModelInputs:
    return model.network(**inputs, groups=np.arange(len(inputs["shape"]))[None])


SPEC = ModelSpec(
    presets=PRESETS,
    preprocessors={4: preprocess_cloud, 5: partial(preprocess_cloud, max_sorted_points=7_500_000)},
    input_fields=("anchors", "grids"),
    predict=predict_score,
    explain=compute_result,
    task="pcqa.models.default.task:DefaultTask",
)
