"""Selecting the points that ResSCNN reads. They are voxelised later, so that training can rotate them first."""

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.geometry import morton
from pcqa.geometry.normalisation import VOXEL_PIXELS, get_normalised_cloud
from pcqa.models.model import Model
from pcqa.models.resscnn.config import ResScnnConfig
from pcqa.models.sampling import sample_systematically
from pcqa.models.spec import ModelInputs

_BLOCK_BITS = 7
_BLOCK_PIXELS = VOXEL_PIXELS * 2**_BLOCK_BITS


def preprocess_cloud(context: MetricContext, config: ResScnnConfig, _model: Model | None) -> ModelInputs:
    """Return `xyz` in pixels from each block's corner, `rgb`, and `starts`: each block's first row, then the end.

    With `config.blocks` 0 the whole cloud is one block. Without colour, `rgb` has no columns.
    """
    cloud = context.distorted.get_or_compute(get_normalised_cloud)
    rgb = np.zeros((len(cloud.xyz), 0), np.uint8) if cloud.rgb is None else cloud.rgb
    xyz, starts = cloud.xyz, np.array([0, len(rgb)])
    if not config.blocks:
        return {"xyz": xyz - cloud.origin.astype(np.float32), "rgb": rgb, "starts": starts}
    starts = morton.find_run_starts(cloud.codes >> 3 * _BLOCK_BITS)
    counts = np.diff(starts)
    blocks = np.unique(sample_systematically(counts, config.blocks))
    rows = np.concatenate([np.arange(starts[block], starts[block + 1]) for block in blocks])
    xyz = xyz[rows] - cloud.origin
    starts = np.append(0, np.cumsum(counts[blocks]))
    corners = np.add.reduceat(xyz, starts[:-1]) / counts[blocks, None] // _BLOCK_PIXELS * _BLOCK_PIXELS
    xyz -= np.repeat(corners, counts[blocks], axis=0)
    return {"xyz": xyz.astype(np.float16), "rgb": rgb[rows], "starts": starts}
