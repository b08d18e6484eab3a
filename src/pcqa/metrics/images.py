"""SSIM, MS-SSIM, IW-SSIM and VIFP of a reference image `a` and a distorted image `b`.

Both are greyscale float64 arrays from 0 to 255, at least 288 pixels on each side. A `mask` of the same shape weights
the windows by their centre pixel. VIFP needs none, since a constant background carries no information.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.simd import LANE_COUNT, broadcast_scalar, load_lanes, store_lanes

_C1, _C2 = 2.55**2, 7.65**2
_EXPONENTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])
"""The weight of each scale, finest first."""
_BINOMIAL_TAPS = np.array([1, 4, 6, 4, 1]) / 16 * np.sqrt(2)
_MIN_VARIANCE = 1e-8
"""A variance below this is rounding error."""
_STRIP_HEIGHT = 32
"""Rows processed at a time, so that the intermediate images stay in the CPU cache."""


class _Moments(NamedTuple):
    """Local statistics of the reference a and the distorted image b."""

    mean_a: np.ndarray
    mean_b: np.ndarray
    variance_a: np.ndarray
    variance_b: np.ndarray
    covariance: np.ndarray

    def compare_luminance(self) -> np.ndarray:
        return (2 * self.mean_a * self.mean_b + _C1) / (self.mean_a**2 + self.mean_b**2 + _C1)

    def compare_structure(self) -> np.ndarray:
        return (2 * self.covariance + _C2) / (self.variance_a + self.variance_b + _C2)

    def fit_gain(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the gain and the residual variance of b as a multiple of a."""
        has_variance = (self.variance_a > _MIN_VARIANCE) & (self.variance_b > _MIN_VARIANCE)
        gain = self.covariance / np.maximum(self.variance_a, _MIN_VARIANCE) * has_variance
        return gain, np.maximum(self.variance_b - gain * self.covariance, 0)


def compute_ssim(a: np.ndarray, b: np.ndarray, mask: np.ndarray | None = None) -> float:
    return _compute_mean_similarities(a, b, mask)[0]


def compute_ms_ssim(a: np.ndarray, b: np.ndarray, mask: np.ndarray | None = None) -> float:
    factors = []
    for _ in _EXPONENTS[:-1]:
        factors.append(_compute_mean_similarities(a, b, mask)[1])
        a, b, mask = _halve_image(a), _halve_image(b), None if mask is None else _halve_image(mask)
    return float(np.prod(np.maximum([*factors, compute_ssim(a, b, mask)], 0) ** _EXPONENTS))


def compute_iw_ssim(a: np.ndarray, b: np.ndarray, mask: np.ndarray | None = None) -> float:
    """`mask` applies to the low-pass residual. In the bands, a constant background has no weight already."""
    (*bands_a, base_a), (*bands_b, base_b) = _build_laplacian_pyramid(a), _build_laplacian_pyramid(b)
    factors = map(_compute_weighted_structure, bands_a, bands_b, [*bands_a[1:], None], strict=False)
    for _ in bands_a:
        mask = None if mask is None else _halve_image(np.pad(mask, (0, 1), "edge"))
    return float(np.prod(np.abs([*factors, compute_ssim(base_a, base_b, mask)]) ** (_EXPONENTS / _EXPONENTS.sum())))


def compute_vifp(a: np.ndarray, b: np.ndarray) -> float:
    """Return NaN if `a` is constant, and so has no information."""
    distorted_information = reference_information = 0.0
    for window_size in 17, 9, 5, 3:
        taps = _make_gaussian_taps(window_size, window_size / 5)
        if window_size < 17:
            a, b = _blur_image(a, taps)[::2, ::2], _blur_image(b, taps)[::2, ::2]
        for rows in _split_rows(len(a), window_size):
            moments = _compute_moments(a[rows], b[rows], taps)
            gain, residual = moments.fit_gain()
            signal = moments.variance_a * (moments.variance_a > _MIN_VARIANCE)
            distorted_information += np.log(1 + np.maximum(gain, 0) ** 2 * signal / (residual + 2)).sum()
            reference_information += np.log(1 + signal / 2).sum()
    return distorted_information / reference_information if reference_information else np.nan


def _compute_mean_similarities(a: np.ndarray, b: np.ndarray, mask: np.ndarray | None) -> tuple[float, float]:
    """Return the mean SSIM, and the mean of its contrast and structure term. Both are 1 if no window has weight."""
    taps, totals = _make_gaussian_taps(11, 1.5), np.zeros(3)
    margin, mask = len(taps) // 2, np.ones(a.shape) if mask is None else mask
    for rows in _split_rows(len(a), len(taps)):
        weights = mask[rows][margin:-margin, margin:-margin]
        if not len(occupied := np.flatnonzero(weights.any(axis=0))):
            continue
        start = min(occupied[0], weights.shape[1] - LANE_COUNT)
        stop = max(occupied[-1] + 1, start + LANE_COUNT)
        weights, columns = weights[:, start:stop], slice(start, stop + 2 * margin)
        moments = _compute_moments(a[rows, columns], b[rows, columns], taps)
        structure = moments.compare_structure() * weights
        totals += (moments.compare_luminance() * structure).sum(), structure.sum(), weights.sum()
    return (float(totals[0] / totals[2]), float(totals[1] / totals[2])) if totals[2] else (1.0, 1.0)


def _halve_image(image: np.ndarray) -> np.ndarray:
    return _blur_image(image, np.full(2, 0.5))[::2, ::2]


def _compute_weighted_structure(a: np.ndarray, b: np.ndarray, parent: np.ndarray | None) -> float:
    """Return one band's contrast and structure term, weighted by the information content of each pixel."""
    noise_variance, taps = 0.4, _make_gaussian_taps(11, 1.5)
    margin = len(taps) // 2 - 1
    upsampled = None if parent is None else _upsample_rows(_upsample_rows(parent.T).T.copy())[: len(a), : a.shape[1]]

    def stack_blocks(rows: slice) -> np.ndarray:
        """Stack each 3 x 3 block of `a`, and its pixel in the `parent` band, along the first axis."""
        windows = sliding_window_view(a[rows], (3, 3))
        parents = [] if upsampled is None else [upsampled[rows][1:-1, 1:-1]]
        return np.array([windows[..., i, j] for i in range(3) for j in range(3)] + parents)

    flattened = (block.reshape(len(block), -1) for block in map(stack_blocks, _split_rows(len(a), 3)))
    covariance = sum(block @ block.T for block in flattened) / ((len(a) - 2) * (a.shape[1] - 2))
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    is_significant = eigenvalues > _MIN_VARIANCE
    whitening = (eigenvectors[:, is_significant] / np.sqrt(eigenvalues[is_significant] * len(eigenvalues))).T
    weighted_sum = weight_sum = 0.0
    for rows in _split_rows(len(a), len(taps)):
        inner = slice(rows.start + margin, rows.stop - margin)
        whitened = np.tensordot(whitening, stack_blocks(inner), 1)
        multiplier = np.einsum("kij,kij->ij", whitened, whitened)
        gain, residual = _compute_moments(a[inner], b[inner], np.full(3, 1 / 3)).fit_gain()
        slope = (residual + (1 + gain**2) * noise_variance) * multiplier / noise_variance**2
        intercept = 1 + residual / noise_variance
        product = np.ones_like(intercept)
        for eigenvalue in np.maximum(eigenvalues, 0):
            product *= intercept + slope * eigenvalue
        weights = np.log2(product[:, margin:-margin])
        weighted_sum += (weights * _compute_moments(a[rows], b[rows], taps).compare_structure()).sum()
        weight_sum += weights.sum()
    return weighted_sum / weight_sum if weight_sum else 1.0


def _build_laplacian_pyramid(image: np.ndarray) -> list[np.ndarray]:
    """Return four bands, finest first, then the low-pass residual."""
    bands = []
    for _ in _EXPONENTS[:-1]:
        downsampled = _blur_image(np.pad(image, 2, "reflect"), _BINOMIAL_TAPS)[::2, ::2]
        zero_filled = np.zeros((2 * len(downsampled), 2 * downsampled.shape[1]))
        zero_filled[::2, ::2] = downsampled
        upsampled = _blur_image(np.pad(zero_filled, 2, "reflect"), _BINOMIAL_TAPS)
        bands.append(image - upsampled[: len(image), : image.shape[1]])
        image = downsampled
    return [*bands, image]


def _upsample_rows(image: np.ndarray) -> np.ndarray:
    """Double the height as the authors do: resize to 4n - 3 rows, extrapolate by one, keep every second row."""
    fine_height = 4 * len(image) - 3
    fine_rows = np.array([0, fine_height - 1, fine_height - 2, *range(1, fine_height, 2)])
    positions = ((fine_rows + 0.5) * len(image) / fine_height - 0.5).clip(0, len(image) - 1)
    upper_rows = np.minimum(positions.astype(int), len(image) - 2)
    rows = image[upper_rows] + (positions - upper_rows)[:, None] * (image[upper_rows + 1] - image[upper_rows])
    return np.vstack([2 * rows[0] - rows[3], rows[3:], 2 * rows[1] - rows[2]])


def _split_rows(height: int, window_size: int) -> list[slice]:
    """Return overlapping strips that together contain each window of `window_size` rows exactly once."""
    starts = range(0, height - window_size + 1, _STRIP_HEIGHT)
    return [slice(start, min(start + _STRIP_HEIGHT + window_size - 1, height)) for start in starts]


def _make_gaussian_taps(window_size: int, sigma: float) -> np.ndarray:
    taps = np.exp(-((np.arange(window_size) - window_size // 2) ** 2) / (2 * sigma**2))
    return taps / taps.sum()


def _compute_moments(a: np.ndarray, b: np.ndarray, taps: np.ndarray) -> _Moments:
    mean_a, mean_b, aa, bb, ab = (_blur_image(image, taps) for image in (a, b, a * a, b * b, a * b))
    return _Moments(mean_a, mean_b, aa - mean_a**2, bb - mean_b**2, ab - mean_a * mean_b)


def _blur_image(image: np.ndarray, taps: np.ndarray) -> np.ndarray:
    height, width = image.shape
    blurred = np.empty((height - len(taps) + 1, width - len(taps) + 1))
    assert blurred.shape[1] >= LANE_COUNT
    _filter_image(np.ascontiguousarray(image, float), taps, np.empty(width), blurred)
    return blurred


@compile_kernel(standalone=True)
def _filter_image(image: np.ndarray, taps: np.ndarray, row_buffer: np.ndarray, blurred: np.ndarray) -> None:
    """Apply `taps` along both axes without padding. `blurred` must be at least `LANE_COUNT` pixels wide."""
    width, blurred_width = image.shape[1], blurred.shape[1]
    for row in range(len(blurred)):
        _filter_row(image, row * width, width, taps, row_buffer, 0, width)
        _filter_row(row_buffer, 0, 1, taps, blurred, row * blurred_width, blurred_width)


@compile_kernel(standalone=True)
def _filter_row(
    source: np.ndarray, start: int, stride: int, taps: np.ndarray, target: np.ndarray, target_start: int, count: int
) -> None:
    for block in range(0, count, LANE_COUNT):
        column, total = min(block, count - LANE_COUNT), broadcast_scalar(0.0)
        for tap in range(len(taps)):
            total += taps[tap] * load_lanes(source, start + tap * stride + column)
        store_lanes(target, target_start + column, total)
