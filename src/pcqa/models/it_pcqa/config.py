"""IT-PCQA's settings, which docs/baselines.md explains."""

from dataclasses import dataclass
from typing import Literal

from pcqa.models.config import TrainingConfig, define_bounded


@dataclass(frozen=True)
class ItPcqaConfig(TrainingConfig):
    """The defaults are the paper's."""

    side: int = define_bounded(224, 32, 1024)
    width: int = define_bounded(64, 2, 512)
    ratings: Literal["ninths", "standardised"] = "ninths"
    domain_loss: float = define_bounded(1.0, 0)
    gradient_reversal: bool = False


PRESETS = {
    "shipped": ItPcqaConfig(
        width=32, ratings="standardised", domain_loss=0.1, gradient_reversal=True, epochs=20, batch=16
    ),
    "paper": ItPcqaConfig(
        epochs=50, batch=16, optimiser="sgd", learning_rate=3e-3, schedule="constant", weight_decay=5e-4
    ),
}
