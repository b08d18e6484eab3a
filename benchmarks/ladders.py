"""Ladders: one capture defect at increasing levels, on a cloud whose longest side is about 1000.

`IN_DISTRIBUTION` uses the steps that the models were trained on, and `OUT_OF_DISTRIBUTION` independent code.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from pcqa import PointCloud
from pcqa.degrade.capture import append_copies
from pcqa.degrade.steps import degrade

type Ladder = Callable[[PointCloud], Iterator[PointCloud]]
_OBLIQUE_DIRECTION = np.array([0.6, 0.48, 0.64])


def make_step_ladder(step_name: str, *fractions: float) -> Ladder:
    return lambda cloud: (degrade(cloud, [f"{step_name}={fraction}"], seed=1) for fraction in fractions)


def make_round_hole_ladder(*counts_and_radii: tuple[int, float]) -> Ladder:
    def iter_levels(cloud: PointCloud) -> Iterator[PointCloud]:
        centres = cloud.xyz[np.random.default_rng(0).permutation(len(cloud))[:100]]
        for count, radius in counts_and_radii:
            is_kept = np.ones(len(cloud), bool)
            for centre in centres[:count]:
                candidates = np.flatnonzero(np.abs(cloud.xyz[:, 0] - centre[0]) < radius)
                is_kept[candidates[np.linalg.norm(cloud.xyz[candidates] - centre, axis=1) < radius]] = False
            yield cloud[is_kept]

    return iter_levels


def iter_ghost_densities(cloud: PointCloud) -> Iterator[PointCloud]:
    order = np.random.default_rng(0).permutation(len(cloud))
    for fraction in 0.05, 0.25, 1:
        rows = order[: round(fraction * len(cloud))]
        yield append_copies(cloud, rows, cloud.xyz[rows] + 15 * _OBLIQUE_DIRECTION)


def iter_ghost_offsets(cloud: PointCloud) -> Iterator[PointCloud]:
    for offset in 5, 15, 45:
        yield append_copies(cloud, np.arange(len(cloud)), cloud.xyz + np.array([offset, 0, 0]))


def iter_ghost_rotations(cloud: PointCloud) -> Iterator[PointCloud]:
    centre = cloud.xyz.mean(axis=0)
    for degrees in 0.7, 2, 6:
        rotation = Rotation.from_rotvec(degrees * _OBLIQUE_DIRECTION, degrees=True)
        yield append_copies(cloud, np.arange(len(cloud)), rotation.apply(cloud.xyz - centre) + centre)


def iter_near_surface_outliers(cloud: PointCloud) -> Iterator[PointCloud]:
    rng = np.random.default_rng(0)
    for fraction in 0.002, 0.02, 0.2:
        rows = rng.integers(len(cloud), size=round(fraction * len(cloud)))
        yield append_copies(cloud, rows, cloud.xyz[rows] + rng.laplace(0, 10, (len(rows), 3)))


IN_DISTRIBUTION = {
    "holes": make_step_ladder("holes", 0.03, 0.1, 0.3),
    "ghost surfaces": make_step_ladder("ghost", 0.1, 0.4, 1),
    "outliers": make_step_ladder("outliers", 0.001, 0.01, 0.1),
}
OUT_OF_DISTRIBUTION = {
    "round hole count": make_round_hole_ladder((6, 25), (25, 25), (100, 25)),
    "round hole radius": make_round_hole_ladder((20, 15), (20, 35), (20, 70)),
    "ghost density": iter_ghost_densities,
    "ghost offset": iter_ghost_offsets,
    "ghost rotation": iter_ghost_rotations,
    "outliers near the surface": iter_near_surface_outliers,
}
