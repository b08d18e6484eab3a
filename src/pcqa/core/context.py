"""What a metric receives: its options, and the clouds with their memoised intermediate results."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, Self

from pcqa.core.errors import UsageError

if TYPE_CHECKING:
    from pcqa.core.cloud import PointCloud

UpAxis = Literal["x", "y", "z"]

VIEW_PIXELS = 1000
"""The learned scores assume that the object's longest side spans this many pixels."""
VIEWING_CONDITION = f"the cloud fills a view of about {VIEW_PIXELS} pixels"

NAMED_PEAKS = {"kitti": 59.70, "ford": 30000.0}
"""The peaks that LiDAR compression papers use: KITTI's is in metres, and that of MPEG's Ford set in millimetres."""
_ORIGINAL_OPTIONS = "peak", "normals", "up", "seed", "map"


def parse_peak(text: str) -> float:
    """Return the peak that `text` names or spells, or raise `UsageError`."""
    try:
        return NAMED_PEAKS.get(text.strip().lower()) or float(text)
    except ValueError:
        raise UsageError(f"peak is {text!r}; expected a positive number, {' or '.join(NAMED_PEAKS)}") from None


@dataclass(frozen=True)
class Options:
    """Every option that can change a result. `MetricSpec.options` lists those that a metric reads."""

    peak: float | None = None
    """Peak of the geometry PSNRs; by default it is derived from the reference. A key of `NAMED_PEAKS` is converted."""
    normals: str | None = None
    """Path of a file with the reference's normals."""
    up: UpAxis = "y"
    """The vertical axis, for models with fixed viewpoints."""
    seed: int = 0
    """Seed of GraphSIM's keypoint sampling."""
    map: bool = False
    """Also return a value for each point, where the metric has one."""
    threshold: float | None = None
    """The distance within which F-score counts a point as matched, in the reference's units."""
    columns: str | None = None
    """The column names of text files and arrays, as for `pcqa.read`. A sequence is joined with commas."""

    def __post_init__(self) -> None:
        if isinstance(self.peak, str):
            object.__setattr__(self, "peak", parse_peak(self.peak))
        if not isinstance(self.columns, str | None):
            object.__setattr__(self, "columns", ",".join(self.columns))
        for name, value in ("peak", self.peak), ("threshold", self.threshold):
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"{name} is {value}; expected a positive number")
        if self.seed < 0:
            raise UsageError(f"seed is {self.seed}; expected a non-negative integer")

    def __repr__(self) -> str:
        """This text keys stored results, so it omits an option that is newer than their format unless it is set."""
        names = [
            field.name
            for field in fields(self)
            if field.name in _ORIGINAL_OPTIONS or getattr(self, field.name) != field.default
        ]
        return f"Options({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


class MemoCache:
    """Memoises functions of this object, so that metrics share intermediate results."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}

    def get_or_compute[T](self, compute: Callable[..., T], *args: Hashable) -> T:
        """Return `compute(self, *args)`, calling it on the first request only."""
        key = (compute, args)
        if key not in self._values:
            self._values[key] = compute(self, *args)
        return self._values[key]

    def set_value[T](self, compute: Callable[..., T], value: T, *args: Hashable) -> Self:
        """Store `value` as the result of `get_or_compute(compute, *args)`."""
        self._values[compute, args] = value
        return self


class CloudContext(MemoCache):
    """A cloud with the results derived from it alone. A reference's context lasts for a whole sweep."""

    def __init__(self, cloud: PointCloud, path: str | None = None):
        super().__init__()
        self.cloud = cloud
        self.path = path


class MetricContext(MemoCache):
    """One cloud to score, with the results derived from it and its reference together."""

    def __init__(self, distorted: CloudContext, reference: CloudContext | None, options: Options):
        super().__init__()
        self.distorted = distorted
        self._reference = reference
        self.options = options

    @property
    def reference(self) -> CloudContext:
        assert self._reference is not None, "the scorer requires a reference before it runs such a metric"
        return self._reference
