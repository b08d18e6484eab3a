"""Training the two-stream network."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pcqa.models.spec import ModelInputs
from pcqa.models.split import Label
from pcqa.models.task import TrainingTask
from pcqa.models.two_stream.network import TwoStreamNetwork

_VALIDATION_DRAWS = 2
_POINTS_PER_CHUNK = 1 << 17


class TwoStreamTask(TrainingTask[TwoStreamNetwork]):
    can_score_on_device = True

    def create_network(self, example: ModelInputs) -> TwoStreamNetwork:
        return TwoStreamNetwork(self.config)

    def collate_inputs(self, inputs: Sequence[ModelInputs]) -> dict[str, Tensor]:
        return self._concatenate_slices([self._sample_patches(cloud, None) for cloud in inputs])

    def predict_scores(self, inputs: Sequence[ModelInputs], rng: np.random.Generator | None = None) -> Tensor:
        samples = [self._sample_patches(cloud, rng) for cloud in inputs]
        by_cloud = self.network(**self._concatenate_slices(samples)).split([len(cloud["xyz"]) for cloud in samples])
        return torch.stack([slice_scores.mean() for slice_scores in by_cloud])

    def predict_final_score(self, cloud: ModelInputs) -> Tensor:
        xyz, rgb = (self.to_tensor(cloud[name]).flatten(0, 1) for name in ("xyz", "rgb"))
        coloured = self.to_tensor(cloud["coloured"]).expand(len(xyz))
        chunk_size = math.ceil(_POINTS_PER_CHUNK / xyz[0, ..., 0].numel())
        chunks = zip(*(tensor.split(chunk_size) for tensor in (xyz, rgb, coloured)), strict=True)
        return torch.cat([self.network(*chunk) for chunk in chunks]).mean()

    def compute_loss(self, inputs: Sequence[ModelInputs], labels: Sequence[Label], rng: np.random.Generator) -> Tensor:
        return self.compute_errors(self.predict_scores(inputs, rng), labels).square().mean()

    def _concatenate_slices(self, samples: Sequence[ModelInputs]) -> dict[str, Tensor]:
        return {name: self.to_tensor(np.concatenate([cloud[name] for cloud in samples])) for name in samples[0]}

    def _sample_patches(self, cloud: ModelInputs, rng: np.random.Generator | None) -> ModelInputs:
        """Return random patches rotated about y, or without `rng` the first draws of each slice."""
        slice_count, draw_count, _, patch_count = cloud["xyz"].shape[:4]
        if rng is None:
            xyz, rgb = (np.concatenate(cloud[name][:, :_VALIDATION_DRAWS]) for name in ("xyz", "rgb"))
        else:
            slices = rng.permutation(slice_count)[: self.config.slices_a_step, None]
            indices = rng.random((len(slices), draw_count * patch_count)).argsort(axis=1)[:, :patch_count]
            draws, patches = np.divmod(indices, patch_count)
            xyz, rgb = (cloud[name][slices, draws, :, patches].swapaxes(1, 2) for name in ("xyz", "rgb"))
            angle = rng.uniform(0, 2 * math.pi)
            cos, sin = math.cos(angle), math.sin(angle)
            xyz = xyz.astype(np.float32) @ np.array([(cos, 0, -sin), (0, 1, 0), (sin, 0, cos)], np.float32)
        return {"xyz": xyz, "rgb": rgb, "coloured": np.repeat(cloud["coloured"], len(xyz))}
