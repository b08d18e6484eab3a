"""Plane-to-plane angular similarity (Alexiou and Ebrahimi)."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result, label_directions, make_undefined_result
from pcqa.metrics import matching


def compute_result(context: MetricContext, name: str) -> Result:
    similarities, sources = context.get_or_compute(_compare_normals)
    defined = [values[~np.isnan(values)] for values in similarities]
    if not all(map(len, defined)):
        reason = matching.describe_too_few_points(context, 3)
        return make_undefined_result(reason or "no matched pair of points has two non-zero normals")
    scores = [float(np.mean(values if name == "angular-mean" else values**2)) for values in defined]
    if name == "angular-rms":
        scores = [score**0.5 for score in scores]
    return Result(min(scores), label_directions(scores) | sources, map=similarities[1] if context.options.map else None)


def compute_angular_similarity(cosines: np.ndarray) -> np.ndarray:
    """Return 1 for parallel planes and 0 for perpendicular ones."""
    return 1 - np.arccos(np.minimum(np.abs(cosines), 1)) / (np.pi / 2)


def _compare_normals(context: MetricContext) -> tuple[list[np.ndarray], dict[str, str]]:
    """Return the per-point similarities in both directions (NaN at a zero normal), and the normals' sources."""
    clouds = context.reference, context.distorted
    normals = [context.reference.get_or_compute(matching.compute_normals, context.options.normals)]
    normals.append(context.distorted.get_or_compute(matching.compute_normals, None))
    similarities = []
    for source, target in (0, 1), (1, 0):
        nearest = matching.find_nearest_points(context, clouds[source], clouds[target])
        u, v = normals[source].values, normals[target].values.take(nearest, axis=0)
        uv, uu, vv = (np.einsum("ij,ij->i", a, b, dtype=float) for a, b in ((u, v), (u, u), (v, v)))
        with np.errstate(invalid="ignore"):
            similarities.append(compute_angular_similarity(uv / np.sqrt(uu * vv)))
    return similarities, {"normals": normals[0].source, "distorted_normals": normals[1].source}
