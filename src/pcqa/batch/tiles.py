"""Scoring a large scene tile by tile, so that memory use depends on the tile size and not on the file size."""

import copy
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from pcqa import io
from pcqa.batch.maps import assign_map_properties, compute_map_colours
from pcqa.batch.tile_pooling import pool_tile_results
from pcqa.batch.tile_store import Tile, TileStore
from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError, UsageError
from pcqa.core.metric_spec import MapScale, MetricSpec
from pcqa.core.result import Result
from pcqa.geometry.neighbours import KDTree
from pcqa.io.output import Chunk
from pcqa.runtime.files import StrPath
from pcqa.scoring.scorer import Scorer, describe_dropped_points

MIN_TILE_POINTS = 100
"""A tile with fewer points is not scored."""
_COVERAGE_CELLS = 16
_MAX_WARNINGS = 5


@dataclass
class _ScoredTile:
    summary: dict[str, Any]
    results: list[Result]


def score_tiles(
    path: StrPath,
    size: float,
    scorer: Scorer,
    map_path: StrPath | None = None,
    columns: str | None = None,
    read_maps: Callable[[TileStore], None] | None = None,
) -> list[Result]:
    """Return one pooled result for each metric of `scorer`, with every tile's score in `details`.

    Tiles are squares of side `size` in file units. The map's `quality` is that of the first metric: for each point if
    it has a per-point map, and otherwise for each tile. `read_maps` is called with the store, once it holds the maps.
    `plan_tasks` validates the arguments.
    """
    name, first, results = os.fspath(path), scorer.metrics[0], {}
    properties = assign_map_properties([first, *(metric for metric in scorer.metrics[1:] if metric.map_scale)])
    mapped_names = list(dict.fromkeys(properties.values())) if map_path is not None or read_maps else []
    with TemporaryFile(prefix="pcqa-") as file:
        try:
            is_top_view = any(metric.tile_pooling.is_top_view for metric in scorer.metrics)
            store = TileStore(io.read_chunks(path, columns), size, file, mapped_names, is_top_view)
            for merges in dict.fromkeys(metric.tile_pooling.merges_small_tiles for metric in scorer.metrics):
                group = copy.copy(scorer)
                group.metrics = [
                    metric for metric in scorer.metrics if metric.tile_pooling.merges_small_tiles == merges
                ]
                tiles = _merge_small_tiles(store.tiles) if merges else store.tiles
                scored, skipped = _score_each_tile(store, tiles, group, mapped_names)
                for index, metric in enumerate(group.metrics):
                    results[metric.name] = _pool_tiles(store, scored, skipped, index, metric)
        except PcqaError as error:
            raise type(error)(f"{name}: {str(error).removeprefix(f'{name}: ')}") from error
        if map_path is not None:
            io.write_chunks(map_path, lambda: _iter_map_chunks(store, first.map_scale, properties))
        if read_maps:
            read_maps(store)
    return [replace(results[metric.name], path=name) for metric in scorer.metrics]


def _merge_small_tiles(tiles: list[Tile]) -> list[Tile]:
    """Add the points of each tile that is too small to score to the nearest other tile. They are often the outliers."""
    large = [tile for tile in tiles if tile.point_count >= MIN_TILE_POINTS]
    small = [tile for tile in tiles if tile.point_count < MIN_TILE_POINTS]
    if not large or not small:
        return tiles
    tree, queries = (KDTree.from_points(np.array([(*tile.index, 0.0) for tile in group])) for group in (large, small))
    nearest = queries.to_points(tree.order[tree.query_nearest(queries, 1)[0][:, 0]])
    runs = [[tile.runs] for tile in large]
    for tile, index in zip(small, nearest, strict=True):
        runs[index].append(tile.runs)
    return [Tile(tile.index, np.concatenate(parts)) for tile, parts in zip(large, runs, strict=True)]


def _score_each_tile(
    store: TileStore, tiles: list[Tile], scorer: Scorer, mapped_names: list[str]
) -> tuple[list[_ScoredTile], list[dict[str, Any]]]:
    scored, skipped, failures = [], [], []
    for tile in tiles:
        summary: dict[str, Any] = {"index": list(tile.index), "points": tile.point_count}
        if tile.point_count < MIN_TILE_POINTS:
            skipped.append(summary | {"reason": f"fewer than {MIN_TILE_POINTS} points"})
            continue
        cloud = store.load_cloud(tile)
        try:
            results = scorer(cloud)
        except UsageError:
            raise
        except PcqaError as error:
            failures.append(str(error))
            skipped.append(summary | {"reason": str(error)})
            continue
        if mapped := [result for result in results if result.metric in mapped_names]:
            store.store_values(tile, {item.metric: item.score if item.map is None else item.map for item in mapped})
        low, high = np.divide(cloud.get_bounds(), (1, 1, store.z_scale))
        summary |= {
            "bbox_min": low.tolist(),
            "bbox_max": high.tolist(),
            "coverage": _compute_coverage(store, tile, cloud),
        }
        scored.append(_ScoredTile(summary, [replace(result, map=None) for result in results]))
    if failures and not scored:
        raise PcqaError(f"no tile could be scored: {failures[0]}")
    if not scored:
        raise PcqaError(f"no tile of size {store.size:g} has {MIN_TILE_POINTS} points; expected a larger size")
    return scored, skipped


def _compute_coverage(store: TileStore, tile: Tile, cloud: PointCloud) -> float:
    """Return the fraction of the tile's square that its points cover.

    Weighting by points instead would hide the sparse tiles, which are the ones that score badly.
    """
    covered = np.zeros((_COVERAGE_CELLS, _COVERAGE_CELLS), bool)
    cells = [
        ((cloud.xyz[:, axis] - origin) / store.size - index) * _COVERAGE_CELLS
        for axis, origin, index in zip(store.axes, store.origin, tile.index, strict=True)
    ]
    covered[tuple(cell.clip(0, _COVERAGE_CELLS - 1).astype(np.int16) for cell in cells)] = True
    return float(covered.mean())


def _pool_tiles(
    store: TileStore, scored: list[_ScoredTile], skipped: list[dict[str, Any]], metric_index: int, metric: MetricSpec
) -> Result:
    results = [tile.results[metric_index] for tile in scored]
    pooled = pool_tile_results(results, [tile.summary for tile in scored], metric)
    pooled.warnings = _collect_warnings(store, results, skipped)
    pooled.details |= {
        "tile_size": store.size,
        "tile_axes": ["xyz"[axis] for axis in store.axes],
        "tile_origin": store.origin.tolist(),
        "tiles": [
            tile.summary | {"score": result.score, "interval": result.interval, "warnings": result.warnings}
            for tile, result in zip(scored, results, strict=True)
        ],
        "skipped_tiles": skipped,
    }
    return pooled


def _collect_warnings(store: TileStore, results: list[Result], skipped: list[dict[str, Any]]) -> list[str]:
    counts = Counter(warning for result in results for warning in result.warnings)
    warnings = [f"{count:,} of {len(results):,} tiles: {text}" for text, count in counts.most_common(_MAX_WARNINGS)]
    if 0 < (undefined_count := sum(math.isnan(result.score) for result in results)) < len(results):
        warnings.append(
            f"{results[0].metric} omits {undefined_count:,} of {len(results):,} tiles, where it is undefined"
        )
    if skipped:
        points, tile_count = sum(tile["points"] for tile in skipped), len(skipped) + len(results)
        warnings.append(
            f"{len(skipped):,} of {tile_count:,} tiles, with {points:,} of {store.point_count:,} points, "
            "are too small to score and are omitted"
        )
    return warnings + describe_dropped_points(store.dropped) + list(dict.fromkeys(store.warnings))


def _iter_map_chunks(store: TileStore, scale: MapScale | None, properties: dict[str, str]) -> Iterator[Chunk]:
    for xyz, maps in store.iter_values():
        values = {name: maps[metric] for name, metric in properties.items()}
        yield PointCloud(xyz, compute_map_colours(values["quality"], scale, store.bounds)), values
