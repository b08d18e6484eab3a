"""The batch runner: it dispatches tasks to workers, caches the replies, and yields them in order."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import replace
from typing import Any

from pcqa.batch.cluster import ClusterPool
from pcqa.batch.frames import find_reference_frames
from pcqa.batch.inputs import expand_paths
from pcqa.batch.local import LocalPool
from pcqa.batch.outcome import Outcome
from pcqa.batch.peaks import compute_shared_peaks
from pcqa.batch.planning import plan_tasks
from pcqa.batch.plugin_transfer import attach_plugins
from pcqa.batch.score_cache import ScoreCache
from pcqa.batch.sequences import assign_sequences
from pcqa.batch.task import Reply, Task, WorkerPool
from pcqa.core.context import Options
from pcqa.core.errors import UsageError
from pcqa.core.metric_spec import MetricSpec
from pcqa.core.result import Result
from pcqa.runtime.files import StrPath, reject_input_overwrite
from pcqa.runtime.progress import track_progress
from pcqa.scoring import registry
from pcqa.scoring.defaults import select_default_metric

_PICTURE_SIZES = (64, 256), (512, 128), (math.inf, 64)
"""`Task.picture_size` by the maximum number of files. Smaller previews bound the score cache of a large batch."""


def score_files(
    paths: StrPath | Iterable[StrPath],
    metrics: StrPath | Sequence[StrPath] | None = None,
    reference: StrPath | None = None,
    *,
    normals: StrPath | None = None,
    tile: float | None = None,
    map_to: StrPath | None = None,
    pictures: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    resume: bool = True,
    frame_number: int | None = None,
    force: bool = False,
    outputs: Sequence[StrPath] = (),
    check_pooling: bool = False,
    **options: Any,
) -> Generator[Outcome]:
    """Score clouds in worker processes, and yield one outcome for each file, in order.

    Args:
        paths: Files, directories, glob patterns or URLs.
        metrics: Metric names or model files. The default is that of `pcqa.Scorer`, or `native` with `tile`.
        reference: One file for all inputs, or a directory or pattern whose files are paired with them by name.
        normals: A file with the reference's normals, or a directory or pattern of such files.
        tile: Score each cloud in square tiles of this side, in file units.
        map_to: The PLY file for one input's map, or the directory for many.
        pictures: Also sample the points and maps that a report shows in 3D.
        jobs: The number of cores to use; by default all.
        scheduler: The address of a Dask scheduler to use instead of local workers.
        resume: Store results in the score cache, and reuse those that are valid.
        frame_number: Which number in a file's name counts frames: 1 is the first and -1 the last. By default it
            is inferred, and an ambiguous name is an error.
        force: Let a map or one of `outputs` replace a point cloud that is not an input.
        outputs: Files that the caller will write. They must be writable, and neither inputs nor point clouds.
        check_pooling: Raise before scoring if `pooled` would reject the files' names.
        **options: `peak`, `threshold`, `columns`, `up` and `seed`.

    Raises:
        UsageError: An argument is invalid, or an output is an input or a point cloud.
        PcqaError: An output is not writable, a URL cannot be listed, or the cluster fails.
            A file that cannot be scored raises nothing: its outcome has the `error`.
    """
    metrics = select_default_metric(reference, tile is not None) if metrics is None else metrics
    specs = {metric.name: metric for metric in map(registry.get_metric, _to_strings(metrics))}
    uses_reference = registry.validate_reference(specs.values(), reference)
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs is {jobs}; expected at least 1")
    if frame_number == 0:
        raise UsageError("frame_number is 0; expected a position that counts from 1, or from -1 at the end")
    normals_path = os.fspath(normals) if normals and uses_reference else None
    template = Task(
        "",
        metrics=tuple(specs),
        reference=os.fspath(reference) if reference and uses_reference else None,
        options=Options(normals=normals_path, map=bool(map_to or pictures), **options),
        tile=tile,
        map_path=os.fspath(map_to) if map_to else None,
    )
    if not uses_reference:
        reject_input_overwrite([*outputs, map_to], [reference, normals])
    steps = plan_tasks(_to_strings(paths), template, outputs, frame_number, force)
    size = next(side for max_files, side in _PICTURE_SIZES if len(steps) <= max_files) if pictures else None
    tasks = [replace(step, picture_size=size) for step in steps if isinstance(step, Task)]
    if check_pooling:
        failed_paths = [step.path for step in steps if isinstance(step, Outcome)]
        assign_sequences({task.path: task.reference for task in tasks}, failed_paths, frame_number)
    needs_peak = template.options.peak is None and any("peak" in metric.options for metric in specs.values())

    def generate_outcomes() -> Generator[Outcome]:
        cache = ScoreCache() if resume else None
        pool: WorkerPool = ClusterPool(scheduler) if scheduler else LocalPool(tasks, jobs)
        with closing(pool):
            ready = _assign_peaks(tasks, template, frame_number, pool, cache) if needs_peak else tasks
            replies = zip(ready, run_tasks(ready, pool, cache, "scoring"), strict=True)
            for step in steps:
                yield create_outcome(*next(replies), specs) if isinstance(step, Task) else step

    return generate_outcomes()


def run_tasks(tasks: list[Task], pool: WorkerPool, cache: ScoreCache | None, label: str) -> Iterator[Reply]:
    """Yield the reply to each task, in order. `label` names the progress bar."""
    completed = _iter_completed(attach_plugins(tasks), pool, cache)
    buffered: dict[int, Reply] = {}
    next_index = 0
    for index, reply in track_progress(completed, label, len(tasks)) if len(tasks) > 1 else completed:
        buffered[index] = reply
        while next_index in buffered:
            yield buffered.pop(next_index)
            next_index += 1


def _iter_completed(tasks: list[Task], pool: WorkerPool, cache: ScoreCache | None) -> Iterator[tuple[int, Reply]]:
    pending = deque(range(len(tasks)))
    running: dict[Future[Reply], tuple[int, Reply | None]] = {}
    while pending or running:
        while pending:
            concurrent = [tasks[index] for index, _ in running.values()] + [tasks[pending[0]]]
            if running and not pool.has_capacity(concurrent):
                break
            index = pending.popleft()
            cached = cache.read_reply(tasks[index]) if cache else None
            running[pool.submit_task(tasks[index], cached)] = index, cached
        # The timeout lets workers that have just joined a cluster receive tasks.
        for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
            index, cached = running.pop(future)
            reply = future.result()
            if cache:
                cache.write_reply(tasks[index], reply)
            yield index, cached if cached and reply.is_cached else reply


def _to_strings(names: StrPath | Iterable[StrPath]) -> list[str]:
    return [os.fspath(name) for name in ([names] if isinstance(names, str | os.PathLike) else names)]


def _assign_peaks(
    tasks: list[Task], template: Task, frame_number: int | None, pool: WorkerPool, cache: ScoreCache | None
) -> list[Task]:
    """Give the frames of a sequence the largest default peak of its references, so that PSNRs are comparable."""
    frames = find_reference_frames(expand_paths([str(template.reference)]), frame_number)
    sequences = defaultdict(list)
    for path, frame in frames.items():
        if frame.number or frame.ambiguity:
            sequences[frame.sequence, frame.settings].append(path)
    used = {task.reference for task in tasks}
    paths = [path for group in sequences.values() if len(group) > 1 and not used.isdisjoint(group) for path in group]
    peak_tasks = [Task(path, "peak", options=Options(columns=template.options.columns)) for path in paths]
    replies = zip(paths, run_tasks(peak_tasks, pool, cache, "finding the peak"), strict=True)
    # An unreadable reference is reported when its frame is scored.
    peaks = compute_shared_peaks(frames, {path: reply.answer for path, reply in replies if reply.answer})
    return [replace(task, options=replace(task.options, peak=peaks.get(str(task.reference)))) for task in tasks]


def create_outcome(task: Task, reply: Reply, metrics: dict[str, MetricSpec]) -> Outcome:
    """Return the outcome of a `score` task from its reply."""
    if reply.error is not None:
        return Outcome(task.path, error=reply.error)
    results = [Result(**fields) for fields in reply.answer["results"]]
    for result, name in zip(results, task.metrics, strict=True):
        result.path, result.metric = task.path, name  # a cached result may have another spelling of a model's path
        result.reference = task.reference if metrics[result.metric].requires_reference else None
        result.interval = (result.interval[0], result.interval[1]) if result.interval else None
    preview, point_count = reply.answer["preview"], reply.answer["points"]
    return Outcome(task.path, results, reused=reply.is_cached, preview=preview, point_count=point_count)
