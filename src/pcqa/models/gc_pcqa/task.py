"""Training GC-PCQA: on cached feature maps, or on cached views with the backbone in each step."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import batched

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from pcqa.core.errors import UsageError
from pcqa.models.backbone.extractor import IMAGE_SIZE, TUNED_PREFIX, get_timm_extractor, has_tuned_backbone
from pcqa.models.backbone.network import FeatureNetwork, create_feature_network
from pcqa.models.config import TrainingConfig
from pcqa.models.device import Device
from pcqa.models.gc_pcqa.network import GcPcqaNetwork
from pcqa.models.gc_pcqa.preprocessing import VIEWS
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs
from pcqa.models.split import DatasetSplit, Label
from pcqa.models.task import TrainingTask

# A batch passes through the backbone and the attention in chunks, whose activations the backward pass recomputes.
_MAP_BYTES_PER_CHUNK = 64 << 20
_VIEWS_PER_CPU_CHUNK = 5
_VIEWS_PER_GPU_CHUNK = 80


class GcPcqaTask(TrainingTask[GcPcqaNetwork]):
    can_score_on_device = True
    features: FeatureNetwork | None = None
    """Set if the inputs are views."""

    @property
    def is_tuned(self) -> bool:
        return self.config.backbone_learning_rate > 0

    def create_network(self, example: ModelInputs) -> GcPcqaNetwork:
        if VIEWS in example:
            config = self.config
            self.features = create_feature_network(config.backbone, config.levels, config.pool_to, IMAGE_SIZE)
            self.features.requires_grad_(self.is_tuned)
            example = self._extract_maps({VIEWS: example[VIEWS][:1]})
        network = GcPcqaNetwork(self.config, [example[level].shape[1] for level in sorted(example)])
        if self.is_tuned:  # as a submodule, it is checkpointed and stored
            network.add_module(TUNED_PREFIX.rstrip("."), self.features)
        return network

    def load_weights(self, model: Model) -> None:
        if has_tuned_backbone(model) and not self.is_tuned:
            raise UsageError("backbone_learning_rate is 0; expected more, because that model's backbone is fine-tuned")
        # A model with a frozen backbone does not store it, so the backbone keeps its pretrained weights.
        pretrained = {k: v.numpy() for k, v in self.network.state_dict().items() if k.startswith(TUNED_PREFIX)}
        super().load_weights(replace(model, tensors=pretrained | model.tensors))

    def move_to_device(self, device: Device) -> None:
        super().move_to_device(device)
        if self.features is not None:
            self.features.to(device.name)

    def collate_inputs(self, inputs: Sequence[ModelInputs]) -> dict[str, Tensor]:
        return super().collate_inputs([self._extract_maps(cloud) if VIEWS in cloud else cloud for cloud in inputs])

    def predict_scores(self, inputs: Sequence[ModelInputs]) -> Tensor:
        return self.network.predict_from_nodes(self._compute_nodes(inputs, None))[0]

    def compute_loss(self, inputs: Sequence[ModelInputs], labels: Sequence[Label], rng: np.random.Generator) -> Tensor:
        scores, views = self.network.predict_from_nodes(self._compute_nodes(inputs, rng))
        view_scores = self.network.to_rating_scale(self.network.guess(views)[..., 0].T)
        cloud_loss, view_loss = (self.compute_errors(each, labels).abs().mean() for each in (scores, view_scores))
        return cloud_loss + self.config.view_loss * view_loss

    def sample_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        return self.oversample_coded_clouds(2, rng)

    def get_trained_parameters(self) -> Iterable[nn.Parameter]:
        for name, parameter in self.network.named_parameters():
            is_trained = self.config.trained == "all" or ".weights." in name or ".norms." in name
            if is_trained and not name.startswith(TUNED_PREFIX):
                yield parameter

    def get_parameter_groups(self) -> list[tuple[Iterable[nn.Parameter], TrainingConfig]]:
        groups = super().get_parameter_groups()
        if self.features is not None and self.is_tuned:
            config = replace(self.config, optimiser="adamw", learning_rate=self.config.backbone_learning_rate)
            groups.append((self.features.parameters(), config))
        return groups

    def on_train_end(self, validation: DatasetSplit) -> None:
        if not self.is_tuned:
            extractor = get_timm_extractor(self.config.backbone, self.config.levels, self.config.pool_to)
            assert extractor.source is not None
            self.graphs["backbone"], self.metadata["backbone"] = extractor.serialised_graph, asdict(extractor.source)

    def export_model(self, architecture: str, input_version: int) -> Model:
        model = super().export_model(architecture, input_version)
        if self.features is None or not self.is_tuned:
            return model
        return replace(model, graphs=model.graphs | {"backbone": self.features.export_graph(model.tensors, IMAGE_SIZE)})

    def _extract_maps(self, cloud: ModelInputs) -> ModelInputs:
        """Return the maps that scoring computes from these views."""
        assert self.features is not None
        with torch.no_grad():
            levels = self.features.eval()(torch.from_numpy(cloud[VIEWS]).to(self.features.image_mean.device))
        return {f"level{index}": maps.half().cpu().numpy() for index, maps in enumerate(levels)}

    def _compute_nodes(self, inputs: Sequence[ModelInputs], rng: np.random.Generator | None) -> Tensor:
        """Return the feature vector of each view of each cloud. With `rng`, the views are augmented."""
        if self.features is None:
            chunk_size = math.ceil(_MAP_BYTES_PER_CHUNK / sum(maps.nbytes for maps in inputs[0].values()))
            if len(inputs) <= chunk_size:
                return self._pool_cached_maps(inputs)
            chunks = batched(inputs, chunk_size, strict=False)
            return torch.cat([checkpoint(self._pool_cached_maps, chunk, use_reentrant=False) for chunk in chunks])
        views = torch.cat([self.to_tensor(cloud[VIEWS]) for cloud in inputs])
        if rng is not None and self.config.flips:
            views = flip_views(views, self.to_tensor(rng.random((2, len(views))) < 0.5))
        parts = views.split(_VIEWS_PER_GPU_CHUNK if self.device.is_accelerated else _VIEWS_PER_CPU_CHUNK)
        if self.is_tuned and torch.is_grad_enabled():
            return torch.cat([checkpoint(self._pool_views, part, use_reentrant=False) for part in parts])
        return torch.cat([self._pool_views(part) for part in parts])

    def _pool_cached_maps(self, inputs: Sequence[ModelInputs]) -> Tensor:
        return self.network.pool_maps(*self.collate_inputs(inputs).values())

    def _pool_views(self, views: Tensor) -> Tensor:
        assert self.features is not None
        levels = self.features.extract_maps(views, self.device.is_accelerated)
        return self.network.pool_maps(*(maps[None] for maps in levels))


def flip_views(views: Tensor, is_flipped: Tensor) -> Tensor:
    """Flip (views, height, width, 3). The two rows of `is_flipped` select the vertical and the horizontal flips."""
    for axis, mask in enumerate(is_flipped, 1):
        views = torch.where(mask[:, None, None, None], views.flip(axis), views)
    return views
