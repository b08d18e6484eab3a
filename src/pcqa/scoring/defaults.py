"""The metrics that are used when none is named. Importing this module does not import NumPy."""

import os
from typing import Any

CAPTURE_METRIC = "native"
INSPECTION_METRICS = (
    CAPTURE_METRIC,
    *("spacing", "density", "pulse-density", "noise"),
    *("outlier-ratio", "duplicate-ratio", "hole-ratio", "ghost-ratio"),
)


def is_feature_file(reference: Any) -> bool:
    """Return whether `reference` names a file of saved features, which replaces the reference of `pcm-rr`."""
    return isinstance(reference, str | os.PathLike) and os.fspath(reference).lower().endswith(".json")


def select_default_metric(reference: Any, is_tiled: bool = False) -> str:
    """Return the metric that makes the best use of `reference`, which may be None."""
    if reference is None:
        return CAPTURE_METRIC if is_tiled else "default"
    return "pcm-rr" if is_feature_file(reference) else "fusion"
