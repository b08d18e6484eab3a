"""A collection of rated samples, with its metadata."""

from dataclasses import dataclass, field

from pcqa.datasets.sample import RatedSample

type Folds = list[list[str]]


@dataclass
class RatedSet:
    name: str
    samples: list[RatedSample]
    folds: Folds | None = None
    """The test contents of each fold, if the literature defines them."""
    derived: bool = False
    """Whether the labels are derived: people rated each condition on other contents."""
    missing: list[str] = field(default_factory=list)
    """The names of the rated clouds whose files do not exist."""
    notes: list[str] = field(default_factory=list)
    """Caveats to report with any result on this set."""
    sources: list[str] = field(default_factory=list)
    """The paths of the rating files."""
