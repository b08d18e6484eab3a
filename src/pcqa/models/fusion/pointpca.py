"""The 40 features of PointPCA+, from the distorted cloud to the reference as in the published tables.

Feature numbers count from 1, as in those tables.
"""

from typing import NamedTuple

import numpy as np

from pcqa.models.fusion.search import query_scattered
from pcqa.models.fusion.surface import Surface, get_colour_pair
from pcqa.runtime.jit import compile_kernel

FEATURE_COUNT = 40
NEIGHBOUR_COUNT = 81
COLOUR_COLUMNS = slice(0, 12)
LENGTH_COLUMNS = slice(12, 24)

_EPSILON = 2.0**-52
_NO_COLOURS = np.zeros((0, 3), np.uint8), np.zeros((0, 3), np.uint8)
# The variables of a pair of neighbourhoods, whose points are paired by distance rank.
_XYZ_A, _XYZ_B, _COLOUR_A, _COLOUR_B = (slice(start, start + 3) for start in range(0, 12, 3))


class Neighbourhoods(NamedTuple):
    """Statistics of the nearest points in both clouds, for each query. Positions are relative to the query."""

    means: np.ndarray
    covariances: np.ndarray
    nearest: np.ndarray
    """The reference's nearest point."""
    has_colour: bool

    @classmethod
    def from_rows(cls, distorted: Surface, reference: Surface, rows: np.ndarray) -> Neighbourhoods:
        """Query at these rows of `distorted`."""
        points = distorted.tree.xyz[rows]
        k = min(NEIGHBOUR_COUNT, len(distorted.tree), len(reference.tree))
        rows_a, rows_b = (query_scattered(surface.tree, points, k)[0] for surface in (distorted, reference))
        colours = get_colour_pair(distorted, reference)
        means, covariances = np.zeros((len(rows), 12)), np.zeros((len(rows), 12, 12))
        xyz = distorted.tree.nodes.xyz, reference.tree.nodes.xyz
        _compute_moments(xyz, colours or _NO_COLOURS, rows_a, rows_b, np.zeros((12, k)), means, covariances)
        return cls(means, covariances, reference.tree.xyz[rows_b[:, 0]] - points, colours is not None)

    def compute_features(self) -> np.ndarray:
        """Return the features (n, 40). Colour features are NaN unless both clouds have colour."""
        features = np.full((len(self.means), FEATURE_COUNT), np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.has_colour:
                features[:, COLOUR_COLUMNS] = _compare_colour(self.means, self.covariances)
            features[:, COLOUR_COLUMNS.stop :] = _compare_geometry(self.means, self.covariances, self.nearest)
        return features

    def compute_colour_signals(self) -> tuple[np.ndarray, ...]:
        """Return the luma variance and the saturation (n, 2), of the distorted cloud and then of the reference."""
        variances = _get_diagonals(self.covariances)
        return tuple(
            np.column_stack([variances[:, side.start], np.hypot(*(self.means[:, side][:, 1:] - 128).T)])
            for side in (_COLOUR_A, _COLOUR_B)
        )


def _compare_colour(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Return features 1 to 12."""
    variances = _get_diagonals(covariances)
    a, b = variances[:, _COLOUR_A], variances[:, _COLOUR_B]
    return np.column_stack(
        [
            _compute_similarity(means[:, _COLOUR_A], means[:, _COLOUR_B]),
            _compute_similarity(a, b),
            _compute_decorrelation(a, b, _get_diagonals(covariances[:, _COLOUR_A, _COLOUR_B])),
            _compute_similarity(a.sum(1), b.sum(1)),
            _compute_similarity(_summarise_variances(a), _summarise_variances(b)),
        ]
    )


def _compare_geometry(means: np.ndarray, covariances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Return features 13 to 40. `means` and `nearest`, the reference's nearest point, are relative to the query."""
    axes = _compute_signed_axes(covariances[:, _XYZ_A, _XYZ_A])

    def project_point(point: np.ndarray | float) -> np.ndarray:
        return np.einsum("ni,nij->nj", point - means[:, _XYZ_A], axes)

    def project_covariance(left: slice, right: slice) -> np.ndarray:
        return axes.mT @ covariances[:, left, right] @ axes

    query, nearest, centroid = project_point(0.0), project_point(nearest), project_point(means[:, _XYZ_B])
    covariance_b = project_covariance(_XYZ_B, _XYZ_B)
    # Rounding can make the variance across an exact plane slightly negative.
    a, b = (np.maximum(_get_diagonals(matrix), 0) for matrix in (project_covariance(_XYZ_A, _XYZ_A), covariance_b))
    alignment = _get_diagonals(_compute_signed_axes(covariance_b))
    return np.column_stack(
        [
            np.linalg.norm(nearest - query, axis=1),
            np.abs(nearest - query),
            np.abs(query[:, 1:]),
            np.linalg.norm(nearest, axis=1),
            np.abs(nearest[:, 1:]),
            np.linalg.norm(centroid, axis=1),
            np.abs(centroid[:, 1:]),
            _compute_similarity(a, b),
            _compute_decorrelation(a, b, _get_diagonals(project_covariance(_XYZ_A, _XYZ_B))),
            _compute_similarity(_summarise_variances(a), _summarise_variances(b)),
            _compute_similarity(_describe_shape(a), _describe_shape(b)),
            1 - 2 / np.pi * np.arccos(np.minimum(np.abs(alignment[:, 1]), 1)),
            1 - alignment[:, ::2],
        ]
    )


def _get_diagonals(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=1, axis2=2)


def _compute_signed_axes(covariances: np.ndarray) -> np.ndarray:
    """Return eigenvectors as columns by descending eigenvalue, each with its largest component positive."""
    axes = np.linalg.eigh(covariances).eigenvectors[..., ::-1]
    return axes * np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1, keepdims=True), axis=1))


def _compute_similarity(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return 1 - np.abs(a - b) / (np.abs(a) + np.abs(b) + _EPSILON)


def _compute_decorrelation(variance_a: np.ndarray, variance_b: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    product = np.sqrt(variance_a * variance_b)
    return np.where(product > 0, np.abs(product - covariance) / (product + _EPSILON), 0)


def _summarise_variances(variances: np.ndarray) -> np.ndarray:
    """Return the omnivariance and the entropy."""
    return np.column_stack([np.cbrt(variances.prod(1)), -(variances * np.log(variances + _EPSILON)).sum(1)])


def _describe_shape(variances: np.ndarray) -> np.ndarray:
    """Return anisotropy, planarity, linearity, surface variation and sphericity."""
    first, second, third = variances.T
    ratios = (first - third) / first, (second - third) / first, (first - second) / first
    return np.column_stack([*ratios, third / variances.sum(1), third / first])


@compile_kernel(standalone=True, fastmath=True)
def _compute_moments(
    xyz: tuple[np.ndarray, np.ndarray],
    colours: tuple[np.ndarray, np.ndarray],
    rows_a: np.ndarray,
    rows_b: np.ndarray,
    values: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
) -> None:
    """Compute the means of the 12 variables, and their covariances within geometry and within colour."""
    k = rows_a.shape[1]
    for query in range(len(rows_a)):
        for axis in range(3):
            origin = xyz[0][axis, rows_a[query, 0]]
            for rank in range(k):
                row_a, row_b = rows_a[query, rank], rows_b[query, rank]
                values[axis, rank], values[3 + axis, rank] = xyz[0][axis, row_a] - origin, xyz[1][axis, row_b] - origin
                if len(colours[0]):
                    values[6 + axis, rank], values[9 + axis, rank] = colours[0][row_a, axis], colours[1][row_b, axis]
        for variable in range(12):
            first, total = values[variable, 0], 0.0
            for rank in range(k):
                total += values[variable, rank] - first  # so that a constant variable has a variance of exactly 0
            means[query, variable] = mean = first + total / k
            for rank in range(k):
                values[variable, rank] -= mean
            for other in range(variable // 6 * 6, variable + 1):
                total = 0.0
                for rank in range(k):
                    total += values[variable, rank] * values[other, rank]
                covariances[query, variable, other] = covariances[query, other, variable] = total / k
