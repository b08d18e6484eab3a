"""Reading and writing point clouds, with one module for each format. Format libraries are imported lazily."""

import gzip
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError, UsageError
from pcqa.io.column_names import parse_columns as parse_columns
from pcqa.io.formats import FORMATS, SUFFIXES, Format, get_format, split_extension
from pcqa.io.output import Chunk, Output
from pcqa.io.source import open_binary as open_binary
from pcqa.io.source import open_source
from pcqa.io.units import convert_to_uniform_units
from pcqa.runtime.files import StrPath, write_atomically
from pcqa.runtime.files import is_url as is_url

_CHUNK = 1 << 17
"""The number of points in a chunk."""


def is_cloud_file(path: StrPath) -> bool:
    """Return whether `read` supports the file extension, and a `.bin` file is a cloud by its name or content."""
    file_format = get_format(path)
    if file_format is not None and file_format.is_extension_shared:
        return bool(file_format.load_module().is_cloud_file(os.fspath(path)))
    return file_format is not None


def get_format_name(path: StrPath) -> str:
    """Return the lower-case file extension, without its dot and without `.gz`."""
    return split_extension(path)[0][1:]


def read(path: StrPath, columns: str | Sequence[str] | None = None) -> PointCloud:
    """Read a point cloud. An OBJ or glTF mesh is sampled into a dense cloud.

    Args:
        path: A file path or an fsspec URL. Its file extension selects the format, and `.gz` may follow.
        columns: The column names of a text file or an array, such as "id,x,y,z,red,green,blue"; `_` skips a column.
            Formats that name their own fields ignore it.

    Raises:
        PcqaError: The file is unreadable, corrupt, in an unknown format or over a limit, or has no finite point.
    """
    file_format, names = get_format(path), parse_columns(columns)
    with open_source(path, on_disk=file_format is not None and not file_format.is_streamed) as source:
        if file_format is None:
            raise PcqaError(f"unknown format {source.extension!r}; expected one of {' '.join(SUFFIXES)}")
        module = file_format.load_module()
        cloud = module.read_cloud(source, names) if file_format.accepts_columns else module.read_cloud(source)
        _require_points(len(cloud), cloud.dropped)
    return cloud


def read_chunks(path: StrPath, columns: str | Sequence[str] | None = None) -> Iterator[PointCloud]:
    """Yield the points of `read` in consecutive chunks. LAS and LAZ files are never wholly in memory."""
    file_format = get_format(path)
    if file_format is None or not file_format.supports_chunks:
        cloud = read(path, columns)
        for rows in _iter_slices(len(cloud)):
            chunk = cloud[rows]
            if rows.start == 0:
                chunk.dropped, chunk.warnings = cloud.dropped, cloud.warnings
            yield chunk
        return
    with open_source(path, on_disk=not file_format.is_streamed) as source:
        point_count = dropped_count = 0
        for chunk in file_format.load_module().read_chunks(source):
            point_count, dropped_count = point_count + len(chunk), dropped_count + chunk.dropped
            yield chunk
        _require_points(point_count, dropped_count)


def as_cloud(source: Any, columns: str | Sequence[str] | None = None) -> PointCloud:
    """Return a cloud to score, from a path, a URL, an array, a tensor, or an Open3D, trimesh or laspy object.

    Unlike `read`, it converts axes of different units to one unit, and rejects coordinates in degrees.
    """
    if isinstance(source, str | os.PathLike):
        cloud = read(source, columns)
        try:
            return convert_to_uniform_units(cloud)
        except PcqaError as error:
            raise PcqaError(f"{source}: {error}") from error
    if not isinstance(source, PointCloud):
        from pcqa.io.objects import convert_object

        source = convert_object(source, parse_columns(columns))
    _require_points(len(source), source.dropped)
    return convert_to_uniform_units(source)


def write(
    path: StrPath, cloud: PointCloud, properties: dict[str, np.ndarray] | None = None, *, ascii: bool = False
) -> None:
    """Write a point cloud atomically.

    Args:
        path: The output file. Its file extension selects the format; `.gz` may follow for PLY and text.
        cloud: The points, with their colours, normals and reflectance if present.
        properties: Additional per-point values by name, stored as float32.
        ascii: Write ASCII PLY instead of binary PLY.

    Raises:
        UsageError: The file extension is not writable.
        PcqaError: A property has an invalid name or shape, or the file cannot be written.
    """
    properties = properties or {}
    for name, values in properties.items():
        if np.shape(values) != (len(cloud),):
            raise PcqaError(f"property {name} has shape {np.shape(values)}; expected ({len(cloud)},)")

    def iter_chunks() -> Iterator[Chunk]:
        for rows in _iter_slices(len(cloud)):
            yield cloud[rows], {name: values[rows] for name, values in properties.items()}

    write_chunks(path, iter_chunks, ascii=ascii)


def write_chunks(path: StrPath, parts: Callable[[], Iterable[Chunk]], *, ascii: bool = False) -> None:
    """Write a cloud that is too large for memory, as `write` does. Each call of `parts` yields every chunk."""
    module = check_writable(path).load_module()
    extension, is_gzipped = split_extension(path)
    # The gzip header has no name or timestamp, so that equal clouds give equal bytes.
    with (
        write_atomically(path) as temporary_path,
        open(temporary_path, "wb") as file,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) if is_gzipped else nullcontext(file) as stream,
    ):
        module.write_cloud(stream, Output(parts, extension, ascii))


def check_writable(path: StrPath) -> Format:
    """Return the output format, or raise `UsageError` if `write` does not support it. Call it before long work."""
    file_format, (extension, is_gzipped) = get_format(path), split_extension(path)
    if file_format is None or extension not in file_format.writable_extensions:
        expected = ", ".join(writable for entry in FORMATS for writable in entry.writable_extensions)
        raise UsageError(f"{path}: the name of an output cloud must end in one of {expected}")
    if is_gzipped and not file_format.is_streamed:
        raise UsageError(f"{path}: {extension} output cannot be gzipped; write compressed LAS as .laz")
    return file_format


def _iter_slices(point_count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, max(point_count, 1), _CHUNK))


def _require_points(point_count: int, dropped_count: int) -> None:
    if dropped_count and not point_count:
        raise PcqaError(f"all {dropped_count:,} points have a coordinate that is NaN or infinite")
    if not point_count:
        raise PcqaError("there are no points")
