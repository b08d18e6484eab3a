"""What a batch returns for each file."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from pcqa.core.result import Result


class Preview(TypedDict):
    """A sample of a cloud's points and maps. A point is at `origin + steps * coordinates`, in the file's units."""

    origin: list[float]
    steps: list[float]
    extent: list[float]
    """The size of the box around `origin` that holds all points except far outliers, in steps."""
    up: str
    has_colour: bool
    limits: list[tuple[float, float] | None]
    """For each result, the worst and best value of its map's colour scale, or None if it has no map."""
    levels: list[tuple[int, str]]
    """The point count and encoded points of each level of detail. Any leading levels are a valid sample."""


@dataclass
class Outcome:
    """A result for each metric, or the error that prevented them."""

    path: str
    results: list[Result] = field(default_factory=list)
    error: str | None = None
    reused: bool = False
    """The results came from the score cache."""
    preview: Preview | None = field(default=None, repr=False)
    """For the report's 3D view, if requested."""
    point_count: int | None = None
    """The number of points that were read; None for an error, or the mean of a sequence."""

    @property
    def reference(self) -> str | None:
        """The path of the reference, if a metric used one."""
        return next((result.reference for result in self.results if result.reference), None)

    @property
    def warnings(self) -> list[str]:
        """The distinct warnings of all results."""
        return list(dict.fromkeys(text for result in self.results for text in result.warnings))

    def to_records(self) -> list[dict[str, Any]]:
        """Return the objects that `--format json` prints."""
        if self.error is not None:
            return [{"path": self.path, "error": self.error}]
        return [result.to_dict() for result in self.results]
