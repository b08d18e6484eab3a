"""Distorting a simulated capture from the bank, and measuring its true error around any point."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import YCBCR_MATRIX, round_to_uint8
from pcqa.datasets.derived.scenes import sample_log_uniform
from pcqa.degrade.bank import BANK
from pcqa.degrade.fields import generate_smooth_noise, sample_rotation
from pcqa.degrade.sensors.scan import Scan, Status, concatenate_scans
from pcqa.degrade.steps import apply_step
from pcqa.geometry.neighbours import KDTree

_KINDS = {kind.name: kind for kind in BANK}
_BANK_NAMES = {
    "geometry_noise": (
        *("gaussian_geometry_noise", "uniform_shifting", "normal_noise", "range_noise"),
        *("correlated_geometry_noise", "depth_terraces", "spikes", "scan_line_shifts"),
    ),
    "outliers": ("box_outliers", "surface_outliers", "flying_pixels", "floating_clusters", "floating_fragments"),
    "holes": ("holes", "holes", "pinholes", "block_loss", "cracks", "random_loss"),
    "colour_noise": ("gaussian_colour_noise", "uniform_colour_noise", "chroma_noise", "channel_speckle"),
}
"""By cause. The bank's other kinds cannot be told from content without a viewing distance."""
FAULTS = (*_BANK_NAMES, "ghosts")
_PITCH_NEIGHBOUR_COUNT = 48
_NOISE_STRIDE, _HOLE_STRIDE = 4, 32
"""Errors are averaged over 64 points of a subsample: within about 9 and 25 pitches."""
_MIN_OUTLIER_PITCHES = 3
_GHOST_PITCHES = 0.7, 2.0
"""The separation at which a second layer starts to show, and that at which it is clear."""
_CHROMA_GAIN = float(np.linalg.norm(YCBCR_MATRIX[1:]))


class GroundTruth:
    """The true surface of a scan. A pitch is the side of the area for each point, where that point lies."""

    def __init__(self, scan: Scan):
        self.scan = scan
        self.surface = KDTree.from_points(scan.true_xyz[np.isin(scan.status, (Status.VALID, Status.MISSING))])

    @cached_property
    def median_pitch(self) -> float:
        return float(np.median(self.compute_pitches(self.surface.xyz[:: len(self.surface) // 200 + 1])))

    def compute_pitches(self, xyz: np.ndarray) -> np.ndarray:
        squared = self.surface.query_points(xyz, _PITCH_NEIGHBOUR_COUNT)[1][:, -1]
        return np.sqrt(np.pi * squared / _PITCH_NEIGHBOUR_COUNT) + 1e-12

    def measure_errors(self, indices: np.ndarray, rng: Generator) -> np.ndarray:
        """Return five columns for these points of the scan, in the order of `native`'s causes.

        They are the RMS error along the normal in pitches, whether the point is an outlier, the missing fraction of
        the surface nearby, the doubled fraction, and the deviation of the colour noise.
        """
        scan, anchors = self.scan, self.scan.select_rows(indices)
        nearest, squared = self.surface.query_points(anchors.xyz, 1)
        is_spurious = anchors.status == Status.SPURIOUS
        centres = np.where(is_spurious[:, None], self.surface.xyz[nearest[:, 0]], anchors.true_xyz)
        pitches = self.compute_pitches(centres)[:, None]

        def select_neighbours(statuses: tuple[Status, ...], stride: int) -> np.ndarray:
            rows = np.flatnonzero(np.isin(scan.status, statuses))
            rows = rng.choice(rows, -(-len(rows) // stride), replace=False)
            tree = KDTree.from_points(scan.true_xyz[rows])
            return rows[tree.order[tree.query_points(centres, 64)[0]]]

        heights = np.abs(np.einsum("ij,ij->i", scan.xyz - scan.true_xyz, scan.normals))
        rows = select_neighbours((Status.VALID,), _NOISE_STRIDE)
        noise = np.sqrt(np.mean((heights[rows] / pitches) ** 2, axis=1))
        chroma = (scan.rgb[rows].astype(np.float32) - scan.true_rgb[rows]) @ YCBCR_MATRIX[1:].T / _CHROMA_GAIN
        is_outlier = is_spurious & (
            np.sqrt(squared[:, 0]) > _MIN_OUTLIER_PITCHES * pitches[:, 0] * np.maximum(noise, 1)
        )
        holes = ghosts = np.zeros(len(indices))
        if (scan.status == Status.MISSING).any():
            rows = select_neighbours((Status.VALID, Status.MISSING), _HOLE_STRIDE)
            holes = ((scan.status[rows] == Status.MISSING) & scan.normals.any(axis=1)[rows]).mean(axis=1)
        if (scan.status == Status.GHOST).any():
            rows = select_neighbours((Status.VALID, Status.GHOST), 1)
            is_ghost = scan.status[rows] == Status.GHOST
            separations = heights[rows] / pitches / np.maximum(1, 1.5 * noise[:, None])
            visibility = (np.interp(separations, _GHOST_PITCHES, (0, 1)) * is_ghost).mean(axis=1)
            ghosts = np.minimum(4 * np.minimum(visibility, 1 - is_ghost.mean(axis=1)), 1)
        colour_noise = np.sqrt((chroma**2).sum(axis=2).mean(axis=1))
        return np.column_stack([noise, is_outlier, holes, ghosts, colour_noise]).astype(np.float32)


def add_fault(scan: Scan, fault: str, rng: Generator) -> Scan:
    """Add a random distortion of one of `FAULTS` to all or part of a scan whose median pitch is 1."""
    if fault == "geometry_noise" and rng.random() < 0.45:
        errors = rng.standard_normal(scan.xyz.shape) * sample_log_uniform(rng, 0.1, 5)
        return replace(scan, xyz=scan.xyz + errors * _sample_region(scan, rng, 0.6)[:, None])
    if fault == "holes" and rng.random() < 0.4:
        return remove_balls(scan, sample_log_uniform(rng, 3, min(45, np.sqrt(len(scan)) / 5)), rng)
    if fault == "ghosts":
        return _add_ghost(scan, rng)
    name = rng.choice(_BANK_NAMES[fault])
    # The mildest outliers are too rare to learn from.
    step = _KINDS[name].create_steps(rng.uniform(0.4 if fault == "outliers" else 0, 0.9), rng)[0]
    if fault == "outliers":
        scan = scan.select_rows(np.argsort(scan.status == Status.MISSING, kind="stable"))
        cloud = scan.to_cloud()
        added = apply_step(cloud, step, int(rng.integers(2**32)))[len(cloud) :]
        assert added.rgb is not None
        spurious = Scan.from_points(added.xyz, added.rgb, np.zeros(added.xyz.shape))
        return concatenate_scans([scan, spurious.mark_rows(np.ones(len(added), bool), Status.SPURIOUS)])
    # The reflectance carries each point's index through a step that removes points.
    cloud = apply_step(PointCloud(scan.xyz, scan.rgb, None, np.arange(len(scan))), step, int(rng.integers(2**32)))
    if fault == "holes":
        assert cloud.reflectance is not None
        return scan.mark_rows(~np.isin(np.arange(len(scan)), cloud.reflectance.astype(np.int64)), Status.MISSING)
    assert cloud.rgb is not None
    region = _sample_region(scan, rng, 0.7)[:, None]
    return replace(scan, xyz=np.where(region, cloud.xyz, scan.xyz), rgb=np.where(region, cloud.rgb, scan.rgb))


def add_camera_colour(scan: Scan, rng: Generator) -> Scan:
    """Add the grain, the colour fringes and the exposure differences that a clean capture has."""
    rgb = scan.rgb + rng.normal(0, sample_log_uniform(rng, 0.5, 12), (len(scan), 1))
    rgb += rng.normal(0, rng.uniform(0, 2.5), rgb.shape)
    if rng.random() < 0.4:
        rgb[:, rng.integers(3)] += rng.uniform(2, 9) * generate_smooth_noise(scan.xyz, rng.uniform(2, 6), rng)
    return replace(scan, rgb=round_to_uint8(rgb), true_rgb=round_to_uint8(rgb))


def _sample_region(scan: Scan, rng: Generator, whole_probability: float) -> np.ndarray:
    """Return the mask of all points, of a half-space, or of a ball."""
    if rng.random() < whole_probability:
        return np.ones(len(scan), bool)
    offsets = scan.true_xyz - scan.true_xyz[rng.integers(len(scan))]
    values = offsets @ sample_rotation(rng)[0] if rng.random() < 0.5 else np.linalg.norm(offsets, axis=1)
    return values < np.quantile(values, rng.uniform(0.15, 0.7))


def remove_balls(scan: Scan, radius: float, rng: Generator) -> Scan:
    """Mark up to about a third of the points as missing, in holes of `radius`."""
    count = int(sample_log_uniform(rng, 0.02, 0.35) * len(scan) / (np.pi * radius**2)) + 1
    squared = KDTree.from_points(rng.choice(scan.xyz, count)).query_points(scan.xyz, 1)[1]
    return scan.mark_rows(squared[:, 0] < radius**2, Status.MISSING)


def _add_ghost(scan: Scan, rng: Generator) -> Scan:
    """Copy a region with a shift, and perhaps a rotation and a lower density."""
    is_kept = rng.random(len(scan)) < rng.choice([1, 1, rng.uniform(0.3, 1)])
    ghost = scan.select_rows(_sample_region(scan, rng, 0.3) & is_kept & (scan.status == Status.VALID))
    if not len(ghost):
        return scan
    offset, direction = sample_log_uniform(rng, 1.5, 30), sample_rotation(rng)[0]
    if rng.random() < 0.5:
        direction = np.linalg.eigh(ghost.normals.T @ ghost.normals)[1][:, 2] * rng.choice([-1, 1])
    shifts = np.broadcast_to(offset * direction, ghost.xyz.shape)
    if rng.random() < 0.3:
        arms = ghost.xyz - ghost.xyz.mean(axis=0)
        shifts = shifts + np.cross(arms, sample_rotation(rng)[0]) * min(offset / np.linalg.norm(arms.std(axis=0)), 0.08)
    ghost = replace(ghost, xyz=ghost.xyz + shifts)
    return concatenate_scans([scan, ghost.mark_rows(np.ones(len(ghost), bool), Status.GHOST)])
