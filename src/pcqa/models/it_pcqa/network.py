"""IT-PCQA: an encoder for photographs and projections, a mapper, a regressor and a domain discriminator."""

import torch
from torch import Tensor, nn

from pcqa.models.layers import ScoringNetwork

_LEVEL_STRIDES = (1, 2, 1), (2, 1), (2, 1), (1, 2)
"""The strides of the convolutions before each global mean."""


def _create_layer(input_width: int, width: int, kernel_side: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(input_width, width, kernel_side, stride, kernel_side // 2)
    nn.init.kaiming_normal_(convolution.weight)
    nn.init.zeros_(convolution.get_parameter("bias"))
    return nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU())


class ItPcqaNetwork(ScoringNetwork):
    def __init__(self, width: int):
        super().__init__()
        input_widths = iter([3, *[width] * 8])
        self.levels = nn.ModuleList(
            nn.Sequential(*(_create_layer(next(input_widths), width, 3, stride) for stride in strides))
            for strides in _LEVEL_STRIDES
        )
        pooled = width * len(_LEVEL_STRIDES)
        self.projection = nn.Sequential(_create_layer(pooled, pooled, 1), _create_layer(pooled, pooled, 1))
        self.mapper = nn.Sequential(nn.Linear(pooled, pooled), nn.ReLU(), nn.Linear(pooled, pooled), nn.ReLU())
        self.regressor = nn.Sequential(nn.Linear(pooled, pooled // 2), nn.Linear(pooled // 2, 1))
        self.discriminator = nn.Sequential(nn.Linear(pooled, width), nn.Linear(width, 1))  # for training

    def forward(self, image: Tensor) -> Tensor:
        return self.regress_features(self.mapper(self.encode_images(image)))

    def encode_images(self, images: Tensor) -> Tensor:
        maps, means = images.permute(0, 3, 1, 2).float() / 127.5 - 1, []
        for level in self.levels:
            maps = level(maps)
            means.append(maps.mean(dim=(2, 3), keepdim=True))
        return self.projection(torch.cat(means, dim=1)).flatten(1)

    def regress_features(self, features: Tensor) -> Tensor:
        return self.to_rating_scale(self.regressor(features)[:, 0])
