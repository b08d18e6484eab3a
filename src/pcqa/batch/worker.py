"""The execution of one task in a worker process."""

import json
import os
import traceback
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pcqa import io
from pcqa.batch.fingerprint import compute_input_digest
from pcqa.batch.plugin_transfer import install_plugins
from pcqa.batch.task import POINT_COUNT, Reply, Task
from pcqa.core.cloud import PointCloud
from pcqa.core.context import Options
from pcqa.core.errors import PcqaError, UsageError
from pcqa.io.digest import compute_file_digest
from pcqa.scoring import registry
from pcqa.scoring.scorer import Scorer


def execute_task(task: Task, cached: Reply | None) -> Reply | UsageError:
    """Compute the answer, unless `cached` is valid. Only a `UsageError` stops the batch."""
    try:
        install_plugins(task)
        return _update_scores(task, cached) if task.action == "evaluate" else _update_answer(task, cached)
    except UsageError as error:
        return UsageError(str(error))
    except BaseException as error:  # a panic in a reader written in Rust is not an Exception
        if os.environ.get("PCQA_DEBUG"):
            traceback.print_exc()
        message = _describe_error(error)
        return Reply(error=message if message.startswith(task.path) else f"{task.path}: {message}")


def _read_cloud(task: Task) -> PointCloud:
    return io.read(task.path, task.options.columns)


def _describe_error(error: BaseException) -> str:
    if isinstance(error, PcqaError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory to score it"
    return f"unexpected {type(error).__name__}: {error} (PCQA_DEBUG=1 prints the traceback)"


def _update_answer(task: Task, cached: Reply | None) -> Reply:
    digest = compute_input_digest(task)
    if cached and cached.fingerprint == f"{digest} {compute_file_digest(task.map_path)}":
        return Reply(is_cached=True)
    answer = _compute_peak(task) if task.action == "peak" else _score_file(task)
    answer = json.loads(json.dumps(answer, default=lambda value: value.tolist()))
    is_stable = digest == compute_input_digest(task)  # no file changed while it was read
    return Reply(answer, f"{digest} {compute_file_digest(task.map_path)}" if is_stable else None)


def _update_scores(task: Task, cached: Reply | None) -> Reply:
    """Compute together the metrics whose cached scores are missing or stale, and keep all other scores."""
    fingerprints = _compute_metric_fingerprints(task)
    entries = dict(cached.answer) if cached and isinstance(cached.answer, dict) else {}
    stale = [name for name in task.metrics if not _is_valid_entry(entries.get(name), fingerprints[name])]
    if not stale:
        return Reply(is_cached=True)
    cloud = task.source.load_cloud() if task.source else _read_cloud(task)
    names = tuple(name for name in stale if name != POINT_COUNT)
    results = _get_scorer(replace(task, metrics=names))(cloud) if names else []
    scores = {POINT_COUNT: len(cloud)} | {result.metric: float(result) for result in results}
    entries |= {name: {"fingerprint": fingerprints[name], "score": scores[name]} for name in stale}
    return Reply(entries, "per metric" if fingerprints == _compute_metric_fingerprints(task) else None)


def _is_valid_entry(entry: Any, fingerprint: str) -> bool:
    return isinstance(entry, dict) and entry.get("fingerprint") == fingerprint and "score" in entry


def _compute_metric_fingerprints(task: Task) -> dict[str, str]:
    fingerprints = {}
    for name in task.metrics:
        metrics = () if name == POINT_COUNT else (name,)
        reference = task.reference if metrics and registry.get_metric(name).requires_reference else None
        fingerprints[name] = compute_input_digest(replace(task, metrics=metrics, reference=reference))
    return fingerprints


def _compute_peak(task: Task) -> dict[str, float]:
    from pcqa.geometry.inliers import compute_inlier_bounds
    from pcqa.metrics.mpeg.scores import compute_default_peak

    cloud = io.as_cloud(task.path, task.options.columns)
    low, high = compute_inlier_bounds(cloud.xyz)
    return {"peak": compute_default_peak(cloud), "side": float((high - low).max())}


def _score_file(task: Task) -> dict[str, Any]:
    scorer, preview = _get_scorer(task), None
    if task.tile is not None:
        from pcqa.batch.tile_store import TileStore
        from pcqa.batch.tiles import score_tiles

        def sample_scene(store: TileStore) -> None:
            from pcqa.batch.previews import create_scene_preview

            nonlocal preview
            preview = create_scene_preview(store, scorer.metrics, task.preview_point_count, task.options.up)

        read_maps = sample_scene if task.picture_size else None
        results = score_tiles(task.path, task.tile, scorer, task.map_path, task.options.columns, read_maps)
        point_count = sum(tile["points"] for key in ("tiles", "skipped_tiles") for tile in results[0].details[key])
    else:
        results = scorer(cloud := _read_cloud(task))
        point_count = len(cloud)
        if task.map_path:
            from pcqa.batch.maps import write_map

            if not write_map(task.map_path, cloud, results):
                results[0].warnings.append("no map was written, since the score is undefined")
        if task.picture_size:
            from pcqa.batch.previews import create_cloud_preview

            preview = create_cloud_preview(cloud, scorer.metrics, results, task.preview_point_count, task.options.up)
    # Paths stay out of the cache, since a URL may hold a secret.
    records = [vars(replace(result, map=None, path=None, reference=None)) for result in results]
    return {"results": records, "preview": preview, "points": point_count}


def _get_scorer(task: Task) -> Scorer:
    """Reuse the last task's scorer if it matches, so that a sweep prepares its reference once."""
    digests = compute_file_digest(task.reference), compute_file_digest(task.options.normals)
    return _create_scorer(task.metrics, task.reference, task.options, digests)


@lru_cache(maxsize=1)
def _create_scorer(metrics: tuple[str, ...], reference: str | None, options: Options, _digests: object) -> Scorer:
    _create_scorer.cache_clear()  # free the last reference before reading the next
    return Scorer(metrics, reference, **vars(options))
