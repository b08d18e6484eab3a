"""MPEG's metrics: D1, D2 and colour, each the worse of its two directions, as pc_error reports them."""

import math
from typing import Any, NamedTuple

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.result import Result, label_directions, make_undefined_result
from pcqa.geometry.grid import is_integer
from pcqa.geometry.inliers import select_inliers
from pcqa.metrics import matching
from pcqa.metrics.mpeg import point_errors
from pcqa.metrics.mpeg.point_errors import compute_psnr
from pcqa.metrics.mpeg.rules import DEFAULT_RULES

_ERROR_MAP_DESCRIPTION = "each point's squared error; lower is better"
_CHANNELS = "y", "cb", "cr"
_YUV_WEIGHTS = np.array([6, 1, 1]) / 8


class InlierExtent(NamedTuple):
    """The extent of a cloud without its far outliers."""

    longest_side: float
    peak: float
    is_on_grid: bool


def measure_inlier_extent(cloud_context: CloudContext) -> InlierExtent:
    """Call it through `get_or_compute`."""
    xyz = cloud_context.cloud.xyz
    rows, (low, high) = select_inliers(xyz)
    side = float((high - low).max())
    if not is_integer(xyz[rows]):
        return InlierExtent(side, side, False)
    starts_at_origin = low.min() >= 0 and (high.max() < 2**12 or low.max() <= 4 * side)
    bit_count = max(int(high.max() if starts_at_origin else side).bit_length(), 1)
    return InlierExtent(side, float(2**bit_count - 1), True)


def compute_default_peak(cloud: PointCloud) -> float:
    """Return 2^bits - 1 if the cloud's inliers are on an integer grid, and their longest side otherwise.

    The bits count from the origin, unless the inliers have negative coordinates or lie far from it.
    """
    return measure_inlier_extent(CloudContext(cloud)).peak


def compute_result(context: MetricContext, name: str) -> Result:
    context = get_matching_context(context)
    return _score_geometry(context, name) if name.startswith(("d1", "d2")) else _score_colour(context, name)


def get_matching_context(context: MetricContext) -> MetricContext:
    """Return the context whose neighbour search MPEG's metrics share."""
    return context.get_or_compute(_convert_to_single_precision) or context


def get_squared_distances(context: MetricContext) -> list[np.ndarray]:
    """Return D1 for the distinct points of the reference, then of the distorted cloud, of a matching context."""
    return context.get_or_compute(point_errors.compute_point_errors, DEFAULT_RULES)


def _convert_to_single_precision(context: MetricContext) -> MetricContext | None:
    """Return the context in float32 if the distorted cloud is a rescaled grid, as G-PCC writes at scale 3/4.

    Such a cloud has many ties that rounding breaks, which changes colour PSNRs by tenths of a decibel, and
    pc_error reads float32. Any other cloud keeps float64, and the result is None.
    """
    cloud = context.distorted.cloud
    sample = cloud.xyz[:: len(cloud) // 4096 + 1]
    sample = sample[select_inliers(sample)[0]]
    if np.abs(sample).max() >= 2**16 or matching.is_exact_in_float32(sample):
        return None
    fraction_count = min(len(np.unique((axis % 1).round(6) % 1)) for axis in sample.T)
    if not 1 < fraction_count <= min(64, len(sample) // 16):
        return None
    if not context.reference.get_or_compute(measure_inlier_extent).is_on_grid:
        return None
    converted = PointCloud(cloud.xyz.clip(-1e38, 1e38).astype(np.float32), cloud.rgb, reflectance=cloud.reflectance)
    return MetricContext(CloudContext(converted), context.reference, context.options)


def _score_colour(context: MetricContext, name: str) -> Result:
    quantity = name.partition("-")[0]
    if reason := matching.describe_missing_colour(context):
        return make_undefined_result(reason)
    errors = context.get_or_compute(point_errors.compute_colour_errors, DEFAULT_RULES, point_errors.BT709)
    if quantity != "yuv":
        channel = [direction[_CHANNELS.index(quantity)] for direction in errors]
        return pool_errors(context, name, channel, 1, {"colour_space": "BT.709, from 0 to 1"})
    psnrs = {f"{channel}_psnr": _score_colour(context, f"{channel}-psnr").score for channel in _CHANNELS}
    result = Result(float(_YUV_WEIGHTS @ list(psnrs.values())), psnrs)
    if math.isinf(result.score):
        result.details["reason"] = "the error of at least one channel is zero"
    return attach_map(context, result, _YUV_WEIGHTS @ errors[1]) if context.options.map else result


def _score_geometry(context: MetricContext, name: str) -> Result:
    details: dict[str, Any] = {}
    peak = 1.0
    if name.endswith("psnr"):
        peak = details["peak"] = context.options.peak or context.reference.get_or_compute(measure_inlier_extent).peak
        if not peak:
            return make_undefined_result("the reference is a single point, so the default peak is 0: set peak")
    if name.startswith("d1"):
        return pool_errors(context, name, get_squared_distances(context), 3 * peak * peak, details)
    normals = context.reference.get_or_compute(matching.compute_normals, context.options.normals)
    if normals.is_estimated and np.isnan(normals.values).any():
        return make_undefined_result("the reference has too few distinct points to estimate normals, which takes 3")
    errors = context.get_or_compute(point_errors.compute_plane_errors, DEFAULT_RULES)
    return pool_errors(context, name, errors, 3 * peak * peak, details | {"normals": normals.source})


def pool_errors(
    context: MetricContext, name: str, errors: list[np.ndarray], peak_squared: float, details: dict[str, Any]
) -> Result:
    """Return the worse direction of the per-row `errors`, pooled as the metric `name` requires."""
    values = [float(direction.max() if "hausdorff" in name else direction.mean(dtype=float)) for direction in errors]
    score = max(values)
    if name.endswith("psnr"):
        score, values = compute_psnr(score, peak_squared), [compute_psnr(value, peak_squared) for value in values]
    details |= label_directions(values)
    if math.isinf(score):
        details["reason"] = "the error is zero" if not any(map(np.any, errors)) else "a value overflows"
    return attach_map(context, Result(score, details), errors[1])


def attach_map(
    context: MetricContext, result: Result, values: np.ndarray, description: str = _ERROR_MAP_DESCRIPTION
) -> Result:
    """Return `result`, with the `values` of the distorted cloud's rows as its map if the options request one."""
    if context.options.map:
        result.map = matching.get_distinct_tree(context.distorted).to_points(values)
        result.details["map"] = description
    return result
