"""The `points3D` files of a COLMAP model. Each point is an id, x, y, z, a colour, an error and a track."""

import os
import re
import struct
from array import array
from collections.abc import Iterator

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.io import fields, limits, lines
from pcqa.io.delimited import Dialect
from pcqa.io.source import Source

_RECORD = np.dtype([("id", "<u8"), ("xyz", "<f8", 3), ("rgb", "u1", 3), ("error", "<f8"), ("track_length", "<u8")])
_TRACK_LENGTH = struct.Struct(f"<{_RECORD.itemsize - 8}xQ")
_TRACK_ELEMENT_BYTES = 8
_BLOCK_BYTES = 1 << 22
_TEXT_COLUMNS = {name: index for index, name in enumerate(fields.XYZ + fields.RGB, 1)}
_TEXT_COLUMN_COUNT = 8
_TEXT_HEADER = re.compile(r"#\s*POINT3D_ID, X, Y, Z, R, G, B, ERROR")
_TEXT_ROW = re.compile(r"\d+( \S+){3}( \d{1,3}){3} \S+( -?\d+ -?\d+)*")


def has_points_name(path: str) -> bool:
    return "points3d" in os.path.basename(path).lower()


def is_points_text(path: str, first_lines: list[str]) -> bool:
    """Recognise the file by COLMAP's comment, or else by its name and its rows."""
    if any(map(_TEXT_HEADER.match, first_lines)):
        return True
    rows = (" ".join(cells) for line in first_lines if (cells := Dialect().split_line(line)))
    return has_points_name(path) and {bool(_TEXT_ROW.fullmatch(row)) for row in rows} == {True}


def read_text(reader: lines.LineReader) -> PointCloud:
    declared = re.search(r"# Number of points: (\d{1,18})", "\n".join(reader.peek_block(10)))
    cloud = fields.build_cloud(_iter_text_tables(reader))
    if declared and len(cloud) + cloud.dropped < int(declared[1]):
        raise limits.make_truncation_error(int(declared[1]))
    return cloud


def _iter_text_tables(reader: lines.LineReader) -> Iterator[fields.Table]:
    while block := reader.read_block():
        block = [" ".join(line.split(maxsplit=_TEXT_COLUMN_COUNT)[:_TEXT_COLUMN_COUNT]) for line in block]
        table = reader.parse_block(block, _TEXT_COLUMN_COUNT, _TEXT_COLUMNS, Dialect())
        yield table | {name: table[name].clip(0, 255).astype(np.uint8) for name in fields.RGB}


def read_binary(source: Source) -> PointCloud:
    count = int.from_bytes(source.stream.read(8), "little")
    source.check_capacity(count, _RECORD.itemsize)
    return fields.build_cloud(_iter_binary_tables(source, count), count)


def _iter_binary_tables(source: Source, count: int) -> Iterator[fields.Table]:
    remaining, block_start = count, source.stream.tell()
    while remaining:
        data, offsets, offset = source.stream.read(_BLOCK_BYTES), array("q"), 0
        while len(offsets) < remaining and offset + _RECORD.itemsize <= len(data):
            end = offset + _RECORD.itemsize + _TRACK_ELEMENT_BYTES * _TRACK_LENGTH.unpack_from(data, offset)[0]
            if end > len(data):
                break
            offsets.append(offset)
            offset = end
        if not offsets:
            raise limits.make_truncation_error(count)
        windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(data, np.uint8), _RECORD.itemsize)
        records = windows[np.asarray(offsets)].view(_RECORD)[:, 0]
        yield fields.make_table(fields.XYZ, records["xyz"]) | fields.make_table(fields.RGB, records["rgb"])
        remaining, block_start = remaining - len(offsets), source.stream.seek(block_start + offset)
    limits.check_end(source.stream, count)
