"""Inferring the columns of a table without a header from its values. Two possible readings give an error."""

from collections.abc import Sequence

import numpy as np

from pcqa.io import fields

_SAMPLE_ROW_COUNT = 20_000
_MIN_ROW_COUNT = 8
"""Fewer rows are monotonic, or have unbalanced channels, by chance."""
_MAX_BATCH_SIZE = 256
_MIN_TIMESTAMP = 1e9
"""Unix and GPS times in seconds exceed this, and coordinates on Earth in metres or feet do not."""
_MIN_CORRELATION_MARGIN = 0.2
"""The margin by which the channel correlation of the best colour candidate must exceed the second best."""
_MIN_COLOUR_PEAK = 16
"""Integer columns whose maximum is below this hold class labels or return numbers."""


class AmbiguousColumnsError(Exception):
    """The values allow two readings. The caller, which knows the table's width, makes the message."""

    def __init__(self, problem: str, position: int):
        self.problem = problem
        self.position = position
        """The most likely index of x."""


def infer_columns(blocks: Sequence[np.ndarray], extension: str = "") -> dict[str, int]:
    """Return the index of each attribute column by its standard name. `blocks` are all the rows, in order."""
    sample, row_indices = _sample_rows(blocks)
    column_count = sample.shape[1]
    if column_count == 3 or not len(sample):
        return fields.index_columns(fields.XYZ)
    # After an id, z and two attributes in 0..1 would resemble colour.
    may_have_id = _has_fractions(sample[:, :4]).tolist() == [False, True, True, True] and np.ptp(sample[:, 0]) > 0
    if column_count in (6, 9) and not may_have_id:
        try:
            # Only x, y and z remain if colour and normals account for the other columns.
            if len(columns := _find_attributes(sample, 0, extension)) == column_count:
                return columns
        except AmbiguousColumnsError:
            pass  # an ambiguous position takes precedence
    if extension in (".xyzrgb", ".xyzn", ".pts"):
        return _find_attributes(sample, 0, extension)
    position = int(_is_row_index(sample, row_indices))
    if column_count - position > 3 and (meaning := _describe_non_coordinate(sample[:, position:])):
        raise AmbiguousColumnsError(f"column {position + 1} of {column_count} could be x or {meaning}", position + 1)
    return _find_attributes(sample, position, extension)


def _sample_rows(blocks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced rows whose first three values are finite, and their indices."""
    starts = np.cumsum([0, *map(len, blocks)])
    step = max(1, starts[-1] // _SAMPLE_ROW_COUNT) | 1  # odd, so as not to select one laser of 2^k
    parts = [block[-start % step :: step] for block, start in zip(blocks, starts, strict=False)]
    sample = np.concatenate(parts, dtype=np.float64)
    is_finite = np.isfinite(sample[:, :3]).all(axis=1)
    return sample[is_finite], np.flatnonzero(is_finite) * step


def _is_row_index(sample: np.ndarray, row_indices: np.ndarray) -> bool:
    is_range = len(sample) > 2 and any((sample[:, 0] == row_indices + first).all() for first in (0, 1))
    return bool(is_range and _has_fractions(sample[:, 1:4]).all())


def _has_fractions(columns: np.ndarray) -> np.ndarray:
    return (columns % 1 > 0).any(axis=0)


def _are_integers(values: np.ndarray) -> bool:
    """The tolerance allows for values that were printed with a few decimals."""
    return bool(np.abs(values - np.rint(values)).max() < 0.02)


def _is_monotonic(steps: np.ndarray) -> bool:
    return bool((steps >= 0).all() or (steps <= 0).all())


def _describe_non_coordinate(sample: np.ndarray) -> str | None:
    """Return what the first column could hold in place of x, or None if it behaves as the next two do."""
    first, has_fractions = sample[:, 0], _has_fractions(sample[:, :3])
    if np.abs(first).min() > _MIN_TIMESTAMP > np.abs(sample[:, 1:3]).max():
        return "a time"
    if len(sample) < _MIN_ROW_COUNT:
        return "an id" if len(sample) > 2 and has_fractions.tolist() == [False, True, True] else None
    distinct_counts = [len(np.unique(column)) for column in sample[:, :4].T]
    is_small_integer = not has_fractions[0] and 0 <= first.min() <= first.max() < _MAX_BATCH_SIZE
    # A voxelised cloud also has few values of x, but about as many as of y or z.
    if is_small_integer and (distinct_counts[0] == 1 or 2 * distinct_counts[0] <= min(distinct_counts[1:])):
        return "a batch index; if so, select the rows of one cloud"
    if has_fractions.tolist() == [False, True, True] and not _is_sorted_grid(sample):
        return "an id"
    # That many integer coordinates in that range would repeat about 20 times.
    if not has_fractions[0] and distinct_counts[0] == len(sample) > np.sqrt(40 * np.ptp(first)):
        return "an id"
    if _is_monotonic(np.diff(first)) and not _is_sorted_grid(sample):
        return "an id or a time"
    return None


def _is_sorted_grid(sample: np.ndarray) -> bool:
    """Return whether most rows repeat the preceding x, and y or z is monotonic within each such run."""
    steps = np.diff(sample[:, :3], axis=0)
    steps = steps[steps[:, 0] == 0]
    is_sorted = any(column.any() and _is_monotonic(column) for column in steps[:, 1:].T)
    return 2 * len(steps) >= len(sample) and is_sorted


def _find_attributes(sample: np.ndarray, position: int, extension: str) -> dict[str, int]:
    column_count, extra = sample.shape[1], position + 3
    triples = {start: sample[:, start : start + 3] for start in range(extra, column_count - 2)}
    triples = {start: triple[np.isfinite(triple).all(axis=1)] for start, triple in triples.items()}
    colour = {".xyzrgb": 3, ".pts": None if column_count == 9 else 4}.get(extension)
    if colour is not None and not (colour in triples and (colour == 3 or _is_possible_colour(triples[colour]))):
        colour = None
    normals = [start for start, triple in _remove_overlapping(triples, colour).items() if _are_normals(triple)]
    normal = 3 if extension == ".xyzn" and 3 in triples else max(normals, default=None)
    if colour is None:
        colour = _select_colour(sample[:, position:extra], _remove_overlapping(triples, normal), position)
    starts = (fields.XYZ, position), (fields.RGB, colour), (fields.NORMALS, normal)
    columns = {name: index for names, start in starts if start is not None for index, name in enumerate(names, start)}
    if column_count == extra + 1 or (colour == extra + 1 and normal != extra):  # KITTI's order, and that of PTS
        columns["reflectance"] = extra
    return columns


def _remove_overlapping(triples: dict[int, np.ndarray], used_start: int | None) -> dict[int, np.ndarray]:
    return {start: triple for start, triple in triples.items() if used_start is None or abs(start - used_start) >= 3}


def _are_normals(triple: np.ndarray) -> bool:
    lengths = np.linalg.norm(triple, axis=1)
    lengths = lengths[lengths > 0]  # a normal that could not be estimated is zero or NaN
    return bool(lengths.size and (np.abs(lengths - 1) < 0.02).mean() > 0.98)


def _select_colour(xyz: np.ndarray, triples: dict[int, np.ndarray], position: int) -> int | None:
    """Return the first column of the triple that holds the colour, or None if no triple can."""
    candidates = {start: triple for start, triple in triples.items() if _is_possible_colour(triple)}
    starts = [start for start, triple in candidates.items() if _is_probable_colour(triple, xyz)]
    if candidates and not starts:
        start = min(candidates)
        raise AmbiguousColumnsError(f"columns {start + 1} to {start + 3} could be colour or other attributes", position)
    # An opaque alpha column follows the colour, and a constant intensity column precedes it.
    opaque = [start for start in starts if start + 1 in candidates and _is_opaque(candidates[start + 1][:, 2])]
    starts = opaque[:1] or [start for start in starts if np.ptp(candidates[start], axis=0).all()] or starts
    if len(starts) < 2:
        return starts[0] if starts else None
    correlations = {start: _compute_channel_correlation(candidates[start]) for start in starts}
    best, second = sorted(starts, key=lambda start: -correlations[start])[:2]
    if correlations[best] - correlations[second] < _MIN_CORRELATION_MARGIN:
        ranges = " or ".join(f"{start + 1} to {start + 3}" for start in sorted((best, second)))
        raise AmbiguousColumnsError(f"the colour could be columns {ranges}", position)
    return best


def _compute_peaks(triple: np.ndarray) -> np.ndarray:
    """Return each column's maximum, apart from outliers."""
    return np.quantile(triple, 0.98, axis=0, method="higher")


def _is_possible_colour(triple: np.ndarray) -> bool:
    """Return whether the columns lie within one colour range, allowing for noise, and have one numeric type."""
    if not len(triple):
        return False
    peaks, has_fractions = _compute_peaks(triple), _has_fractions(triple)
    if np.quantile(triple, 0.02, axis=0).min() < -peaks.max() / 4:
        return False
    is_varying = np.ptp(triple, axis=0) > 0
    if has_fractions.any():
        is_unit = peaks < 2
        has_two_types = (is_varying & ~is_unit & ~has_fractions).any() and (is_varying & is_unit & has_fractions).any()
        return bool(peaks.max() < 512 and not has_two_types)
    has_labels = peaks.max() > 255 and (is_varying & (peaks < _MIN_COLOUR_PEAK)).any()
    return bool(peaks.max() <= 65535 and not has_labels)


def _is_probable_colour(triple: np.ndarray, xyz: np.ndarray) -> bool:
    """Return whether the columns are correlated or alike, as channels are and unrelated attributes are not."""
    peaks, spreads = _compute_peaks(triple), triple.std(axis=0)
    is_varying, is_integer = np.ptp(triple, axis=0) > 0, not _has_fractions(triple).any()
    if len(triple) < _MIN_ROW_COUNT or not is_varying.any():
        return True
    if is_integer and 1 < triple.max() < _MIN_COLOUR_PEAK:
        return False
    if _compute_channel_correlation(triple) > 0.5 and peaks.min() >= peaks.max() / 4:
        return True
    distinct_counts = np.array([len(np.unique(column)) for column in triple.T[is_varying]])
    if triple.max() in (1, 255, 65535) and np.isin(triple, (0, triple.max())).all():  # primary colours
        return True
    # Palettes and colour maps have unlike channels, but 8-bit levels that are bright in each.
    is_scaled_8_bit = triple.max() <= 1 and _has_fractions(triple).sum() > 1 and _are_integers(triple * 255)
    levels = triple.max(axis=0) * (255 if is_scaled_8_bit else 1)
    if (is_integer or is_scaled_8_bit) and 128 <= levels.min() <= levels.max() <= 255:
        return True
    has_time = any(_is_monotonic(np.diff(column)) for column in triple.T[is_varying])
    if has_time and not any(_is_monotonic(np.diff(column)) for column in xyz.T):
        return False
    is_two_channel_ramp = is_integer and peaks.min() == 0 and np.median(peaks) >= 0.9 * peaks.max() > 200
    return bool(
        (peaks.min() >= peaks.max() / 3 or is_two_channel_ramp)
        and spreads[is_varying].min() >= spreads.max() / 3
        and distinct_counts.min() >= distinct_counts.max() / 3
    )


def _is_opaque(column: np.ndarray) -> bool:
    return bool(column[0] in (1, 255, 65535) and (column == column[0]).all())


def _compute_channel_correlation(triple: np.ndarray) -> float:
    """Return the minimum correlation between two channels, minus its standard error under independence."""
    if len(triple) < 3 or not np.ptp(triple, axis=0).all():
        return 0
    return max(0, np.corrcoef(triple.T).min() - 1 / np.sqrt(len(triple)))
