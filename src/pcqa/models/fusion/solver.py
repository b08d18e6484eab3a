"""Fitting the regressor to the ratings of one or more studies. It is deterministic and needs no PyTorch."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from pcqa.models.config import TrainingConfig
from pcqa.models.fusion.augmentation import create_perturbed_rows
from pcqa.models.fusion.comparison import Measurements
from pcqa.models.fusion.penalties import NOTICEABLE_ODDS, PENALTY_COUNT, compute_penalty_odds, convert_to_odds
from pcqa.models.fusion.regressor import (
    BASELINE_COLOUR_TERMS,
    Baseline,
    Correction,
    Regressor,
    apply_curves,
    compute_baseline_terms,
    compute_correction_terms,
    compute_distances,
    compute_kernel,
    compute_window,
    find_coloured_rows,
)
from pcqa.models.split import DatasetSplit

_GEOMETRY_EXPECTILE = 0.8
"""A coloured pair's rating is a lower bound on that of its geometry, so the geometry fit follows the upper ratings."""
_PRIOR_TOP = 0.94
_WEIGHT_PENALTY, _CURVE_PENALTIES = 0.03, np.array([3, 0.01, 0.1])
_STUDY_BALANCE = 0.3
"""A study's total weight in the baseline's fit is its row count to this power."""
_CENTRE_COUNT, _LENGTH_SCALE, _RIDGE = 768, 1.5, 0.04
_STUDY_ITERATIONS = 4


@dataclass(frozen=True)
class RatedFeatures:
    """One row for each rated pair."""

    features: np.ndarray
    quality: np.ndarray
    """The rating, with the study's scale mapped to 0 to 1."""
    studies: np.ndarray
    is_target: np.ndarray
    """Whether the row's study defines the model's scale. The others contribute through curves of their own."""

    def select_rows(self, rows: np.ndarray) -> Self:
        return type(self)(self.features[rows], self.quality[rows], self.studies[rows], self.is_target[rows])

    def encode_studies(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's study as a one-hot matrix, and which of its columns are target studies."""
        _, first_rows, indices = np.unique(self.studies, return_index=True, return_inverse=True)
        return np.eye(len(first_rows))[indices], self.is_target[first_rows]


def fit_tensors(train: DatasetSplit, _config: TrainingConfig) -> dict[str, np.ndarray]:
    """Fit to a user's ratings, as one study. The ratings overrule the rules of `penalties` where they disagree."""
    measurements = Measurements(*(np.concatenate([x[name] for x in train.inputs]) for name in Measurements._fields))
    ratings = np.array([label.mos for label in train.labels])
    quality = (ratings - ratings.min()) / np.ptp(ratings)
    rated = RatedFeatures(measurements.features, quality, np.zeros(len(ratings)), np.ones(len(ratings), bool))
    regressor = fit_regressor(rated, (ratings.min(), ratings.max()))

    rated_odds = convert_to_odds(np.maximum(1 - quality / regressor.top, 0))
    weights = np.ones(PENALTY_COUNT)
    for index, odds in enumerate(compute_penalty_odds(measurements)):
        if (rows := odds > NOTICEABLE_ODDS).any():
            weights[index] = min(np.quantile(rated_odds[rows] / odds[rows], 0.25), 1)
    return regressor._replace(penalty_weights=weights, invisibility_weight=np.zeros(1)).to_tensors()


def fit_regressor(rated: RatedFeatures, rating_range: tuple[float, float]) -> Regressor:
    is_coloured = find_coloured_rows(rated.features)
    geometry = _fit_baseline(rated, BASELINE_COLOUR_TERMS, np.where(is_coloured, _GEOMETRY_EXPECTILE, 0.5))
    regressor = Regressor(np.array(rating_range, float), np.ones(PENALTY_COUNT), np.ones(1), geometry)
    if is_coloured.sum() < 2:
        return regressor
    coloured = rated.select_rows(is_coloured)
    colour = _fit_baseline(coloured, 0, np.full(is_coloured.sum(), 0.5))
    geometry.curves[:, 0] *= colour.top / geometry.top  # an identical cloud scores the same without colour
    return regressor._replace(colour=colour, correction=_fit_correction(_add_perturbed_rows(coloured), colour))


def _add_perturbed_rows(rated: RatedFeatures) -> RatedFeatures:
    perturbed, source_rows = create_perturbed_rows(rated.features)
    extended = rated.select_rows(np.concatenate([np.arange(len(rated.quality)), source_rows]))
    return replace(extended, features=np.concatenate([rated.features, perturbed]))


def _compute_scales(terms: np.ndarray, divisor: float) -> np.ndarray:
    """Return the value of each term above which its logarithmic compression sets in."""
    # A term that is 0 in most rows, as the geometry errors of a colour study are, takes its scale from the others.
    return (np.maximum(np.percentile(terms, 75, axis=0), terms.mean(axis=0) / 2) + 1e-4) / divisor


def _fit_baseline(rated: RatedFeatures, first_term: int, expectiles: np.ndarray) -> Baseline:
    """Fit the weights of the terms from `first_term` on, and a curve for each study."""
    terms = compute_baseline_terms(rated.features)
    scales = _compute_scales(terms, 2)
    compressed = np.log1p(terms / scales)
    prior_weights = (np.arange(len(scales)) >= first_term) / np.maximum(compressed.mean(axis=0), 0.2)
    prior_weights /= len(scales) - first_term
    one_hot, is_target = rated.encode_studies()
    row_weights = one_hot @ one_hot.sum(axis=0) ** (_STUDY_BALANCE - 1)
    row_weights *= 100 / row_weights.sum()
    penalties = np.sqrt([*[_WEIGHT_PENALTY] * len(scales), *np.tile(_CURVE_PENALTIES, len(is_target)), 1e-3])

    def unpack_parameters(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        top, midpoint, exponent = parameters[len(scales) : -1].reshape(-1, 3).T
        curves = np.column_stack([_PRIOR_TOP + top, np.exp(midpoint), np.exp(1 + parameters[-1] + exponent)])
        return prior_weights * np.exp(parameters[: len(scales)]), curves

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        weights, curves = unpack_parameters(parameters)
        errors = apply_curves(compressed @ weights, one_hot @ curves) - rated.quality
        asymmetry = 2 * np.where(errors < 0, expectiles, 1 - expectiles)
        return np.concatenate([np.sqrt(row_weights * asymmetry) * errors, penalties * parameters])

    weights, curves = unpack_parameters(least_squares(compute_residuals, np.zeros(len(penalties))).x)
    return Baseline(scales, weights, curves[is_target])


def _fit_correction(rated: RatedFeatures, baseline: Baseline) -> Correction:
    terms = compute_correction_terms(rated.features)
    scales = _compute_scales(terms, 10)
    compressed = np.log1p(terms / scales)
    mean, deviation = compressed.mean(axis=0), np.maximum(compressed.std(axis=0), 0.1)
    embedded = (compressed - mean) / deviation
    centres = _select_centres(embedded)

    # Nyström features, for which ridge regression approximates a Gaussian process.
    eigenvalues, eigenvectors = np.linalg.eigh(compute_kernel(centres, centres, _LENGTH_SCALE))
    projection = eigenvectors / np.sqrt(np.maximum(eigenvalues, 1e-9))
    quality = baseline.predict_quality(rated.features)
    basis = (
        compute_kernel(embedded, centres, _LENGTH_SCALE) @ projection * compute_window(quality, baseline.top)[:, None]
    )
    coefficients = projection @ _solve_with_study_effects(rated, basis, quality, baseline.top)

    covariance = np.cov(embedded.T) + 0.02 * np.eye(len(scales))
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    # With no more rows than centres every row is a centre, and the next nearest gives the typical distance.
    distances = np.sort(compute_distances(embedded @ whitening, centres @ whitening))[
        :, int(len(centres) == len(embedded))
    ]
    whitening /= max(np.percentile(distances, 95), 1)
    return Correction(scales, mean, deviation, centres, coefficients, np.array([_LENGTH_SCALE]), whitening)


def _solve_with_study_effects(rated: RatedFeatures, basis: np.ndarray, quality: np.ndarray, top: float) -> np.ndarray:
    """Regress the residuals on `basis`, while each study bends the scale. The target studies' bends average 0.

    The bend is a function of the corrected quality, so the two are fitted in turns.
    """
    one_hot, is_target = rated.encode_studies()
    contrasts = one_hot - np.outer(rated.is_target, is_target) / is_target.sum()
    bend = np.ones(len(quality))
    for _ in range(_STUDY_ITERATIONS):
        design = np.column_stack([basis, contrasts * bend[:, None]])
        normal_matrix = design.T @ design + _RIDGE * np.eye(design.shape[1])
        coefficients = np.linalg.solve(normal_matrix, design.T @ (rated.quality - quality))[: basis.shape[1]]
        position = np.clip((quality + basis @ coefficients) / top, 0, 1)
        bend = 4 * position * (1 - position)
    return coefficients


def _select_centres(points: np.ndarray) -> np.ndarray:
    """Cover `points` by farthest-point sampling, then refine by three steps of k-means."""
    if len(points) <= _CENTRE_COUNT:
        return points
    indices = [np.linalg.norm(points, axis=1).argmin()]
    distances = np.full(len(points), np.inf)
    while len(indices) < _CENTRE_COUNT:
        distances = np.minimum(distances, np.linalg.norm(points - points[indices[-1]], axis=1))
        indices.append(distances.argmax())
    centres = points[indices]
    for _ in range(3):
        labels = compute_distances(points, centres).argmin(axis=1)
        for label in np.unique(labels):
            centres[label] = points[labels == label].mean(axis=0)
    return centres
