"""The native model's network: two small MLPs that estimate the errors around one anchor.

An anchor's output depends on nothing outside its neighbourhoods, so a part of a cloud scores as it does in the whole.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from pcqa.core.causes import PRISTINE_SCORE
from pcqa.models.default.network import AnchorEncoder
from pcqa.models.layers import ScoringNetwork
from pcqa.models.native.config import NativeConfig
from pcqa.models.native.losses import COLOUR_NOISE, GHOSTS, HOLES, NOISE, OUTLIERS, RATE_COUNT, SHAPELESS

_MAX_STANDARDISED = 6.0
_LOGIT_GAIN = 2
"""Sharpens probabilities, whose small values would add up to a false fraction on a clean cloud."""
_HOLE_GAIN, _HOLE_KNEE = 2.5, 0.1
"""A hole can look like an occlusion, so the estimates are too high on clean surfaces and too low beside holes."""
_GHOST_LOGIT_OFFSET = 1.0
"""Away from its rim, a thin wall looks like a ghost. Such walls are more common in clean clouds than in training."""


class NativeNetwork(ScoringNetwork):
    def __init__(self, config: NativeConfig, shape_width: int, colour_width: int):
        super().__init__()
        width, feature_count = config.width, shape_width + colour_width
        self.geometry = nn.Sequential(AnchorEncoder(shape_width, *[width] * config.depth), nn.Linear(width, RATE_COUNT))
        self.colour = nn.Sequential(AnchorEncoder(colour_width, 48, 48), nn.Linear(48, 1))
        self.ends = nn.Buffer(torch.tensor([0.0, PRISTINE_SCORE]))  # the minimum and maximum score
        self.centres = nn.Buffer(torch.zeros(feature_count))  # the features' means and deviations
        self.spreads = nn.Buffer(torch.zeros(feature_count))

    def forward(self, shape: Tensor, colour: Tensor, coloured: Tensor) -> Tensor:
        """Return the rates of each anchor."""
        rates = self.convert_logits(self.compute_logits(shape, colour), coloured)
        holes = rates[..., HOLES, None]
        sharpened = _HOLE_GAIN * holes * holes / (holes + _HOLE_KNEE)
        return torch.cat([rates[..., :HOLES], sharpened, rates[..., HOLES + 1 :]], -1)

    def compute_logits(self, shape: Tensor, colour: Tensor) -> Tensor:
        features = (torch.cat([shape, colour], -1).float() - self.centres) / self.spreads
        shape, colour = features.clamp(-_MAX_STANDARDISED, _MAX_STANDARDISED).split(
            [shape.shape[-1], colour.shape[-1]], -1
        )
        logits = self.geometry(shape)
        return torch.cat([logits[..., :COLOUR_NOISE], self.colour(colour), logits[..., SHAPELESS:]], -1) - 2

    @staticmethod
    def convert_logits(logits: Tensor, coloured: Tensor) -> Tensor:
        amounts, probabilities = softplus(logits), torch.sigmoid(_LOGIT_GAIN * logits)
        ghosts = torch.sigmoid(_LOGIT_GAIN * (logits[..., GHOSTS] - _GHOST_LOGIT_OFFSET))
        rates = (
            *(amounts[..., NOISE], probabilities[..., OUTLIERS], amounts[..., HOLES] / 4, ghosts),
            *(amounts[..., COLOUR_NOISE] * coloured, probabilities[..., SHAPELESS]),
        )
        return torch.stack(rates, -1)
