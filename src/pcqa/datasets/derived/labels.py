"""The loss that each step of a recipe causes, interpolated from the studies' ratings of that distortion alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcqa.core.causes import PRISTINE_SCORE, combine_losses, compute_outlier_severity
from pcqa.degrade.steps import parse_step

# Each curve is (distortion levels, ratings on WPC's scale). Points that no study rated are inter- or extrapolated.
# Ratings saturate at the minimum of the scale at a spacing of 8. The curve stays above it and decreases slowly, so
# that further distortion still lowers the score of a sparse cloud.
_SPACING = (1, 1.33, 2, 2.9, 4, 8, 16, 40), (PRISTINE_SCORE, 83, 73.5, 42, 20, 13, 10.5, 8)
_GEOMETRY_SIGMA = (0.15, 0.5, 1, 2, 4, 7, 12, 24), (PRISTINE_SCORE, 84, 73, 56, 36, 18, 8.7, 4)
_COLOUR_SIGMA = (3, 8, 16, 32, 64), (PRISTINE_SCORE, 85.7, 68.2, 45.5, 27)
_SPECKLE_SIGMA = (1.8, 9.5, 14.6, 20.4, 26.8, 33.8), (89.4, 72.7, 66.6, 64.3, 58.2, 51.9)
_RAHT_STEP = (8, 32, 64, 128, 256, 512, 1024), (PRISTINE_SCORE, 88.5, 85.3, 74.2, 49.2, 28.4, 16)
_TRISOUP_NODE = (2, 4, 16, 64), (PRISTINE_SCORE, 90, 75.5, 46.5)
_VPCC_GEOMETRY_QP = (20, 26, 32, 38, 44, 50), (PRISTINE_SCORE, 87.5, 84.5, 78, 60.5, 38.7)
_VPCC_COLOUR_QP = (20, 26, 32, 38, 44, 50), (PRISTINE_SCORE, 88, 86.5, 80.5, 66, 44)

_RANDOM_SPACING_FACTOR = 1.45
"""Keeping a random fraction p of the points is rated like a regular spacing of this factor / sqrt(p)."""
_RELATIVE_BOX_SIDE = 0.65
"""The RMS side of a standing person's bounding box, relative to the longest."""


@dataclass(frozen=True)
class Labels:
    losses: tuple[float, ...]
    """The log-loss of each cause. In a derived label that of holes and outliers is 0, since no study rated them."""
    defect: float = 0
    """The severity of holes, ghost surfaces and outliers. It is used only to rank clouds."""


def compute_labels(steps: Sequence[str], mos: float = math.nan, aligned_fraction: float = 0) -> Labels:
    """Return a recipe's loss by cause, scaled so that the losses combine to `mos` if the condition was rated.

    `aligned_fraction` is the part of the reference's surface that stays planar when snapped to a lattice.
    """
    spacing, sigma, surface_loss, colour_noise, compression, defect = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for name, parameters in map(parse_step, steps):
        match name.removeprefix("tmc3-"), parameters:
            case "keep", [fraction]:
                spacing *= (1 + (_RANDOM_SPACING_FACTOR - 1) * min(1, (1 - fraction) / 0.4)) / math.sqrt(fraction)
            case "prune", [fraction]:
                spacing /= math.sqrt(fraction)
            case "box-noise", [amount]:
                sigma = math.hypot(sigma, _RELATIVE_BOX_SIDE * amount)
            case "merge", [voxel_size]:
                spacing = max(spacing, voxel_size)
            case "scan", [voxel_size, view_count]:
                spacing = max(spacing, voxel_size * (1.2 + 0.1 * view_count))
            case "snap", [voxel_size]:
                spacing = max(spacing, voxel_size)
                sigma = math.hypot(sigma, _compute_snap_sigma(voxel_size) * (1 - aligned_fraction))
            case "octree", [scale, qp]:
                spacing = max(spacing, 1 / scale)
                sigma = math.hypot(sigma, _compute_snap_sigma(1 / scale) * (1 - aligned_fraction))
                compression = _compute_raht_loss(qp, spacing) if qp else 0
            case "geometry-noise", [noise_sigma, _]:
                sigma = math.hypot(sigma, noise_sigma)
            case "colour-noise", [noise_sigma, _]:
                colour_noise = _interpolate_loss(noise_sigma, _COLOUR_SIGMA)
            case "speckle" | "channel-speckle", [fraction, amplitude]:
                colour_noise = _interpolate_loss(amplitude * math.sqrt(fraction / 3), _SPECKLE_SIGMA)
            case "raht", [qp, voxel_size]:
                compression = _compute_raht_loss(qp, max(voxel_size, spacing))
            case "trisoup", [node_log2, *rest]:
                surface_loss = _interpolate_loss(2**node_log2, _TRISOUP_NODE)
                compression = _compute_raht_loss(rest[0], 1) if name.startswith("tmc3") else 0
            case "vpcc", [geometry_qp, colour_qp]:
                surface_loss = _interpolate_loss(geometry_qp, _VPCC_GEOMETRY_QP)
                compression = _interpolate_loss(colour_qp, _VPCC_COLOUR_QP)
            case "holes", [fraction, _]:
                defect += 5.5 * math.sqrt(fraction)
            case "ghost", [fraction, offset, density]:
                defect += 3.5 * fraction**0.65 * (offset / 12) ** 0.35 * density**0.3
            case "outliers", [fraction, _]:
                defect += compute_outlier_severity(fraction)
            case "rotate", _:
                aligned_fraction = 0
            case "no-colour", _:
                colour_noise = compression = 0
    geometry = max(surface_loss, _interpolate_loss(sigma, _GEOMETRY_SIGMA))
    losses = np.array([_interpolate_loss(spacing, _SPACING), geometry, colour_noise, compression, 0])
    if mos < PRISTINE_SCORE and combine_losses(losses) > 1e-3:
        sparsity_loss, other_loss = losses[0], combine_losses(losses) - losses[0]
        target_loss = math.log(PRISTINE_SCORE / mos)
        if mos > _SPACING[1][-3] + 1:
            losses *= target_loss / combine_losses(losses)
        elif other_loss > 1e-3:  # near the scale's minimum, the sparsity loss keeps its interpolated value
            losses[1:] *= max(target_loss - sparsity_loss, other_loss / 2) / other_loss
    return Labels(tuple(losses.round(4).tolist()), round(defect, 3))


def _interpolate_loss(level: float, curve: tuple[Sequence[float], Sequence[float]]) -> float:
    return float(np.interp(math.log(level + 1e-9), np.log(curve[0]), np.log(PRISTINE_SCORE / np.array(curve[1]))))


def _compute_raht_loss(qp: float, spacing: float) -> float:
    # Each coefficient covers fewer points in a sparse cloud, so the same quantisation step gives a larger error.
    return _interpolate_loss(2 ** ((qp - 4) / 6) * spacing, _RAHT_STEP)


def _compute_snap_sigma(voxel_size: float) -> float:
    """Return the geometry error of snapping to a lattice, in excess of that of the studies' own voxel grid."""
    # Voxels of size 2 were rated highly with or without snapping: the error is within a pixel's footprint.
    return math.sqrt(max(voxel_size**2 - 4, 0) / 12)
