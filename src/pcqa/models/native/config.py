"""The native model's settings."""

from dataclasses import dataclass

from pcqa.models.config import TrainingConfig, define_bounded


@dataclass(frozen=True)
class NativeConfig(TrainingConfig):
    anchors: int = define_bounded(1536, 16, 65536)
    width: int = define_bounded(160, 4, 1024)
    depth: int = define_bounded(3, 1, 8)


PRESETS = {"shipped": NativeConfig(epochs=24, batch=64, optimiser="muon", learning_rate=2e-3, weight_decay=0.1)}
