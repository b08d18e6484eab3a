"""The record that describes a metric. Other code reads its fields, and never branches on its name."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pcqa.core.context import MetricContext
from pcqa.core.result import Result

MetricKind = Literal["no-reference", "reduced-reference", "full-reference"]
ScoreRange = tuple[float | None, float | None]


@dataclass(frozen=True)
class MapScale:
    """The fixed, linear colour scale of a metric's per-point map."""

    best: float
    worst: float
    is_squared: bool = False
    """The map holds squared errors, and the scale applies to their square roots."""
    is_relative: bool = False
    """`best` and `worst` are fractions of the cloud's longest side."""


@dataclass(frozen=True)
class TilePooling:
    """How the scores of a scene's tiles combine."""

    weight: Literal["coverage", "points", "area"] = "coverage"
    """The fraction of its square that a tile covers, its point count, or `area` in its result's details."""
    statistic: Literal["mean", "median", "clipped-rms"] = "mean"
    merges_small_tiles: bool = False
    """The metric ignores a cloud's extent, so the points of a tile that is too small can join the nearest tile."""
    is_top_view: bool = False
    """The metric measures a LiDAR survey's ground, so the tiles of such a file must be parallel to z."""
    rescore: str | None = None
    """`module:function` of `function(name, pooled) -> Result`, which scores the tiles' mean `details.rates`."""


@dataclass(frozen=True, kw_only=True)
class MetricSpec:
    name: str
    function: str | Callable[[MetricContext, MetricSpec], Result]
    """`module:function` of `function(context, name) -> Result`, imported when the metric first runs; or a plug-in."""
    kind: MetricKind
    higher_is_better: bool
    range: ScoreRange
    """The minimum and maximum score; None where there is no bound."""
    source: str
    description: str = ""
    """What the score means, or the question that it answers, for legends."""
    unit: str = ""
    number_format: str = ".6g"
    map_scale: MapScale | None = None
    """None if the metric has no per-point map."""
    tile_pooling: TilePooling = TilePooling()
    options: tuple[str, ...] = ()
    """The fields of `Options` that can change the score."""
    condition: str = ""
    """The viewing condition that the score assumes, for legends."""
    causes: tuple[str, ...] = ()
    """The keys of `details.losses`, if the metric has a diagnosis."""
    is_learned: bool = False
    """`name` identifies a model file, whose `model_version` replaces `version`."""
    version: int = 1
    """Incremented whenever a score changes."""

    @property
    def requires_reference(self) -> bool:
        return self.kind != "no-reference"

    @property
    def is_plugin(self) -> bool:
        return callable(self.function)

    def compute_result(self, context: MetricContext) -> Result:
        if callable(self.function):
            return self.function(context, self)
        return pkgutil.resolve_name(self.function)(context, self.name)
