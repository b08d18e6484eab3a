"""Keeping far outliers, and the empty space between distant parts, from setting the scale of a classic metric."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.result import Result
from pcqa.geometry.gaps import Gaps, close_gaps, find_gaps
from pcqa.geometry.inliers import Bounds, is_in_bounds, select_inliers

type Comparison = Callable[[MetricContext], Result]


class _Inliers(NamedTuple):
    context: CloudContext | None
    """None if the cloud has no far outliers. A context that memoised itself would be a reference cycle."""
    bounds: Bounds


def get_inlier_context(cloud_context: CloudContext) -> CloudContext:
    """Return the context of the cloud without its far outliers: the same one if it has none."""
    return cloud_context.get_or_compute(_separate_inliers).context or cloud_context


def get_inlier_bounds(cloud_context: CloudContext) -> Bounds:
    return cloud_context.get_or_compute(_separate_inliers).bounds


def _separate_inliers(cloud_context: CloudContext) -> _Inliers:
    rows, bounds = select_inliers(cloud_context.cloud.xyz)
    if isinstance(rows, slice):
        return _Inliers(None, bounds)
    inliers = CloudContext(cloud_context.cloud[rows], cloud_context.path)
    return _Inliers(inliers.set_value(_separate_inliers, _Inliers(None, bounds)), bounds)


def describe_omitted_outliers(role: str, cloud_context: CloudContext, inliers: CloudContext) -> list[str]:
    """Return a warning if `inliers` has fewer points than `cloud_context`."""
    count = len(cloud_context.cloud) - len(inliers.cloud)
    return [f"omitted {count:,} far outlier{'s' * (count > 1)} of the {role}"] if count else []


def compute_without_outliers(context: MetricContext, compare: Comparison) -> Result:
    """Return `compare(context)` without the reference's far outliers, nor the distorted points that are as far.

    The map is NaN at an omitted point.
    """
    if get_inlier_context(context.reference) is context.reference:
        return compare(context)
    inliers, is_kept = context.get_or_compute(_crop_to_inliers)
    result = compare(inliers)
    result.warnings += describe_omitted_outliers("reference", context.reference, inliers.reference)
    result.warnings += describe_omitted_outliers("distorted cloud", context.distorted, inliers.distorted)
    if result.map is None:
        return result
    values = np.full(len(is_kept), np.nan, result.map.dtype)
    values[is_kept] = result.map
    return replace(result, map=values)


def _crop_to_inliers(context: MetricContext) -> tuple[MetricContext, np.ndarray]:
    low, high = get_inlier_bounds(context.reference)
    margin, distorted = (high - low).max() / 2, context.distorted
    is_kept = is_in_bounds(distorted.cloud.xyz, low - margin, high + margin)
    if not is_kept.any():  # a displaced cloud, which must still get its low score
        is_kept[:] = True
    if not is_kept.all():
        distorted = CloudContext(distorted.cloud[np.flatnonzero(is_kept)], distorted.path)
    return MetricContext(distorted, get_inlier_context(context.reference), context.options), is_kept


def compute_without_gaps(context: MetricContext, compare: Comparison) -> Result:
    """Return `compare(context)` with the reference's distant parts moved together, in both clouds alike."""
    if not (gaps := context.reference.get_or_compute(_find_cloud_gaps)):
        return compare(context)
    result = compare(context.get_or_compute(_close_context_gaps, gaps))
    result.details["gaps_closed"] = len(gaps.intervals)
    return result


def _find_cloud_gaps(reference: CloudContext) -> Gaps | None:
    return find_gaps(get_inlier_context(reference).cloud.xyz, *get_inlier_bounds(reference))


def _close_context_gaps(context: MetricContext, gaps: Gaps) -> MetricContext:
    reference = context.reference.get_or_compute(_close_cloud_gaps, gaps)
    return MetricContext(_close_cloud_gaps(context.distorted, gaps), reference, context.options)


def _close_cloud_gaps(cloud_context: CloudContext, gaps: Gaps) -> CloudContext:
    return CloudContext(PointCloud(close_gaps(cloud_context.cloud.xyz, gaps), cloud_context.cloud.rgb))
