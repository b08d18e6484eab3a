"""Detecting geometry unlike any that the default model learned from."""

import numpy as np

from pcqa.models.default.local_statistics import SHAPE_FEATURES

MIN_LOG_COUNT = np.log(6)
"""A neighbourhood needs more points than this to have a shape."""
MIN_SURFACE_ISOTROPY = 0.3
"""Below this, a neighbourhood is a line."""
_WARNINGS = {
    "volume": "the points fill a volume instead of lying on a surface, unlike any rated cloud",
    "lines": "the points lie along separate lines, as in a LiDAR sweep and unlike any rated cloud",
    "unevenness": "the density varies more than in any rated cloud",
}


def compute_ood_scores(shape: np.ndarray) -> dict[str, float]:
    """Return one out-of-distribution score for each check, from the anchors' shape statistics."""
    # The coarsest scale is omitted, because a slim object is a line there too.
    levels = shape.astype(np.float32).reshape(len(shape), -1, len(SHAPE_FEATURES))[:, :-1]
    features = dict(zip(SHAPE_FEATURES, levels.T, strict=True))
    is_populated = features["count"] > MIN_LOG_COUNT
    # The finest populated scale measures the density around each anchor.
    finest_level = np.where(is_populated.any(axis=0), is_populated.argmax(axis=0), len(is_populated))
    return {
        "volume": float(np.quantile(np.exp(features["residual"][-1]), 0.25)),
        "lines": float((is_populated & (features["isotropy"] < MIN_SURFACE_ISOTROPY)).any(axis=0).mean()),
        "unevenness": float(finest_level.std()),
    }


def get_ood_warnings(shape: np.ndarray, thresholds: dict[str, float]) -> list[str]:
    return [_WARNINGS[name] for name, score in compute_ood_scores(shape).items() if score > thresholds[name]]


def fit_ood_thresholds(shapes: list[np.ndarray]) -> dict[str, float]:
    """Return each check's maximum score over these clouds, plus a margin."""
    scores = [compute_ood_scores(shape) for shape in shapes]
    return {name: 1.1 * max(cloud[name] for cloud in scores) + 0.02 for name in _WARNINGS}
