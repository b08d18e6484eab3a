"""The two-stream network: geometry and colour streams within each patch, then attention across patches."""

import torch
from torch import Tensor, nn

from pcqa.core.colour import ROUNDED_YCBCR_MATRIX
from pcqa.models.layers import FeatureNorm, ScoringNetwork
from pcqa.models.two_stream.config import TwoStreamConfig


class Attention(nn.Module):
    """Multi-head attention over the second-to-last axis."""

    def __init__(self, width: int, head_count: int):
        super().__init__()
        self.head_count, self.head_width = head_count, width // head_count
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, target: Tensor, source: Tensor) -> Tensor:
        def split_heads(values: Tensor) -> Tensor:
            return values.reshape(-1, values.shape[-2], self.head_count, self.head_width).transpose(1, 2)

        query, key, value = map(split_heads, (self.query(target), self.key(source), self.value(source)))
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        return self.out(attended.transpose(1, 2).reshape(target.shape))


class GraphNorm(nn.Module):
    """Normalises (slices, patches, points, channels) over each patch or each slice."""

    def __init__(self, width: int, alpha: float, per_slice: bool):
        super().__init__()
        self.axes = (1, 2) if per_slice else (2,)
        self.alpha, self.gain, self.bias = (nn.Parameter(torch.full((width,), x)) for x in (alpha, 1.0, 0.0))

    def forward(self, values: Tensor) -> Tensor:
        values = values - self.alpha * values.mean(self.axes, keepdim=True)
        return values * (self.gain / ((values * values).mean(self.axes, keepdim=True) + 1e-5).sqrt()) + self.bias


class StreamBlock(nn.Module):
    def __init__(self, input_width: int, width: int, config: TwoStreamConfig):
        super().__init__()
        self.fuse_colour = config.fuse_colour
        self.embed_geometry, self.embed_colour = (
            nn.Sequential(nn.Linear(input_width, width), nn.GELU(), nn.Linear(width, width), nn.GELU())
            for _ in range(2)
        )
        self.norm_geometry, self.norm_colour = (
            FeatureNorm(width) if config.norm == "batch" else GraphNorm(width, config.alpha, config.norm == "slice")
            for _ in range(2)
        )
        # Self-attention of the geometry, and cross-attention from colour to geometry.
        self.within, self.across = Attention(width, config.heads), Attention(width, config.heads)

    def forward(self, geometry: Tensor, colour: Tensor) -> tuple[Tensor, Tensor]:
        geometry = self.embed_geometry(geometry)
        geometry = self.norm_geometry(geometry + self.within(geometry, geometry))
        colour = self.norm_colour(self.embed_colour(colour))
        geometry = geometry + self.across(colour, geometry)
        return geometry + colour if self.fuse_colour else geometry, colour


class CrossScaleBranch(nn.Module):
    """Not in the paper: the roughness of a centroid's patches at each spacing, added to their pooled vectors.

    A codec shows in which scales it has smoothed, and the streams see one spacing at a time.
    """

    def __init__(self, spacing_count: int, width: int):
        super().__init__()
        layers = nn.Linear(16 * spacing_count, 128), nn.GELU(), nn.Linear(128, 128), nn.GELU(), nn.Linear(128, width)
        self.mix = nn.Sequential(FeatureNorm(16 * spacing_count), *layers)

    def forward(self, xyz: Tensor, ycbcr: Tensor) -> Tensor:
        squared_norms = (xyz * xyz).sum(4, keepdim=True)
        squared_distances = (squared_norms + squared_norms.transpose(3, 4) - 2 * xyz @ xyz.transpose(3, 4)).relu()
        size = 2 * squared_norms.mean(3, keepdim=True) + 1e-6
        weights = torch.softmax(squared_distances * (-16 / size), 4)
        values = torch.cat([xyz[..., 1:2], ycbcr - ycbcr.mean(3, keepdim=True)], 4)
        residuals = values - weights @ values
        residuals = (residuals - weights @ residuals).abs()  # a second pass removes the slope at the patch's boundary
        self_weights = weights.amax(4, keepdim=True)
        features = [values.abs().mean(3), residuals.mean(3), residuals.amax(3), size[..., 0], self_weights.mean(3)]
        features += [self_weights.amax(3), xyz[..., 1:2].abs().amax(3)]
        return self.mix((torch.cat(features, 3) + 0.01).log().transpose(1, 2).flatten(2))


class TwoStreamNetwork(ScoringNetwork):
    def __init__(self, config: TwoStreamConfig):
        super().__init__()
        self.config = config
        spacings = torch.tensor(config.spacings).float().clamp(min=1)
        self.spacings = nn.Buffer(spacings[:, None, None, None], persistent=False)
        self.to_ycbcr = nn.Buffer(torch.tensor(ROUNDED_YCBCR_MATRIX).float().T.contiguous(), persistent=False)
        sizes = zip((4, *config.widths), config.widths, strict=False)
        self.blocks = nn.ModuleList(StreamBlock(input_width, width, config) for input_width, width in sizes)
        pooled_width = 2 * config.widths[-1]
        self.among_patches = Attention(pooled_width, config.heads)
        self.detail = CrossScaleBranch(len(config.spacings), pooled_width) if config.detail else nn.Identity()
        hidden_width = max(pooled_width // 4, 32)
        self.head = nn.Sequential(nn.Linear(pooled_width, hidden_width), nn.GELU(), nn.Linear(hidden_width, 1))

    def forward(self, xyz: Tensor, rgb: Tensor, coloured: Tensor) -> Tensor:
        """Return one score for each slice of (slices, spacings, patches, points, 3)."""
        xyz, rgb = xyz.float() / (self.config.pixels * self.spacings), rgb.float()
        detail = self.detail(xyz, rgb @ self.to_ycbcr) if self.config.detail else None
        xyz, rgb = xyz[:, : self.config.streamed], rgb[:, : self.config.streamed]
        if self.config.colour == "contrast":
            # The logarithm lets one network separate flat from nearly flat, and noisy from very noisy.
            contrast = (rgb - rgb.mean(dim=3, keepdim=True)) @ self.to_ycbcr
            rgb = contrast.sign() * (1 + contrast.abs() / 2).log()
        else:
            rgb = rgb / 255 - 0.5
        # Each stream has a fourth channel: the patch's spacing, and whether colour is absent.
        ones = torch.ones_like(xyz[..., :1])
        lacks_colour = ones * (1 - coloured.float().reshape(-1, 1, 1, 1, 1))
        geometry = torch.cat([xyz, ones * self.spacings[: self.config.streamed].log()], dim=4).flatten(1, 2)
        colour = torch.cat([rgb, lacks_colour], dim=4).flatten(1, 2)
        for block in self.blocks:
            geometry, colour = block(geometry, colour)
        patches = torch.cat([geometry.amax(dim=2), geometry.mean(dim=2)], dim=2)
        patches = patches if detail is None else patches + detail.repeat(1, xyz.shape[1], 1)
        patches = patches + self.among_patches(patches, patches)
        return self.to_rating_scale(self.head(patches.amax(dim=1))[:, 0])
