"""The default network's training targets and losses."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from pcqa.core.causes import PRISTINE_SCORE, combine_losses
from pcqa.models.split import Label

_LOG_OFFSET = 0.3
"""Log-losses are compared as log(loss + this), because a small one needs more precision than a large one."""


class Targets:
    """The targets of one batch, from rows of `encode_label`."""

    def __init__(self, table: Tensor, coloured: Tensor):
        self.rating, self.is_lower_bound = table[:, 0], table[:, None, 6:] > 0
        self.causes = torch.log(table[:, None, 1:6] + _LOG_OFFSET)
        ones = torch.ones_like(coloured)
        self.is_known = torch.cat([ones, ones, coloured, coloured, ones], 1) * ~self.is_lower_bound[:, 0]
        """(clouds, 5): 1 for each cause that the cloud can have and whose label is exact."""

    def compute_score_loss(self, scores: Tensor, rating_std: Tensor) -> Tensor:
        errors = (scores - self.rating) / rating_std
        return _compute_huber(torch.where(self.is_lower_bound.any(-1)[:, 0], errors.clamp(min=0), errors)).mean()

    def compute_cause_loss(self, losses: Tensor) -> Tensor:
        """`losses` is (clouds, groups, causes), and may omit the last cause."""
        count = losses.shape[-1]
        errors = torch.log(losses + _LOG_OFFSET) - self.causes[..., :count]
        errors = torch.where(self.is_lower_bound[..., :count], errors.clamp(max=0), errors)
        return _compute_huber(errors).sum(-1).mean() / 2

    def compute_mixture_loss(self, losses: Tensor, fraction: float) -> Tensor:
        """`losses` is (clouds, 4), where `fraction` of each cloud's anchors came from the previous cloud."""
        own = self.causes[:, 0, :4].exp()
        errors = torch.log(losses + _LOG_OFFSET) - own.lerp(own.roll(1, 0), fraction).log()
        # Compression is excluded: a codec has one step size for the whole cloud.
        return (_compute_huber(errors)[:, :3] * (self.is_known * self.is_known.roll(1, 0))[:, :3]).mean()

    def compute_local_loss(self, predictions: Tensor, confidence: Tensor) -> Tensor:
        """A Laplace likelihood, so that an uninformative anchor can report low confidence."""
        confidence, count = confidence.clamp(-2, 2), predictions.shape[-1]
        negative_log_likelihood = (predictions - self.causes[..., :count]).abs() * (confidence + 1.5).exp() - confidence
        return (negative_log_likelihood.mean(1) * self.is_known[:, :count]).mean() * 0.3


@cache
def encode_label(label: Label) -> np.ndarray:
    """Return the rating, five log-losses, and five flags that mark lower bounds."""
    if not (derived := label.derived):
        return np.array([label.mos, *[0] * 10], np.float32)
    # The causes also cover unrated clouds, and very sparse ones, whose ratings saturate.
    rating = PRISTINE_SCORE * math.exp(-combine_losses(np.array(derived.losses)))
    return np.array([rating, *derived.losses, *derived.is_lower_bound], np.float32)


def _compute_huber(errors: Tensor) -> Tensor:
    return smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=0.1)
