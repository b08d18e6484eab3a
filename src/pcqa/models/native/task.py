"""Training the native model: on each anchor's simulated errors, or on people's ratings of whole clouds."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from pcqa.models.native import losses
from pcqa.models.native.network import NativeNetwork
from pcqa.models.spec import ModelInputs
from pcqa.models.split import DatasetSplit, Label
from pcqa.models.task import TrainingTask

_ANCHORS_PER_STEP, _RATED_ANCHORS_PER_STEP = 32, 256
_WALL_REPEATS = 2
"""Thin walls are more common in clean clouds than ghosts are."""
_CLASSES = [losses.OUTLIERS, losses.GHOSTS, losses.SHAPELESS]
_AMOUNTS = [losses.NOISE, losses.HOLES, losses.COLOUR_NOISE]
_CLASS_WEIGHTS, _AMOUNT_WEIGHTS = (2.0, 1.0, 1.0), (3.0, 5.0, 1.0)


class NativeTask(TrainingTask[NativeNetwork]):
    output_names = ("rates",)

    def create_network(self, example: ModelInputs) -> NativeNetwork:
        return NativeNetwork(self.config, example["shape"].shape[1], example["colour"].shape[1])

    def collate_inputs(self, inputs: Sequence[ModelInputs]) -> dict[str, Tensor]:
        """The network takes the anchors of one cloud, here the first."""
        return {name: self.to_tensor(inputs[0][name]) for name in ("shape", "colour", "coloured")}

    def get_dynamic_axes(self, input_names: Iterable[str]) -> Mapping[str, Sequence[int]]:
        return {"shape": (0,), "colour": (0,)}

    def predict_scores(self, inputs: Sequence[ModelInputs]) -> Tensor:
        rates = [self.to_tensor(cloud["weights"]) @ self.network(**self.collate_inputs([cloud])) for cloud in inputs]
        return self._compute_scores(torch.stack(rates))

    def on_train_start(self) -> None:
        super().on_train_start()
        network, inputs = self.network, self.train.inputs
        if not network.spreads.any():  # fine-tuning keeps the standardisation of the initial weights
            features = np.vstack([np.hstack([c["shape"][::32], c["colour"][::32]]) for c in inputs], dtype="f4")
            network.centres.copy_(torch.from_numpy(features.mean(axis=0, dtype=float)))
            network.spreads.copy_(torch.from_numpy(features.std(axis=0, dtype=float) + 0.02))
        self.metadata["knows_causes"] = "errors" in inputs[0]
        if "errors" not in inputs[0]:
            low, high = min(label.mos for label in self.train.labels), max(label.mos for label in self.train.labels)
            network.ends.copy_(torch.tensor([low - 0.1 * (high - low), high + 0.02 * (high - low)]))

    def sample_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        repeats = [_WALL_REPEATS if str(label.distortion).startswith("walls") else 1 for label in self.train.labels]
        return self.shuffle_into_batches(np.repeat(np.arange(len(repeats)), repeats), rng)

    def compute_loss(self, inputs: Sequence[ModelInputs], labels: Sequence[Label], rng: np.random.Generator) -> Tensor:
        is_simulated = "errors" in inputs[0]
        count = _ANCHORS_PER_STEP if is_simulated else _RATED_ANCHORS_PER_STEP
        rows = [rng.integers(len(cloud["shape"]), size=count) for cloud in inputs]

        def gather_anchors(name: str) -> np.ndarray:
            return np.stack([cloud[name][indices] for cloud, indices in zip(inputs, rows, strict=True)])

        shape, colour, weights = (self.to_tensor(gather_anchors(name)) for name in ("shape", "colour", "weights"))
        logits = self.network.compute_logits(shape, colour)
        rates = self.network.convert_logits(logits, self.to_tensor(np.stack([cloud["coloured"] for cloud in inputs])))
        if not is_simulated:
            mean_rates = (rates * weights[..., None]).sum(1) / weights.sum(1, keepdim=True)
            return self.compute_errors(self._compute_scores(mean_rates), labels).square().mean()
        targets = self.to_tensor(losses.convert_errors(gather_anchors("errors")))
        class_losses = binary_cross_entropy_with_logits(logits[..., _CLASSES], targets[..., _CLASSES], reduction="none")
        # Nearly the absolute error, whose optimum is the median: what is probably content then costs nothing.
        amount_losses = smooth_l1_loss(rates[..., _AMOUNTS], targets[..., _AMOUNTS], reduction="none", beta=0.1)
        weighted = (
            class_losses @ weights.new_tensor(_CLASS_WEIGHTS),
            amount_losses @ weights.new_tensor(_AMOUNT_WEIGHTS),
        )
        return (weighted[0] + weighted[1]).mean()

    def compute_validation_error(self, validation: DatasetSplit) -> float:
        errors = self.compute_errors(self.predict_scores(validation.inputs), validation.labels)
        return float(errors.square().mean().sqrt() * self.network.rating_spread)

    def _compute_scores(self, mean_rates: Tensor) -> Tensor:
        low, high = self.network.ends
        return low + (high - low) * losses.compute_relative_score(losses.compute_losses(mean_rates))
