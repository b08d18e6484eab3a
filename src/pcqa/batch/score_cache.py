"""The score cache, which lets an interrupted `score` or `evaluate` resume.

Each task has one small file, replaced atomically. Without a lock, that is safe against a kill at any moment,
concurrent batches and network file systems.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pcqa.batch.task import Reply, Task
from pcqa.core.errors import PcqaError
from pcqa.runtime.files import get_cache_directory, is_url, write_atomically
from pcqa.runtime.progress import print_note
from pcqa.scoring.registry import METRICS

FORMAT_VERSION = 1


class ScoreCache:
    def __init__(self) -> None:
        self._directory = get_cache_directory() / "results"
        self._is_writable = True

    def read_reply(self, task: Task) -> Reply | None:
        """Return the last reply to `task`. It is valid if a worker computes the same fingerprint."""
        try:
            entry = json.loads(self.get_entry_path(task).read_bytes())
            if entry["format"] == FORMAT_VERSION:
                return Reply(entry["answer"], entry["fingerprint"], is_cached=True)
        except OSError, ValueError, LookupError, TypeError:
            pass  # a missing or corrupt entry is recomputed, like one of a newer format
        return None

    def write_reply(self, task: Task, reply: Reply) -> None:
        """Store `reply` if it has a fingerprint. An unwritable cache gives one note, and no error."""
        if reply.fingerprint is None or not self._is_writable:
            return
        entry = {"format": FORMAT_VERSION, "fingerprint": reply.fingerprint, "answer": reply.answer}
        try:
            self._directory.mkdir(0o700, parents=True, exist_ok=True)  # entries hold samples of the clouds
            with write_atomically(self.get_entry_path(task)) as temporary:
                temporary.write_text(json.dumps(entry))
        except OSError, PcqaError:
            self._is_writable = False
            print_note(f"cannot write in {self._directory}, so this run cannot be resumed: set PCQA_CACHE")

    def get_entry_path(self, task: Task) -> Path:
        # One `evaluate` entry accumulates the scores of every metric. The names of sources may repeat.
        request = replace(task, metrics=()) if task.action == "evaluate" else task
        digest = task.source.compute_digest() if task.source else ""
        with suppress(OSError):  # version 0.1.0 keyed an entry by the working directory and the paths as given
            if (path := self._get_key_path(ascii((os.getcwd(), request)) + digest)).is_file():
                return path
        return self._get_key_path(ascii(_resolve_paths(request)) + digest)

    def _get_key_path(self, key: str) -> Path:
        name = hashlib.sha256(key.encode()).hexdigest()
        return self._directory / name[:2] / f"{name[2:32]}.json"


def _resolve_paths(task: Task) -> Task:
    """Return `task` with absolute paths, so that its key does not depend on the working directory."""
    return replace(
        task,
        path=_resolve_path(task.path),
        metrics=tuple(
            name if name in METRICS or not Path(name).is_file() else _resolve_path(name) for name in task.metrics
        ),
        reference=task.reference and _resolve_path(task.reference),
        options=replace(task.options, normals=task.options.normals and _resolve_path(task.options.normals)),
        map_path=task.map_path and _resolve_path(task.map_path),
    )


def _resolve_path(path: str) -> str:
    # The name itself selects the format, so a link to a file is not followed.
    return path if is_url(path) else str(Path(path).parent.resolve() / Path(path).name)
