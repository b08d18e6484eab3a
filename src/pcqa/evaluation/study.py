"""The input of the analysis: ratings, and each method's scores of the same clouds."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

SUBSETS = "content", "distortion", "study", "fold"
"""The kinds of subset. `study` is the rating study that a derived label comes from."""


@dataclass
class MethodScores:
    name: str
    scores: np.ndarray
    """One for each cloud; NaN where the method has no score."""
    higher_is_better: bool = True
    published_name: str | None = None
    """Its name in the published results, if that is not `name`."""
    seconds: float | None = None
    """The time per cloud, if it was measured."""
    is_held_out: bool = True
    """False if the method learned from the study's ratings or contents."""


@dataclass(frozen=True)
class PaperRow:
    """A row of a table of the papers."""

    method: str
    published_name: str | None
    """None for a method that the paper lacks."""
    absence: str | None = None
    """The reason why the method is not run."""


@dataclass
class Study:
    name: str
    mos: np.ndarray
    methods: list[MethodScores] = field(default_factory=list)
    subsets: dict[str, list[str]] = field(default_factory=dict)
    """Each cloud's label, for each kind in `SUBSETS` that is known."""
    mos_variance: np.ndarray | None = None
    paths: list[str] | None = None
    derived: bool = False
    protocol: str = "all clouds"
    trained_on: str | None = None
    """The training database of a cross-database test."""
    notes: list[str] = field(default_factory=list)
    paper_table: str | None = None
    """The name of the paper's table that the study reproduces."""
    paper_rows: list[PaperRow] = field(default_factory=list)

    @property
    def label_kind(self) -> str:
        """The value of `labels` in JSON and CSV."""
        return "derived" if self.derived else "rated"

    @property
    def ratings_label(self) -> str:
        """The name of the ratings in titles and on axes."""
        return "derived labels" if self.derived else "MOS"


def compute_mos_variance(std_and_viewers: Iterable[tuple[float | None, int | None]]) -> np.ndarray | None:
    """Return the variance of each mean rating, or None if any standard deviation or viewer count is unknown."""
    stds, viewer_counts = np.array(list(std_and_viewers), float).T
    variance = stds**2 / viewer_counts
    return None if np.isnan(variance).any() else variance
