"""Writing files without putting the user's data at risk."""

import atexit
import hashlib
import os
import re
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from pcqa.core.errors import PcqaError, UsageError
from pcqa.runtime.progress import print_note

StrPath = str | os.PathLike[str]

_FALLBACK_LOCK = threading.Lock()


def is_url(path: StrPath) -> bool:
    return re.match(r"(\w+::)*[a-zA-Z][\w+.-]+://", os.fspath(path)) is not None


def get_cache_directory() -> Path:
    """Return `PCQA_CACHE`, or the user's cache directory. All that it holds can be recomputed."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("PCQA_CACHE") or user_cache_path("pcqa"))


def get_cache_path(namespace: str, key: object, suffix: str) -> Path:
    """Return the cache file of `key`, which is any value that its `repr` identifies.

    The path is writable: if the cache directory is not, it lies in a directory that is removed at exit.
    """
    digest = hashlib.sha256(repr(key).encode()).hexdigest()
    relative_path = Path(namespace, digest[:2], f"{digest[2:32]}{suffix}")
    path = get_cache_directory() / relative_path
    if _can_create_file(path):
        return path
    with _FALLBACK_LOCK:
        fallback_path = _create_fallback_cache(get_cache_directory()) / relative_path
    if os.path.isfile(path) and not fallback_path.exists():  # a read-only cache still saves the computation
        with suppress(PcqaError), write_atomically(fallback_path) as temporary:
            path.copy(temporary)
    return fallback_path


def _get_existing_parent(path: StrPath) -> Path:
    return next(parent for parent in Path(os.path.realpath(path)).parents if os.path.exists(parent))


def _can_create_file(path: Path) -> bool:
    """Probe with a file, since `os.access` does not know of quotas or virtual file systems."""
    from tempfile import TemporaryFile

    with suppress(OSError), TemporaryFile(dir=_get_existing_parent(path), buffering=0) as probe:
        return bool(probe.write(b"0"))
    return False


@cache
def _create_fallback_cache(directory: Path) -> Path:
    import shutil
    from tempfile import mkdtemp

    print_note(f"cannot write in {directory}, so a temporary cache serves this run only: set PCQA_CACHE")
    fallback = mkdtemp(prefix="pcqa-cache-")
    atexit.register(shutil.rmtree, fallback, ignore_errors=True)
    return Path(fallback)


@contextmanager
def write_atomically(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path with the same extension, which replaces `path` if the block succeeds.

    A file that is replaced keeps its mode, and its owner and group where that is permitted.

    Raises:
        PcqaError: The file cannot be written.
    """
    target = Path(path)
    if target.exists() and not target.is_file() and not target.is_dir():
        yield target  # a device or pipe such as /dev/stdout must not be replaced
        return
    target = target.resolve()
    # The end of the name only, since the whole may already have the maximum length.
    temporary = target.with_name(f".partial-{os.urandom(4).hex()}-{target.name[-32:]}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if previous := target.stat() if target.is_file() else None:
                temporary.touch(0o600)  # the new content of a private file is never readable by others
            yield temporary
            if previous:
                _copy_permissions(previous, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise PcqaError(f"{path}: cannot write: {error.strerror or error}") from error


def _copy_permissions(source: os.stat_result, path: Path) -> None:
    for owner, group in (-1, source.st_gid), (source.st_uid, -1):
        with suppress(OSError, AttributeError):  # not permitted, or the platform has no owners
            os.chown(path, owner, group)
    with suppress(OSError):  # the file system has no modes
        path.chmod(stat.S_IMODE(source.st_mode))


def require_writable(path: StrPath) -> None:
    """Check an output path before long work starts.

    Raises:
        UsageError: `path` is a directory.
        PcqaError: Its directory is not writable.
    """
    if os.path.isdir(path):
        raise UsageError(f"{path} is a directory; expected the name of an output file")
    directory = _get_existing_parent(path)
    is_device = os.path.exists(path) and not os.path.isfile(path)
    if not is_device and not (directory.is_dir() and os.access(directory, os.W_OK)):
        raise PcqaError(f"{path}: cannot write in {directory}")


def reject_input_overwrite(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Raise `UsageError` if an output is one of the inputs, under any of its names."""

    def index_by_inode(paths: Iterable[StrPath | None]) -> dict[tuple[int, int], StrPath]:
        stats = ((os.stat(path), path) for path in paths if path is not None and os.path.exists(path))
        return {(status.st_dev, status.st_ino): path for status, path in stats}

    if existing := index_by_inode(outputs):
        for inode in existing.keys() & index_by_inode(inputs).keys():
            raise UsageError(f"{existing[inode]} is an input: choose another name for the output")
