"""Training sets with derived labels: people rated the conditions, not these clouds."""

from pcqa.datasets.derived.samples import DerivedSample, load_derived_set

__all__ = ["DerivedSample", "load_derived_set"]
