"""Rendering the faces of a cube around the cloud, and cropping them."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.geometry.normalisation import NormalisedCloud, get_normalised_cloud
from pcqa.models.model import Model
from pcqa.models.pqa_net.config import VIEW_COUNT, PqaNetConfig
from pcqa.models.sampling import sample_systematically
from pcqa.models.spec import ModelInputs
from pcqa.render.camera import create_orbit_camera
from pcqa.render.cube import render_cube_faces

_BACKGROUND_GREY = 127
_WINDOW_SIDE = 1024
_DEPTH_LEVELS_PER_PIXEL = 3
_GOLDEN_ANGLE = 137.5078


def preprocess_cloud(context: MetricContext, config: PqaNetConfig, _model: Model | None) -> ModelInputs:
    """Return uint8 `views` (view sets, 6, side, side, 4): RGB, then depth, which is 0 for the background."""
    cloud = context.distorted.get_or_compute(get_normalised_cloud)
    colour, depth = (_crop_centres if config.crop == "centre" else _crop_surface)(cloud, config)
    views = np.stack([_encode_view(*view) for view in zip(colour, depth, strict=True)])
    return {"views": views.reshape(config.view_sets, VIEW_COUNT, *views.shape[1:])}


def _render_faces(xyz: np.ndarray, rgb: np.ndarray | None, side: int, splat: int) -> tuple[np.ndarray, np.ndarray]:
    return render_cube_faces(xyz, rgb, np.full(3, -side / 2), side, side, splat)


def _crop_centres(cloud: NormalisedCloud, config: PqaNetConfig) -> tuple[np.ndarray, ...]:
    """Return the centre of each face, under one fixed rotation for each view set. The first is the identity."""
    faces = []
    for index in range(config.view_sets):
        camera = create_orbit_camera(index * _GOLDEN_ANGLE, 90 * index / config.view_sets, 1, 1, "y")
        faces.append(_render_faces(cloud.xyz @ (camera.axes.T * [1, -1, -1]), cloud.rgb, config.side, config.splat))
    return tuple(map(np.concatenate, zip(*faces, strict=True)))


def _crop_surface(cloud: NormalisedCloud, config: PqaNetConfig) -> tuple[np.ndarray, ...]:
    """Return tiles of the six faces, preferring those that the cloud covers."""
    side, count = config.side, -(-_WINDOW_SIDE // config.side)
    faces = _render_faces(cloud.xyz, cloud.rgb, count * side, config.splat)
    colour, depth = (image.reshape(VIEW_COUNT, count, side, count, side, -1) for image in faces)
    coverage = np.isfinite(depth).sum(axis=2, dtype=np.int32).sum(axis=(3, 4))
    tiles = sample_systematically(coverage.astype(np.float64) ** 2, config.view_sets * VIEW_COUNT)
    # Transposed, so that each view set samples all the faces.
    face, row, column = np.unravel_index(tiles.reshape(VIEW_COUNT, -1).T.ravel(), coverage.shape)
    return colour[face, row, :, column], depth[face, row, :, column, :, 0]


def _encode_view(colour: np.ndarray, depth: np.ndarray) -> np.ndarray:
    view = np.full((*depth.shape, 4), (*[_BACKGROUND_GREY] * 3, 0), np.uint8)
    if (is_drawn := np.isfinite(depth)).any():
        levels = (depth[is_drawn] - np.median(depth[is_drawn])) * _DEPTH_LEVELS_PER_PIXEL
        view[is_drawn] = np.column_stack([colour[is_drawn], np.clip(levels + 128.3, 1, 255).astype(np.uint8)])
    return view
