"""Turning a cloud or a photograph into one square image."""

import numpy as np
from PIL import Image

from pcqa.core.context import MetricContext
from pcqa.geometry.normalisation import get_normalised_cloud
from pcqa.models.it_pcqa.config import ItPcqaConfig
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs
from pcqa.render.cube import FACES, render_cube_faces

_CLOUD_PIXELS, _FACE_PIXELS = 300, 302
_AUTHORS_VIEWS = (  # face, step of its rows and of its columns, and whether it is then transposed
    ("-z", -1, -1, False),
    ("+z", -1, 1, False),
    ("-x", -1, 1, True),
    ("+x", -1, -1, True),
    ("-y", -1, 1, True),
    ("+y", 1, 1, True),
)


def preprocess_cloud(context: MetricContext, config: ItPcqaConfig, _model: Model | None) -> ModelInputs:
    """Return the six projections in two rows, resized as a photograph is."""
    cloud, side = context.distorted.get_or_compute(get_normalised_cloud), config.side
    mosaic = Image.new("RGB", (3 * side, 2 * side))
    for index, view in enumerate(render_projections(cloud.xyz * (_CLOUD_PIXELS / cloud.extent.max()), cloud.rgb)):
        tile = Image.fromarray(view).resize((side, side), Image.Resampling.LANCZOS)
        mosaic.paste(tile, (index % 3 * side, index // 3 * side))
    return preprocess_image(mosaic, config)


def preprocess_image(image: Image.Image, config: ItPcqaConfig) -> ModelInputs:
    """Return the RGB `image` as uint8 (side, side, 3)."""
    return {"image": np.array(image.resize((config.side, config.side), Image.Resampling.BILINEAR))}


def render_projections(xyz: np.ndarray, rgb: np.ndarray | None) -> list[np.ndarray]:
    """Draw centred points on black. Depth is z, x, then y; each gives the minimum's view, then the maximum's."""
    colour, depth = render_cube_faces(xyz, rgb, np.full(3, -_FACE_PIXELS / 2 - 0.5), _FACE_PIXELS, _FACE_PIXELS)
    colour[np.isinf(depth)] = 0
    views = []
    for face, row_step, column_step, is_transposed in _AUTHORS_VIEWS:
        view = colour[FACES.index(face), ::row_step, ::column_step]
        views.append(view.swapaxes(0, 1) if is_transposed else view)
    return views
