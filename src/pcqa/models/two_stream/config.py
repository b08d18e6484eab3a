"""The two-stream network's settings, which docs/training.md explains."""

from dataclasses import dataclass
from typing import Literal

from pcqa.core.errors import UsageError
from pcqa.models.config import TrainingConfig, define_bounded


@dataclass(frozen=True)
class TwoStreamConfig(TrainingConfig):
    """The defaults are the paper's."""

    most_slices: int = define_bounded(24, 8, 64)
    cut: Literal["vertical", "horizontal"] = "vertical"
    points: int = define_bounded(256, 4, 1024)
    patches: int = define_bounded(16, 1, 256)
    draws: int = define_bounded(4, 1, 256)
    spacings: tuple[Literal[0, 2, 4, 8, 16], ...] = (0,)
    align: bool = False
    pixels: float = define_bounded(16.0, 0.01, 1000)
    colour: Literal["plain", "contrast"] = "plain"
    detail: bool = False
    streamed: int = define_bounded(5, 1, 5)
    widths: tuple[int, ...] = define_bounded((64, 128, 256), 2, 2048)
    heads: int = define_bounded(4, 1, 64)
    norm: Literal["patch", "slice", "batch"] = "patch"
    alpha: float = define_bounded(1.0, 0, 1)
    fuse_colour: bool = False
    slices_a_step: int = define_bounded(64, 1, 64)

    def __post_init__(self) -> None:
        if any(width % self.heads for width in self.widths):
            raise UsageError(f"widths are {self.widths}; expected multiples of heads, which is {self.heads}")


PRESETS = {
    "shipped": TwoStreamConfig(
        most_slices=8,
        points=32,
        patches=2,
        draws=48,
        spacings=(0, 2, 4, 8, 16),
        streamed=2,
        align=True,
        pixels=2.0,
        colour="contrast",
        detail=True,
        widths=(16, 16, 16),
        heads=1,
        norm="batch",
        alpha=0.0,
        fuse_colour=True,
        epochs=50,
        batch=8,
        learning_rate=4e-3,
        weight_decay=0.02,
        clip=1.0,
    ),
    "paper": TwoStreamConfig(epochs=100, batch=1, learning_rate=1e-4, schedule="constant", clip=1.0),
}
