"""From a cloud to the statistics of its anchors. No axis is special, so the option `up` has no effect."""

import sys
from pathlib import Path

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.models.default.config import DefaultConfig
from pcqa.models.default.local_statistics import describe_anchors
from pcqa.models.default.outliers import SeparatedCloud, get_separated_cloud
from pcqa.models.default.pyramid import build_pyramid, rotate_cloud, select_anchors
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs

_GRID_ROTATIONS = np.load(Path(__file__).with_name("grid_rotations.npy"))
"""16 random orthogonal matrices. They are stored, because NumPy's random streams may change."""


def preprocess_cloud(
    context: MetricContext, config: DefaultConfig, _model: Model | None, max_sorted_points: int = sys.maxsize
) -> ModelInputs:
    """Each grid sorts the cloud again, so `max_sorted_points` gives a large cloud fewer grids."""
    separated = context.distorted.get_or_compute(get_separated_cloud)
    grid_count = min(max(max_sorted_points // len(separated.surface.xyz), 1), config.grids)
    return compute_inputs(separated, config.anchors, grid_count)[0]


def compute_inputs(separated: SeparatedCloud, anchor_count: int, grid_count: int) -> tuple[ModelInputs, np.ndarray]:
    """Return the network's inputs and the anchors' positions.

    The anchors are divided among oblique grids. A grid along the cloud's own axes would line up with a codec's
    blocks, and the score would change when the cloud is rotated.
    """

    def describe_grid(rotation: np.ndarray) -> tuple[np.ndarray, ...]:
        cloud = rotate_cloud(separated.surface, separated.scale * rotation)
        levels = build_pyramid(cloud)
        rows = select_anchors(levels, anchor_count // grid_count)
        return *describe_anchors(cloud, levels, rows), cloud.xyz[rows] @ rotation.T / separated.scale

    shape, colour, xyz = map(np.vstack, zip(*map(describe_grid, _GRID_ROTATIONS[:grid_count]), strict=True))
    coloured = np.array([separated.surface.rgb is not None], np.float32)
    outliers = np.array([separated.outlier_fraction], np.float32)
    return {"shape": shape, "colour": colour, "coloured": coloured, "outliers": outliers}, xyz
