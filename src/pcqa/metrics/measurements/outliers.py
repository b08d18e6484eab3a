"""`outlier-ratio`: the fraction of the points that are off the surface and part of no object."""

from pcqa.core.context import MetricContext
from pcqa.core.result import Result
from pcqa.metrics.measurements.results import create_result
from pcqa.metrics.measurements.surface import Surface, require_surface


@require_surface
def compute_result(context: MetricContext, surface: Surface) -> Result:
    is_outlier = surface.tree.to_points(surface.is_outlier)
    return create_result(
        context, is_outlier.mean(), "1 for an outlier", lambda: is_outlier, count=int(is_outlier.sum())
    )
