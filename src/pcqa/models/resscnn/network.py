"""ResSCNN. A sparse convolution gathers each voxel's 27 neighbours by a table, and multiplies them by a matrix."""

from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcqa.models.layers import ScoringNetwork
from pcqa.models.resscnn.config import FEATURE_COUNTS, ResScnnConfig

_HEAD_WIDTH = 32
_NORM_MOMENTUM = 0.05
_OFFSETS_PER_PRODUCT = 9


def _gather_neighbours(features: Tensor, table: Tensor) -> Tensor:
    """Return (rows of `table`, columns of `table` * channels), with zeros for empty voxels."""
    padded = functional.pad(features, (0, 0, 0, 1))
    return padded.index_select(0, table.flatten()).reshape(-1, table.shape[1] * features.shape[1])


class _UnstridedConvolution(torch.autograd.Function):
    """Without a stride the neighbour relation is symmetric, so the gradient is a gather too, not a slow scatter."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, table: Tensor) -> Tensor:
        context.save_for_backward(features, weight, table)
        return _gather_neighbours(features, table) @ weight.flatten(1).T

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        features, weight, table = context.saved_tensors
        gathered = _gather_neighbours(gradients[0], table)
        features, mirrored = features.to(gathered.dtype), weight.flip(1).transpose(0, 1).to(gathered.dtype)
        weight_gradient = (gathered.T @ features).reshape(mirrored.shape).transpose(0, 1).flip(1)
        return gathered @ mirrored.flatten(0, 1), weight_gradient, None


class SparseConvolution(nn.Module):
    """A 3 x 3 x 3 convolution without bias, then batch normalisation."""

    def __init__(self, input_width: int, width: int, is_strided: bool):
        super().__init__()
        self.is_strided = is_strided
        self.weight = nn.Parameter(torch.empty(width, 27, input_width).uniform_(-1, 1) / (27 * input_width) ** 0.5)
        self.norm = nn.BatchNorm1d(width, momentum=_NORM_MOMENTUM)

    def forward(self, features: Tensor, table: Tensor) -> Tensor:
        convolved = self.convolve_features(features, table)
        if self.training and len(convolved) == 1:  # one voxel has no variance
            return self.norm(convolved.expand(2, -1))[:1]
        return self.norm(convolved)

    def convolve_features(self, features: Tensor, table: Tensor) -> Tensor:
        if self.training and not self.is_strided:
            return _UnstridedConvolution.apply(features, self.weight, table)
        step = 27 if self.training else _OFFSETS_PER_PRODUCT  # scoring a whole cloud needs less memory in parts
        spans = [slice(start, start + step) for start in range(0, 27, step)]
        products = [_gather_neighbours(features, table[:, s]) @ self.weight[:, s].flatten(1).T for s in spans]
        return sum(products[1:], products[0])


class ResidualStage(nn.Module):
    def __init__(self, input_width: int, width: int):
        super().__init__()
        self.strided = SparseConvolution(input_width, width, is_strided=True)
        self.first, self.second = (SparseConvolution(width, width, is_strided=False) for _ in range(2))

    def forward(self, features: Tensor, strided_table: Tensor, table: Tensor) -> Tensor:
        features = self.strided(features, strided_table).relu()
        return (features + self.second(self.first(features, table).relu(), table)).relu()


def _create_layer(input_width: int, width: int) -> list[nn.Module]:
    return [nn.Linear(input_width, width, bias=False), nn.BatchNorm1d(width), nn.ReLU()]


class ResScnnNetwork(ScoringNetwork):
    def __init__(self, config: ResScnnConfig):
        super().__init__()
        self.pooling = "amax" if config.pooling == "max" else "mean"
        self.stages = nn.ModuleList(starmap(ResidualStage, pairwise((FEATURE_COUNTS[config.features], *config.widths))))
        width = config.embedding
        self.embedding = (
            nn.Sequential(*_create_layer(FEATURE_COUNTS[config.features], width), *_create_layer(width, width))
            if width
            else None
        )
        activation = nn.ReLU() if config.head == "relu" else nn.Identity()
        self.head = nn.Sequential(
            nn.Linear(width + sum(config.widths), _HEAD_WIDTH), activation, nn.Linear(_HEAD_WIDTH, 1)
        )

    def forward(self, features: Tensor, *tables: Tensor) -> Tensor:
        """Return one score for all the voxels."""
        levels = self._encode_levels(features, tables)
        return self._predict_pooled([getattr(level, self.pooling)(dim=0, keepdim=True) for level in levels])

    def predict_groups(
        self, features: Tensor, tables: Sequence[Tensor], groups: Sequence[Tensor], count: int
    ) -> Tensor:
        """Return `count` scores. `groups` has, for the input and each stage, the index of each voxel's score."""
        levels, pooled = self._encode_levels(features, tables), []
        for level, indices in zip(levels, groups[-len(levels) :], strict=True):
            output = level.new_zeros(count, level.shape[1])
            if self.pooling == "mean":  # several times faster than scatter_reduce
                sizes = level.new_zeros(count).index_add(0, indices, level.new_ones(len(level)))
                pooled.append(output.index_add(0, indices, level) / sizes[:, None])
            else:
                indices = indices[:, None].expand_as(level)
                pooled.append(output.scatter_reduce(0, indices, level, "amax", include_self=False))
        return self._predict_pooled(pooled)

    def _encode_levels(self, features: Tensor, tables: Sequence[Tensor]) -> list[Tensor]:
        levels = [features]
        for stage, strided_table, table in zip(self.stages, tables[::2], tables[1::2], strict=True):
            levels.append(stage(levels[-1], strided_table, table))
        return levels[1:] if self.embedding is None else [self.embedding(features), *levels[1:]]

    def _predict_pooled(self, pooled: Sequence[Tensor]) -> Tensor:
        return self.to_rating_scale(self.head(torch.cat(list(pooled), dim=1))[:, 0])
