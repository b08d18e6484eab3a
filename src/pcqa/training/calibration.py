"""Giving a trained model its rating range, its interval and its training record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcqa import __version__
from pcqa.core.context import UpAxis
from pcqa.datasets.sample import RatedSample
from pcqa.models.device import CPU, Device, translate_device_errors
from pcqa.models.model import Model
from pcqa.models.model_file import save_model
from pcqa.models.split import DatasetSplit
from pcqa.runtime.files import StrPath
from pcqa.runtime.progress import track_progress
from pcqa.runtime.threads import map_with_progress
from pcqa.training.input_cache import CachedInputs, Preprocessing, load_inputs
from pcqa.training.loader import load_batches

_COVERAGE = 0.9


@dataclass(frozen=True)
class FittedModel:
    model: Model
    up: UpAxis = "y"
    device: Device = CPU

    def predict_scores(self, samples: Sequence[RatedSample]) -> np.ndarray:
        """Return the scores that the saved model gives, computed from cached inputs. A GPU's are approximate."""
        model = self.model
        if self.device.is_accelerated and model.spec.task and samples:
            from pcqa.models.task import load_task_class

            if (task_class := load_task_class(model.architecture)).can_score_on_device:
                return self._predict_on_device(task_class, samples)
        inputs = self._load_inputs(samples, model.config)
        scores = map_with_progress(lambda i: model.spec.predict(model, inputs[i]), range(len(inputs)), "Scoring", 4)
        return np.array(scores)

    def save(self, path: StrPath) -> None:
        """Write the model file, or raise `PcqaError`."""
        save_model(self.model, path)

    def _load_inputs(self, samples: Sequence[RatedSample], config: Any) -> CachedInputs:
        return load_inputs(samples, Preprocessing(self.model.architecture, config, self.model.input_version), self.up)

    def _predict_on_device(self, task_class: Any, samples: Sequence[RatedSample]) -> np.ndarray:
        import torch

        inputs = self._load_inputs(samples, self.model.config.get_accelerated_config())
        task = task_class(self.model.config, DatasetSplit([], inputs))
        task.load_weights(self.model)
        task.network.eval()
        loader = load_batches(inputs, ([index] for index in range(len(inputs))), self.device)
        with translate_device_errors(), torch.no_grad():
            task.move_to_device(self.device)
            scores = [task.predict_final_score(cloud) for [cloud] in track_progress(loader, "Scoring", len(inputs))]
            return np.array([score.item() for score in scores])


def calibrate_model(
    model: Model,
    train: Sequence[RatedSample],
    inputs: CachedInputs,
    validation: Sequence[RatedSample],
    up: UpAxis,
    device: Device = CPU,
) -> FittedModel:
    """`inputs` are those of `train`, and every validation sample is rated."""
    errors = FittedModel(model, up, device).predict_scores(validation) - [sample.mos for sample in validation]
    ratings = [float(sample.mos) for sample in train if math.isfinite(sample.mos)]
    split = {
        name: {"clouds": len(samples), "contents": sorted({sample.content for sample in samples})}
        for name, samples in (("train", train), ("validation", validation))
    }
    record = {"pcqa": __version__, "up": up, "validation_rmse": math.sqrt(np.mean(errors**2)), "split": split}
    calibrated = replace(
        model,
        rating_range=(min(ratings), max(ratings)),
        half_width=compute_half_width(errors),
        trait_ranges=inputs.compute_trait_ranges(),
        training_record=model.training_record | record,
    )
    return FittedModel(calibrated, up, device)


def compute_half_width(errors: np.ndarray) -> float:
    """Return the split-conformal 90% bound on a new error. With under nine errors it is their maximum."""
    rank = min(math.ceil(_COVERAGE * (len(errors) + 1)), len(errors))
    return float(np.sort(np.abs(errors))[rank - 1])
