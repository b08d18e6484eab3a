"""A pretrained timm backbone as a module from 8-bit images to feature maps."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from pcqa.core.errors import PcqaError, UsageError
from pcqa.models.backbone.hub import PINNED_SOURCES, WeightsSource, fetch_weights
from pcqa.models.export import export_graph

# timm warns that the classifier's weights are unused, which is intended.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


def fetch_timm_weights(name: str) -> tuple[WeightsSource, Path, dict[str, np.ndarray]]:
    """Like `fetch_weights`, for the name of a timm model. Without a tag, it means timm's default weights."""
    config = _get_timm_config(name)
    name = f"{config.architecture}.{config.tag}" if config.tag else name
    return fetch_weights(PINNED_SOURCES.get(name) or WeightsSource(name))


def _get_timm_config(name: str) -> Any:
    try:
        config = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        config = None
    if config is None:
        raise UsageError(f"timm has no backbone named {name}")
    return config


class FeatureNetwork(nn.Module):
    """Gives, for each of `strides`, the backbone's last map with that stride or the nearest one.

    A map finer than `pool_stride` is pooled to it, and its channels double: each block's mean, then its standard
    deviation, which retains fine detail. As a submodule of a network, it is fine-tuned and stored with it.
    """

    def __init__(self, name: str, strides: tuple[int, ...], pool_stride: int):
        super().__init__()
        self.source, path, self.pretrained_tensors = fetch_timm_weights(name)
        name, config = self.source.name, _get_timm_config(name)
        self.backbone = timm.create_model(
            name, pretrained=True, pretrained_cfg_overlay={"file": str(path)}, features_only=True, exportable=True
        )
        available = self.backbone.feature_info.reduction()  # type: ignore[union-attr, operator]
        self.taps = [min(range(len(available)), key=lambda i: (abs(available[i] - stride), -i)) for stride in strides]
        self.block_sizes = [pool_stride // available[tap] for tap in self.taps]
        self.is_channels_last = getattr(self.backbone, "output_fmt", None) == "NHWC"
        self.image_mean = nn.Buffer(255 * torch.tensor(config.mean)[:, None, None], persistent=False)
        self.image_std = nn.Buffer(255 * torch.tensor(config.std)[:, None, None], persistent=False)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = self.backbone((images.permute(0, 3, 1, 2).float() - self.image_mean) / self.image_std)
        maps = [level.permute(0, 3, 1, 2) for level in maps] if self.is_channels_last else maps
        return tuple(_pool_blocks(maps[tap], size) for tap, size in zip(self.taps, self.block_sizes, strict=True))

    def extract_maps(self, images: Tensor, is_mixed_precision: bool) -> tuple[Tensor, ...]:
        """Run with the pretrained batch-norm statistics, so that no image's maps depend on its batch."""
        self.eval()
        if not is_mixed_precision:
            return self(images)
        if torch.is_grad_enabled() and any(parameter.requires_grad for parameter in self.parameters()):
            # Gradients underflow in float16, and older GPUs only emulate bfloat16.
            is_supported = not images.is_cuda or torch.cuda.is_bf16_supported(including_emulation=False)
            if not is_supported:
                return self(images)
            with torch.autocast(images.device.type, torch.bfloat16):
                return self(images)
        with torch.autocast(images.device.type, torch.float16):
            levels = self(images)
        has_overflowed = not torch.stack([maps.isfinite().all() for maps in levels]).all()
        return self(images) if has_overflowed else levels

    def export_graph(self, stored: Mapping[str, np.ndarray], image_size: int) -> bytes:
        """Return the ONNX graph for one image, which refers by name to the tensors in `stored`."""
        example = {"pictures": torch.zeros(1, image_size, image_size, 3, dtype=torch.uint8)}
        try:
            return export_graph(self, example, [f"level{index}" for index in range(len(self.taps))], stored, {})
        except (RuntimeError, AssertionError) as error:
            raise PcqaError(f"{self.source.name} cannot be exported to ONNX: {error}") from error


def _pool_blocks(maps: Tensor, block_size: int) -> Tensor:
    if block_size <= 1:
        return maps
    maps = maps.float()  # the variance would overflow or cancel in 16 bits
    mean = avg_pool2d(maps, block_size)
    return torch.cat([mean, (avg_pool2d(maps * maps, block_size) - mean * mean).relu().sqrt()], dim=1)


def create_feature_network(name: str, strides: tuple[int, ...], pool_stride: int, image_size: int) -> FeatureNetwork:
    """Return a network that accepts images of `image_size`, or raise `PcqaError`. It draws no random numbers."""
    try:
        with torch.random.fork_rng(devices=[]):
            network = FeatureNetwork(name, strides, pool_stride).eval()
        with torch.no_grad():
            network(torch.zeros(1, image_size, image_size, 3, dtype=torch.uint8))
    except (RuntimeError, AssertionError) as error:
        raise PcqaError(f"{name} cannot give feature maps of {image_size}-pixel images: {error}") from error
    return network
