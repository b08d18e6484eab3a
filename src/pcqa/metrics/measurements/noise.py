"""`noise`: the standard deviation of the points about the local surface."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result
from pcqa.metrics.measurements.results import create_result
from pcqa.metrics.measurements.surface import Surface, require_surface

_MAX_STRUCTURE_RATIO = 1.25
"""A deviation above this multiple of its white part comes from a shape that the fit does not follow."""
_MAX_FINE_RADIUS = 8
"""In pitches. A larger patch spans shapes that its polynomial cannot follow."""
_CLIP_QUANTILE = 0.9
_MAX_FOLIAGE_FRACTION = 0.25


@require_surface
def compute_result(context: MetricContext, surface: Surface) -> Result:
    deviations, weights = estimate_deviations(surface), surface.point_counts.astype(float)
    is_foliage = _find_foliage(surface)
    if not weights[~is_foliage].any():
        is_foliage[:] = False
    weights[is_foliage] = 0
    limit = np.quantile(deviations, _CLIP_QUANTILE, weights=weights, method="inverted_cdf")
    noise = np.sqrt(np.average(np.minimum(deviations, limit) ** 2, weights=weights))
    details = {"surface_fraction": float(weights.sum() / len(surface.tree))}
    if surface.terraces:
        details["terrace_step"] = float(np.median(surface.terraces.steps))
    return create_result(
        context,
        noise,
        "local noise as a multiple of the mean point spacing; no value on foliage",
        lambda: surface.to_points(deviations / surface.pitches),
        **details,
    )


def estimate_deviations(surface: Surface) -> np.ndarray:
    """Return the noise of each patch."""
    patches = surface.patches
    deviations = patches["deviation"]
    # Edges and fine detail raise a narrow band of patches, and noise raises all of a region.
    low_deviations = np.sort(deviations[surface.adjacency], axis=1)[:, surface.adjacency.shape[1] // 5]
    is_structured = deviations > _MAX_STRUCTURE_RATIO * patches["white_deviation"]
    deviations = np.minimum(deviations, np.where(is_structured, 1, _MAX_STRUCTURE_RATIO) * low_deviations)
    is_coarse = patches["radius"] > _MAX_FINE_RADIUS * surface.pitches
    deviations = np.where(is_coarse & is_structured, np.minimum(deviations, patches["white_deviation"]), deviations)
    deviations = surface.filter_median(deviations)
    if not surface.terraces:
        return deviations
    # Dithering added the variance of a terrace, which a fit sees by itself only where the terraces are narrow.
    squared_steps = np.bincount(surface.owners, surface.terraces.steps**2 * surface.has_patch)
    squared_steps /= np.bincount(surface.owners, surface.has_patch)
    variances = squared_steps / 12 * (patches["normal"] @ surface.terraces.axis) ** 2
    return np.sqrt(np.maximum(deviations**2 - variances, variances))


def _find_foliage(surface: Surface) -> np.ndarray:
    """Return whether each patch is among points that fill a volume, or whose pulses have several returns."""
    is_scattered = ~surface.has_patch & ~surface.is_outlier | surface.is_penetrated
    scattered_counts, counts = np.bincount(surface.owners, is_scattered), np.bincount(surface.owners)
    fractions = scattered_counts[surface.adjacency].sum(axis=1) / counts[surface.adjacency].sum(axis=1)
    return (fractions > _MAX_FOLIAGE_FRACTION) & (surface.patches["deviation"] > 0.25 * surface.pitches)
