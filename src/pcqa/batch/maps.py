"""Per-point maps as colours and as a PLY file."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pcqa import io
from pcqa.core.cloud import PointCloud
from pcqa.core.metric_spec import MapScale, MetricSpec
from pcqa.core.result import Result
from pcqa.render.palette import NAN_COLOUR, QUALITY_COLOURS
from pcqa.runtime.files import StrPath
from pcqa.scoring import registry

_MAP_HEADER = re.compile(
    rb"ply\nformat binary_little_endian 1\.0\nelement vertex \d+\n(?:property (float|double) [xyz]\n){3}"
    rb"property uchar red\nproperty uchar green\nproperty uchar blue\n"
    rb"property float quality\n((?:property float \w+\n)*)end_header\n"
)


def compute_quality_colours(quality: ArrayLike) -> np.ndarray:
    """Return uint8 (n, 3) for `quality` from 0 (dark red) through 50 (yellow) to 100 (blue). NaN is grey."""
    stops = np.linspace(0, 200, len(QUALITY_COLOURS))
    ramp = np.column_stack([np.interp(range(201), stops, channel) for channel in np.transpose(QUALITY_COLOURS)])
    table = np.vstack([np.rint(ramp), NAN_COLOUR]).astype(np.uint8)
    return table[np.nan_to_num(np.rint(np.clip(quality, 0, 100) * 2.0), nan=201).astype(np.uint8)]


def get_map_limits(scale: MapScale | None, bounds: Sequence[np.ndarray]) -> tuple[float, float]:
    """Return the worst and best value of `scale`, which never adapts to a map, so that maps are comparable.

    Without a scale they are scores from 0 to 100. `bounds` are the corners of the cloud's bounding box.
    """
    if scale is None:
        return 0, 100
    unit = (float((bounds[1] - bounds[0]).max()) or 1) if scale.is_relative else 1
    return scale.worst * unit, scale.best * unit


def compute_map_quality(values: ArrayLike, scale: MapScale | None, bounds: Sequence[np.ndarray]) -> np.ndarray:
    """Convert `values` linearly, so that the limits of `get_map_limits` become 0 and 100."""
    worst, best = get_map_limits(scale, bounds)
    linear = np.sqrt(values) if scale and scale.is_squared else np.asarray(values)
    return (linear - worst) * (100 / (best - worst))


def compute_map_colours(values: ArrayLike, scale: MapScale | None, bounds: Sequence[np.ndarray]) -> np.ndarray:
    return compute_quality_colours(compute_map_quality(values, scale, bounds))


def create_map_cloud(cloud: PointCloud, results: Sequence[Result]) -> PointCloud | None:
    """Return `cloud` in the colours of the first map among `results`, or None if there is no map."""
    for result in results:
        if result.map is not None:
            scale = registry.get_metric(result.metric).map_scale
            return PointCloud(cloud.xyz, compute_map_colours(result.map, scale, cloud.get_bounds()))
    return None


def is_map(head: bytes) -> bool:
    """Return whether `head` is the start of a map.

    Other programs also write a property `quality`, so the points must have the colours of the palette too.
    """
    if not (header := _MAP_HEADER.match(head)):
        return False
    xyz_type = "<f4" if header[1] == b"float" else "<f8"
    record = np.dtype([("xyz", xyz_type, 3), ("rgb", "u1", 3), ("values", "<f4", (1 + header[2].count(b"\n"),))])
    points = np.frombuffer(head, record, (len(head) - header.end()) // record.itemsize, header.end())
    colours = points["rgb"][np.isfinite(points["values"][:, 0])]
    palette = compute_quality_colours(np.arange(201) / 2)
    return len(points) > 0 and set(map(bytes, colours)) <= set(map(bytes, palette))


def write_map(path: StrPath, cloud: PointCloud, results: Sequence[Result]) -> bool:
    """Write the points of `cloud` in order. Return False, and write nothing, if no result has a map.

    The first map gives the colours.
    """
    if (coloured := create_map_cloud(cloud, results)) is None:
        return False
    maps = {result.metric: result.map for result in results if result.map is not None}
    properties = assign_map_properties(list(map(registry.get_metric, maps)))
    io.write(path, coloured, {name: maps[metric] for name, metric in properties.items()})
    return True


def assign_map_properties(metrics: Sequence[MetricSpec]) -> dict[str, str]:
    """Return the metric whose values each property of a map file holds.

    `quality` has the first. Each is also stored under its own name, except a learned model, whose name may be a path.
    """
    named = {metric.name.replace("-", "_"): metric.name for metric in metrics if not metric.is_learned}
    return {"quality": metrics[0].name} | named
