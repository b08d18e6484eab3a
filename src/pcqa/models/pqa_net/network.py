"""PQA-Net: an encoder that the six views share, a head for the distortion type, and a quality for each type."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcqa.core.colour import YCBCR_MATRIX
from pcqa.models.layers import ScoringNetwork
from pcqa.models.pqa_net.config import VIEW_COUNT, PqaNetConfig

_MIN_GDN_PARAMETER = 2e-10
_HEAD_WIDTHS = 256, 32


class Gdn(nn.Module):
    """Generalised divisive normalisation (Ballé et al.) of the last axis."""

    def __init__(self, channels: int, is_input_normalised: bool):
        super().__init__()
        self.beta = nn.Parameter(torch.full((channels,), 1.0 if is_input_normalised else 0.01))
        self.gamma = nn.Parameter(0.1 * torch.eye(channels) if is_input_normalised else torch.ones(channels, channels))

    def forward(self, values: Tensor) -> Tensor:
        return values * torch.rsqrt(functional.linear(values * values, self.gamma, self.beta))

    @torch.no_grad()
    def project_parameters(self) -> None:
        """Make the parameters positive and `gamma` symmetric, as they must be after each step."""
        self.beta.clamp_(min=_MIN_GDN_PARAMETER)
        self.gamma.clamp_(min=_MIN_GDN_PARAMETER)
        self.gamma.copy_((self.gamma + self.gamma.T) / 2)


class PqaNetwork(ScoringNetwork):
    def __init__(self, config: PqaNetConfig):
        super().__init__()
        self.config, widths, is_normalised = config, config.widths, config.norm == "all"
        self.is_pretraining = False
        """The authors' first stage skips the batch norm, and adds dropout to the encoder."""
        transform = torch.block_diag(torch.tensor(YCBCR_MATRIX.T, dtype=torch.float32), torch.ones(1, 1) / 3)
        self.to_ycbcr_depth = nn.Buffer(transform, persistent=False)
        shapes = zip((3 if config.channels == "rgb" else 9, *widths), widths, config.strides, strict=False)
        convolutions = [nn.Conv2d(inputs, outputs, 5, stride, 2) for inputs, outputs, stride in shapes]
        self.convolutions = nn.ModuleList([*convolutions, nn.Conv2d(widths[2], widths[3], 3)])
        norms = [nn.BatchNorm2d(width) if is_normalised else nn.Identity() for width in widths[:3]]
        self.norms = nn.ModuleList([*norms, nn.BatchNorm2d(widths[3])])
        self.gdns = nn.ModuleList(Gdn(width, is_normalised) for width in widths)
        fused_width = widths[3] * (VIEW_COUNT if config.fusion == "concatenate" else 1)
        self.type_head, self.quality_head = (
            nn.Sequential(
                nn.Linear(fused_width, width),
                Gdn(width, is_normalised),
                nn.Dropout(config.dropout),
                nn.Linear(width, config.types),
            )
            for width in _HEAD_WIDTHS
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear) and not is_normalised:
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")

    def forward(self, views: Tensor) -> Tensor:
        return self.predict_with_types(self.fuse_views(self.encode_views(views)))[0]

    def encode_views(self, views: Tensor) -> Tensor:
        """From uint8 (clouds, 6, side, side, 4) to (clouds, 6, width)."""
        pixels = views.flatten(0, 1).float()
        maps = (pixels[..., :3] if self.config.channels == "rgb" else self._compute_contrast(pixels)).permute(
            0, 3, 1, 2
        )
        for convolution, norm, gdn in zip(self.convolutions, self.norms, self.gdns, strict=True):
            maps = convolution(maps)
            maps = gdn((maps if self.is_pretraining else norm(maps)).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
            if self.is_pretraining:
                maps = functional.dropout(maps, self.config.dropout, self.training)
            maps = functional.max_pool2d(maps, 2)
        return maps.mean(dim=(2, 3)).reshape(-1, VIEW_COUNT, maps.shape[1])

    def fuse_views(self, features: Tensor) -> Tensor:
        return features.flatten(1) if self.config.fusion == "concatenate" else features.mean(dim=1)

    def predict_with_types(self, fused: Tensor) -> tuple[Tensor, Tensor]:
        """Return the score, and the logit of each distortion type."""
        logits = self.type_head(fused)
        return self.to_rating_scale((logits.softmax(dim=-1) * self.quality_head(fused)).sum(dim=-1)), logits

    def _compute_contrast(self, pixels: Tensor) -> Tensor:
        """Return the mask of the cloud, and the log-scaled differences of YCbCr and depth between its pixels."""
        mask, values = pixels[..., 3:].clamp(max=1), pixels @ self.to_ycbcr_depth
        here, neighbours = (
            (slice(None), slice(-1), slice(-1)),
            ((slice(1, None), slice(-1)), (slice(-1), slice(1, None))),
        )
        steps = torch.cat([(values[:, *n] - values[here]) * (mask[:, *n] * mask[here]) for n in neighbours], dim=-1)
        return torch.cat([steps.sign() * (1 + 2 * steps.abs()).log(), mask[here]], dim=-1)
