"""Laser scanners: the ray patterns of spinning, terrestrial and aerial LiDAR, and their range errors."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pcqa.core.errors import PcqaError
from pcqa.degrade.sensors.scan import Scan, Status, concatenate_scans
from pcqa.degrade.sensors.scene import Scene

_MIN_ECHO_SEPARATION = 4
"""In footprints. Closer echoes merge into one return."""


def create_polar_rays(azimuths: np.ndarray, elevations: np.ndarray) -> np.ndarray:
    """Return the unit directions of a spinning or terrestrial scanner, for each pair of angles. Z is up."""
    azimuth, elevation = (angles.ravel() for angles in np.meshgrid(azimuths, elevations))
    return np.column_stack(
        [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    )


def create_swath(rng: Generator, point_count: int, line_ratio: float) -> np.ndarray:
    """Return the ground positions (n, 2) of an aerial scanner's pulses, from -1 to 1.

    The mirror is a polygon, which draws parallel lines, or oscillates, which draws a zigzag. Adjacent lines are
    `line_ratio` times as far apart as adjacent pulses.
    """
    line_count = np.sqrt(point_count / line_ratio)
    phases = np.arange(point_count) * (line_count / point_count)
    along = phases + rng.uniform(0, 1.5) * np.sin(phases / rng.uniform(2, 8))  # the aircraft pitches
    across = 2 * (phases % 1) - 1 if rng.random() < 0.5 else 2 * np.abs(phases % 2 - 1) - 1
    return np.column_stack([2 * along / line_count - 1, across])


def simulate_lidar(
    scene: Scene,
    origin: np.ndarray,
    directions: np.ndarray,
    rng: Generator,
    *,
    noise: float = 0,
    divergence: float = 0,
    mixed: float = 0,
) -> Scan:
    """Return the echoes of rays from `origin`.

    Args:
        noise: The deviation of the range, in the scene's units.
        divergence: The beam's angle in radians. If it is positive, a beam that straddles an edge returns twice.
        mixed: The fraction of those beams that return one point between the two surfaces instead.
    """
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    scan, rays = scene.cast_rays(origin, directions)
    if not len(rays):
        raise PcqaError("has no points in the scanner's view")
    if divergence:
        second, rows = scene.cast_rays(origin, directions[rays] + rng.normal(0, divergence, (len(rays), 3)))
        steps = second.xyz - scan.xyz[rows]
        footprints = divergence * np.linalg.norm(second.xyz - origin, axis=1)
        is_separate = np.linalg.norm(steps, axis=1) > _MIN_ECHO_SEPARATION * footprints
        second, steps = second.select_rows(is_separate), steps[is_separate]
        is_mixed = rng.random(len(second)) < mixed
        second = replace(second, xyz=second.xyz - steps * (is_mixed * rng.random(len(second)))[:, None])
        scan = concatenate_scans([scan, second.mark_rows(is_mixed, Status.SPURIOUS)])
    offsets = scan.xyz - origin
    errors = rng.normal(0, noise, len(scan)) / np.linalg.norm(offsets, axis=1)
    return replace(scan, xyz=scan.xyz + offsets * errors[:, None])
