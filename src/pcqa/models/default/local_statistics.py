"""The default model's features: statistics of shape and colour around each anchor, at seven scales.

None depends on the cloud's orientation. Lengths are in pixels of the view, and most values are logarithms.
"""

from typing import Any

import numpy as np

from pcqa.geometry.normalisation import NormalisedCloud
from pcqa.geometry.pca import decompose_covariance
from pcqa.models.default.colour_detail import compute_detail_histograms
from pcqa.models.default.pyramid import MAX_NEIGHBOURS, RADII, PyramidLevel, find_strongest_edges, gather_neighbourhoods
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.threads import map_chunks

SHAPE_FEATURES = (
    *("count", "width", "isotropy", "thickness", "tangent_offset", "normal_offset", "children", "tilt"),
    *("residual", "residual_uniformity", "anchor_residual", "max_curvature", "min_curvature"),
    *("spacing", "spacing_variation", "tangent_spacing", "roughness", "mean_gap", "max_gap"),
)
"""Those of one level. Its 13 colour features are the mean luma, the deviations and residuals of luma and chroma,
the uniformity and slope of luma, and the mean, maximum and geometric mean of the luma and chroma steps."""
_ANCHORS_PER_CHUNK = 256
_MAX_KEYED_DISTANCE = 256
"""The longest distance that fits in the key of `_find_nearest`."""
_PROBES = np.array(
    [np.sqrt((i + 0.5) / 16) * 0.75 * np.array([np.cos(2.39996 * i), np.sin(2.39996 * i)]) for i in range(16)],
    np.float32,
)
"""Positions on the tangent plane, as fractions of the radius, from which gaps are measured."""


def describe_anchors(cloud: NormalisedCloud, levels: list[PyramidLevel], rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the shape and the colour features: a float16 row for each of the cloud's `rows`.

    Colour is also described at the strongest edge nearby: on a smooth texture, only edges show a codec's step.
    """

    def describe_rows(centres: np.ndarray) -> list[np.ndarray]:
        def describe_chunk(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
            neighbours, counts = gather_neighbourhoods(levels, cloud.origin, cloud.xyz[centres[start:stop]])
            return compute_statistics(neighbours, counts, np.array(RADII, np.float32))

        chunks = map_chunks(describe_chunk, len(centres), _ANCHORS_PER_CHUNK)
        return [np.vstack(arrays) for arrays in zip(*chunks, strict=True)]

    shape, colour = describe_rows(rows)
    edges, inverse = np.unique(find_strongest_edges(levels, rows), return_inverse=True)
    colour = np.hstack([colour, compute_detail_histograms(levels, cloud.codes[rows]), describe_rows(edges)[1][inverse]])
    return shape.astype(np.float16), colour.astype(np.float16)


def compute_statistics(neighbours: np.ndarray, counts: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shape and colour features of `gather_neighbourhoods`' arrays, for levels of these float32 `radii`."""
    divisors = np.maximum(counts, 1).astype(np.float32)[..., None]
    means = neighbours.sum(axis=-1) / divisors
    neighbours -= means[..., None]
    neighbours *= np.arange(MAX_NEIGHBOURS) < counts[..., None, None]
    xyz = neighbours[..., :3, :]
    variances, axes = decompose_covariance(xyz.swapaxes(-1, -2), divisors[..., None])
    to_local = axes.swapaxes(-1, -2)[..., ::-1, :]  # the normal comes last
    neighbours[..., :3, :] = to_local @ xyz
    anchor = -(to_local @ means[..., :3, None])[..., 0]
    thickness, minor, major = np.moveaxis(np.sqrt(np.maximum(variances, 0)), -1, 0)
    normals = to_local[..., 2, :]
    cosines = np.abs((normals * normals[:, [*range(1, len(radii)), -3]]).sum(axis=-1))
    fitted = np.zeros((*counts.shape, 21), np.float32)
    _fit_neighbourhoods(neighbours, counts, anchor, radii, fitted)
    shape = np.dstack([
        np.log(counts + 0.5),
        np.log(np.hypot(major, minor) / radii + 0.02),
        minor / (major + 1e-3),
        np.log(thickness + 0.03),
        np.hypot(anchor[..., 0], anchor[..., 1]) / radii,
        np.log(np.abs(anchor[..., 2]) + 0.03),
        np.log(means[..., 6] + 0.5),
        np.log(np.maximum(1 - cosines, 0) + 1e-4) * (counts >= 3),
        fitted[..., :11],
    ])  # fmt: skip
    variance = np.einsum("...k,...k", neighbours[..., 3:6, :], neighbours[..., 3:6, :]) / divisors
    deviations = (np.log(np.sqrt(v) + 0.2) for v in (variance[..., 0], variance[..., 1] + variance[..., 2]))
    colour = np.dstack([means[..., 3] / 255, *deviations, fitted[..., 11:]])
    return shape.reshape(len(neighbours), -1), colour.reshape(len(neighbours), -1)


@compile_kernel(fastmath=True)
def _fit_neighbourhoods(
    neighbours: np.ndarray, counts: np.ndarray, anchors: np.ndarray, radii: np.ndarray, out: np.ndarray
) -> None:
    terms, system = np.empty((6, MAX_NEIGHBOURS), np.float32), np.empty((6, 10))
    residuals = np.empty((4, MAX_NEIGHBOURS), np.float32)
    for index in range(len(neighbours)):
        for level in range(neighbours.shape[1]):
            points, count, values = neighbours[index, level], counts[index, level], out[index, level]
            _fit_quadrics(points, count, radii[level], terms, system, residuals)
            _summarise_residuals(residuals, count, system, anchors[index, level], radii[level], values)
            if radii[level] < _MAX_KEYED_DISTANCE / 2:
                _summarise_neighbour_steps(points, residuals, count, radii[level], values)
                _summarise_gaps(points, count, anchors[index, level], radii[level], values)


@compile_kernel(fastmath=True)
def _fit_quadrics(
    points: np.ndarray, count: int, radius: float, terms: np.ndarray, system: np.ndarray, residuals: np.ndarray
) -> None:
    """Fit height and colours over the tangent plane. The coefficients end in the last columns of `system`."""
    for i in range(MAX_NEIGHBOURS):
        x, y = points[0, i] / radius, points[1, i] / radius
        terms[0, i], terms[1, i], terms[2, i] = i < count, x, y
        terms[3, i], terms[4, i], terms[5, i] = x * x, x * y, y * y
    for row in range(6):
        for column in range(10):
            other = terms[column] if column < 6 else points[column - 4]
            total = np.float32(0)
            for i in range(MAX_NEIGHBOURS):
                total += terms[row, i] * other[i]
            system[row, column] = total
        system[row, row] += 1e-3  # regularises fits to a few points, or to a line
    for pivot in range(6):
        scale = 1 / system[pivot, pivot]
        for column in range(10):
            system[pivot, column] *= scale
        for row in range(6):
            factor = system[row, pivot] * (row != pivot)
            for column in range(10):
                system[row, column] -= factor * system[pivot, column]
    for channel in range(4):
        for i in range(MAX_NEIGHBOURS):
            residuals[channel, i] = points[2 + channel, i]
        for row in range(6):
            weight = np.float32(system[row, 6 + channel])
            for i in range(MAX_NEIGHBOURS):
                residuals[channel, i] -= weight * terms[row, i]


@compile_kernel(fastmath=True)
def _summarise_residuals(
    residuals: np.ndarray, count: int, fit: np.ndarray, anchor: np.ndarray, radius: float, values: np.ndarray
) -> None:
    height_l2 = height_l1 = luma_l2 = luma_l1 = chroma_l2 = np.float32(0)
    for i in range(MAX_NEIGHBOURS):
        height_l2, height_l1 = height_l2 + residuals[0, i] ** 2, height_l1 + abs(residuals[0, i])
        luma_l2, luma_l1 = luma_l2 + residuals[1, i] ** 2, luma_l1 + abs(residuals[1, i])
        chroma_l2 += residuals[2, i] ** 2 + residuals[3, i] ** 2
    dof, x, y = max(count - 6, 1), anchor[0] / radius, anchor[1] / radius
    height = fit[0, 6] + x * (fit[1, 6] + x * fit[3, 6] + y * fit[4, 6]) + y * (fit[2, 6] + y * fit[5, 6])
    curvature, anisotropy = abs(fit[3, 6] + fit[5, 6]) / 2, np.hypot(fit[3, 6] - fit[5, 6], fit[4, 6]) / 2
    values[0] = np.log(np.sqrt(height_l2 / dof) + 0.03)
    values[1] = height_l1 / (np.sqrt(height_l2 * count) + 0.03)
    values[2] = np.log(abs(anchor[2] - height) + 0.03)
    values[3], values[4] = np.log(curvature + anisotropy + 0.03), np.log(abs(curvature - anisotropy) + 0.03)
    values[11], values[12] = np.log(np.sqrt(luma_l2 / dof) + 0.2), np.log(np.sqrt(chroma_l2 / dof) + 0.2)
    values[13] = luma_l1 / (np.sqrt(luma_l2 * count) + 0.2)
    values[14] = np.log(np.hypot(fit[1, 7], fit[2, 7]) + 0.2)


@compile_kernel(fastmath=True)
def _find_nearest(
    points: np.ndarray, count: int, x: Any, y: Any, z: Any, z_weight: Any, skip: int
) -> tuple[int, float]:
    """Return the index and distance of the nearest point other than `skip`. The query is float32."""
    best = np.int32(2**31 - 1)
    for j in range(MAX_NEIGHBOURS):
        squared = (points[0, j] - x) ** 2 + (points[1, j] - y) ** 2 + z_weight * (points[2, j] - z) ** 2
        # Distance and index in one integer, so that the minimum vectorises.
        key = np.int32(np.int32(squared * np.float32(512)) << 6 | j)
        best = min(best, key if (j < count) & (j != skip) else np.int32(2**31 - 1))
    return int(best & 63), np.sqrt((best >> 6) / 512)


@compile_kernel(fastmath=True)
def _summarise_neighbour_steps(
    points: np.ndarray, residuals: np.ndarray, count: int, radius: float, values: np.ndarray
) -> None:
    spacing = spacing_squares = tangent_spacing = roughness = 0.0
    luma_sum = luma_max = chroma_sum = chroma_max = 0.0
    luma_product = chroma_product = 1.0
    pair_count = count if count > 1 else 0
    for i in range(pair_count):
        x, y, z = points[0, i], points[1, i], points[2, i]
        j, distance = _find_nearest(points, count, x, y, z, np.float32(1), i)
        spacing, spacing_squares = spacing + distance, spacing_squares + distance * distance
        luma = abs(points[3, i] - points[3, j])
        chroma = np.sqrt((points[4, i] - points[4, j]) ** 2 + (points[5, i] - points[5, j]) ** 2)
        luma_sum, luma_max, luma_product = luma_sum + luma, max(luma_max, luma), luma_product * (luma + 0.3)
        chroma_sum, chroma_max = chroma_sum + chroma, max(chroma_max, chroma)
        chroma_product *= chroma + 0.3
        j, distance = _find_nearest(points, count, x, y, z, np.float32(0), i)
        tangent_spacing, roughness = tangent_spacing + distance, roughness + abs(residuals[0, i] - residuals[0, j])
    weight = 1 / max(pair_count, 1)
    values[5] = np.log(spacing * weight / radius + 0.02) if pair_count else 0
    values[6] = np.sqrt(max(spacing_squares * weight - (spacing * weight) ** 2, 0)) / (spacing * weight + 1e-3)
    values[7] = np.log(tangent_spacing * weight / radius + 0.02) if pair_count else 0
    values[8] = np.log(roughness * weight + 0.03)
    values[15], values[16] = np.log(luma_sum * weight + 0.2), np.log(luma_max + 0.2)
    values[18], values[19] = np.log(chroma_sum * weight + 0.2), np.log(chroma_max + 0.2)
    values[17], values[20] = np.log(luma_product) * weight, np.log(chroma_product) * weight


@compile_kernel(fastmath=True)
def _summarise_gaps(points: np.ndarray, count: int, anchor: np.ndarray, radius: float, values: np.ndarray) -> None:
    extent = np.float32(radius)
    if count > MAX_NEIGHBOURS - 8:  # the search may have reduced the radius
        extent = np.float32(0)
        for i in range(count):
            extent = max(extent, (points[0, i] - anchor[0]) ** 2 + (points[1, i] - anchor[1]) ** 2)
        extent = np.sqrt(extent)
    total = max_gap = 0.0
    for probe in range(len(_PROBES)):
        x, y = anchor[0] + _PROBES[probe, 0] * extent, anchor[1] + _PROBES[probe, 1] * extent
        gap = min(_find_nearest(points, count, x, y, np.float32(0), np.float32(0), -1)[1] / radius, 1)
        total, max_gap = total + gap, max(max_gap, gap)
    values[9], values[10] = np.log(total / len(_PROBES) + 0.02), np.log(max_gap + 0.02)
