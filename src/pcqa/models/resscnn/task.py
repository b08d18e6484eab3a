"""Training ResSCNN."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from pcqa.models.resscnn.network import ResScnnNetwork
from pcqa.models.resscnn.voxels import Points, build_sparse_inputs, get_blocks, group_blocks
from pcqa.models.spec import ModelInputs
from pcqa.models.split import Label
from pcqa.models.task import TrainingTask

_VALIDATION_GROUPS = 2
_COLOUR_NOISE_SIGMA, _COLOUR_NOISE_PROBABILITY = 0.01 * 255, 0.95


class ResScnnTask(TrainingTask[ResScnnNetwork]):
    def create_network(self, example: ModelInputs) -> ResScnnNetwork:
        return ResScnnNetwork(self.config)

    def sample_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        return self.oversample_coded_clouds(self.config.coded_repeats, rng)

    def collate_inputs(self, inputs: Sequence[ModelInputs]) -> dict[str, Tensor]:
        """Return the first group of blocks of each cloud, as one sparse tensor."""
        blocks = [block for cloud in inputs for block in group_blocks(cloud, self.config)[0]]
        return {name: self.to_tensor(array) for name, array in build_sparse_inputs(blocks, self.config)[0].items()}

    def predict_scores(self, inputs: Sequence[ModelInputs]) -> Tensor:
        groups = (group_blocks(cloud, self.config)[:_VALIDATION_GROUPS] for cloud in inputs)
        return torch.stack([self._predict_groups(each).mean() for each in groups])

    def compute_loss(self, inputs: Sequence[ModelInputs], labels: Sequence[Label], rng: np.random.Generator) -> Tensor:
        groups = [self._sample_blocks(cloud, rng) for cloud in inputs]
        if self.config.blocks:
            scores = self._predict_groups(groups)
        else:  # as in the authors' code, each whole cloud has its own batch statistics
            scores = torch.cat([self._predict_groups([group]) for group in groups])
        errors = self.compute_errors(scores, labels)
        if self.config.loss == "summed":
            return functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="sum")
        return errors.square().mean()

    def _predict_groups(self, groups: Sequence[Sequence[Points]]) -> Tensor:
        arguments, block_indices = build_sparse_inputs([block for group in groups for block in group], self.config)
        features, *tables = map(self.to_tensor, arguments.values())
        group_indices = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        voxel_groups = [self.to_tensor(group_indices[indices]) for indices in block_indices]
        return self.network.predict_groups(features, tables, voxel_groups, len(groups))

    def _sample_blocks(self, cloud: ModelInputs, rng: np.random.Generator) -> list[Points]:
        indices = rng.permutation(len(cloud["starts"]) - 1)[: self.config.blocks_per_step]
        return [self._augment_block(*block, rng) for block in get_blocks(cloud, indices)]

    def _augment_block(self, xyz: np.ndarray, rgb: np.ndarray, rng: np.random.Generator) -> Points:
        if self.config.augmentation == "rotation":
            axis = rng.uniform(-0.5, 0.5, 3)
            matrix = Rotation.from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(-np.pi, np.pi)).as_matrix()
            if rng.random() < _COLOUR_NOISE_PROBABILITY:
                noise = _COLOUR_NOISE_SIGMA * rng.standard_normal(rgb.shape, np.float32)
                rgb = np.clip(rgb + noise + 0.5, 0, 255).astype(np.uint8)
        else:  # a symmetry of the cube and a negative image keep every distortion as it is
            matrix = rng.permutation(np.diag(rng.integers(2, size=3) * 2 - 1))
            rgb = ~rgb if rng.random() < 0.5 else rgb
        xyz = xyz @ matrix.astype(np.float32)
        return xyz - xyz.min() + rng.uniform(0, 2 * self.config.voxel_size, 3).astype(np.float32), rgb
