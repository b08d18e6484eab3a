"""Checks on output paths: a point cloud is not replaced, and a file extension matches what is written.

A shell expands `-o *.ply` to several names, the first of which becomes the output.
"""

import gzip
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pcqa.core.errors import UsageError
from pcqa.models.registry import MANIFEST_NAME
from pcqa.runtime.files import StrPath

_HEAD_BYTES = 1 << 16
_CLOUD_SIGNATURE = re.compile(rb"ply[\r\n]|LASF|ASTM-E57|DRACO|glTF|# \.PCD|\x93NUMPY")
_OUTPUT_SIGNATURE = re.compile(
    rb'(?is)<!doctype html|\[\s+\{\s*"path"|PK\x03\x04.{26}' + re.escape(MANIFEST_NAME.encode())
)
"""An HTML report, JSON results or a model file."""
_TABLE_COLUMNS = frozenset(
    ("path", "file", "metric", "score", "method", "mos", "srcc", "plcc", "codec", "content", "anchor", "bits", "points")
)
_FILE_LIST_HEADER = re.compile(rb'(?i)(\xef\xbb\xbf)?"?(path|file|filename)"?[,;\t]')
_PLAIN_EXTENSIONS = frozenset(("", ".txt", ".log"))
_DOCUMENT_EXTENSIONS = re.compile(
    r"\.(csv|tsv|jsonl?|ndjson|ya?ml|toml|xml|x?html?|md|markdown|rst|tex|latex|pdf|docx?|rtf|xlsx?|od[st]|parquet"
    r"|feather|arrow|h5|hdf5|mat|pkl|pickle|sqlite|db|png|jpe?g|gif|bmp|tiff?|webp|svg|eps|mp4|zip|tar|gz|bz2|xz|zst)"
)


def reject_cloud_overwrite(outputs: Iterable[StrPath | None], force: bool | None = False) -> None:
    """Raise `UsageError` if an output is an existing point cloud other than a map, unless `force` is set."""
    for path in () if force else filter(None, outputs):
        if contains_cloud(path):
            raise UsageError(
                f"{path} is a point cloud: choose another name for the output, or add --force to replace it"
            )


def contains_cloud(path: StrPath) -> bool:
    """Return whether `path` is a point cloud, even a corrupt one, and not a table, report, model or map of pcqa's."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return False
    head = _read_head(path)
    if _OUTPUT_SIGNATURE.match(head):
        return False
    if _CLOUD_SIGNATURE.match(head):
        from pcqa.batch.maps import is_map

        return not is_map(head)
    rows = _split_rows(head)
    if any(len(_TABLE_COLUMNS.intersection(row)) > 1 and not {"x", "y"} <= set(row) for row in rows[:20]):
        return False
    from pcqa.io.formats import get_format

    # Writing follows a symbolic link, so the name of its target counts too.
    formats = [entry for name in (path, os.path.realpath(path)) if (entry := get_format(name))]
    if any(".txt" not in entry.extensions for entry in formats) or (formats and not head):
        return True
    return bool(formats) and any(sum(map(_is_number, row)) >= 3 for row in rows)


def is_text_document(path: str) -> bool:
    """Return whether `path` is a local CSV or text file that lists files, as pcqa's tables do, or holds only prose.

    An empty or binary file is not, nor one that names coordinates, since each may be a capture that failed.
    """
    if not path.lower().endswith((".csv", ".tsv", ".txt")) or not os.path.isfile(path):
        return False
    head = _read_head(path)
    rows = [cells for row in _split_rows(head) if (cells := list(filter(None, row)))]
    if not rows or b"\0" in head or {"x", "y"} <= set(rows[0]):
        return False
    if _FILE_LIST_HEADER.match(head):
        return True
    has_points = any(sum(_is_number(cell) or cell == "nan" for cell in row) >= 3 for row in rows)
    return not has_points and any(cell[0].isalpha() for row in rows for cell in row)


def _split_rows(head: bytes) -> list[list[str]]:
    # Without the zero bytes and the byte order mark, UTF-16 text reads like UTF-8.
    lines = head.replace(b"\0", b"").decode("ascii", "ignore").lower().splitlines()
    return [re.split(r"""[\s,;|"']+""", line) for line in lines if not line.startswith(("#", "//"))]


def select_format(path: StrPath | None, formats: Mapping[str, str], default: str, force: bool | None = False) -> str:
    """Return the format that `formats` gives the file extension of `path`, or else `default`.

    Raises:
        UsageError: The extension is that of another format. `force` permits that of a point cloud.
    """
    extension = Path(path or "").suffix.lower()
    if extension in formats or extension in _PLAIN_EXTENSIONS:
        return formats.get(extension, default)
    from pcqa.io.formats import get_format

    is_permitted = force if get_format(path or "") else not _DOCUMENT_EXTENSIONS.fullmatch(extension)
    if is_permitted:
        return default
    raise UsageError(f"{path}: this output cannot be written as {extension}; expected one of {', '.join(formats)}")


def _read_head(path: StrPath) -> bytes:
    """Return the first bytes, decompressed if they are gzipped. An unreadable file has none."""
    try:
        with open(path, "rb") as stream:
            is_gzipped = stream.peek(2).startswith(b"\x1f\x8b")
            return (gzip.GzipFile(fileobj=stream) if is_gzipped else stream).read(_HEAD_BYTES)
    except OSError, EOFError, zlib.error:
        return b""


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+(\.\d*)?|\.\d+)([ed][-+]?\d+)?", text) is not None
