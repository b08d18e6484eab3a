"""The result of one metric on one cloud."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np


@dataclass
class Result:
    """One metric's score of one cloud. An infinite or undefined score has its `reason` in `details`."""

    score: float
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    interval: tuple[float, float] | None = None
    """90% interval; learned models only."""
    model_version: str | None = None
    map: np.ndarray | None = field(default=None, repr=False)
    """Local quality or error, one value for each input point in order, if the option `map` is set."""
    metric: str = ""
    higher_is_better: bool = True
    path: str | None = None
    reference: str | None = None

    def __float__(self) -> float:
        return float(self.score)

    @property
    def is_applicable(self) -> bool:
        """False if the metric is undefined for every input of this kind."""
        return self.details.get("applicable") is not False

    def to_dict(self) -> dict[str, Any]:
        """Return the record that `--format json` prints. It holds only what strict JSON allows."""
        details = self.details
        if not math.isfinite(self.score):
            details = {"score_is": "undefined" if math.isnan(self.score) else "infinite", **details}
        record: dict[str, Any] = {
            "path": self.path,
            "reference": self.reference,
            "metric": self.metric,
            "score": self.score,
            "higher_is_better": self.higher_is_better,
            "warnings": self.warnings,
            "details": details,
        }
        if self.model_version is not None:
            record |= {"interval": self.interval, "model_version": self.model_version}
        return to_strict_json(record)


def make_undefined_result(reason: str, is_applicable: bool = True) -> Result:
    """Return the result of a metric that has no value for this input.

    `is_applicable` is False if no input of this kind has one, whatever its quality. A gate then skips the metric.
    """
    return Result(math.nan, {"reason": reason} | ({} if is_applicable else {"applicable": False}))


def label_directions(values: list[float]) -> dict[str, Any]:
    """Return the details of a metric that takes the worse of two directions."""
    return dict(zip(("reference_to_distorted", "distorted_to_reference"), values, strict=True))


def to_strict_json(value: Any) -> Any:
    """Convert `value` to plain Python types, with None for every number that is not finite."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: to_strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_strict_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
