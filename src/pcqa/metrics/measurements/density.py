"""`density`: distinct points for each unit of surface area."""

from pcqa.core.context import MetricContext
from pcqa.core.result import Result
from pcqa.metrics.measurements.results import create_result
from pcqa.metrics.measurements.surface import Surface, require_surface


@require_surface
def compute_result(context: MetricContext, surface: Surface) -> Result:
    area = float(surface.areas.sum())
    density = surface.point_counts.sum() / area
    return create_result(
        context,
        density,
        "local density as a multiple of the cloud's",
        lambda: surface.to_points(surface.pitches**-2 / density),
        area=area,
        pitch=float(density**-0.5),
    )
