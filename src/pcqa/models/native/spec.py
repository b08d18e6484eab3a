"""The native model's entry point, and its inference."""

from dataclasses import replace
from typing import Any

import numpy as np

from pcqa.core.causes import CAPTURE_CAUSES
from pcqa.core.context import MetricContext
from pcqa.core.result import Result, make_undefined_result
from pcqa.geometry.normalisation import MIN_POINTS
from pcqa.models.model import Model
from pcqa.models.model_file import load_model
from pcqa.models.native import losses
from pcqa.models.native.config import PRESETS
from pcqa.models.native.indexing import get_indexed_cloud
from pcqa.models.native.neighbourhoods import find_volume_anchors
from pcqa.models.native.preprocessing import preprocess_cloud
from pcqa.models.spec import ModelInputs, ModelSpec

_MIN_TYPICAL_POINTS = 400
"""No training capture has fewer."""


def predict_score(model: Model, inputs: ModelInputs) -> float:
    return float(_compute_scores(model, inputs["weights"] @ _run_network(model, inputs)))


def compute_result(model: Model, context: MetricContext, inputs: ModelInputs) -> Result:
    if not inputs:
        result = make_undefined_result(f"the cloud has fewer than {MIN_POINTS} distinct points")
        result.model_version = model.version
        return result
    cloud, rates = context.distorted.get_or_compute(get_indexed_cloud), _run_network(model, inputs)
    mean_rates, warnings = inputs["weights"] @ rates, []
    if len(cloud.tree) < _MIN_TYPICAL_POINTS:
        warnings.append(f"the cloud has {len(cloud.tree)} distinct points, fewer than any that the model learned from")
    if is_shapeless := mean_rates[losses.SHAPELESS] > 0.5:
        warnings.append("the points fill a volume or follow a curve instead of lying on a surface")
    result = model.create_result(context, float(_compute_scores(model, mean_rates)), warnings)
    result.details |= _describe_rates(model, mean_rates)
    if context.options.map:
        from pcqa.models.native.quality_map import compute_local_rates

        local_rates, groups = compute_local_rates(
            context.distorted, lambda each: _run_network(model, each, is_shapeless)
        )
        result.map = _compute_scores(model, local_rates).astype(np.float32)[groups]
    return result


def rescore_pooled_result(name: str, pooled: Result) -> Result:
    """Score a scene from its tiles' mean `rates`. The score is convex in them, so the tiles' mean score is too high."""
    model, mean_rates = load_model(name), np.array(pooled.details["rates"])
    score = float(_compute_scores(model, mean_rates))
    limits = (0, 100) if model.pretrained else (-np.inf, np.inf)
    low, high = np.clip(np.array(pooled.interval) + score - pooled.score, *limits).tolist()
    details = pooled.details | _describe_rates(model, mean_rates)
    return replace(pooled, score=score, interval=(low, high), details=details)


def _describe_rates(model: Model, mean_rates: np.ndarray) -> dict[str, Any]:
    if not model.metadata["knows_causes"]:
        return {"rates": mean_rates.tolist()}
    max_score = model.tensors["ends"][1].item()
    powers = losses.compute_losses(mean_rates) ** losses.MASKING_NORM
    costs = (max_score - float(_compute_scores(model, mean_rates))) * powers / powers.sum()
    causes = dict(zip(CAPTURE_CAUSES, costs.round(2).tolist(), strict=True))
    return {"losses": causes, "pristine_score": max_score, "rates": mean_rates.tolist()}


def _run_network(model: Model, inputs: ModelInputs, detects_volumes: bool = True) -> np.ndarray:
    rates = model.network(**{name: inputs[name] for name in ("shape", "colour", "coloured")})["rates"].astype(float)
    if detects_volumes:  # the network takes the inside of a large volume for foliage
        rates[find_volume_anchors(inputs["shape"]), losses.SHAPELESS] = 1
    return rates


def _compute_scores(model: Model, mean_rates: np.ndarray) -> np.ndarray:
    low, high = model.tensors["ends"]
    return low + (high - low) * losses.compute_relative_score(losses.compute_losses(mean_rates))


SPEC = ModelSpec(
    presets=PRESETS,
    preprocessors={1: preprocess_cloud},
    input_fields=("anchors",),
    predict=predict_score,
    explain=compute_result,
    task="pcqa.models.native.task:NativeTask",
)
