"""The 64 natural scene statistics of 3D-NSS (Zhang et al.), in the order of the authors' tables."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammaln

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import convert_to_cielab
from pcqa.core.errors import PcqaError
from pcqa.geometry.neighbours import to_padded_columns
from pcqa.geometry.normals import compute_local_shape
from pcqa.runtime.threads import map_row_slices

NEIGHBOUR_COUNT = 11
_BIN_COUNT = 2000
_STATISTICS = "mean", "std", "entropy"
_PARAMETERS = "ggd1", "ggd2", "aggd1", "aggd2", "aggd3", "aggd4", "gamma1", "gamma2"
_DESCRIPTORS = "curvature", "anisotropy", "linearity", "planarity", "sphericity"

COLOUR_NAMES = tuple(f"{channel}_{statistic}" for channel in "lab" for statistic in _STATISTICS)
NAMES = COLOUR_NAMES + tuple(f"{shape}_{name}" for shape in _DESCRIPTORS for name in _STATISTICS + _PARAMETERS)


def features(cloud: PointCloud) -> np.ndarray:
    """Return the 64 values of `NAMES`, computed in the cloud's own coordinates.

    The colour features of a cloud without colour are NaN, as are the fits to a constant signal.

    Args:
        cloud: The cloud. On a voxel grid, the order of its points affects the result.

    Raises:
        PcqaError: The cloud has fewer than 11 points.
    """
    if len(cloud) < NEIGHBOUR_COUNT:
        raise PcqaError(f"the cloud has {len(cloud)} points; 3D-NSS needs at least {NEIGHBOUR_COUNT} points")
    with np.errstate(divide="ignore", invalid="ignore"):
        if cloud.rgb is None:
            values = [np.nan] * len(COLOUR_NAMES)
        else:
            values = [value for channel in convert_to_cielab(cloud.rgb) for value in _compute_basic_statistics(channel)]
        for signal in _compute_shape_descriptors(cloud):
            values += _compute_basic_statistics(signal) + _fit_distributions(signal)
    return np.array(values)


def _compute_shape_descriptors(cloud: PointCloud) -> list[np.ndarray]:
    # On a voxel grid the statistics depend heavily on which of the equidistant points is the 11th.
    # SciPy's tree with these parameters breaks ties as the authors' code does.
    tree = KDTree(cloud.xyz, leafsize=16, compact_nodes=False, balanced_tree=False)
    columns, eigenvalues = to_padded_columns(cloud.xyz), np.empty((3, len(cloud)))

    def fill_eigenvalues(span: slice) -> None:
        indices = tree.indices[span]  # in tree order, for memory locality
        neighbours = tree.query(cloud.xyz[indices], NEIGHBOUR_COUNT)[1]
        eigenvalues[:, indices] = compute_local_shape(columns, neighbours)[0].T

    map_row_slices(fill_eigenvalues, len(cloud))
    first, second, third = eigenvalues
    ratios = (first - third, first - second, second - third, third)
    return [third, *(np.where(first > 0, numerator / first, 0) for numerator in ratios)]


def _compute_basic_statistics(signal: np.ndarray) -> list[float]:
    low, span = signal.min(), np.ptp(signal) or 1
    bins = np.ceil((signal - low) / span * _BIN_COUNT).clip(1, _BIN_COUNT)  # closed on the right
    counts = np.bincount(bins.astype(np.intp))
    probabilities = counts[counts > 0] / len(signal)
    return [signal.mean(), signal.std(ddof=1), -float(probabilities @ np.log(probabilities))]


def _fit_distributions(signal: np.ndarray) -> list[float]:
    """Return the parameters of a generalised Gaussian, an asymmetric one and a gamma distribution."""
    exponents, ratios = _compute_moment_ratios()

    def find_exponent(values: np.ndarray, target: float) -> tuple[float, float]:
        index = np.abs(values - target).argmin()
        return (exponents[index], ratios[index]) if np.isfinite(target) else (np.nan, np.nan)

    mean, variance, power = signal.mean(), signal.var(), np.mean(signal**2)
    symmetric, _ = find_exponent(ratios, power / np.abs(signal).mean() ** 2)

    standardised = (signal - mean) / signal.std(ddof=1)
    sides = np.minimum(standardised, 0), np.maximum(standardised, 0)
    left, right = (np.sqrt(side @ side / np.count_nonzero(side)) for side in sides)
    skew = left / right
    correction = (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    target = np.abs(standardised).mean() ** 2 / np.mean(standardised**2) * correction
    asymmetric, ratio = find_exponent(1 / ratios, target)
    gamma = [mean**2 / variance, variance / mean] if variance else [np.nan, np.nan]
    return [symmetric, np.sqrt(power), asymmetric, (right - left) / np.sqrt(ratio), left, right, *gamma]


@cache
def _compute_moment_ratios() -> tuple[np.ndarray, np.ndarray]:
    """Return candidate exponents of the generalised Gaussian, and E[v^2] / E[|v|]^2 for each."""
    exponents = np.arange(200, 10_001) / 1000
    return exponents, np.exp(gammaln(1 / exponents) + gammaln(3 / exponents) - 2 * gammaln(2 / exponents))
