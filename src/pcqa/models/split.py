"""The data that a model trains on: labels and preprocessed inputs, whichever dataset they came from."""

from collections.abc import Sequence
from dataclasses import dataclass

from pcqa.models.spec import ModelInputs


@dataclass(frozen=True)
class DerivedLabel:
    """What a derived set knows of a cloud besides its rating."""

    losses: tuple[float, ...]
    """The log-loss of each of `core.causes.CAUSES`."""
    is_lower_bound: tuple[bool, ...]
    """For each cause, whether the cloud may also have distortion of unknown size."""
    rating_std: float | None
    """Between the contents that people rated under this condition."""
    is_ordinary: bool
    """The content is real, and its distortion is of a kind that a study rated."""


@dataclass(frozen=True)
class Label:
    mos: float
    """NaN for an unrated cloud."""
    content: str
    distortion: str | None = None
    derived: DerivedLabel | None = None


@dataclass(frozen=True)
class DatasetSplit:
    labels: Sequence[Label]
    inputs: Sequence[ModelInputs]
