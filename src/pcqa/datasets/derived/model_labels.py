"""Labelling one reference's chains of distortions with `fusion`."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import brentq

from pcqa.core.causes import CAUSES, PRISTINE_SCORE, combine_losses
from pcqa.core.errors import PcqaError
from pcqa.datasets.derived.bank_recipes import Chain, Stage
from pcqa.datasets.derived.labels import compute_labels
from pcqa.datasets.derived.random_steps import Steps, sample_optional_step
from pcqa.datasets.derived.samples import DerivedSample, ModelLabel
from pcqa.scoring.scorer import Scorer

logger = logging.getLogger(__name__)

TEACHER = "fusion"
_MAX_LOSS = 4.5
_BLUR_PROBE = "colour-blur=8"
"""What this costs measures how much detail a reference's texture has."""
_SPARSITY_KNEE, _SPARSITY_SLOPE = 1.9, 0.25


def label_chains(template: DerivedSample, chains: list[Chain]) -> Iterator[DerivedSample]:
    """Yield a labelled sample for each distinct prefix of each chain, just after its cloud was built.

    Args:
        template: The reference as a sample with no steps.
    """
    rng = np.random.default_rng([template.seed, 7])
    get_scorer = cache(lambda base: Scorer(TEACHER, replace(template, steps=base).load_cloud()))

    def compute_loss(base: Steps, steps: Steps) -> float:
        [result] = get_scorer(base)(replace(template, steps=base + steps).load_cloud())
        return min(math.log(result.details["max_score"] / max(result.score, 1e-3)), _MAX_LOSS)

    blur_loss = compute_loss(chains[0].base, (_BLUR_PROBE,))
    losses_by_steps: dict[Steps, np.ndarray] = {}
    for chain in chains:
        losses = np.zeros(len(CAUSES))
        for length in range(bool(chain.stages), len(chain.stages) + 1):
            stages = chain.stages[:length]
            steps = tuple(step for stage in stages for step in stage.steps)
            if chain.base + steps in losses_by_steps:
                losses = losses_by_steps[chain.base + steps]
                continue
            try:
                losses = (
                    attribute_loss(losses, stages[-1].cause_weights, compute_loss(chain.base, steps))
                    if stages
                    else losses
                )
            except PcqaError as error:
                if isinstance(error.__cause__, OSError):  # a full disk or a missing program would fail every sample
                    raise
                logger.warning("skipped %s %s: %s", template.source, " ".join(steps), error)
                break
            losses_by_steps[chain.base + steps] = losses
            detail = None if "no-colour" in chain.base else round(blur_loss, 3)
            # These steps do not change the look, and keep a model from reading quality off the lattice.
            augmentations = (
                [sample_optional_step(rng, 0.3 * (template.split == "train"), "rotate")]
                if stages
                else [(), ("rotate",)]
            )
            for augmentation in augmentations:
                yield _create_sample(template, chain.base + steps + augmentation, stages, losses, detail)


def attribute_loss(losses: np.ndarray, cause_weights: tuple[float, ...], total: float) -> np.ndarray:
    """Return losses by cause that combine to `total`: an increase goes to `cause_weights`, a decrease to all."""
    if total <= (previous := float(combine_losses(losses))):
        return losses * max(total, 0) / previous
    direction = np.array(cause_weights) / combine_losses(np.array(cause_weights))
    return losses + direction * brentq(lambda step: combine_losses(losses + step * direction) - total, 0, total + 1)


def _adjust_sparse_losses(losses: np.ndarray, stages: tuple[Stage, ...], aligned_fraction: float) -> np.ndarray:
    """Keep the order of very sparse clouds, which lie at the floor of every study's scale.

    There the teacher counts little but the spacing. So sparsity saturates, at about 14 of 100, and displaced points
    cost at least what the studies' ratings of that displacement alone give.
    """
    sparsity, geometry, *others = losses
    if len(stages) == 2 and stages[0].name == "sparse" and stages[1].name in ("geometry-noise", "snap"):
        rated = compute_labels(stages[1].steps, aligned_fraction=aligned_fraction).losses[1]
        geometry = max(geometry, rated * min(sparsity / _SPARSITY_KNEE, 1))
    return np.array([min(sparsity, _SPARSITY_KNEE + _SPARSITY_SLOPE * (sparsity - _SPARSITY_KNEE)), geometry, *others])


def _create_sample(
    template: DerivedSample, steps: Steps, stages: tuple[Stage, ...], losses: np.ndarray, detail: float | None
) -> DerivedSample:
    losses = _adjust_sparse_losses(losses, stages, template.aligned_fraction)
    only = stages[0] if len(stages) == 1 else None
    condition = only.condition if only else None
    families = tuple(sorted({family for stage in stages for family in stage.families}))
    label = ModelLabel(tuple(losses.round(4).tolist()), families, only.severity if only else None, detail)
    return replace(
        template,
        path=f"{template.source} {' '.join(steps)}".strip(),
        steps=steps,
        mos=round(PRISTINE_SCORE * math.exp(-combine_losses(losses)), 2),
        distortion="+".join(stage.name for stage in stages) or "pristine",
        study=condition.study if condition else None,
        condition=condition.name if condition else None,
        model_label=label,
    )
