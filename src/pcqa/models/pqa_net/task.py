"""Training PQA-Net: first the distortion type alone, then the type and the quality."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pcqa.models.pqa_net.config import VIEW_COUNT, PqaNetConfig
from pcqa.models.pqa_net.network import Gdn, PqaNetwork
from pcqa.models.spec import ModelInputs
from pcqa.models.split import DatasetSplit, Label
from pcqa.models.task import TrainingTask

_VALIDATION_VIEW_SETS = 3
_MAX_SCALE_FIT_CLOUDS = 256
_UNKNOWN_TYPE = -1


class PqaNetTask(TrainingTask[PqaNetwork]):
    def create_network(self, example: ModelInputs) -> PqaNetwork:
        return PqaNetwork(self.config)

    @cached_property
    def type_indices(self) -> dict[str | None, int]:
        """The most frequent distortions. Any other adds nothing to the loss on the type."""
        counts = Counter(label.distortion for label in self.train.labels if label.distortion)
        return {name: index for index, name in enumerate(sorted(dict(counts.most_common(self.config.types))))}

    @property
    def is_pretraining(self) -> bool:
        return self.stage < len(self.get_stage_epochs()) - 1

    def get_stage_epochs(self) -> list[int]:
        # Capped, so that `--epochs` shortens both stages.
        type_epochs = min(self.config.type_epochs, self.config.epochs) if len(self.type_indices) > 1 else 0
        return [count for count in (type_epochs, self.config.epochs) if count]

    def get_stage_config(self) -> PqaNetConfig:
        if self.is_pretraining:
            return replace(self.config, learning_rate=self.config.learning_rate / 10, schedule="cosine")
        return self.config

    def sample_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        return self.oversample_coded_clouds(self.config.coded_repeats, rng)

    def collate_inputs(self, inputs: Sequence[ModelInputs]) -> dict[str, Tensor]:
        return {"views": self.to_tensor(np.stack([cloud["views"][0] for cloud in inputs]))}

    def predict_scores(self, inputs: Sequence[ModelInputs]) -> Tensor:
        views = np.stack([cloud["views"][:_VALIDATION_VIEW_SETS] for cloud in inputs])
        return self.network(self.to_tensor(views).flatten(0, 1)).reshape(len(inputs), -1).mean(dim=1)

    def compute_loss(self, inputs: Sequence[ModelInputs], labels: Sequence[Label], rng: np.random.Generator) -> Tensor:
        network, config = self._prepare_network(), self.config
        features = network.encode_views(self.to_tensor(np.stack([self._sample_views(each, rng) for each in inputs])))
        scores, logits = network.predict_with_types(network.fuse_views(features))
        loss = self._compute_type_loss(logits, labels)
        if self.is_pretraining:
            return loss
        loss = config.type_loss * loss + config.error_loss * self._compute_error_loss(scores, labels)
        if config.correlation_loss:
            ratings = self.to_tensor(np.array([label.mos for label in labels], np.float32))
            correlation = functional.cosine_similarity(scores - scores.mean(), ratings - ratings.mean(), dim=0)
            loss += config.correlation_loss * (1 - correlation)
        if config.view_loss:
            loss += config.view_loss * self._compute_error_loss(network.predict_with_types(features)[0].T, labels)
        return loss

    def compute_validation_error(self, validation: DatasetSplit) -> float:
        network = self._prepare_network()
        if self.is_pretraining and any(label.distortion in self.type_indices for label in validation.labels):
            fused = [network.fuse_views(network.encode_views(**self.collate_inputs([c]))) for c in validation.inputs]
            return self._compute_type_loss(network.type_head(torch.cat(fused)), validation.labels).item()
        if not self.config.error_loss:
            self._fit_rating_scale()
        return super().compute_validation_error(validation)

    def _prepare_network(self) -> PqaNetwork:
        """Restore the constraints that the last step broke."""
        self.network.is_pretraining = self.is_pretraining
        for module in self.network.modules():
            if isinstance(module, Gdn):
                module.project_parameters()
        return self.network

    def _sample_views(self, cloud: ModelInputs, rng: np.random.Generator) -> np.ndarray:
        """Return six views, each flipped at random."""
        views = cloud["views"]
        if self.config.crop == "centre":
            views = views[rng.integers(len(views))]
        else:
            views = views[np.divmod(rng.choice(len(views) * VIEW_COUNT, VIEW_COUNT, replace=False), VIEW_COUNT)]
        # One integer for each pixel, since NumPy copies reversed rows of 4 bytes slowly.
        pixels, steps = views.view(np.uint32), rng.choice([1, -1], (VIEW_COUNT, 2))
        pixels = np.stack([view[::down, ::right] for view, (down, right) in zip(pixels, steps, strict=True)])
        if self.config.channels == "contrast":  # differences show the same distortion transposed, and in negative
            pixels = pixels.swapaxes(1, 2).copy() if rng.random() < 0.5 else pixels
            pixels ^= np.array([255, 255, 255, 0], np.uint8).view(np.uint32) * (rng.random() < 0.5)
        return pixels.view(np.uint8)

    def _compute_type_loss(self, logits: Tensor, labels: Sequence[Label]) -> Tensor:
        types = np.array([self.type_indices.get(label.distortion, _UNKNOWN_TYPE) for label in labels])
        total = functional.cross_entropy(logits, self.to_tensor(types), ignore_index=_UNKNOWN_TYPE, reduction="sum")
        return total / max(1, int(np.sum(types != _UNKNOWN_TYPE)))

    def _compute_error_loss(self, scores: Tensor, labels: Sequence[Label]) -> Tensor:
        return self.compute_errors(scores, labels).square().mean()

    def _fit_rating_scale(self) -> None:
        """Map the output linearly onto the training ratings, which a loss on the correlation does not do."""
        indices = range(0, len(self.train.labels), math.ceil(len(self.train.labels) / _MAX_SCALE_FIT_CLOUDS))
        self.network.rating_mean.fill_(0)
        self.network.rating_spread.fill_(1)
        outputs = np.array([self.predict_scores([self.train.inputs[index]]).item() for index in indices])
        ratings = np.array([self.train.labels[index].mos for index in indices])
        slope = np.mean((outputs - outputs.mean()) * ratings) / (outputs.var() + 1e-12)
        self.network.rating_spread.fill_(slope or ratings.std())
        self.network.rating_mean.fill_(ratings.mean() - slope * outputs.mean())
