"""A preview image of a cloud."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image

from pcqa.core.cloud import PointCloud
from pcqa.geometry.normalisation import normalise_cloud
from pcqa.render.camera import create_orbit_camera
from pcqa.render.splats import compute_screen_bounds, pack_colours, render_view


def picture(cloud: PointCloud, size: int = 256, up: str = "y") -> np.ndarray:
    """Render a three-quarter view of a cloud on white, as uint8 (size, size, 3).

    It is rendered at about 1000 pixels and then resized, so gaps between points appear as they do to a model.

    Args:
        cloud: The cloud. Without colour, it is shaded grey.
        size: The width and height of the image, in pixels.
        up: The cloud's vertical axis: "x", "y" or "z".

    Raises:
        PcqaError: The cloud has fewer than 16 distinct points, or a degenerate bounding box.
        UsageError: `up` is not an axis.
    """
    normalised = normalise_cloud(cloud)
    camera = create_orbit_camera(30, 15, 2.5 * float(np.linalg.norm(normalised.extent)), 1, up)
    left, top, right, bottom = compute_screen_bounds(normalised.xyz, camera)
    side = max(size, 900)
    camera = replace(camera, focal_length=0.94 * side / max(right - left, bottom - top, 1e-6))
    x, y = (round((edge_sum * camera.focal_length - side) / 2) for edge_sum in (left + right, top + bottom))
    # Splats grow for a sparse cloud, which would otherwise fade to white when downsampled.
    splat = round(side / 900 * min(max(500 / math.sqrt(len(normalised.xyz)), 2), 6))
    colours, box = pack_colours(normalised.rgb, len(normalised.xyz)), (x, y, x + side, y + side)
    image, _ = render_view(normalised.xyz, colours, normalised.rgb is not None, camera, box, splat)
    return np.array(Image.fromarray(image).resize((size, size), Image.Resampling.LANCZOS))
