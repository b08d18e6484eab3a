"""A worker process, so that a crash in native code fails only one file.

It is a plain subprocess. `multiprocessing` would either fork a process that may hold threads, or run the
caller's script again.
"""

import gc
import itertools
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, BinaryIO

from pcqa.batch.task import Reply, Task
from pcqa.core.errors import PcqaError

# Ctrl-C reaches the whole process group, and the parent handles it.
_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:];"
    "from pcqa.batch.process import serve_tasks; serve_tasks()"
)
_DEFAULT_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would return freed arrays to the system, and fault them in again for the next cloud.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}


class WorkerProcess:
    """Starts on first use, and again after a crash."""

    def __init__(self, environment: dict[str, str], directory: str | None = None):
        self._environment = environment
        self._directory = directory
        self._process: subprocess.Popen[bytes] | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    def execute_task(self, task: Task, cached: Reply | None) -> Reply:
        # Retry once, since the cause of a crash may not be this file.
        for _ in range(2):
            process = self._ensure_process()
            assert process.stdin and process.stdout
            try:
                pickle.dump((task, cached), process.stdin)
                process.stdin.flush()
                reply = pickle.load(process.stdout)
            except EOFError, OSError, ValueError, pickle.UnpicklingError:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                self._terminate_process()
                continue
            if isinstance(reply, PcqaError):
                raise reply
            return reply
        return Reply(error=f"{task.path}: {_describe_exit(process.returncode)}")

    def close(self) -> None:
        """Kill the process, even during a task."""
        self._is_closed = True
        self._terminate_process()

    def _ensure_process(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise PcqaError("the batch was stopped")
            if self._process is None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _PROGRAM, *map(os.path.abspath, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=_DEFAULT_ENVIRONMENT | os.environ | self._environment,
                    cwd=self._directory,
                )
            return self._process

    def _terminate_process(self) -> None:
        with self._lock:
            process, self._process = self._process, None
            if process is not None:
                with suppress(OSError), process:
                    process.kill()
                process.wait()


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"the worker process exited with status {status}"
    if -status == signal.SIGKILL:
        return "the worker process was killed, probably for lack of memory"
    return f"the worker process crashed ({signal.strsignal(-status)}): the file may be corrupt"


def serve_tasks() -> None:
    """Answer tasks from standard input on standard output."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # output from libraries must not corrupt the replies
    request_queue: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive_requests, args=(requests, request_queue), daemon=True).start()
    gc.set_threshold(50_000)  # imports allocate many objects and almost no garbage
    from pcqa.batch.worker import execute_task

    with suppress(BrokenPipeError):
        for task_count in itertools.count():
            request = request_queue.get()
            if task_count:
                gc.collect()  # a cycle may hold a whole cloud
            if task_count == 1:
                gc.freeze()  # imported objects are permanent, so later collections skip them
            pickle.dump(execute_task(*request), replies)
            replies.flush()
    os._exit(0)


def _receive_requests(requests: BinaryIO, request_queue: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            request_queue.put(pickle.load(requests))
    finally:
        os._exit(0)  # the parent has exited: leave no orphan process
