"""A cloud's preview: a compressed sample of its points and maps, for the report's 3D view.

`report/assets/preview.js` decodes it.
"""

import base64
import math
import zlib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pcqa.batch.maps import compute_map_quality, get_map_limits
from pcqa.batch.outcome import Preview
from pcqa.batch.preview_sampling import sample_points
from pcqa.batch.tile_store import TileStore
from pcqa.core.cloud import PointCloud
from pcqa.core.context import UpAxis
from pcqa.core.metric_spec import MapScale, MetricSpec
from pcqa.core.result import Result
from pcqa.geometry.inliers import Bounds, compute_inlier_bounds
from pcqa.io.units import GeoreferencedCloud, convert_to_uniform_units

type Chunk = tuple[PointCloud, Mapping[str, np.ndarray]]
"""Points, with their values by metric name."""

_FIRST_LEVEL_POINTS = 2048
_STEPS_PER_SIDE = 2**16
_MAX_COORDINATE = 2**29
"""Farther outliers are moved closer, so that differences of coordinates fit in 31 bits."""
_CHUNK_POINTS = 1 << 20
_OVERSAMPLING = 4
"""The chunks of a large cloud keep this multiple of the final sample."""
_NO_VALUE = 255
_MAX_TERRAIN_RELIEF = 0.25


def create_cloud_preview(
    cloud: PointCloud, metrics: Sequence[MetricSpec], results: Sequence[Result], max_points: int, up: UpAxis
) -> Preview | None:
    """Return the preview of `cloud`, with the maps among `results`. A cloud without points has none."""
    if not len(cloud):
        return None
    maps = {result.metric: result.map for result in results if result.map is not None}
    uniform = convert_to_uniform_units(cloud)
    slices = (slice(start, start + _CHUNK_POINTS) for start in range(0, len(cloud), _CHUNK_POINTS))
    chunks = ((uniform[rows], {name: values[rows] for name, values in maps.items()}) for rows in slices)
    z_scale = uniform.applied_z_scale if isinstance(uniform, GeoreferencedCloud) else 1
    scales = _get_scales(metrics, maps)
    return _create_preview(chunks, len(cloud), cloud.get_bounds(), z_scale, metrics, scales, max_points, up)


def create_scene_preview(store: TileStore, metrics: Sequence[MetricSpec], max_points: int, up: UpAxis) -> Preview:
    """Return the preview of a tiled scene, with the maps in `store`. Only one chunk is in memory at a time."""
    scales = _get_scales(metrics, store.value_names)
    return _create_preview(
        store.iter_chunks(), store.point_count, store.bounds, store.z_scale, metrics, scales, max_points, up
    )


def _get_scales(metrics: Sequence[MetricSpec], mapped_names: Iterable[str]) -> dict[str, MapScale | None]:
    """Return the scale of each map that has colours. None is that of scores from 0 to 100."""
    return {
        metric.name: metric.map_scale
        for metric in metrics
        if metric.name in mapped_names and (metric.map_scale or (metric.range == (0, 100) and metric.higher_is_better))
    }


def _create_preview(
    chunks: Iterable[Chunk],
    point_count: int,
    file_bounds: Bounds,
    z_scale: float,
    metrics: Sequence[MetricSpec],
    scales: dict[str, MapScale | None],
    max_points: int,
    up: UpAxis,
) -> Preview:
    positions, attributes = [], []
    for cloud, maps in chunks:
        qualities = np.empty((len(scales), len(cloud)), np.uint8)
        for row, (name, scale) in zip(qualities, scales.items(), strict=True):
            row[:] = _quantise_quality(compute_map_quality(maps[name], scale, file_bounds))
        rows: slice | np.ndarray = slice(None)
        if len(cloud) < point_count:
            count = max(math.ceil(_OVERSAMPLING * max_points * len(cloud) / point_count), 1)
            order, sample = sample_points(cloud.xyz, qualities, compute_inlier_bounds(cloud.xyz), count)
            rows = order[sample]
        has_colour, is_lidar = cloud.rgb is not None, cloud.returns is not None
        positions.append(cloud.xyz[rows])
        attributes.append(np.vstack([*([] if cloud.rgb is None else [cloud.rgb[rows].T]), qualities[:, rows]]))
    xyz, planes = np.vstack(positions), np.hstack(attributes)
    colour_count = 3 * has_colour
    low, high = compute_inlier_bounds(xyz)
    order, sample = sample_points(xyz, planes[colour_count:], (low, high), max_points)
    # Integers relative to the centre keep their precision at any survey offset.
    centre, step = low / 2 + high / 2, (float((high - low).max()) or 1) / _STEPS_PER_SIDE
    levels = []
    for start, end in _split_levels(len(sample)):
        rows = order[np.sort(sample[start:end])]
        coordinates = np.rint((xyz[rows] - centre) / step).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
        levels.append((end - start, _encode_level(coordinates, planes[:, rows], colour_count)))
    return Preview(
        origin=(centre / (1, 1, z_scale)).tolist(),
        steps=[step, step, step / z_scale],
        extent=((high - low) / step).round().tolist(),
        up=_infer_up_axis(xyz[order[sample[:_FIRST_LEVEL_POINTS]]], high - low, is_lidar) if up == "y" else up,
        has_colour=has_colour,
        limits=[get_map_limits(scales[item.name], file_bounds) if item.name in scales else None for item in metrics],
        levels=levels,
    )


def _quantise_quality(quality: np.ndarray) -> np.ndarray:
    """Round down to even numbers, which compress better and keep each point on its side of the midpoint."""
    return np.nan_to_num(np.floor(quality.clip(0, 100) / 2) * 2, copy=False, nan=_NO_VALUE)


def _split_levels(point_count: int) -> Iterable[tuple[int, int]]:
    """Yield the start and end of levels of detail, each of which doubles the sample."""
    start, end = 0, _FIRST_LEVEL_POINTS
    while start < point_count:
        yield start, min(end, point_count)
        start, end = end, 2 * end


def _encode_level(coordinates: np.ndarray, planes: np.ndarray, colour_count: int) -> str:
    """Return deflated byte planes: 12 of zigzag coordinate differences, the colour differences, and the maps."""
    differences: np.ndarray = np.diff(coordinates.astype(np.int32), axis=0, prepend=np.int32(0))
    zigzag = np.ascontiguousarray(differences << 1 ^ differences >> 31, "<i4")
    colours = np.diff(planes[:colour_count] >> 2, prepend=np.uint8(0))
    data = np.vstack([zigzag.view(np.uint8).T, colours, planes[colour_count:]]).tobytes()
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)  # as small as the default on such noisy planes, and faster
    return base64.b64encode(compressor.compress(data) + compressor.flush()).decode()


def _infer_up_axis(xyz: np.ndarray, extent: np.ndarray, is_lidar: bool) -> str:
    """Return the axis that points up in the initial view."""
    if is_lidar:
        return "z"
    is_in_frustum = np.abs(xyz[:, :2]).max(axis=1) < xyz[:, 2]
    if is_in_frustum.mean() > 0.95:  # a depth camera's frame: z is forward and y is down
        return "-y"
    return "z" if extent[2] < _MAX_TERRAIN_RELIEF * extent[:2].max() and extent[2] < extent[:2].min() else "y"
