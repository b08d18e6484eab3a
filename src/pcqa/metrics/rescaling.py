"""Rescaling for PCQM, PointSSIM, GraphSIM and PCM_RR, which assume voxel coordinates near the origin."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.result import Result, make_undefined_result
from pcqa.metrics.extent import Comparison, compute_without_gaps, compute_without_outliers

TARGET_SIDE = 1023
UNDEFINED_RESULT_REASON = "the result is undefined in the given coordinates"
SINGLE_POINT_REASON = "the reference is a single point"


class Rescaling(NamedTuple):
    """The translation and scale that map the reference's bounding box into 0..1023."""

    origin: tuple[float, ...]
    side: float
    reason: str

    def transform_points(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz - self.origin) / self.side * TARGET_SIDE

    def to_details(self) -> dict[str, str]:
        return {"rescaled": f"both clouds were moved and scaled to 0..{TARGET_SIDE}, since {self.reason}"}


def choose_rescaling(reference: CloudContext, reason: str | None = None) -> Rescaling | None:
    """Return None if the reference's coordinates are in range and no `reason` forces a rescaling."""
    low, high = reference.cloud.get_bounds()
    side = float((high - low).max())
    if not 64 <= side <= 65_536:
        reason = f"the reference's longest side is {side:g}"
    elif np.linalg.norm(np.clip(0, low, high)) > side:
        reason = "the reference lies far from the origin"
    return None if reason is None else Rescaling(tuple(low.tolist()), side, reason)


def compute_in_voxel_range(context: MetricContext, compute: Comparison, always_close_gaps: bool = False) -> Result:
    """Return `compute(context)` without far outliers, and rescaled if out of range or the result is undefined.

    The gaps between distant parts are closed before a rescaling, which would otherwise shrink each part to a point.
    """

    def compare_inliers(inliers: MetricContext) -> Result:
        if always_close_gaps or inliers.reference.get_or_compute(choose_rescaling):
            return compute_without_gaps(inliers, partial(_compute_rescaled, compute=compute))
        return _compute_rescaled(inliers, compute)

    return compute_without_outliers(context, compare_inliers)


def _compute_rescaled(context: MetricContext, compute: Comparison) -> Result:
    rescaling = context.reference.get_or_compute(choose_rescaling)
    if rescaling is None and not math.isnan((result := compute(context)).score):
        return result
    rescaling = rescaling or context.reference.get_or_compute(choose_rescaling, UNDEFINED_RESULT_REASON)
    assert rescaling is not None
    if not rescaling.side:
        return make_undefined_result(SINGLE_POINT_REASON)
    result = compute(context.get_or_compute(_rescale_context, rescaling))
    result.details |= rescaling.to_details()
    return result


def _rescale_context(context: MetricContext, rescaling: Rescaling) -> MetricContext:
    reference = context.reference.get_or_compute(_rescale_cloud, rescaling)
    return MetricContext(_rescale_cloud(context.distorted, rescaling), reference, context.options)


def _rescale_cloud(cloud_context: CloudContext, rescaling: Rescaling) -> CloudContext:
    # Without the clip a distant outlier could overflow, and PointCloud would drop it.
    xyz = rescaling.transform_points(cloud_context.cloud.xyz).clip(-1e30, 1e30)
    return CloudContext(PointCloud(xyz, cloud_context.cloud.rgb))
