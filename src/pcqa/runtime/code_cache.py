"""The disk cache of compiled kernels. Importing it does not import Numba."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pcqa.core.errors import PcqaError
from pcqa.runtime.files import get_cache_directory, write_atomically
from pcqa.runtime.progress import print_note


def load_code(package: Path, name: str, source_digest: bytes) -> bytes | None:
    """Return the code saved under `name`, or None if it is missing, corrupt or from other sources."""
    for directory in _iter_directories(package):
        with suppress(OSError):
            content = (directory / name).read_bytes()
            if content[:32] == hashlib.sha256(source_digest + content[32:]).digest():
                return content[32:]
    return None


def save_code(package: Path, name: str, source_digest: bytes, code: bytes) -> None:
    """Store `code` in the first writable directory. If there is none, every run compiles."""
    for directory in _iter_directories(package, create=True):
        with suppress(PcqaError, OSError):
            with write_atomically(directory / name) as temporary:
                temporary.write_bytes(hashlib.sha256(source_digest + code).digest() + code)
            return


@cache
def report_compilation() -> None:
    """Explain the delay, once in each process."""
    if not os.environ.get("PCQA_QUIET_COMPILE"):
        print_note("first run: compiling for this processor, which later runs skip")


def _iter_directories(package: Path, create: bool = False) -> Iterator[Path]:
    """Yield the preferred one first. A read-only install that once ran writable still serves its code."""
    configured = os.environ.get("NUMBA_CACHE_DIR")
    yield Path(configured, "pcqa") if configured else package / "__pycache__"
    yield get_cache_directory() / "compiled"
    from tempfile import gettempdir

    with suppress(OSError, AttributeError):  # no temporary directory, or no user ids
        private = Path(gettempdir(), f"pcqa-compiled-{os.getuid()}")
        if create:
            private.mkdir(0o700, exist_ok=True)
        # Any user can create a directory of that name, and its contents are executed.
        status = private.lstat()
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
            yield private
