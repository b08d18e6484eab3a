"""Per-point errors by the rules of MPEG's pc_error, with all its options.

Each `compute_*_errors` function returns the errors of the reference's rows, then those of the distorted cloud's.
Normals and colours are in single precision, as in pc_error, because that affects the last printed digits.
"""

import math

import numpy as np

from pcqa.core.colour import ROUNDED_YCBCR_MATRIX
from pcqa.core.context import CloudContext, MetricContext
from pcqa.geometry.grid import is_integer
from pcqa.geometry.neighbours import Ties
from pcqa.metrics import matching
from pcqa.metrics.mpeg.rules import ANY, AVERAGE, CLOSEST, MEAN, WEIGHTED_MEAN, MatchingRules, find_first_nearest
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.simd import compute_dot

RGB, BT709, YCOCG = 0, 1, 8
"""The values of `mseSpace`."""

COLOUR_PEAKS = {RGB: (255, 255, 255), BT709: (1, 1, 1), YCOCG: (255, 511, 511)}
REFLECTANCE_PEAK = 65535.0
_RGB_TO_YCBCR = np.column_stack([ROUNDED_YCBCR_MATRIX, [0, 0.5, 0.5]])


def compute_psnr(error: float, peak_squared: float) -> float:
    if error == 0:
        return math.inf
    ratio = peak_squared / float(error)
    if ratio < 0:  # pc_error's D2 can be negative where normals are NaN
        return math.nan
    return -math.inf if ratio == 0 else 10 * math.log10(ratio)


def compute_point_errors(context: MetricContext, rules: MatchingRules) -> list[np.ndarray]:
    """Return D1, the squared distances."""
    return [ties.squared.take(ties.compute_starts()) for _, _, ties in rules.iter_directions(context)]


def compute_plane_errors(context: MetricContext, rules: MatchingRules) -> list[np.ndarray]:
    """Return D2, the squared distances along the target's normals. All normals derive from the reference's."""
    (reference, distorted, forward), (_, _, backward) = rules.iter_directions(context)
    max_ties = matching.MAX_TIE_COUNT if rules.average_normals else 1
    normals = reference.get_or_compute(_compute_row_normals, rules, context.options.normals)
    # Estimated normals have arbitrary signs, and would cancel in a mean.
    align = int(reference.get_or_compute(matching.compute_normals, context.options.normals).is_estimated)
    tree, distorted_tree = rules.get_tree(reference), rules.get_tree(distorted)
    means, counts = np.zeros((len(distorted_tree), 3), np.float32), np.zeros(len(distorted_tree), np.int32)
    sources = reference.get_or_compute(matching.sort_rows, tree) if rules.is_exact else np.arange(len(tree))
    # pc_error transfers normals across exact ties only. A scaled tolerance spans little more than rounding error.
    tolerance = reference.get_or_compute(matching.compute_tie_tolerance)
    gap = 0.0 if tolerance == matching.TIE_TOLERANCE else tolerance
    starts = forward.compute_starts()
    _transfer_normals(forward, starts, sources, backward, normals, max_ties, gap, align, means, counts)
    errors = [np.empty(len(tree)), np.empty(len(distorted_tree))]
    _fill_plane_errors(forward, tree.nodes.xyz, distorted_tree.nodes.xyz, means, max_ties, errors[0])
    _fill_plane_errors(backward, distorted_tree.nodes.xyz, tree.nodes.xyz, normals, max_ties, errors[1])
    return errors


def _compute_row_normals(cloud_context: CloudContext, rules: MatchingRules, path: str | None) -> np.ndarray:
    values = cloud_context.get_or_compute(matching.compute_normals, path).values
    return rules.get_tree(cloud_context).to_rows(values.astype(np.float32, copy=False))


def compute_colour_errors(context: MetricContext, rules: MatchingRules, space: int) -> list[np.ndarray]:
    """Return the squared differences (3, n) in the colour space `space`."""
    return [_compute_channel_errors(a, b, space) for a, b in context.get_or_compute(_match_colours, rules)]


def _compute_channel_errors(rgb: np.ndarray, matched: np.ndarray, space: int) -> np.ndarray:
    errors = np.empty((3, len(rgb)), np.float32)
    if space == BT709:
        _fill_ycbcr_errors(rgb, matched, _RGB_TO_YCBCR, errors)
        return errors
    convert = _convert_to_ycocg if space == YCOCG else np.transpose
    return np.square(np.subtract(convert(rgb), convert(matched), out=errors, dtype=np.float32), out=errors)


def _convert_to_ycocg(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = rgb.T.astype(np.int16)
    orange = red - blue
    intermediate = blue + orange // 2
    return np.array([intermediate + (green - intermediate) // 2, orange, green - intermediate])


def _match_colours(context: MetricContext, rules: MatchingRules) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for both directions, the source's colours and the matched colours of the target."""
    pairs = []
    for source, target, ties in rules.iter_directions(context):
        rgb, target_rgb = (cloud.get_or_compute(_compute_row_colours, rules) for cloud in (source, target))
        if rules.tied_colours in (MEAN, WEIGHTED_MEAN):
            is_weighted = rules.tied_colours == WEIGHTED_MEAN and rules.duplicates == AVERAGE
            weights = np.bincount(rules.get_tree(target).rows) if is_weighted else np.ones(len(target_rgb), np.int32)
            matched = np.empty_like(rgb)
            _average_tied_colours(ties, target_rgb, weights.astype(np.int32, copy=False), matched)
        elif rules.tied_colours == ANY:
            matched = target_rgb[ties.rows[ties.compute_starts()]]
        else:
            distances = ((np.repeat(rgb, ties.counts, axis=0).astype(int) - target_rgb[ties.rows]) ** 2).sum(axis=1)
            rows = ties.select_lowest_cost(distances if rules.tied_colours == CLOSEST else -distances)
            if rules.tied_colours != CLOSEST:
                # Where all ties have the source's colour, pc_error's index keeps its initial value, 0.
                first_row = target.get_or_compute(matching.sort_rows, rules.get_tree(target))[0]
                rows[(target_rgb[rows] == rgb).all(axis=1)] = first_row
            matched = target_rgb[rows]
        pairs.append((rgb, matched))
    return pairs


def _compute_row_colours(cloud_context: CloudContext, rules: MatchingRules) -> np.ndarray:
    assert cloud_context.cloud.rgb is not None
    if rules.duplicates == AVERAGE:
        return matching.average_duplicate_colours(cloud_context, 0)
    return rules.get_tree(cloud_context).to_rows(cloud_context.cloud.rgb)


def compute_reflectance_errors(context: MetricContext, rules: MatchingRules) -> list[np.ndarray]:
    """Return the squared differences to the nearest point, which in a tie is the first that pc_error finds."""
    clouds = context.reference, context.distorted
    # pc_error reads only integers, and truncates the mean of duplicates.
    truncate = all(cloud.get_or_compute(_has_integer_reflectance) for cloud in clouds)
    errors = []
    for source, target, ties in rules.iter_directions(context):
        values, target_values = (
            cloud.get_or_compute(_compute_row_reflectance, rules, truncate) for cloud in (source, target)
        )
        rows = find_first_nearest(rules, source, target, ties, target_values)
        errors.append(np.square(values - target_values.take(rows)))
    return errors


def _has_integer_reflectance(cloud_context: CloudContext) -> bool:
    assert cloud_context.cloud.reflectance is not None
    return is_integer(cloud_context.cloud.reflectance)


def _compute_row_reflectance(cloud_context: CloudContext, rules: MatchingRules, truncate: bool) -> np.ndarray:
    tree, values = rules.get_tree(cloud_context), cloud_context.cloud.reflectance
    assert values is not None
    if rules.duplicates != AVERAGE or len(tree) == len(values):
        return tree.to_rows(values).astype(float)
    means = np.bincount(tree.rows, values) / np.bincount(tree.rows)
    return np.floor(means) if truncate else means


@compile_kernel(standalone=True)
def _transfer_normals(
    forward: Ties,
    starts: np.ndarray,
    sources: np.ndarray,
    backward: Ties,
    normals: np.ndarray,
    max_ties: int,
    gap: float,
    align: int,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Give each distorted row the mean normal of the reference rows for which it is nearest, within `gap`.

    A row for which there is none takes the mean of its own nearest reference rows. `sources` is the summation
    order, which determines the rounding. With `align`, a normal is flipped to agree with the sum so far.
    `sums` and `counts` must be zero on entry, and `sums` holds the means on return.
    """
    for source in sources:
        start = starts[source]
        for tie in range(start, start + min(forward.counts[source], max_ties)):
            if forward.squared[tie] - forward.squared[start] <= gap:
                _add_normal(normals[source], align, sums, counts, forward.rows[tie])
    start = 0
    for target in range(len(backward.counts)):
        for tie in range(start, start + (0 if counts[target] else min(backward.counts[target], max_ties))):
            if backward.squared[tie] - backward.squared[start] <= gap:
                _add_normal(normals[backward.rows[tie]], align, sums, counts, target)
        start += backward.counts[target]
        for axis in range(3):
            sums[target, axis] /= np.float32(counts[target])


@compile_kernel(standalone=True)
def _add_normal(normal: np.ndarray, align: int, sums: np.ndarray, counts: np.ndarray, target: int) -> None:
    sign = np.float32(-1 if (align != 0) & (compute_dot(normal, sums[target]) < 0) else 1)
    for axis in range(3):
        sums[target, axis] += sign * normal[axis]
    counts[target] += 1


@compile_kernel(standalone=True)
def _fill_plane_errors(
    ties: Ties, xyz: np.ndarray, target_xyz: np.ndarray, normals: np.ndarray, max_ties: int, errors: np.ndarray
) -> None:
    """Fill `errors` with the mean squared distance from each point to the planes of up to `max_ties` ties.

    For a NaN normal, pc_error takes the signed sum of the offsets, or the squared distance if `max_ties` is 1.
    """
    start = 0
    for point in range(len(errors)):
        total, count = 0.0, min(ties.counts[point], max_ties)
        for tie in range(start, start + count):
            row, dot32, dot64 = ties.rows[tie], np.float32(0), 0.0
            if np.isnan(normals[row, 0]) | np.isnan(normals[row, 1]) | np.isnan(normals[row, 2]):
                for axis in range(3):
                    offset = xyz[axis, point] - target_xyz[axis, row]
                    total += offset * offset if max_ties == 1 else offset
                continue
            for axis in range(3):
                offset = xyz[axis, point] - target_xyz[axis, row]
                dot32 += np.float32(offset) * normals[row, axis]
                dot64 += offset * normals[row, axis]
            is_single_precision = (max_ties > 1) & (1e-24 < ties.squared[tie] < 1e30)
            total += np.float64(dot32 * dot32) if is_single_precision else dot64 * dot64
        errors[point] = total / count
        start += ties.counts[point]


@compile_kernel(standalone=True)
def _average_tied_colours(ties: Ties, rgb: np.ndarray, weights: np.ndarray, matched: np.ndarray) -> None:
    """Fill `matched` with the weighted mean colour of each point's ties, rounding halves up."""
    start = 0
    for point in range(len(matched)):
        red = green = blue = total = 0.0
        for tie in range(start, start + ties.counts[point]):
            row = ties.rows[tie]
            weight = np.float64(weights[row])
            red += weight * rgb[row, 0]
            green += weight * rgb[row, 1]
            blue += weight * rgb[row, 2]
            total += weight
        matched[point, 0] = np.int64(red / total + 0.5)
        matched[point, 1] = np.int64(green / total + 0.5)
        matched[point, 2] = np.int64(blue / total + 0.5)
        start += ties.counts[point]


@compile_kernel(standalone=True)
def _fill_ycbcr_errors(rgb: np.ndarray, matched: np.ndarray, matrix: np.ndarray, errors: np.ndarray) -> None:
    """Fill `errors` (3, n) with squared YCbCr differences. `matrix` (3, 4) has the offsets in its last column."""
    for point in range(len(rgb)):
        for channel in range(3):
            value = np.float32(compute_dot(matrix[channel], rgb[point]) / 255 + matrix[channel, 3])
            matched_value = np.float32(compute_dot(matrix[channel], matched[point]) / 255 + matrix[channel, 3])
            errors[channel, point] = (value - matched_value) * (value - matched_value)
