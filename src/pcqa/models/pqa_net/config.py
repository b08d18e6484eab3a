"""PQA-Net's settings, which docs/baselines.md explains."""

from dataclasses import dataclass
from typing import Literal

from pcqa.core.errors import UsageError
from pcqa.models.config import TrainingConfig, define_bounded

VIEW_COUNT = 6


@dataclass(frozen=True)
class PqaNetConfig(TrainingConfig):
    """The defaults are the paper's."""

    view_sets: int = define_bounded(12, 1, 64)
    crop: Literal["centre", "surface"] = "centre"
    side: int = define_bounded(235, 16, 1024)
    splat: int = define_bounded(1, 1, 16)
    channels: Literal["rgb", "contrast"] = "rgb"
    widths: tuple[int, ...] = define_bounded((8, 16, 32, 64), 1, 1024)
    strides: tuple[int, ...] = define_bounded((2, 2, 2), 1, 2)
    norm: Literal["last", "all"] = "last"
    fusion: Literal["concatenate", "mean"] = "concatenate"
    dropout: float = define_bounded(0.5, 0, 0.9)
    types: int = define_bounded(4, 1, 64)
    type_epochs: int = define_bounded(80, 0)
    type_loss: float = define_bounded(1.0, 0)
    correlation_loss: float = define_bounded(0.025, 0)
    error_loss: float = define_bounded(0.0, 0)
    view_loss: float = define_bounded(0.0, 0)
    coded_repeats: int = define_bounded(1, 1, 100)

    def __post_init__(self) -> None:
        if len(self.widths) != 4 or len(self.strides) != 3:
            raise UsageError(f"widths are {self.widths} and strides {self.strides}; expected 4 widths and 3 strides")
        side = self.side - (self.channels == "contrast")  # differences have one row and column fewer
        for stride in self.strides:
            side = -(-side // stride) // 2
        if side < 4:
            raise UsageError(f"side {self.side} leaves {side} pixels after strides {self.strides}; expected 4 or more")
        if self.view_loss and self.fusion != "mean":
            raise UsageError(f"view_loss is {self.view_loss:g}; expected 0 unless fusion is mean")


PRESETS = {
    "shipped": PqaNetConfig(
        crop="surface",
        side=64,
        splat=2,
        channels="contrast",
        widths=(16, 32, 48, 64),
        strides=(2, 1, 1),
        norm="all",
        fusion="mean",
        dropout=0.0,
        type_epochs=0,
        type_loss=0.2,
        correlation_loss=0.0,
        error_loss=1.0,
        view_loss=0.5,
        coded_repeats=4,
        epochs=14,
        batch=16,
        optimiser="muon",
        learning_rate=3e-3,
        weight_decay=0.05,
    ),
    "paper": PqaNetConfig(epochs=80, batch=30, learning_rate=1e-2, schedule="step"),
}
