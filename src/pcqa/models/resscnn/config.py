"""ResSCNN's settings, which docs/baselines.md explains."""

from dataclasses import dataclass
from typing import Literal

from pcqa.models.config import TrainingConfig, define_bounded

FEATURE_COUNTS = {"rgb": 3, "detail": 22}


@dataclass(frozen=True)
class ResScnnConfig(TrainingConfig):
    """The defaults are the paper's."""

    blocks: int = define_bounded(0, 0, 4096)
    blocks_per_step: int = define_bounded(4, 1, 4096)
    voxel_size: float = define_bounded(2.5, 0.45, 100)
    features: Literal["rgb", "detail"] = "rgb"
    widths: tuple[int, ...] = define_bounded((64, 64, 64, 64), 1, 1024)
    embedding: int = define_bounded(0, 0, 1024)
    pooling: Literal["max", "mean"] = "max"
    head: Literal["linear", "relu"] = "linear"
    augmentation: Literal["rotation", "symmetry"] = "rotation"
    loss: Literal["summed", "squared"] = "summed"
    coded_repeats: int = define_bounded(1, 1, 100)


PRESETS = {
    "shipped": ResScnnConfig(
        blocks=48,
        blocks_per_step=6,
        voxel_size=4.8,
        features="detail",
        widths=(16, 24),
        embedding=64,
        pooling="mean",
        head="relu",
        augmentation="symmetry",
        loss="squared",
        coded_repeats=4,
        epochs=16,
        batch=16,
        optimiser="muon",
        learning_rate=3e-3,
        weight_decay=0.05,
    ),
    "paper": ResScnnConfig(
        epochs=100, batch=8, optimiser="sgd", momentum=0.8, schedule="exponential", weight_decay=1e-4
    ),
}
