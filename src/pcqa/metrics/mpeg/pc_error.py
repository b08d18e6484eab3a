"""The report of MPEG's pc_error 0.14.2, line for line. Its spelling mistakes are kept, because parsers match them."""

import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pcqa import io
from pcqa.core.context import CloudContext, MetricContext, Options
from pcqa.geometry.neighbours import KDTree
from pcqa.metrics import matching
from pcqa.metrics.mpeg import point_errors
from pcqa.metrics.mpeg.point_errors import compute_psnr
from pcqa.metrics.mpeg.rules import AVERAGE, MatchingRules

BANNER = "PCC quality measurement software, version 0.14.2"
_HEADINGS = {
    "1": "1. Use infile1 (A) as reference, loop over A, use normals on B. (A->B).",
    "2": "2. Use infile2 (B) as reference, loop over B, use normals on A. (B->A).",
    "F": "3. Final (symmetric).",
}


@dataclass(frozen=True)
class Request:
    """pc_error's options, under its own names."""

    fileA: str
    fileB: str
    inputNorm: str = ""
    singlePass: int = 0
    hausdorff: int = 0
    color: int = 0
    lidar: int = 0
    resolution: float = 0
    dropdups: int = 2
    neighborsProc: int = 1
    averageNormals: int = 1
    mseSpace: int = 1
    nbThreads: int = 1


@dataclass(frozen=True)
class _ReportLine:
    label: str
    """{0} is the block's key in `_HEADINGS`. {1} is the same, but a space in the final block."""
    errors: list[float]
    """In both directions."""
    peak_squared: float | None = None
    """None unless the line shows a PSNR."""


def generate_report(request: Request) -> Iterator[str]:
    """Yield the lines that pc_error prints."""
    rules = MatchingRules(request.dropdups, request.neighborsProc, bool(request.averageNormals), is_exact=True)
    yield from _format_settings(request)
    reference = _read_cloud(request.fileA)
    reference.set_value(matching.compute_tie_tolerance, matching.TIE_TOLERANCE)
    yield from _describe_input(reference, rules, "file 1")
    normals = reference.cloud.normals
    if request.inputNorm:
        is_separate = request.inputNorm != request.fileA
        file_context = _read_cloud(request.inputNorm) if is_separate else reference
        normals = matching.match_normals(reference, file_context)
        if np.array_equal(file_context.cloud.xyz, reference.cloud.xyz):
            file_context = reference  # saves building a second tree to count the duplicates
        yield from _describe_input(file_context, rules, "normal 1") if is_separate else ["Normals loaded from file1."]
    distorted = _read_cloud(request.fileB)
    yield from _describe_input(distorted, rules, "file 2")

    start_time = time.perf_counter()
    peak = float(np.float32(request.resolution))
    if peak:
        yield f"Imported intrinsic resoluiton: {peak:.9g}"
    else:
        min_spacing, peak = _measure_spacing(rules.get_tree(reference))
        yield f"Minimum and maximum NN distances (intrinsic resolutions): {min_spacing:.9g}, {peak:.9g}"
    yield f"Peak distance for PSNR: {peak:.9g}"
    size_a, size_b = len(rules.get_tree(reference)), len(rules.get_tree(distorted))
    ratio = np.float32(size_b / size_a)
    yield f"Point cloud sizes for org version, dec version, and the scaling ratio: {size_a}, {size_b}, {ratio:.9g}"
    if normals is not None:
        reference.set_value(matching.compute_normals, matching.Normals(normals, "given"), None)
        yield "Calculate D2 with normal calculated from cloudA."
    yield from ("Normals prepared.", "")

    context = MetricContext(distorted, reference, Options())
    lines = list(_iter_geometry_lines(context, rules, request, 3 * peak**2, normals is not None))
    if request.color and matching.describe_missing_colour(context):
        yield "WARNING: no color properties in input files, disabling color metrics."
    elif request.color:
        lines += _iter_colour_lines(context, rules, request)
    if request.lidar and (reference.cloud.reflectance is None or distorted.cloud.reflectance is None):
        yield "WARNING: no reflectance property in input files, disabling reflectance metrics."
    elif request.lidar:
        if request.neighborsProc:
            yield "WARNING: reflectance metrics are computed without neighborsProc parameter."
        lines += _iter_reflectance_lines(context, rules, request)
    for block in "1" if request.singlePass else _HEADINGS:
        yield _HEADINGS[block]
        yield from (_format_line(line, block) for line in lines)
    elapsed = round(time.perf_counter() - start_time, 3)
    yield f"Job done! {elapsed:g} seconds elapsed (excluding the time to load the point clouds)."


def _format_settings(request: Request) -> Iterator[str]:
    labels = {"fileA": "infile1", "fileB": "infile2", "inputNorm": "normal1", "dropdups": "dropDuplicates"}
    yield from (BANNER, "")
    for name, value in vars(request).items():
        text = f"{np.float32(value):.9g}" if name == "resolution" else value
        yield f"{labels.get(name, name) + ':':16}{text}"
    if request.singlePass:
        yield "force running a single pass"
    yield ""


def _read_cloud(path: str) -> CloudContext:
    """Read a cloud and round it to float32 as pc_error does, unless its offset from the origin needs float64."""
    cloud = io.read(path)
    low, high = cloud.get_bounds()
    if max(-low.min(), high.max()) <= min(64 * (high - low).max(), 1e38):
        cloud.xyz = np.positive(cloud.xyz, out=cloud.xyz, dtype=np.float32)
    return CloudContext(cloud, path)


def _describe_input(cloud_context: CloudContext, rules: MatchingRules, file_label: str) -> Iterator[str]:
    last_point = " ".join(f"{value:.9g}" for value in cloud_context.cloud.xyz[-1])
    yield f"Verifying if the data is loaded correctly.. The last point is: {last_point}"
    if duplicate_count := len(cloud_context.cloud) - len(rules.get_tree(cloud_context)):
        action = "averaged" if rules.duplicates == AVERAGE else "dropped"
        yield f"WARNING: {duplicate_count} points with same coordinates found and {action}"
    yield f"Reading {file_label} done."


def _measure_spacing(tree: KDTree) -> tuple[float, float]:
    """Return the minimum and the maximum distance from a point to its nearest neighbour."""
    squared_distances = tree.query_nearest(tree, 2)[1][:, -1]
    non_zero = squared_distances[squared_distances > 1e-10]
    if not len(non_zero):
        return sys.float_info.max, sys.float_info.min  # pc_error's initial values
    return math.sqrt(non_zero.min()), math.sqrt(non_zero.max())


def _iter_geometry_lines(
    context: MetricContext, rules: MatchingRules, request: Request, peak_squared: float, has_normals: bool
) -> Iterator[_ReportLine]:
    errors = {"p2point": point_errors.compute_point_errors(context, rules)}
    if has_normals:
        errors["p2plane"] = point_errors.compute_plane_errors(context, rules)
    groups = [("mse{0}      ", "mse{0},PSNR ", _pool_mean), ("h.       {1}", "h.,PSNR  {1}", _pool_max)]
    for error_label, psnr_label, pool in groups if request.hausdorff else groups[:1]:
        for kind, values in errors.items():
            pooled = list(map(pool, values))
            yield _ReportLine(f"   {error_label}({kind})", pooled)
            yield _ReportLine(f"   {psnr_label}({kind})", pooled, peak_squared)


def _iter_colour_lines(context: MetricContext, rules: MatchingRules, request: Request) -> Iterator[_ReportLine]:
    groups = [("   c", request.mseSpace, _pool_mean), (" h.c", point_errors.RGB, _pool_max)]
    for prefix, space, pool in groups if request.hausdorff else groups[:1]:
        errors = point_errors.compute_colour_errors(context, rules, space)
        pooled = [[pool(direction[channel]) for direction in errors] for channel in range(3)]
        for channel in range(3):
            yield _ReportLine(f"{prefix}[{channel}],    {{0}}{'':9}", pooled[channel])
        for channel, peak in enumerate(point_errors.COLOUR_PEAKS[space]):
            yield _ReportLine(f"{prefix}[{channel}],PSNR{{0}}{'':9}", pooled[channel], peak**2)


def _iter_reflectance_lines(context: MetricContext, rules: MatchingRules, request: Request) -> Iterator[_ReportLine]:
    errors = point_errors.compute_reflectance_errors(context, rules)
    groups = [("   r", _pool_mean), (" h.r", _pool_max)]
    for prefix, pool in groups if request.hausdorff else groups[:1]:
        pooled = list(map(pool, errors))
        yield _ReportLine(f"{prefix},       {{0}}{'':9}", pooled)
        yield _ReportLine(f"{prefix},PSNR   {{0}}{'':9}", pooled, point_errors.REFLECTANCE_PEAK**2)


def _pool_mean(errors: np.ndarray) -> float:
    return float(errors.mean(dtype=float))


def _pool_max(errors: np.ndarray) -> float:
    return max(float(errors.max()), sys.float_info.min)


def _format_line(line: _ReportLine, block: str) -> str:
    errors = line.errors if block == "F" else [line.errors[int(block) - 1]]
    value = max(errors) if line.peak_squared is None else min(compute_psnr(e, line.peak_squared) for e in errors)
    return f"{line.label.format(block, block.replace('F', ' '))}: {value:.9g}"
