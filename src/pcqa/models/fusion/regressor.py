"""From mean PointPCA+ features to quality from 0 to 1: a monotonic baseline, and a bounded correction of it."""

from typing import NamedTuple

import numpy as np

from pcqa.models.fusion.pointpca import COLOUR_COLUMNS

BASELINE_COLOUR_TERMS = 3
"""The first terms of `compute_baseline_terms` measure colour."""

_SIMILARITY_NUMBERS = 1, 2, 3, 4, 10, 12, 25, 26, 27, 31, 32, 33, 34, 35, 36, 37
_DIFFERENCE_NUMBERS = 7, 8, 9, *range(13, 25), 40
_TOP_MARGIN, _BOTTOM_MARGIN = 0.02, 0.03
_MAX_RECOVERED_LOSS, _MAX_REMOVED_QUALITY = 0.75, 0.9
FADE_NOVELTY = 3
"""At this novelty the correction is halved."""
_ARRAY_FIELDS = "rating_range", "penalty_weights", "invisibility_weight"


def compute_baseline_terms(features: np.ndarray) -> np.ndarray:
    """Return nine non-negative errors, all 0 for an identical cloud. Those of absent colour are 0."""
    f = dict(enumerate(features.T, 1))
    colour = 1 - f[1], 1 - (f[2] + f[3]) / 2, 1 - f[4]
    geometry = 1 - f[25], 1 - f[27], f[18] - f[21], f[16], f[22], f[24]
    return np.fmax(np.column_stack([*colour, *geometry]), 0)


def compute_correction_terms(features: np.ndarray) -> np.ndarray:
    """Return the correction's non-negative inputs.

    The chroma variance ratios (5, 6 and 11) are left out: invisible dithering restores them after a codec.
    """
    f = dict(enumerate(features.T, 1))
    terms = [1 - f[number] for number in _SIMILARITY_NUMBERS] + [f[number] for number in _DIFFERENCE_NUMBERS]
    return np.fmax(np.column_stack([*terms, f[18] - f[21], f[21] - f[18]]), 0)


def find_coloured_rows(features: np.ndarray) -> np.ndarray:
    return np.isfinite(features[:, COLOUR_COLUMNS.start])


class Baseline(NamedTuple):
    """A weighted sum of compressed errors, and the mean of the target studies' curves from it to quality.

    The weights are positive and the curves fall, so quality falls with every error, at any magnitude.
    """

    scales: np.ndarray
    weights: np.ndarray
    curves: np.ndarray
    """(studies, 3): each curve's top, midpoint and exponent."""

    @property
    def top(self) -> float:
        """The quality of an identical cloud."""
        return float(self.curves[:, 0].mean())

    def predict_quality(self, features: np.ndarray) -> np.ndarray:
        distortion = np.log1p(compute_baseline_terms(features) / self.scales) @ self.weights
        return apply_curves(distortion[:, None], self.curves).mean(axis=1)


def apply_curves(distortion: np.ndarray, curves: np.ndarray) -> np.ndarray:
    top, midpoint, exponent = curves.T
    return top / (1 + (distortion / midpoint) ** exponent)


class Correction(NamedTuple):
    """Kernel regression of the baseline's residuals, which captures masking and interactions between errors."""

    scales: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    centres: np.ndarray
    coefficients: np.ndarray
    length_scale: np.ndarray
    whitening: np.ndarray
    """In the space that it maps to, 95% of the training rows lie within 1 of a centre."""

    def embed_features(self, features: np.ndarray) -> np.ndarray:
        return (np.log1p(compute_correction_terms(features) / self.scales) - self.mean) / self.deviation

    def compute_novelty(self, features: np.ndarray) -> np.ndarray:
        """Return the whitened distance to the nearest centre."""
        return compute_distances(self.embed_features(features) @ self.whitening, self.centres @ self.whitening).min(1)

    def correct_quality(self, features: np.ndarray, quality: np.ndarray, top: float) -> np.ndarray:
        """Correct the baseline's `quality`. The result lies between 0 and `top`, and near `quality` if novel."""
        similarity = compute_kernel(self.embed_features(features), self.centres, self.length_scale.item())
        change = compute_window(quality, top) * (similarity @ self.coefficients)
        change /= 1 + (self.compute_novelty(features) / FADE_NOVELTY) ** 4
        limit = np.where(change > 0, _MAX_RECOVERED_LOSS * (top - quality), _MAX_REMOVED_QUALITY * quality) + 1e-12
        return quality + limit * np.tanh(change / limit)


def compute_window(quality: np.ndarray, top: float) -> np.ndarray:
    """Return the correction's weight, which is 0 at both ends of the scale."""
    loss = np.maximum(top - quality, 0)
    return np.sqrt(loss / (loss + _TOP_MARGIN)) * quality / (quality + _BOTTOM_MARGIN)


def compute_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return all pairwise Euclidean distances. Importing SciPy's `cdist` would take longer than scoring."""
    return np.sqrt(np.maximum((left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T, 0))


def compute_kernel(left: np.ndarray, right: np.ndarray, length_scale: float) -> np.ndarray:
    """Return the Matérn 3/2 kernel, with `length_scale` relative to the RMS difference per column."""
    scaled = compute_distances(left, right) * (np.sqrt(3 / left.shape[1]) / length_scale)
    return (1 + scaled) * np.exp(-scaled)


class Regressor(NamedTuple):
    rating_range: np.ndarray
    """The ratings that the qualities 0 and 1 stand for."""
    penalty_weights: np.ndarray
    invisibility_weight: np.ndarray
    """These two scale the rules of `penalties`, from 0 to 1."""
    geometry: Baseline
    """For pairs without colour."""
    colour: Baseline | None = None
    correction: Correction | None = None
    """Both are None if no training pair had colour."""

    @property
    def top(self) -> float:
        return self.geometry.top

    def predict_quality(self, features: np.ndarray) -> np.ndarray:
        quality = self.geometry.predict_quality(features)
        if self.colour and self.correction:
            rows = find_coloured_rows(features)
            baseline = self.colour.predict_quality(features[rows])
            quality[rows] = self.correction.correct_quality(features[rows], baseline, self.top)
        return quality

    def to_ratings(self, quality: np.ndarray) -> np.ndarray:
        low, high = self.rating_range
        return low + (high - low) * quality

    def to_tensors(self) -> dict[str, np.ndarray]:
        tensors = {name: getattr(self, name) for name in _ARRAY_FIELDS}
        for name, part in ("geometry", self.geometry), ("colour", self.colour), ("correction", self.correction):
            if part:
                tensors |= {f"{name}.{field}": value for field, value in part._asdict().items()}
        return tensors

    @classmethod
    def from_tensors(cls, tensors: dict[str, np.ndarray]) -> Regressor:
        def read_part[T: (Baseline, Correction)](name: str, part: type[T]) -> T:
            return part(*(tensors[f"{name}.{field}"] for field in part._fields))

        rating_range, penalty_weights, invisibility_weight = (tensors[name] for name in _ARRAY_FIELDS)
        regressor = cls(rating_range, penalty_weights, invisibility_weight, read_part("geometry", Baseline))
        if "colour.weights" not in tensors:
            return regressor
        return regressor._replace(colour=read_part("colour", Baseline), correction=read_part("correction", Correction))
