"""GC-PCQA's settings, which docs/training.md explains."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from pcqa.models.config import TrainingConfig, define_added, define_bounded
from pcqa.render.rings import Crop


@dataclass(frozen=True)
class GcPcqaConfig(TrainingConfig):
    """The defaults are the paper's."""

    stride: float = define_bounded(36.0, 1, 180)
    splat: int = define_bounded(5, 1, 16)
    crop: Crop = "centre"
    backbone: str = "resnet101.tv_in1k"
    levels: tuple[int, ...] = define_bounded((4, 32), 1, 64)
    pool_to: int = define_bounded(0, 0, 224)
    rings: Literal["both", "horizontal", "vertical"] = "both"
    graph: Literal["gcn", "fc"] = "gcn"
    norm: Literal["nodes", "features"] = "nodes"
    dropout: float = define_bounded(0.0, 0, 0.9)
    gain: float = define_bounded(1.0, 0.1, 100)
    view_loss: float = define_bounded(0.0, 0)
    turn_rings: bool = False
    trained: Literal["all", "gcn"] = "all"
    flips: bool = define_added(False)
    backbone_learning_rate: float = define_added(0.0, 0, 1)

    @property
    def cached_backbone(self) -> tuple[str, tuple[int, ...], int] | None:
        """The settings of the backbone whose maps training caches. None if they vary, so that it caches the views."""
        return None if self.flips or self.backbone_learning_rate else (self.backbone, self.levels, self.pool_to)

    def get_accelerated_config(self) -> Self:
        """A GPU takes the views and recomputes their maps, so no cached map depends on a device or a precision."""
        return replace(self, flips=True)


PRESETS = {
    "shipped": GcPcqaConfig(
        splat=2,
        crop="unresized",
        backbone="efficientnet_b0.ra_in1k",
        levels=(4, 8, 16, 32),
        pool_to=32,
        epochs=10,
        optimiser="muon",
        norm="features",
        dropout=0.25,
        gain=4.0,
        view_loss=1.0,
        turn_rings=True,
        learning_rate=1.5e-3,
        weight_decay=0.05,
    ),
    "paper": GcPcqaConfig(epochs=50, schedule="halving", patience=20),
}
PRESETS["paper-tuned"] = replace(PRESETS["paper"], flips=True, backbone_learning_rate=1e-5)
