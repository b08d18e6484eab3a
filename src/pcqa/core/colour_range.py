"""Inferring the range of stored colours, which few formats declare, from their distribution."""

from collections.abc import Iterable

import numpy as np

from pcqa.core.errors import PcqaError

_LEVEL_COUNTS = 256, 1024, 4096, 65536
_MAX_OUTLIER_FRACTION = 0.02
"""The fraction of the non-zero values that may lie anywhere above a range."""
_INTEGER_OVERSHOOT, _NOISE_OVERSHOOT = 1.25, 2
_MAX_DARK_LEVEL = 16
_UPPER_THRESHOLDS = {0, 1, 2, _MAX_DARK_LEVEL} | {
    level_count * factor for level_count in _LEVEL_COUNTS for factor in (1, _INTEGER_OVERSHOOT, _NOISE_OVERSHOOT)
}
_LOWER_THRESHOLDS = {-level_count / 4 for level_count in (1, *_LEVEL_COUNTS)}


def compute_colour_step(blocks: Iterable[np.ndarray]) -> float | None:
    """Return the stored value that equals one 8-bit level, or None if no value is positive.

    Raises:
        PcqaError: The values fit no range, or two.
    """
    histogram = _Histogram()
    for block in blocks:
        histogram.add_block(block)
        if histogram.is_certainly_16_bit():  # saves decoding a chunked file twice
            return 257
    if not histogram.counts[0]:
        return None
    if histogram.is_multiple_of_257:
        return 257
    if histogram.max_value > 256 and histogram.is_multiple_of(256) and histogram.max_value <= 65536:
        return 256
    level_count = _select_level_count(histogram)
    if level_count is None or histogram.counts[-level_count / 4] > 0.1 * histogram.value_count:
        raise PcqaError(
            f"the colour range is ambiguous: the values span {histogram.min_value:g} to {histogram.max_value:g}; "
            "expected 0 to 1, 255, 1023, 4095 or 65535. Scale or clip the colours to integers in 0 to 255"
        )
    if level_count == 1:
        return 1 / 255
    # Writers widen 8-bit colour either by a shift or to the full range.
    return level_count // 256 if histogram.is_multiple_of(level_count // 256) else (level_count - 1) / 255


def describe_colour_step(step: float | None) -> list[str]:
    """Return a warning if `step` is that of 10- or 12-bit colour, which dark colour of more bits resembles."""
    if step is None or not 1 < step < 256:
        return []
    return [f"read the colour as {10 if step < 16 else 12}-bit, the smallest range that holds its values"]


def replace_non_finite(values: np.ndarray) -> np.ndarray:
    is_finite = values.dtype.kind != "f" or np.isfinite(values).all()
    return values if is_finite else np.nan_to_num(values, posinf=0, neginf=0)


class _Histogram:
    """Counts of the values beyond each threshold, accumulated over blocks."""

    def __init__(self) -> None:
        self.counts = dict.fromkeys(_UPPER_THRESHOLDS | _LOWER_THRESHOLDS, 0)
        self.value_count = 0
        self.min_value = self.max_value = 0.0
        self.is_float = self.has_fractions = False
        self.is_multiple_of_257 = True
        self._set_bits = 0

    def add_block(self, block: np.ndarray) -> None:
        self.is_float = block.dtype.kind == "f"
        block = replace_non_finite(block.astype(np.float32) if block.dtype == np.float16 else block)
        low, high = float(block.min(initial=0)), float(block.max(initial=0))
        self.min_value, self.max_value = min(self.min_value, low), max(self.max_value, high)
        self.value_count += block.size
        for threshold in self.counts:
            if low < threshold < 0 or 0 <= threshold < high:
                self.counts[threshold] += int(
                    np.count_nonzero(block < threshold if threshold < 0 else block > threshold)
                )
        self.has_fractions = self.has_fractions or (self.is_float and bool((block != np.rint(block)).any()))
        if self.has_fractions:
            self.is_multiple_of_257 = False
            return
        integers = block.clip(-(2**30), 2**30).astype(np.int32) if self.is_float else block
        self._set_bits |= int(np.bitwise_or.reduce(integers, axis=None))
        self.is_multiple_of_257 = self.is_multiple_of_257 and high < 65536 and not (integers % np.int32(257)).any()

    def is_multiple_of(self, power_of_two: int) -> bool:
        return not self.has_fractions and self._set_bits % power_of_two == 0

    def get_fraction_above(self, threshold: float) -> float:
        """Zeros are not counted: they are black in every range."""
        return self.counts[threshold] / self.counts[0]

    def is_within(self, threshold: float) -> bool:
        return self.get_fraction_above(threshold) <= _MAX_OUTLIER_FRACTION

    def is_certainly_16_bit(self) -> bool:
        has_16_bit_values = self.counts[8192] > max(10_000, self.value_count / 2) and self.max_value < 65536
        return has_16_bit_values and self.min_value == 0 and not self.is_multiple_of(256)


def _select_level_count(histogram: _Histogram) -> int | None:
    """Return the size of the smallest range that holds all but the outliers: 1 for unit floats, None if ambiguous."""
    if histogram.is_float and histogram.max_value < 2:
        return 1
    if histogram.has_fractions:
        is_dark = histogram.is_within(_MAX_DARK_LEVEL)
        if histogram.is_within(2) or (is_dark and histogram.get_fraction_above(1) < 0.5):
            return 1
        if is_dark or histogram.get_fraction_above(2) < 0.2:  # nearly black in any other range
            return None
    # Noise and learned decoders push values past their range, and leave fractions or negative values.
    has_noise = histogram.has_fractions or histogram.min_value < 0
    for level_count in _LEVEL_COUNTS:
        if histogram.is_within(level_count * (_NOISE_OVERSHOOT if has_noise else 1)):
            is_mostly_black = level_count > 1024 and histogram.get_fraction_above(256) < 0.2
            return None if is_mostly_black else level_count
        if histogram.is_within(level_count * _INTEGER_OVERSHOOT):  # overshoot, or dark colour of the next range
            return None
    return None
