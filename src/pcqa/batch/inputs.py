"""Expanding directories, glob patterns and URLs into file paths."""

import glob
import os
import re
from collections.abc import Iterable

from pcqa.core.errors import PcqaError, UsageError
from pcqa.runtime.files import StrPath, is_url


def expand_paths(names: Iterable[StrPath]) -> list[str]:
    """Return the files that `names` denote, in order.

    Directories are searched recursively for clouds that are not hidden. A name that matches nothing is kept,
    so that it gets its own error.
    """
    paths = []
    for name in (os.fspath(name) for name in names):
        matches = _expand_url(name) if is_url(name) else _expand_local_path(name)
        paths += sorted(matches, key=_get_natural_sort_key) or [name]
    return paths


def describe_empty_input(name: str) -> str | None:
    """Return the error for a local directory or pattern that `expand_paths` kept, or None."""
    if os.path.isdir(name):
        return f"{name}: found no point cloud in this directory"
    if glob.has_magic(name) and not is_url(name) and not os.path.lexists(name):
        return f"{name}: no such file, and none matches it as a pattern"
    return None


def _expand_local_path(name: str) -> list[str]:
    if os.path.isdir(name):
        return _walk_directory(name)
    if os.path.lexists(name):
        return [name]
    matches = glob.glob(name, recursive=True)
    files = [path for path in matches if not os.path.isdir(path)]
    nested_files = [path for match in matches if os.path.isdir(match) for path in _walk_directory(match)]
    return list({*_filter_cloud_files(files), *nested_files}) or files


def _walk_directory(root: str) -> list[str]:
    files: list[str] = []
    errors: list[OSError] = []
    visited = set()
    for directory, subdirectories, names in os.walk(root, onerror=errors.append, followlinks=True):
        real_path = os.path.realpath(directory)
        if real_path in visited:  # symbolic links may form a cycle
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        files += [os.path.join(directory, name) for name in names if not name.startswith(".")]
    return _filter_cloud_files(files) + [error.filename for error in errors]


def _expand_url(url: str) -> list[str]:
    is_http = url.startswith(("http://", "https://"))
    if is_http and not re.match(r"[^?#]*(\*|/$)", url):
        return [url]  # "?" starts a query here, and a server does not identify directories
    try:
        import fsspec

        file_system, path = fsspec.url_to_fs(url)
        if file_system.isdir(path):
            matches = file_system.find(path)
        else:
            matches = file_system.glob(path) if glob.has_magic(path) and not file_system.exists(path) else []
    except ImportError as error:
        raise UsageError(f"{url}: {error}. URLs need `pip install 'pcqa[cluster]'`") from error
    except Exception as error:  # each file system has its own exception types
        raise PcqaError(f"{url}: cannot list: {error}") from error
    if is_http:
        return _filter_cloud_files(matches)
    # Listings drop the protocol, the host and any chained archive: restore them from `url`.
    first, chain, outer = url.partition("::")
    root = re.split(r"[^/]*[*?\[]", path)[0].rstrip("/")
    url_root = re.split(r"[^/]*[*?\[]", first)[0].removesuffix("/")
    relative_paths = [name.removeprefix(root).lstrip("/") for name in _filter_cloud_files(matches)]
    return [
        f"{url_root}/{relative_path}{chain}{outer}"
        for relative_path in relative_paths
        if "/." not in f"/{relative_path}"
    ]


def _filter_cloud_files(files: Iterable[str]) -> list[str]:
    from pcqa.io import is_cloud_file

    return [path for path in files if is_cloud_file(path)]


def _get_natural_sort_key(path: str) -> tuple[list[str | int], str]:
    """Sort frame 9 before frame 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path))], path
