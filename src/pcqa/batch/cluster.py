"""Workers on a Dask cluster. They read the files themselves; only tasks and replies are sent."""

import logging
import os
import threading
import time
import uuid
from concurrent.futures import Future
from contextlib import suppress

from pcqa.batch.process import WorkerProcess
from pcqa.batch.task import Reply, Task
from pcqa.core.errors import PcqaError, UsageError
from pcqa.runtime.progress import print_note

_RECOUNT_SECONDS = 5


class ClusterPool:
    def __init__(self, address: str):
        try:
            from distributed import Client
        except ImportError as error:
            raise UsageError("scheduler requires Dask: pip install 'pcqa[cluster]'") from error
        for logger in "distributed.client", "tornado.application":
            logging.getLogger(logger).addFilter(_should_log_record)
        self._address = address
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PcqaError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        self._loop = self._client.loop.asyncio_loop  # type: ignore[union-attr]
        self._batch_id = uuid.uuid4().hex
        self._count_threads()
        if not self._thread_count:
            print_note(f"waiting for a worker to join {address}")

    def has_capacity(self, tasks: list[Task]) -> bool:
        if time.monotonic() - self._count_time > _RECOUNT_SECONDS:  # workers may join or leave
            self._count_threads()
        return len(tasks) <= 2 * self._thread_count  # one queued per thread hides network latency

    def submit_task(self, task: Task, cached: Reply | None) -> Future[Reply]:
        import asyncio

        from distributed import KilledWorker

        # Not Dask's executor, whose futures never finish if the scheduler is lost while it sends a result.
        async def fetch_reply() -> Reply:
            try:
                remote = self._client.submit(_execute_remotely, self._batch_id, os.getcwd(), task, cached, pure=False)
                return await self._client.gather(remote, asynchronous=True)
            except KilledWorker:
                return Reply(error=f"{task.path}: every worker that ran this task was lost")
            except PcqaError:
                raise
            except (Exception, asyncio.CancelledError) as error:
                raise self._create_error(error) from error

        return asyncio.run_coroutine_threadsafe(fetch_reply(), self._loop)

    def close(self) -> None:
        with suppress(Exception):  # the cluster may be gone
            if self._client.status == "running":
                self._client.run(_release_processes, self._batch_id, on_error="ignore")
        self._client.close()

    def _count_threads(self) -> None:
        try:
            self._thread_count = sum(self._client.nthreads().values())
        except Exception as error:
            raise self._create_error(error) from error
        self._count_time = time.monotonic()

    def _create_error(self, error: BaseException) -> PcqaError:
        cause = str(error).partition("\n")[0].rstrip(".") or "the connection was lost"
        return PcqaError(f"the cluster at {self._address} failed: {cause}. Run the command again to resume")


def _should_log_record(record: logging.LogRecord) -> bool:
    """Dask logs a lost scheduler as several tracebacks; the batch reports it as one error."""
    error_type = type(record.exc_info[1]).__name__ if record.exc_info else None
    return error_type not in ("CancelledError", "CommClosedError")


# The rest runs on the cluster. Each Dask thread has its own process, as local workers do: a reader that
# crashed in the Dask worker's process would also fail the other files.
_processes: dict[int, tuple[str, WorkerProcess]] = {}


def _execute_remotely(batch_id: str, directory: str, task: Task, cached: Reply | None) -> Reply:
    thread = threading.get_ident()
    if thread in _processes and _processes[thread][0] != batch_id:
        _processes.pop(thread)[1].close()
    if thread not in _processes:
        # Relative paths resolve in the client's directory, never to a file of the same name in the worker's.
        working_directory = directory if os.path.isdir(directory) else os.sep
        environment = {"PCQA_THREADS": os.environ.get("PCQA_THREADS", "1")}
        _processes[thread] = batch_id, WorkerProcess(environment, working_directory)
    return _processes[thread][1].execute_task(task, cached)


def _release_processes(batch_id: str) -> None:
    for owner, process in list(_processes.values()):
        if owner == batch_id:
            process.close()
