"""Training the default model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcqa.core.causes import PRISTINE_SCORE
from pcqa.core.errors import UsageError
from pcqa.models.default.network import DefaultNetwork
from pcqa.models.default.out_of_distribution import fit_ood_thresholds
from pcqa.models.default.targets import Targets, encode_label
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs
from pcqa.models.split import DatasetSplit, Label
from pcqa.models.task import TrainingTask

_ANCHORS_PER_STEP = 80
_DEFECT_ANCHORS_PER_STEP = 256
"""Holes touch few anchors, so their stream needs more."""
_SMALL_GROUP_SIZE = 8
_MIN_SAMPLES_PER_EPOCH = 2048
_INTERVAL_KNOTS = 5, 15, 30, 50, 70, 82, 90


class _Batch(NamedTuple):
    """Random anchors of several clouds. Only the first anchors have colour features."""

    shape: Tensor
    colour: Tensor
    coloured: Tensor
    outliers: Tensor


class DefaultTask(TrainingTask[DefaultNetwork]):
    output_names = "score", "losses"
    _validation_batches: Sequence[_Batch] = ()

    def create_network(self, example: ModelInputs) -> DefaultNetwork:
        return DefaultNetwork(self.config, example["shape"].shape[1], example["colour"].shape[1])

    def collate_inputs(self, inputs: Sequence[ModelInputs]) -> dict[str, Tensor]:
        """The network takes one cloud, here the first, and gives a score for each group of its anchors."""
        arrays = {name: inputs[0][name] for name in ("shape", "colour", "coloured", "outliers")}
        arrays["groups"] = np.tile(np.arange(len(arrays["shape"])), (len(inputs), 1))
        return {name: self.to_tensor(array) for name, array in arrays.items()}

    def predict_scores(self, inputs: Sequence[ModelInputs]) -> Tensor:
        return torch.cat([self.network(**self.collate_inputs([cloud]))[0] for cloud in inputs])

    def get_dynamic_axes(self, input_names: Iterable[str]) -> Mapping[str, Sequence[int]]:
        return {
            name: (0, 1) if name == "groups" else (0,) for name in input_names if name not in ("coloured", "outliers")
        }

    @staticmethod
    def can_learn_from(label: Label) -> bool:
        return label.derived is not None or math.isfinite(label.mos)

    def on_train_start(self) -> None:
        super().on_train_start()
        network, labels, inputs = self.network, self.train.labels, self.train.inputs
        shapes = [inputs[index]["shape"] for index, label in enumerate(labels) if _is_typical(label)]
        self.metadata["usual"] = fit_ood_thresholds(shapes)
        if network.prior is not None and not network.prior.spreads.any():
            raise UsageError("has_prior is true; expected it only when fine-tuning a model that has a prior")
        if not network.spreads.any():  # fine-tuning keeps the standardisation of the initial weights
            features = np.vstack([np.hstack([c["shape"][::32], c["colour"][::32]]) for c in inputs], dtype="f4")
            network.centres.copy_(torch.from_numpy(features.mean(axis=0, dtype=float)))
            network.spreads.copy_(torch.from_numpy(features.std(axis=0, dtype=float) + 0.02))
        if all(label.derived for label in labels):
            network.ends.copy_(torch.tensor([0.0, PRISTINE_SCORE]))
            network.knows_causes.fill_(1)
        else:
            low, high = min(label.mos for label in labels), max(label.mos for label in labels)
            network.ends.copy_(torch.tensor([low - 0.1 * (high - low), high + 0.02 * (high - low)]))

    def sample_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        weights = np.array([_get_sampling_weight(label) for label in self.train.labels])
        step_count = math.ceil(max(len(weights), _MIN_SAMPLES_PER_EPOCH) / self.config.batch)
        return list(rng.choice(len(weights), (step_count, self.config.batch), p=weights / weights.sum()))

    def compute_loss(self, inputs: Sequence[ModelInputs], labels: Sequence[Label], rng: np.random.Generator) -> Tensor:
        batch = self._sample_batch(inputs, rng)
        targets = Targets(self.to_tensor(np.stack([encode_label(label) for label in labels])), batch.coloured)
        if not all(label.derived for label in labels):
            return targets.compute_score_loss(self._predict_batch(batch), self.network.rating_spread)
        return self._compute_derived_loss(batch, targets, rng)

    def compute_validation_error(self, validation: DatasetSplit) -> float:
        """A fixed sample of the anchors ranks the epochs equally well, and runs in batches."""
        if not self._validation_batches:
            rng, chunks = np.random.default_rng(0), batched(validation.inputs, 64, strict=False)
            self._validation_batches = [self._sample_batch(chunk, rng) for chunk in chunks]
        scores = torch.cat([self._predict_batch(batch) for batch in self._validation_batches])
        return float(self.compute_errors(scores, validation.labels).square().mean().sqrt() * self.network.rating_spread)

    def on_train_end(self, validation: DatasetSplit) -> None:
        self.metadata["knows_causes"] = bool(self.network.knows_causes)
        stds = {i: label.derived.rating_std for i, label in enumerate(validation.labels) if label.derived}
        rated = {index: (validation.labels[index].mos, std) for index, std in stds.items() if std is not None}
        if len(rated) >= 50:
            scores = self.predict_scores([validation.inputs[index] for index in rated]).cpu().numpy()
            self.metadata["half_widths"] = fit_half_widths(scores, *np.array(list(rated.values())).T)

    def _compute_derived_loss(self, batch: _Batch, targets: Targets, rng: np.random.Generator) -> Tensor:
        network = self.network
        geometry, colour, defects = network.embed_anchors(batch.shape, batch.colour)
        losses = network.predict_losses(geometry, colour, defects, batch.coloured, batch.outliers)
        loss = 2 * targets.compute_score_loss(network.compute_score(losses), network.rating_spread)
        loss += targets.compute_cause_loss(losses[:, None])
        # Small groups and single anchors must predict the label too, or the network memorises contents.
        geometry_groups, colour_groups = (e.unflatten(1, (-1, _SMALL_GROUP_SIZE)) for e in (geometry, colour))
        loss += (
            targets.compute_cause_loss(network.predict_causes(geometry_groups, colour_groups, batch.coloured[:, None]))
            / 2
        )
        anchors = torch.stack([network.geometry.guess(geometry), network.colour.guess(colour)], -2)
        loss += targets.compute_local_loss(anchors[..., :2].flatten(-2), anchors[..., 2:].flatten(-2))
        # Without mixtures of two clouds, the pooling learns to ignore a distorted part of a cloud.
        count = int(rng.integers(_SMALL_GROUP_SIZE, _ANCHORS_PER_STEP // 2 + 1))
        geometry, colour = (torch.cat([e[:, :count].roll(1, 0), e[:, count:]], 1) for e in (geometry, colour))
        mixed_losses = network.predict_causes(geometry, colour, batch.coloured)
        return loss + targets.compute_mixture_loss(mixed_losses, count / _ANCHORS_PER_STEP)

    def _predict_batch(self, batch: _Batch) -> Tensor:
        return self.network.compute_score(self.network.predict_blended_losses(*batch, groups=slice(None)))

    def _sample_batch(self, inputs: Sequence[ModelInputs], rng: np.random.Generator) -> _Batch:
        def sample_rows(name: str, positions: np.ndarray) -> Tensor:
            pairs = zip(inputs, positions, strict=True)
            return self.to_tensor(np.stack([cloud[name][(row * len(cloud[name])).astype(int)] for cloud, row in pairs]))

        positions, grid_count = rng.random((len(inputs), _DEFECT_ANCHORS_PER_STEP)), self.config.grids
        # The first few anchors come from one grid, so that the network learns to give the same answer on each grid.
        first = positions[:, :_ANCHORS_PER_STEP]
        first[:] = (first + rng.integers(grid_count, size=(len(inputs), 1))) / grid_count
        coloured, outliers = (self.to_tensor(np.stack([c[name] for c in inputs])) for name in ("coloured", "outliers"))
        return _Batch(sample_rows("shape", positions), sample_rows("colour", first), coloured, outliers)


def attach_prior(model: Model, prior: Model, example: ModelInputs) -> Model:
    """Return a model that blends the losses of `model` with those of `prior`."""
    config = replace(model.config, has_prior=True, is_prior_blended=prior.config.has_prior)
    task = DefaultTask(config, DatasetSplit([], [example]))
    tensors = model.tensors | {f"prior.{name}": array for name, array in prior.tensors.items()}
    task.network.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})
    graphs = task.export_model(model.architecture, model.input_version).graphs
    # The prior learned from whole clouds, so it defines which clouds are out of distribution.
    metadata = model.metadata | {"usual": prior.metadata["usual"]}
    return replace(
        model, config=config, tensors=tensors, graphs=graphs, metadata=metadata, trait_ranges=prior.trait_ranges
    )


def _get_sampling_weight(label: Label) -> float:
    """Sparse clouds are numerous because they are cheap to make, so they are undersampled."""
    if not label.derived:
        return 1
    if label.distortion in ("pristine", "open", "low-poly"):
        return 1.6
    return 0.5 if label.derived.losses[0] > 0.7 else 1


def _is_typical(label: Label) -> bool:
    """Extreme clouds teach low scores, and must not widen the out-of-distribution thresholds."""
    derived = label.derived
    return not derived or (derived.is_ordinary and derived.losses[1] < 1.7 and not derived.losses[4])


def fit_half_widths(scores: np.ndarray, ratings: np.ndarray, rating_stds: np.ndarray) -> list[list[float]]:
    """Return knots and the 90% half width at each: the errors there, plus the variation between real contents."""
    scatter = np.random.default_rng(0).normal(size=(200, len(ratings))) * rating_stds
    errors = np.abs(np.clip(ratings + scatter, 0, 100) - scores)
    widths = []
    for knot in _INTERVAL_KNOTS:
        weights = np.broadcast_to(np.exp(-(((scores - knot) / 8) ** 2) / 2) + 1e-9, errors.shape)
        widths.append(round(float(np.quantile(errors, 0.9, weights=weights, method="inverted_cdf")), 2))
    return [list(_INTERVAL_KNOTS), widths]
