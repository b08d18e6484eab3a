"""The default model's network: small MLPs on each anchor, pooled, then one log-loss for each cause.

The geometry causes are detected without colour, so a cloud without colour needs no network of its own.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from pcqa.core.causes import LOSS_PER_SEVERITY, PRISTINE_SCORE, combine_losses, compute_outlier_severity
from pcqa.models.default.config import DefaultConfig
from pcqa.models.default.local_statistics import SHAPE_FEATURES
from pcqa.models.default.out_of_distribution import MIN_LOG_COUNT, MIN_SURFACE_ISOTROPY
from pcqa.models.layers import ScoringNetwork

_LARGE_GROUP_SIZE = 48
_MIN_SURFACE_FRACTION = 0.25
"""With fewer anchors on a surface, as for a line, the score falls in proportion. No training cloud is like that."""


class AnchorEncoder(nn.Sequential):
    def __init__(self, *widths: int):
        super().__init__(*(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.SiLU())))

    def forward(self, features: Tensor) -> Tensor:
        # Training is twice as fast in bfloat16, on processors that support it.
        if self.training and not features.is_cuda and torch.cpu._is_avx512_bf16_supported():
            with torch.autocast("cpu", torch.bfloat16):
                return super().forward(features).float()
        return super().forward(features)


class DefectStream(nn.Module):
    """Counts anchors of a few learned classes. The logarithm lets a handful among a thousand matter."""

    def __init__(self, feature_count: int):
        super().__init__()
        self.each, self.kinds = AnchorEncoder(feature_count, 48, 48), nn.Linear(48, 16)
        self.head = nn.Sequential(nn.Linear(16, 32), nn.SiLU(), nn.Linear(32, 1))

    def classify_anchors(self, features: Tensor) -> Tensor:
        return torch.sigmoid(self.kinds(self.each(features)) - 3)

    def pool_and_predict(self, groups: Tensor) -> Tensor:
        return softplus(self.head((groups.mean(-2) + 0.008).log() / 2 + 1.5) - 2)


class CauseStream(nn.Module):
    """Predicts causes that affect the whole cloud, and any further outputs."""

    def __init__(self, feature_count: int, width: int, depth: int, extra_count: int = 0):
        super().__init__()
        self.embed = AnchorEncoder(feature_count, *[width] * depth)
        self.focus = nn.Linear(width, 1)  # attention logits
        self.head = nn.Sequential(nn.Linear(2 * width + 1, 64), nn.SiLU(), nn.Linear(64, 2 + extra_count))
        self.guess = nn.Linear(width, 4)  # one anchor's predictions and their confidences, for training

    def pool_and_predict(self, groups: Tensor) -> Tensor:
        """Map (..., anchors, width) to log-losses. The head also receives the group's relative standard error."""
        uncertainty = (1 / torch.ones_like(groups[..., :1]).sum(-2)).clamp(min=1 / _LARGE_GROUP_SIZE).sqrt()
        # The logits are bounded, so that a few anchors cannot dominate.
        weights = (2 * torch.tanh(self.focus(groups))).softmax(-2)
        pooled = groups.mean(-2), (weights.transpose(-1, -2) @ groups).squeeze(-2)
        return softplus(self.head(torch.cat([*pooled, uncertainty], -1)) - 2)


class DefaultNetwork(ScoringNetwork):
    """Revision 2 adds the texture's effect on geometric losses, the surface check, and a prior to blend with."""

    def __init__(self, config: DefaultConfig, shape_width: int, colour_width: int):
        super().__init__()
        feature_count, self.is_revised = shape_width + colour_width, config.revision > 1
        width, wide = config.width, config.width * 5 // 4
        self.geometry = CauseStream(shape_width, width, config.depth)
        self.colour = CauseStream(feature_count, wide, config.depth, 2 * self.is_revised)
        self.defects = DefectStream(shape_width)
        self.ends = nn.Buffer(torch.tensor([0.0, PRISTINE_SCORE]))  # the minimum and maximum score
        self.centres = nn.Buffer(torch.zeros(feature_count))  # the features' means and deviations
        self.spreads = nn.Buffer(torch.zeros(feature_count))
        self.knows_causes = nn.Buffer(torch.zeros(1))  # 1 once it has been trained on labels of the causes
        if self.is_revised:
            self.outlier_log_gain = nn.Parameter(torch.zeros(1))
        prior_config = DefaultConfig(revision=2, has_prior=True) if config.is_prior_blended else DefaultConfig()
        self.prior = DefaultNetwork(prior_config, shape_width, colour_width) if config.has_prior else None
        self.prior_weight = 1 + config.is_prior_blended  # its number of networks

    def forward(
        self, shape: Tensor, colour: Tensor, coloured: Tensor, outliers: Tensor, groups: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the score and the log-losses of each group of anchors."""
        losses = self.predict_blended_losses(shape, colour, coloured, outliers, groups)
        if self.is_revised:
            surface_fraction = _is_on_surface(shape)[groups].mean(-1, keepdim=True)
            losses = losses + pad(-(surface_fraction / _MIN_SURFACE_FRACTION).clamp(0.01, 1.0).log(), (0, 4))
        return self.compute_score(losses), losses

    def predict_blended_losses(
        self, shape: Tensor, colour: Tensor, coloured: Tensor, outliers: Tensor, groups: Tensor | slice
    ) -> Tensor:
        """Blend with the prior by the root mean square, which favours the network that detects a distortion."""
        geometry, colours, defects = (embedding[groups] for embedding in self.embed_anchors(shape, colour))
        losses = self.predict_losses(geometry, colours, defects, coloured, outliers)
        if self.prior is None:
            return losses
        prior_losses = self.prior.predict_blended_losses(shape, colour, coloured, outliers, groups)
        if self.prior.prior is not None:  # alone, it saturates on ghosts and rewards padding
            losses = torch.cat([prior_losses[..., :1], losses[..., 1:4], prior_losses[..., 4:]], -1)
        # The totals are blended, because the two may give one distortion to different causes.
        squares = combine_losses(losses).square() + self.prior_weight * combine_losses(prior_losses).square()
        total, summed = (squares / (1 + self.prior_weight)).sqrt(), losses + self.prior_weight * prior_losses
        return summed * (total / combine_losses(summed)).unsqueeze(-1)

    def embed_anchors(self, shape: Tensor, colour: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each stream's embeddings. The geometry and colour streams embed the anchors that `colour` has."""
        width, count = shape.shape[-1], colour.shape[-2]
        shape = (shape.float() - self.centres[:width]) / self.spreads[:width]
        colour = (colour.float() - self.centres[width:]) / self.spreads[width:]
        first = shape[..., :count, :] if shape.ndim > 2 else shape
        return (
            self.geometry.embed(first),
            self.colour.embed(torch.cat([first, colour], -1)),
            self.defects.classify_anchors(shape),
        )

    def predict_causes(self, geometry: Tensor, colour: Tensor, coloured: Tensor) -> Tensor:
        """Return the first four log-losses of each group of embeddings."""
        geometry, colour = self.geometry.pool_and_predict(geometry), self.colour.pool_and_predict(colour)
        if self.is_revised:  # a detailed texture shows geometric errors more; the factor is 1 at initialisation
            geometry = geometry * torch.exp(torch.tanh((colour[..., 2:] + 1e-6).log() / 2 + 1) * coloured)
        return torch.cat([geometry, colour[..., :2] * coloured], -1)

    def predict_losses(
        self, geometry: Tensor, colour: Tensor, defects: Tensor, coloured: Tensor, outliers: Tensor
    ) -> Tensor:
        """Return all five log-losses of each group of embeddings."""
        defect_loss = self.defects.pool_and_predict(defects) + self._compute_outlier_loss(outliers)
        return torch.cat([self.predict_causes(geometry, colour, coloured), defect_loss], -1)

    def _compute_outlier_loss(self, fraction: Tensor) -> Tensor:
        """Outliers are counted before the network runs, so more of them always cost more."""
        gain = self.outlier_log_gain.exp() if self.is_revised else 1
        return gain * LOSS_PER_SEVERITY * compute_outlier_severity(fraction)

    def compute_score(self, losses: Tensor) -> Tensor:
        return self.ends[0] + (self.ends[1] - self.ends[0]) * torch.exp(-combine_losses(losses))


def _is_on_surface(shape: Tensor) -> Tensor:
    """Return 1 for each anchor that has, at some scale, several neighbours that do not lie on a line."""
    levels = shape.float().unflatten(-1, (-1, len(SHAPE_FEATURES)))
    counts, isotropy = (levels[..., SHAPE_FEATURES.index(name)] for name in ("count", "isotropy"))
    return ((counts > float(MIN_LOG_COUNT)) & (isotropy > MIN_SURFACE_ISOTROPY)).float().amax(-1)
