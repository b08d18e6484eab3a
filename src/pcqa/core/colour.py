"""Colour conversions. Each variant keeps the constants of the program or model that depends on it."""

from functools import cache

import numpy as np

LUMA_WEIGHTS = 0.2126, 0.7152, 0.0722
"""BT.709."""
YCBCR_MATRIX = np.array([LUMA_WEIGHTS, [-0.114572, -0.385428, 0.5], [0.5, -0.454153, -0.045847]])
"""From RGB to full-range BT.709 YCbCr without the chroma offset, as in MPEG's codecs."""
ROUNDED_YCBCR_MATRIX = YCBCR_MATRIX.round(4)
"""The same to four decimals, as in pc_error and the two-stream network."""
CHROMA_SCALES = 0.5389, 0.635
"""Cb / (B - Y) and Cr / (R - Y)."""

_CHROMA_OFFSET = np.array([0, 128, 128], np.float32)
_SRGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_D65_WHITE = np.array([[0.95047], [1], [1.08883]])
_LIGHTNESS_STEP = 0.001


def round_to_uint8(values: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def convert_to_ycbcr(rgb: np.ndarray) -> np.ndarray:
    """Convert 8-bit RGB (..., 3) to 8-bit full-range BT.709 YCbCr."""
    return round_to_uint8(rgb.astype(np.float32) @ YCBCR_MATRIX.T.astype(np.float32) + _CHROMA_OFFSET)


def convert_to_rgb(ycbcr: np.ndarray) -> np.ndarray:
    """Invert `convert_to_ycbcr`."""
    return round_to_uint8((ycbcr - _CHROMA_OFFSET) @ np.linalg.inv(YCBCR_MATRIX).T.astype(np.float32))


def compute_luma(rgb: np.ndarray) -> np.ndarray:
    """Return BT.709 luma as uint8, rounding halves up as MATLAB does."""
    red, green, blue = rgb.T
    return (LUMA_WEIGHTS[0] * red + LUMA_WEIGHTS[1] * green + LUMA_WEIGHTS[2] * blue + 0.5).astype(np.uint8)


def convert_to_linear(rgb: np.ndarray) -> np.ndarray:
    """Convert 8-bit sRGB to linear light from 0 to 1."""
    level = np.arange(256) / 255
    return np.where(level > 0.04045, ((level + 0.055) / 1.055) ** 2.4, level / 12.92).take(rgb)


def apply_lab_curve(ratio: np.ndarray, slope: float) -> np.ndarray:
    """Apply CIELAB's cube root, which is linear with `slope` near black."""
    return np.where(ratio > 0.008856, np.cbrt(ratio), slope * ratio + 16 / 116)


def convert_to_cielab(rgb: np.ndarray) -> np.ndarray:
    """Return L*, a* and b* under D65 as (3, n), with scikit-image's constants."""
    x, y, z = apply_lab_curve(_SRGB_TO_XYZ @ convert_to_linear(rgb).T / _D65_WHITE, 7.787)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def compute_uniform_lightness(rgb: np.ndarray) -> np.ndarray:
    """Return the lightness of LAB2000HL, with PCQM's constants."""
    table = _build_lightness_table()
    red, green, blue = convert_to_linear(rgb).T
    luminance = 0.212586 * red + 0.71517 * green + 0.0722005 * blue
    position = (116 * apply_lab_curve(luminance, 841 / 108) - 16) / _LIGHTNESS_STEP
    index = np.clip(position.astype(np.intp), 0, len(table) - 2)
    return table[index] + (position - index) * np.diff(table)[index]


@cache
def _build_lightness_table() -> np.ndarray:
    """Integrate the reciprocal of CIEDE2000's lightness weight over L*."""
    squared_offset = np.linspace(-50, 50, round(100 / _LIGHTNESS_STEP) + 1) ** 2
    slope = 1 / (1 + 0.015 * squared_offset / np.sqrt(20 + squared_offset))
    return _LIGHTNESS_STEP * (np.cumsum(slope) - (slope + slope[0]) / 2)
