"""GC-PCQA's two rings of views, with its authors' camera."""

import math
from typing import Literal

import numpy as np
from PIL import Image

from pcqa.core.errors import UsageError
from pcqa.render.camera import Camera, create_orbit_camera
from pcqa.render.splats import compute_screen_bounds, render_view
from pcqa.runtime.jit import compile_kernel

Crop = Literal["centre", "whole", "unresized"]

WINDOW = 1920, 1080
_TAN_HALF_FOV = math.tan(math.radians(30))


def count_ring_views(stride: float) -> int:
    """Return the number of views in one ring, `stride` degrees apart."""
    if not 1 <= stride <= 180:
        raise UsageError(f"stride is {stride:g}; expected 1 to 180 degrees")
    return int(360 / stride + 1e-6)


def create_ring_cameras(longest_edge: float, stride: float = 36, up: str = "y") -> list[Camera]:
    """Return the horizontal ring's cameras, then the vertical ring's, for a cloud centred on the origin."""
    steps = [stride * step for step in range(count_ring_views(stride))]
    angles = [(-12 - step, 0.0) for step in steps] + [(12.0, 24 + step) for step in steps]
    distance, focal_length = 0.7 * longest_edge / _TAN_HALF_FOV, WINDOW[1] / 2 / _TAN_HALF_FOV
    return [create_orbit_camera(azimuth, elevation, distance, focal_length, up) for azimuth, elevation in angles]


def render_cropped_view(
    xyz: np.ndarray,
    colours: np.ndarray,
    coloured: bool,
    camera: Camera,
    splat: int,
    crop: Crop,
    size: int,
    mean: tuple[float, float, float],
) -> np.ndarray:
    """Render one crop of the window as uint8 (size, size, 3), drawing only the pixels inside it.

    `crop` is "whole" for the occupied part of the window or "centre" for its central half along each axis, both
    resized to a square, or "unresized" for the window's own pixels around the projection of the centroid `mean`.
    """
    if crop == "unresized":
        x, y, depth = camera.compute_projection() @ [*mean, 1]
        left, top = (round(coordinate / depth - size / 2) for coordinate in (x, y))
        return render_view(xyz, colours, coloured, camera, (left, top, left + size, top + size), splat)[0]
    left, top, right, bottom = compute_screen_bounds(xyz, camera, WINDOW)
    half_window = np.array(WINDOW) / 2
    low = np.maximum(np.array([left, top]) - splat / 2, -half_window)
    high = np.minimum(np.array([right, bottom]) + splat / 2, half_window)
    if crop == "centre":
        low, high = low + (high - low) / 4, high - (high - low) / 4
    # The margin covers the support of the resampling filter and of the shading.
    first, last = np.floor(low).astype(int) - 6, np.ceil(high).astype(int) + 6
    image, _ = render_view(xyz, colours, coloured, camera, (*first.tolist(), *last.tolist()), splat)
    box = (*(low - first).tolist(), *(high - first).tolist())
    return np.asarray(Image.fromarray(image).resize((size, size), Image.Resampling.BILINEAR, box))


@compile_kernel
def compute_centroid(xyz: np.ndarray) -> tuple[float, float, float]:
    x = y = z = 0.0
    for i in range(len(xyz)):
        x, y, z = x + xyz[i, 0], y + xyz[i, 1], z + xyz[i, 2]
    return x / len(xyz), y / len(xyz), z / len(xyz)
