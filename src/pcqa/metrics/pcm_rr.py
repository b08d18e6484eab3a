"""PCM_RR (Viola and Cesar): a weighted distance between 21 features. A feature file can replace the reference."""

import json
import math
from typing import NamedTuple

import numpy as np

from pcqa import io
from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.errors import PcqaError
from pcqa.core.result import Result, make_undefined_result
from pcqa.metrics import matching, pcm_rr_features
from pcqa.metrics.extent import describe_omitted_outliers, get_inlier_context
from pcqa.metrics.pcm_rr_features import NEIGHBOUR_COUNT
from pcqa.metrics.rescaling import UNDEFINED_RESULT_REASON, Rescaling, choose_rescaling
from pcqa.runtime.files import StrPath, write_atomically

FORMAT_NAME = "pcqa pcm-rr features"
FORMAT_VERSION = 1
_MAX_FILE_BYTES = 1 << 16

# The authors' fitted weights of the geometry, luma and normal features.
_WEIGHTS = np.array(
    [
        [0.1408252127, 0.1148051639, 0.01161165578, 0.007270041274, 0.07147348907, 0.06506734696, 0.004383283631],
        [0.05867592159, 0.0140785859, 0.04591645169, 0.01190534492, 0.02468096322, 0.2849719369, 0.04443407153],
        [0.001066334477, 0.001530964, 0.03491280703, 0.0312758028, 0.00009442152997, 0.0237707417, 0.00724945944],
    ]
)


class Signature(NamedTuple):
    """Everything that the metric reads from one cloud."""

    features: np.ndarray
    """(3, 7): geometry, luma and normals."""
    normals_source: str
    rescaling: Rescaling | None
    warnings: tuple[str, ...] = ()
    is_from_file: bool = False


class _NoFeaturesError(PcqaError):
    """The features are undefined for this cloud."""


def compute_result(context: MetricContext, name: str) -> Result:
    try:
        reference = context.reference.get_or_compute(compute_signature, context.options.normals)
        inliers = _select_distorted_points(context.distorted, reference)
        distorted = _extract_signature(inliers, "distorted cloud", None, reference.rescaling)
    except _NoFeaturesError as error:
        return make_undefined_result(str(error))
    parts = (_WEIGHTS * np.abs(reference.features - distorted.features)).sum(axis=1).tolist()
    details = {
        "parts": dict(zip(("geometry", "luma", "normals"), parts, strict=True)),
        "normals": reference.normals_source,
        "distorted_normals": distorted.normals_source,
    }
    details |= reference.rescaling.to_details() if reference.rescaling else {}
    warnings = [*reference.warnings, *describe_omitted_outliers("distorted cloud", context.distorted, inliers)]
    return Result(sum(parts), details, warnings)


def _select_distorted_points(distorted: CloudContext, reference: Signature) -> CloudContext:
    """Return `distorted` without its far outliers, unless the reference's geometry features match better with them.

    A feature file does not record whether it includes outliers, and those of earlier releases do.
    """
    inliers = get_inlier_context(distorted)
    if inliers is distorted or not reference.is_from_file:
        return inliers
    inlier_distance, full_distance = (
        _WEIGHTS[0] @ np.abs(_compute_geometry_features(candidate, reference.rescaling) - reference.features[0])
        for candidate in (inliers, distorted)
    )
    return distorted if full_distance < inlier_distance else inliers


def _compute_geometry_features(cloud_context: CloudContext, rescaling: Rescaling | None) -> np.ndarray:
    xyz = cloud_context.cloud.xyz
    return pcm_rr_features.compute_geometry_features(rescaling.transform_points(xyz) if rescaling else xyz)


def compute_signature(reference: CloudContext, normals_path: str | None = None) -> Signature:
    """Return the reference's signature, with the rescaling that distorted clouds must also use."""
    inliers = get_inlier_context(reference)
    # The features are divided by each axis's maximum coordinate, which must round to a positive integer.
    is_positive = (inliers.cloud.get_bounds()[1] >= 0.5).all()
    rescaling = inliers.get_or_compute(choose_rescaling, None if is_positive else UNDEFINED_RESULT_REASON)
    signature = _extract_signature(inliers, "reference", normals_path, rescaling)
    return signature._replace(warnings=tuple(describe_omitted_outliers("reference", reference, inliers)))


def _extract_signature(
    cloud_context: CloudContext, role: str, normals_path: str | None, rescaling: Rescaling | None
) -> Signature:
    cloud = cloud_context.cloud
    if cloud.rgb is None:
        raise _NoFeaturesError(f"the {role} has no colour")
    if (count := len(matching.get_distinct_tree(cloud_context))) <= NEIGHBOUR_COUNT:
        raise _NoFeaturesError(f"the {role} has {count} distinct points; expected at least {NEIGHBOUR_COUNT + 1}")
    geometry = _compute_geometry_features(cloud_context, rescaling)
    if not (np.abs(geometry) < 1e38).all():
        raise _NoFeaturesError(f"the {role} lies far outside the range of positive voxel coordinates")
    normals, source = None, f"estimated from the {NEIGHBOUR_COUNT} nearest points"
    if cloud_context.get_or_compute(matching.load_normals, normals_path):
        normals, source, _ = cloud_context.get_or_compute(matching.compute_normals, normals_path)
    normal_features = pcm_rr_features.compute_normal_features(matching.get_tree(cloud_context), normals)
    features = np.array([geometry, pcm_rr_features.compute_luma_features(cloud.rgb), normal_features], np.float32)
    return Signature(features.astype(float), source, rescaling)


def save_features(cloud: object, path: StrPath, normals: str | None = None) -> None:
    """Write the feature file that replaces a reference for `pcm-rr`.

    Args:
        cloud: The reference: a path, a `PointCloud` or another library's cloud.
        path: The JSON file to write.
        normals: Path of a file with the reference's normals.

    Raises:
        PcqaError: The cloud has no colour or fewer than 10 distinct points, or a file cannot be read or written.
    """
    features, source, rescaling, *_ = compute_signature(CloudContext(io.as_cloud(cloud)), normals)
    content = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "features": features.ravel().tolist()}
    stored = {"low": rescaling.origin, "side": rescaling.side, "why": rescaling.reason} if rescaling else None
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content | {"normals": source, "rescaled": stored}, indent=1) + "\n")


def load_features(path: str) -> Signature:
    """Read a file that `save_features` wrote."""
    try:
        with io.open_binary(path) as stream:
            content = json.loads(stream.read(_MAX_FILE_BYTES))
        if content["format"] != FORMAT_NAME:
            raise ValueError(f"format is not {FORMAT_NAME!r}")
        if (version := content["version"]) != FORMAT_VERSION:
            raise PcqaError(f"{path}: has format version {version}; expected {FORMAT_VERSION}. Save the features again")
        features, rescaling = np.array(content["features"], float).reshape(_WEIGHTS.shape), None
        if (stored := content["rescaled"]) is not None:
            x, y, z = map(float, stored["low"])
            rescaling = Rescaling((x, y, z), float(stored["side"]), str(stored["why"]))
            if not (math.isfinite(x + y + z) and 0 < rescaling.side < math.inf):
                raise ValueError("rescaled is out of range")
        if not np.isfinite(features).all():
            raise ValueError("features are not finite")
        return Signature(features, str(content["normals"]), rescaling, is_from_file=True)
    except OSError as error:
        raise PcqaError(f"{path}: cannot read: {error.strerror or error}") from error
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise PcqaError(f"{path}: is corrupt, or is not a file that `pcqa features` wrote") from error
