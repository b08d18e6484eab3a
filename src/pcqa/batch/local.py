"""Workers on this machine: limited by their start-up cost and by memory."""

import math
import os
import queue
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from pcqa.batch.process import WorkerProcess
from pcqa.batch.task import Reply, Task
from pcqa.runtime.resources import get_memory_limit, get_thread_count

FILES_PER_WORKER = 16
"""A worker's imports and its copy of the reference cost as much as a few large files. With fewer files
than this, threads inside one worker are the cheaper way to use the cores."""

_WORKER_BYTES = 300e6
_BYTES_PER_POINT = 250
_SOURCE_POINT_COUNT = 2e6
"""Assumed for a cloud that is not a file."""
_COMPRESSED_EXTENSIONS = ".laz", ".gz", ".drc", ".npz"


class LocalPool:
    def __init__(self, tasks: Sequence[Task], jobs: int | None = None):
        cores = jobs or get_thread_count()
        self._memory_budget = 0.7 * get_memory_limit()
        requested_count = jobs or min(cores, math.ceil(len(tasks) / FILES_PER_WORKER))
        max_count = self._memory_budget // min(map(estimate_memory, tasks), default=_WORKER_BYTES)
        self.worker_count = int(max(1, min(requested_count, len(tasks), max_count)))
        threads = {"PCQA_THREADS": str(max(1, cores // self.worker_count))}
        quiet = {"PCQA_QUIET_COMPILE": "1"}  # only the first worker reports compilation
        self._workers = [WorkerProcess(threads | quiet if index else threads) for index in range(self.worker_count)]
        self._idle: queue.LifoQueue[WorkerProcess] = queue.LifoQueue()
        for worker in reversed(self._workers):
            self._idle.put(worker)
        self._executor = ThreadPoolExecutor(self.worker_count)

    def has_capacity(self, tasks: list[Task]) -> bool:
        return len(tasks) <= self.worker_count and sum(map(estimate_memory, tasks)) <= self._memory_budget

    def submit_task(self, task: Task, cached: Reply | None) -> Future[Reply]:
        worker = self._idle.get()
        future = self._executor.submit(worker.execute_task, task, cached)
        future.add_done_callback(lambda _: self._idle.put(worker))
        return future

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._executor.shutdown()


def estimate_memory(task: Task) -> float:
    """Return a conservative estimate in bytes, from the sizes of the task's files."""
    points = _SOURCE_POINT_COUNT if task.source else 0.0
    for path in filter(None, (task.path, task.reference)):
        with suppress(OSError):
            points += os.path.getsize(path) / (3 if path.lower().endswith(_COMPRESSED_EXTENSIONS) else 15)
    return _WORKER_BYTES + _BYTES_PER_POINT * points
