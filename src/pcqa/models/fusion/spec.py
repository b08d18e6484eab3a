"""`fusion`'s entry point, and its inference."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.errors import PcqaError
from pcqa.core.result import Result
from pcqa.models.config import TrainingConfig
from pcqa.models.fusion.comparison import Matches, Measurements
from pcqa.models.fusion.penalties import NOTICEABLE_ODDS, compute_odds, predict_penalised_quality
from pcqa.models.fusion.preprocessing import prepare_distorted, prepare_reference, preprocess_pair
from pcqa.models.fusion.quality_map import compute_quality_map
from pcqa.models.fusion.regressor import FADE_NOVELTY, Regressor, find_coloured_rows
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs, ModelSpec


def predict_score(model: Model, inputs: ModelInputs) -> float:
    regressor = _load_regressor(model)
    return regressor.to_ratings(predict_penalised_quality(regressor, Measurements(**inputs))).item()


def compute_result(model: Model, context: MetricContext, inputs: ModelInputs) -> Result:
    regressor, measurements = _load_regressor(model), Measurements(**inputs)
    result = model.create_result(context, predict_score(model, inputs), _list_warnings(regressor, measurements))
    result.details |= {
        "max_score": regressor.to_ratings(np.array(regressor.top)).item(),
        "missing_fraction": Matches(*measurements.backward.T).unmatched.item(),
        "spurious_fraction": Matches(*measurements.forward.T).unmatched.item(),
    }
    if context.options.map:
        surfaces = context.get_or_compute(prepare_distorted), context.reference.get_or_compute(prepare_reference)
        quality = compute_quality_map(regressor, context.distorted.cloud, *surfaces)
        result.map = regressor.to_ratings(quality).astype(np.float32)
    return result


def _load_regressor(model: Model) -> Regressor:
    try:
        return Regressor.from_tensors(model.tensors)
    except KeyError as error:
        raise PcqaError(f"the model file lacks the tensor {error}") from error


def _list_warnings(regressor: Regressor, measurements: Measurements) -> list[str]:
    """Describe how the pair differs from those that the model learned from."""
    warnings, has_colour = [], find_coloured_rows(measurements.features).item()
    if regressor.colour and not has_colour:
        warnings.append("the cloud or its reference has no colour, and only their geometry is compared")
    if has_colour and not regressor.colour:
        warnings.append("the model learned from no cloud with colour")

    learned_odds, missing_odds, spurious_odds, *_ = odds = compute_odds(regressor, measurements)[:, 0]
    missing, spurious = (Matches(*side.T).unmatched.item() for side in (measurements.backward, measurements.forward))
    correction = regressor.correction if has_colour else None
    novelty = correction.compute_novelty(measurements.features).item() if correction else 0
    if spurious > 0.9:
        warnings.append("the cloud barely overlaps its reference: their units or origins may differ")
    elif max(missing_odds, spurious_odds) > max(learned_odds, NOTICEABLE_ODDS):
        warnings.append(
            f"the loss is set by rule, not learned from ratings: {missing:.1%} of the reference is missing and "
            f"{spurious:.1%} of the cloud is far from it"
        )
    elif novelty > FADE_NOVELTY and odds.max() > NOTICEABLE_ODDS:
        warnings.append("the distortion is unlike any that the model learned from")
    return warnings


SPEC = ModelSpec(
    presets={"shipped": TrainingConfig()},
    preprocessors={1: preprocess_pair},
    predict=predict_score,
    explain=compute_result,
    solver="pcqa.models.fusion.solver:fit_tensors",
)
