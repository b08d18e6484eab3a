"""Named sets of views, and the contact sheet that shows them together."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw

from pcqa.core.cloud import PointCloud
from pcqa.geometry.normalisation import normalise_cloud
from pcqa.render.camera import get_upright_rotation
from pcqa.render.cube import FACES, render_cube_faces
from pcqa.render.rings import WINDOW, compute_centroid, create_ring_cameras, render_cropped_view
from pcqa.render.splats import pack_colours, render_view

Views = Literal["rings", "crops", "cube"]

_TILE_SIZE = 256
_CAPTION_HEIGHT = 18


def render_views(
    cloud: PointCloud, kind: Views, size: int, splat: int, stride: float = 36, up: str = "y", depth: bool = False
) -> dict[str, np.ndarray]:
    """Return images by view name: GC-PCQA's "rings", the "crops" of them that it scores, or the "cube" faces."""
    normalised = normalise_cloud(cloud)
    xyz, rgb, side = normalised.xyz, normalised.rgb, float(normalised.extent.max())
    if kind == "cube":
        faces = render_cube_faces(xyz @ get_upright_rotation(up).T, rgb, [-side / 2] * 3, side, size, splat)
        names = [face.replace("-", "minus-").replace("+", "plus-") for face in FACES]
        views = list(zip(*faces, strict=True))
    else:
        cameras, colours, coloured = create_ring_cameras(side, stride, up), pack_colours(rgb, len(xyz)), rgb is not None
        names = [f"{ring}-{i:02}" for ring in ("horizontal", "vertical") for i in range(len(cameras) // 2)]
        if kind == "crops":
            mean = compute_centroid(xyz)
            crops = (render_cropped_view(xyz, colours, coloured, c, splat, "unresized", size, mean) for c in cameras)
            return dict(zip(names, crops, strict=True))
        box = -(size // 2), -(size // 2), size - size // 2, size - size // 2
        cameras = [replace(camera, focal_length=camera.focal_length * size / WINDOW[1]) for camera in cameras]
        views = [render_view(xyz, colours, coloured, camera, box, splat) for camera in cameras]
    images = (_convert_depth_to_grey(depth_map) if depth else image for image, depth_map in views)
    return dict(zip(names, images, strict=True))


def compose_contact_sheet(images: dict[str, np.ndarray]) -> Image.Image:
    """Arrange `images` in a grid, each captioned with its name."""
    columns = min(math.ceil(len(images) / 2), 10 if len(images) > 20 else 5)
    rows = math.ceil(len(images) / columns)
    sheet = Image.new("RGB", (columns * _TILE_SIZE, rows * (_TILE_SIZE + _CAPTION_HEIGHT)), "white")
    for index, (name, image) in enumerate(images.items()):
        left, top = index % columns * _TILE_SIZE, index // columns * (_TILE_SIZE + _CAPTION_HEIGHT)
        sheet.paste(Image.fromarray(image).resize((_TILE_SIZE, _TILE_SIZE), Image.Resampling.LANCZOS), (left, top))
        caption_position = left + _TILE_SIZE / 2, top + _TILE_SIZE + 2
        ImageDraw.Draw(sheet).text(caption_position, name, "black", anchor="ma", font_size=12)
    return sheet


def _convert_depth_to_grey(depth: np.ndarray) -> np.ndarray:
    """Map the minimum depth to black, the maximum to light grey, and empty pixels to white."""
    grey, occupied = np.full(depth.shape, 255, np.uint8), np.isfinite(depth)
    if occupied.any():
        grey[occupied] = 230 * (depth[occupied] - depth[occupied].min()) / (np.ptp(depth[occupied]) or 1)
    return grey
