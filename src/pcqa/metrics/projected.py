"""Image metrics, averaged over the views on the six faces of the reference's bounding cube."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.result import Result, make_undefined_result
from pcqa.geometry.grid import is_integer
from pcqa.geometry.inliers import is_in_bounds
from pcqa.geometry.neighbours import KDTree
from pcqa.geometry.voxels import group_by_voxel
from pcqa.metrics import matching
from pcqa.metrics.extent import compute_without_gaps, get_inlier_bounds, get_inlier_context
from pcqa.metrics.images import compute_iw_ssim, compute_ms_ssim, compute_ssim, compute_vifp
from pcqa.metrics.rescaling import SINGLE_POINT_REASON
from pcqa.render.cube import FACES, render_cube_faces
from pcqa.runtime.threads import map_chunks

VIEW_SIZE = 1024
_MAX_SPLAT_SIZE = 32
_MAX_GAP_RADIUS_SPLATS = 4
_SPACING_SAMPLE_SIZE = 5000
_BACKGROUND_CONTRAST = 64
"""The background's distance from the object's mean grey level. A fixed level would hide an object of that colour."""
_BT601_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_MASKED_METRICS = {"ssim": compute_ssim, "ms-ssim": compute_ms_ssim, "iw-ssim": compute_iw_ssim}


class ViewCube(NamedTuple):
    corner: tuple[float, ...]
    side: float


class Views(NamedTuple):
    grey: np.ndarray
    """float32 (6, VIEW_SIZE, VIEW_SIZE)."""
    is_occupied: np.ndarray
    splat_size: int
    """The side of the square drawn for a point, in pixels."""


def compute_result(context: MetricContext, name: str) -> Result:
    if np.array_equal(*get_inlier_bounds(context.reference)):
        return make_undefined_result(SINGLE_POINT_REASON)
    return compute_without_gaps(context, partial(_compare_views, name=name))


def _compare_views(context: MetricContext, name: str) -> Result:
    cube, missing_colour = context.reference.get_or_compute(fit_view_cube), matching.describe_missing_colour(context)
    reference = context.reference.get_or_compute(render_grey_views, cube, not missing_colour)
    distorted = context.distorted.get_or_compute(render_grey_views, cube, not missing_colour)
    mean_grey = reference.grey[reference.is_occupied].mean(dtype=float)
    background = mean_grey + math.copysign(_BACKGROUND_CONTRAST, 128 - mean_grey)

    def compare_face(face: int, _: int) -> tuple[float, int]:
        a, b = (np.where(views.is_occupied[face], views.grey[face], background) for views in (reference, distorted))
        mask = reference.is_occupied[face] | distorted.is_occupied[face]
        score = compute_vifp(a, b) if name == "vifp" else _MASKED_METRICS[name](a, b, mask)
        return float(score), int(np.count_nonzero(mask))

    scores, areas = np.transpose(map_chunks(compare_face, len(FACES), 1))
    is_defined = ~np.isnan(scores)
    if not areas[is_defined].any():
        return make_undefined_result("the reference's views are blank")
    details = {
        "views": dict(zip(FACES, scores.tolist(), strict=True)),
        "view_pixels": VIEW_SIZE,
        "point_pixels": reference.splat_size,
        "distorted_point_pixels": distorted.splat_size,
    }
    warnings = [f"{missing_colour}, so the views show shaded geometry"] if missing_colour else []
    # Weighting by area keeps the edge-on views of a flat object from outvoting those that show it.
    return Result(float(np.average(scores[is_defined], weights=areas[is_defined])), details, warnings)


def fit_view_cube(reference: CloudContext) -> ViewCube:
    """Return a cube around the points of `reference` that are not far outliers."""
    low, high = get_inlier_bounds(reference)
    longest_side = float((high - low).max())
    if longest_side < VIEW_SIZE - 0.5 and is_integer(get_inlier_context(reference).cloud.xyz):
        # An integer number of pixels per voxel: any other scale causes moire patterns.
        pixel_size = 1 / (VIEW_SIZE // round(longest_side + 1))
        corner = np.floor((low + high + 1 - VIEW_SIZE * pixel_size) / 2)
    else:
        pixel_size = longest_side / (VIEW_SIZE - 1)
        corner = (low + high - VIEW_SIZE * pixel_size) / 2
    return ViewCube(tuple(corner.tolist()), VIEW_SIZE * pixel_size)


def render_grey_views(cloud_context: CloudContext, cube: ViewCube, use_colour: bool) -> Views:
    """Render the cloud as a closed surface, with splats as large as its own point spacing."""
    xyz, rgb = cloud_context.cloud.xyz, cloud_context.cloud.rgb if use_colour else None
    splat_size, gap_radius = _choose_splats(xyz, cube)
    colour, depth = render_cube_faces(xyz, rgb, cube.corner, cube.side, VIEW_SIZE, splat_size, gap_radius)
    grey = np.empty(colour.shape[:3], np.float32)
    for face, image in zip(grey, colour, strict=True):
        face[:] = sum(weight * image[..., channel] for channel, weight in enumerate(_BT601_LUMA_WEIGHTS))
    return Views(grey, depth < np.inf, splat_size)


def _choose_splats(xyz: np.ndarray, cube: ViewCube) -> tuple[int, int]:
    """Return the splat size and the gap radius in pixels: the median and the 90th percentile of the spacing."""
    corner, pixel_size = np.array(cube.corner), cube.side / VIEW_SIZE
    if not (is_visible := is_in_bounds(xyz, corner, corner + cube.side)).all():
        xyz = xyz.take(np.flatnonzero(is_visible), axis=0)
    if not len(xyz):
        return 1, 1
    # One point for each voxel of a pixel, so that neither repeats nor the point order affect the spacing.
    origin = corner - 1e-3 * pixel_size
    order, _, starts = group_by_voxel(xyz, origin, pixel_size)
    voxels = np.floor((xyz.take(order.take(starts[:-1]), axis=0) - origin) / pixel_size)
    sample = KDTree.from_points(voxels[:: len(voxels) // _SPACING_SAMPLE_SIZE + 1])
    spacings = np.sqrt(KDTree.from_points(voxels).query_nearest(sample, 4)[1][:, -1])
    median, upper = np.rint(np.quantile(spacings, [0.5, 0.9])).clip(1, _MAX_SPLAT_SIZE).astype(int).tolist()
    return median, min(upper, _MAX_GAP_RADIUS_SPLATS * median)
