"""Modules that several networks share. Attribute names are keys in model files, so a released one never changes."""

import torch
from torch import Tensor, nn


class ScoringNetwork(nn.Module):
    """A network that stores the mean and deviation of its training ratings."""

    rating_mean: Tensor
    rating_spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("rating_mean", torch.zeros(1))
        self.register_buffer("rating_spread", torch.ones(1))

    def to_rating_scale(self, standardised: Tensor) -> Tensor:
        return standardised * self.rating_spread + self.rating_mean


class FeatureNorm(nn.BatchNorm1d):
    """Batch normalisation of the last axis."""

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.reshape(-1, self.num_features)).reshape(values.shape)
