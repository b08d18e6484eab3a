"""Rendering the two rings of views, and extracting their feature maps."""

from collections.abc import Callable

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.geometry.normalisation import get_normalised_cloud
from pcqa.models.backbone.extractor import IMAGE_SIZE, get_stored_extractor, get_timm_extractor
from pcqa.models.gc_pcqa.config import GcPcqaConfig
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs
from pcqa.render.rings import compute_centroid, create_ring_cameras, render_cropped_view
from pcqa.render.splats import pack_colours
from pcqa.runtime.threads import map_chunks

VIEWS = "views"


def preprocess_cloud(context: MetricContext, config: GcPcqaConfig, model: Model | None) -> ModelInputs:
    """Return float16 (views, channels, height, width) for each level: the horizontal ring, then the vertical.

    For training that runs the backbone itself, return `VIEWS` instead, as uint8 (views, height, width, 3).
    """
    cloud = context.distorted.get_or_compute(get_normalised_cloud)
    backbone = config.cached_backbone
    extractor = get_stored_extractor(model) if model else get_timm_extractor(*backbone) if backbone else None
    cameras = create_ring_cameras(float(cloud.extent.max()), config.stride, context.options.up)
    colours, has_colour = pack_colours(cloud.rgb, len(cloud.xyz)), cloud.rgb is not None
    centroid = compute_centroid(cloud.xyz)

    def process_view(index: int) -> ModelInputs:
        camera, splat, crop = cameras[index], config.splat, config.crop
        image = render_cropped_view(cloud.xyz, colours, has_colour, camera, splat, crop, IMAGE_SIZE, centroid)
        return extractor(image) if extractor else {VIEWS: image}

    return stack_views(process_view, len(cameras))


def stack_views(process_view: Callable[[int], ModelInputs], view_count: int) -> ModelInputs:
    """Call `process_view` for each index, on all threads, and stack the arrays of each name."""
    views = map_chunks(lambda index, _stop: process_view(index), view_count, 1)
    return {name: np.stack([view[name] for view in views]) for name in views[0]}
