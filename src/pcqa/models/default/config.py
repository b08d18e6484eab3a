"""The default model's settings, which docs/training.md explains."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from pcqa.models.config import TrainingConfig, define_added, define_bounded


@dataclass(frozen=True)
class DefaultConfig(TrainingConfig):
    anchors: int = define_bounded(960, 16, 65536)
    training_anchors: int = define_bounded(320, 16, 65536)
    grids: int = define_bounded(3, 1, 16)
    width: int = define_bounded(128, 4, 1024)
    depth: int = define_bounded(3, 1, 8)
    revision: Literal[1, 2] = define_added(1)
    has_prior: bool = define_added(False)
    is_prior_blended: bool = define_added(False)

    def get_training_config(self) -> Self:
        return replace(self, anchors=min(self.anchors, self.training_anchors))


PRESETS = {
    "shipped": DefaultConfig(revision=2, epochs=14, batch=48, optimiser="muon", learning_rate=4e-3, weight_decay=0.1)
}
