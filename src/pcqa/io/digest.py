"""Digests of input files, which key everything that is cached about a cloud."""

import hashlib
import os
from contextlib import suppress
from functools import lru_cache

from pcqa import io
from pcqa.core.errors import PcqaError
from pcqa.runtime.files import is_url

_PIPE_DIGEST = os.urandom(16).hex()
"""A pipe can be read only once, so it gets a random digest that matches no earlier run."""


def compute_file_digest(path: str | None) -> str | None:
    """Return a digest of the content of `path` and of the files that it refers to, or None if there is no such file."""
    if path is None or not (is_url(path) or os.path.isfile(path)):
        return _PIPE_DIGEST if path and os.path.exists(path) else None
    digest = _hash_content(path, _get_file_status(path))
    if (file_format := io.get_format(path)) and file_format.has_external_files:
        for external_path in _list_remote_external_files(path) if is_url(path) else _list_external_files(path):
            with suppress(OSError, PcqaError):  # the reader reports a file that it needs and cannot read
                external_digest = _hash_content(external_path, _get_file_status(external_path))
                digest = hashlib.sha256(f"{digest} {external_digest}".encode()).hexdigest()
    return digest


def _get_file_status(path: str) -> object:
    if is_url(path):
        return None
    stat = os.stat(path)
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _list_external_files(path: str) -> list[str]:
    from pcqa.io.mesh_file import list_external_files

    try:
        return list_external_files(path)
    except PcqaError:
        return []  # the reader reports the fault


_list_remote_external_files = lru_cache(maxsize=16)(_list_external_files)
"""A URL is assumed not to change during a run. A local list can, with a material library."""


@lru_cache(maxsize=256)
def _hash_content(path: str, _file_status: object) -> str:
    digest = hashlib.sha256()
    with io.open_binary(path) as stream:
        while block := stream.read(1 << 18):
            digest.update(block)
    return digest.hexdigest()
