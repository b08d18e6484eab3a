"""Point cloud quality assessment. `pcqa.score(path_or_cloud)` gives a score from 0 to 100."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcqa.core.cloud import PointCloud
    from pcqa.core.errors import PcqaError, UsageError
    from pcqa.core.result import Result
    from pcqa.io import read, write
    from pcqa.rate_distortion.analysis import analyse_rate_distortion
    from pcqa.scoring.defaults import INSPECTION_METRICS
    from pcqa.scoring.plugins import register_metric
    from pcqa.scoring.scorer import Scorer, inspect, score

__version__ = "0.1.0"
__all__ = [
    "INSPECTION_METRICS",
    "PcqaError",
    "PointCloud",
    "Result",
    "Scorer",
    "UsageError",
    "analyse_rate_distortion",
    "inspect",
    "read",
    "register_metric",
    "score",
    "write",
]

# Imported on first use, so that `pcqa --help` does not load NumPy.
_DEFINING_MODULES = {
    "PcqaError": "pcqa.core.errors",
    "UsageError": "pcqa.core.errors",
    "PointCloud": "pcqa.core.cloud",
    "Result": "pcqa.core.result",
    "Scorer": "pcqa.scoring.scorer",
    "score": "pcqa.scoring.scorer",
    "inspect": "pcqa.scoring.scorer",
    "INSPECTION_METRICS": "pcqa.scoring.defaults",
    "register_metric": "pcqa.scoring.plugins",
    "analyse_rate_distortion": "pcqa.rate_distortion.analysis",
    "read": "pcqa.io",
    "write": "pcqa.io",
}


def __getattr__(name: str) -> object:
    if name not in _DEFINING_MODULES:
        raise AttributeError(f"module 'pcqa' has no attribute {name!r}")
    return getattr(import_module(_DEFINING_MODULES[name]), name)
