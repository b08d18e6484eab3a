"""Reflectance error as pc_error computes it, for integer or float values, with a peak that suits their range."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.result import Result, make_undefined_result
from pcqa.metrics import matching
from pcqa.metrics.mpeg import point_errors, scores
from pcqa.metrics.mpeg.rules import DEFAULT_RULES

_PEAKS = 1.0, 255.0, point_errors.REFLECTANCE_PEAK
_MAX_MEAN_RATIO = 16


def compute_result(context: MetricContext, name: str) -> Result:
    if reason := matching.describe_missing_reflectance(context):
        return make_undefined_result(reason)
    reference, distorted = context.reference.cloud.reflectance, context.distorted.cloud.reflectance
    assert reference is not None
    assert distorted is not None
    if reason := _describe_scale_mismatch(reference, distorted):
        return make_undefined_result(reason)
    context, peak = scores.get_matching_context(context), compute_reflectance_peak(reference)
    errors = context.get_or_compute(point_errors.compute_reflectance_errors, DEFAULT_RULES)
    result = scores.pool_errors(context, name, errors, peak**2, {"reflectance_peak": peak})
    if name.endswith("psnr"):
        result.details["pc_error_psnr"] = result.score + 20 * float(np.log10(point_errors.REFLECTANCE_PEAK / peak))
    description = "each point's squared error divided by reflectance_peak squared; lower is better"
    return scores.attach_map(context, result, errors[1] / peak**2, description)


def compute_reflectance_peak(values: np.ndarray) -> float:
    """Return 1 for unit floats, 255 for 8-bit values, 65535 for 16-bit values, and the range of any wider values."""
    value_range = max(float(values.max()), 0) - min(float(values.min()), 0)
    # Noise and learned decoders push floats a little past their peak.
    return next((peak for peak in _PEAKS if value_range < peak + 1), value_range)


def _describe_scale_mismatch(reference: np.ndarray, distorted: np.ndarray) -> str | None:
    """Return the reason that the error is undefined if the clouds store reflectance on different scales."""
    peaks = [compute_reflectance_peak(values) for values in (reference, distorted)]
    if peaks[0] == peaks[1]:
        return None
    means = [float(np.abs(values).mean(dtype=float)) for values in (reference, distorted)]
    if not 0 < _MAX_MEAN_RATIO * min(means) < max(means):
        return None
    return (
        f"the reference's reflectance has peak {peaks[0]:g} and mean {means[0]:.3g}, and the distorted cloud's has "
        f"peak {peaks[1]:g} and mean {means[1]:.3g}: convert both to one scale"
    )
