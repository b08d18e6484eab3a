"""What `fusion` measures between a cloud and its reference."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.geometry.normalisation import MIN_POINTS
from pcqa.models.fusion import pointpca
from pcqa.models.fusion.search import query_scattered
from pcqa.models.fusion.surface import Surface, ViewGrid, get_colour_pair

FEATURE_SAMPLE_SIZE = 4096

_MAX_LENGTH = 24
"""Per-point lengths are clipped, so that one distant outlier in the sample cannot dominate a mean."""
_MAX_SPACING = 1.8
"""The largest point spacing of a reference, in length units. Few rated references are sparser."""
_MAX_SPLAT_SIZE = 8
"""The largest point spacing of a rated cloud, in length units."""
_SPURIOUS_RAMP = 3, 12
_CONTRAST_RANGE = 16, 32
_MATCH_COUNT = 4
_CHANNEL_WEIGHTS = np.array([1.0, 2.0, 2.0])


@dataclass(frozen=True)
class PreparedReference:
    """Everything that depends on the reference alone."""

    grid: ViewGrid
    surface: Surface
    length_unit: float
    """In voxels. It exceeds 1 for a reference on a coarser lattice than the view's, or for a sparse one."""
    local_spacing: np.ndarray
    """The distance from each sampled point to its fourth neighbour, in voxels."""
    contrast: float
    """The standard deviation of the colours, limited to `_CONTRAST_RANGE`."""

    @classmethod
    def from_cloud(cls, cloud: PointCloud) -> Self:
        grid = ViewGrid.from_reference(cloud)
        surface = Surface.from_cloud(cloud, grid)
        if len(surface.tree) < MIN_POINTS:
            raise PcqaError(f"the reference has {len(surface.tree)} distinct points; expected at least {MIN_POINTS}")
        distances = np.sqrt(query_scattered(surface.tree, surface.tree.xyz[surface.get_sample_rows()], 5)[1])
        lattice_step = float(np.quantile(distances[:, 1], 0.05))
        length_unit = max(1.0, lattice_step, _estimate_spacing(surface) / _MAX_SPACING)
        variance = 0 if surface.ycbcr is None else surface.ycbcr[surface.sample].var(axis=0) @ _CHANNEL_WEIGHTS
        return cls(grid, surface, length_unit, distances[:, -1], float(np.clip(np.sqrt(variance), *_CONTRAST_RANGE)))


class Matches(NamedTuple):
    """The errors of one cloud's sampled points against the other cloud. Each field has one value per point."""

    unmatched: np.ndarray
    """From 0 to 1: how far the point counts as having no counterpart."""
    squared_distance: np.ndarray
    """To the nearest point, in length units. It is clipped where points start to count as spurious."""
    nearest_colour_error: np.ndarray
    """The squared YCbCr difference from the nearest point, or 0 without colour."""
    best_colour_error: np.ndarray
    """The lowest such difference among the four nearest points, which tolerates resampling, relative to `contrast`."""


class Measurements(NamedTuple):
    """The model's input, with one row for each pair of clouds or each location of a map."""

    features: np.ndarray
    """(n, 40): means of the PointPCA+ features. The colour features are NaN where geometry alone is compared."""
    signals: np.ndarray
    """(n, 4): the mean luma variance and saturation that the distorted cloud lacks, then those of the reference."""
    forward: np.ndarray
    """(n, 4): means of the fields of `Matches`, from the distorted cloud to the reference."""
    backward: np.ndarray
    """(n, 4): the same from the reference to the distorted cloud."""


def measure_pair(distorted: Surface, reference: PreparedReference) -> Measurements:
    """Return one row of measurements for the whole cloud."""
    local = compare_neighbourhoods(distorted, reference, distorted.get_sample_rows(FEATURE_SAMPLE_SIZE))
    return Measurements(*(average_finite(values[None]) for values in (*local, *match_surfaces(distorted, reference))))


def compare_neighbourhoods(
    distorted: Surface, reference: PreparedReference, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `features` and `signals` of `Measurements` at these rows, with lengths in the length unit."""
    neighbourhoods = pointpca.Neighbourhoods.from_rows(distorted, reference.surface, rows)
    features = neighbourhoods.compute_features()
    lengths = features[:, pointpca.LENGTH_COLUMNS]
    np.minimum(lengths / reference.length_unit, _MAX_LENGTH, out=lengths)
    if not _has_comparable_colour(distorted, reference.surface):
        features[:, pointpca.COLOUR_COLUMNS] = np.nan
    remaining, original = neighbourhoods.compute_colour_signals()
    return features, np.column_stack([np.maximum(original - remaining, 0), original])


def match_surfaces(distorted: Surface, reference: PreparedReference) -> tuple[np.ndarray, np.ndarray]:
    """Return the forward and the backward `Matches` of the sampled points, as arrays (n, 4)."""
    unit = reference.length_unit
    distances, *colour_errors = _match_sample(distorted, reference.surface, reference.contrast)
    forward = Matches(compute_spurious_weights(distances / unit), _square_distances(distances / unit), *colour_errors)

    # A viewer enlarges the points of a uniformly sparse cloud, so only gaps wider than its spacing are missing parts.
    spacing = min(_estimate_spacing(distorted), _MAX_SPLAT_SIZE * unit)
    gap = 1.5 * (unit + np.maximum(reference.local_spacing, spacing))
    distances, *colour_errors = _match_sample(reference.surface, distorted, reference.contrast)
    missing = np.clip(distances / gap - 1, 0, 1)
    backward = Matches(missing, _square_distances(distances / unit), *colour_errors)
    return np.column_stack(forward), np.column_stack(backward)


def compute_spurious_weights(distances: np.ndarray) -> np.ndarray:
    """Return from 0 to 1 how far points at these distances from the reference, in length units, are spurious."""
    return np.interp(distances, _SPURIOUS_RAMP, (0, 1))


def average_finite(values: np.ndarray) -> np.ndarray:
    """Average `values` (groups, points, columns) over the points, skipping NaN. All NaN gives NaN."""
    is_finite = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return values.sum(axis=1, where=is_finite) / is_finite.sum(axis=1)


def _square_distances(distances: np.ndarray) -> np.ndarray:
    return np.minimum(distances, _SPURIOUS_RAMP[0]) ** 2


def _match_sample(source: Surface, target: Surface, contrast: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each sampled point's distance to `target`, and its nearest and best colour error."""
    rows = source.get_sample_rows()
    matches, squared = query_scattered(target.tree, source.tree.xyz[rows], _MATCH_COUNT)
    errors = np.zeros(matches.shape)
    if colours := get_colour_pair(source, target):
        errors = (colours[1].take(matches, axis=0) - colours[0][rows, None].astype(float)) ** 2 @ _CHANNEL_WEIGHTS
    return np.sqrt(squared[:, 0]), errors[:, 0], errors.min(axis=1) / contrast**2


def _estimate_spacing(surface: Surface) -> float:
    """Return the side of the median area per point, in voxels."""
    squared = query_scattered(surface.tree, surface.tree.xyz[surface.get_sample_rows(1024)], 17)[1]
    return float(np.sqrt(np.median(squared[:, -1]) * np.pi / squared.shape[1]))


def _has_comparable_colour(distorted: Surface, reference: Surface) -> bool:
    """Return False if either has no colour, or if both are one and the same colour throughout."""
    if not (colours := get_colour_pair(distorted, reference)):
        return False
    sampled = np.concatenate([colours[0][distorted.sample], colours[1][reference.sample]])
    return bool((sampled != sampled[0]).any())
