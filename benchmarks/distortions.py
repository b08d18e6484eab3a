"""Distortions that no rating study shows, each at a mild, a medium and a severe level.

Lengths are in voxels of a cloud that is about 1000 long.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from pcqa import PointCloud
from pcqa.core.colour import LUMA_WEIGHTS, round_to_uint8
from pcqa.degrade.fields import generate_smooth_noise, generate_smooth_shifts
from pcqa.degrade.steps import degrade

type Ladder = tuple[Callable[[PointCloud, float], PointCloud], tuple[float, float, float]]


def create_rng() -> np.random.Generator:
    return np.random.default_rng(1)


def label_blocks(cloud: PointCloud, size: float, offset: float = 0) -> np.ndarray:
    """Number each point's cubic block from 0."""
    cells = ((cloud.xyz - cloud.xyz.min(axis=0)) / size + offset).astype(np.int64)
    return np.unique(cells @ [1 << 40, 1 << 20, 1], return_inverse=True)[1]


def average_locally(cloud: PointCloud, values: np.ndarray, size: float) -> np.ndarray:
    """Average `values` (n, 3) in the blocks of four staggered grids."""
    total = np.zeros(values.shape)
    for offset in 0, 0.25, 0.5, 0.75:
        blocks = label_blocks(cloud, size, offset)
        total += np.column_stack([np.bincount(blocks, column) / np.bincount(blocks) for column in values.T])[blocks]
    return total / 4


def draw_per_block(cloud: PointCloud, size: float) -> np.ndarray:
    """Return three uniform numbers for each point, equal within a block."""
    blocks = label_blocks(cloud, size)
    return create_rng().random((blocks.max() + 1, 3))[blocks]


def replace_colours(cloud: PointCloud, rgb: np.ndarray) -> PointCloud:
    return PointCloud(cloud.xyz, round_to_uint8(rgb))


def shuffle_colours(cloud: PointCloud, size: float) -> PointCloud:
    blocks, rgb = label_blocks(cloud, size), cloud.rgb.copy()
    rgb[np.argsort(blocks)] = cloud.rgb[np.lexsort([create_rng().random(len(cloud)), blocks])]
    return PointCloud(cloud.xyz, rgb)


def add_impulses(cloud: PointCloud, fraction: float) -> PointCloud:
    draws = create_rng().random((len(cloud), 2))
    return replace_colours(cloud, np.where(draws[:, :1] < fraction, 255 * draws[:, 1:].round(), cloud.rgb))


def twist_cloud(cloud: PointCloud, degrees: float) -> PointCloud:
    centre = cloud.xyz.mean(axis=0)
    angles = np.radians(degrees) * (cloud.xyz[:, 1:2] - centre[1]) / 1000
    return PointCloud(Rotation.from_rotvec(angles * [0, 1, 0]).apply(cloud.xyz - centre) + centre, cloud.rgb)


def create_step_ladder(template: str, levels: tuple[float, float, float]) -> Ladder:
    return lambda cloud, level: degrade(cloud, [template.format(level)]), levels


DEVELOPMENT_LADDERS: dict[str, Ladder] = {
    "blur": (lambda c, size: replace_colours(c, average_locally(c, c.rgb, size)), (6, 16, 40)),
    "banding": (lambda c, step: replace_colours(c, c.rgb // step * step + step / 2), (16, 32, 64)),
    "tint": (lambda c, shift: replace_colours(c, c.rgb + np.array([shift, 0, -shift])), (6, 15, 40)),
    "desaturation": (
        lambda c, x: replace_colours(c, c.rgb * (1 - x) + x * (c.rgb @ LUMA_WEIGHTS)[:, None]),
        (0.3, 0.6, 1),
    ),
    "colour shuffle": (shuffle_colours, (4, 12, 40)),
    "smoothing": (lambda c, size: PointCloud(average_locally(c, c.xyz, size), c.rgb), (8, 16, 40)),
    "block shifts": (lambda c, x: PointCloud(c.xyz + x * (2 * draw_per_block(c, 64) - 1), c.rgb), (2, 6, 16)),
    "missing blocks": (lambda c, fraction: c[draw_per_block(c, 64)[:, 0] >= fraction], (0.05, 0.15, 0.4)),
    "warp": (lambda c, x: PointCloud(c.xyz + x * generate_smooth_shifts(c.xyz, 60, create_rng()), c.rgb), (1, 4, 12)),
    "ghost": create_step_ladder("ghost={},20", (0.05, 0.2, 0.6)),
    "outliers": create_step_ladder("outliers={}", (0.002, 0.02, 0.1)),
}
"""Distortions like these were scored while `fusion` was designed."""

HELD_OUT_LADDERS: dict[str, Ladder] = {
    "hue rotation": (
        lambda c, angle: replace_colours(
            c, Rotation.from_rotvec([angle / 3**0.5] * 3, degrees=True).apply(c.rgb * 1.0)
        ),
        (20, 60, 150),
    ),
    "darkening": (lambda c, gain: replace_colours(c, c.rgb * gain), (0.9, 0.7, 0.4)),
    "salt and pepper": (add_impulses, (0.01, 0.05, 0.2)),
    "stripes": (lambda c, x: replace_colours(c, c.rgb + x * np.sign(np.sin(c.xyz[:, 1:2] / 8))), (5, 15, 40)),
    "stains": (
        lambda c, x: replace_colours(c, c.rgb + x * generate_smooth_noise(c.xyz, 80, create_rng())[:, None]),
        (5, 15, 40),
    ),
    "black blocks": (lambda c, x: replace_colours(c, c.rgb * (draw_per_block(c, 48)[:, :1] >= x)), (0.02, 0.1, 0.3)),
    "missing slices": (lambda c, fraction: c[c.xyz[:, 1] % 60 >= 60 * fraction], (0.1, 0.25, 0.5)),
    "terracing": (lambda c, step: PointCloud(c.xyz - c.xyz % step * [0, 1, 0] + [0, step / 2, 0], c.rgb), (3, 8, 24)),
    "stretch": (lambda c, x: PointCloud(c.xyz + (c.xyz - c.xyz.mean(axis=0)) * [x, 0, 0], c.rgb), (0.01, 0.05, 0.2)),
    "twist": (twist_cloud, (2, 10, 40)),
}
"""No choice in the design of `fusion` rests on these."""
