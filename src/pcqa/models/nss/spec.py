"""3D-NSS's entry point, and its inference."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result
from pcqa.metrics.nss_features import NAMES
from pcqa.models.config import TrainingConfig
from pcqa.models.model import Model
from pcqa.models.nss.preprocessing import preprocess_cloud
from pcqa.models.nss.regressor import evaluate_regressor
from pcqa.models.spec import ModelInputs, ModelSpec


def predict_score(model: Model, inputs: ModelInputs) -> float:
    return evaluate_regressor(model.tensors, inputs["features"])[0]


def compute_result(model: Model, context: MetricContext, inputs: ModelInputs) -> Result:
    score, is_in_distribution = evaluate_regressor(model.tensors, inputs["features"])
    warnings = [] if is_in_distribution else ["the cloud's features are unlike any that the model learned from"]
    if np.isnan(inputs["features"][0]) and not model.trait_ranges:  # otherwise the trait check reports it
        warnings.append("the cloud has no colour, unlike those that the model learned from")
    result = model.create_result(context, score, warnings)
    result.details["features"] = dict(zip(NAMES, inputs["features"].tolist(), strict=True))
    return result


SPEC = ModelSpec(
    presets=dict.fromkeys(("shipped", "paper"), TrainingConfig()),
    preprocessors={1: preprocess_cloud},
    predict=predict_score,
    explain=compute_result,
    solver="pcqa.models.nss.solver:fit_tensors",
)
