"""PCD, the format of the Point Cloud Library. `VIEWPOINT` is not applied, as in PCL."""

import io
import struct
from typing import Any

import numpy as np
import pypcd4

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import fields, limits, lines
from pcqa.io.source import Source, wrap_decoder_errors

_MAX_LZF_RATIO = 88
"""LZF encodes at most 264 bytes in 3."""
_MAX_VALUES_PER_POINT = 65536


def read_cloud(source: Source) -> PointCloud:
    text = source.read_header(rb"(?m)^DATA[ \t]+\w+[ \t\r]*(\n|\Z)")
    with wrap_decoder_errors("PCD"):
        header = _parse_header(text)
        dtype = header.build_dtype()
    fields.require_coordinates(dtype.names or ())
    count = header.points
    if header.data == pypcd4.Encoding.ASCII:
        source.check_capacity(count, sum(header.count))
        reader = lines.LineReader(source, line_number=text.count(b"\n"))
        cloud = fields.build_cloud(lines.read_typed_rows(reader, dtype, count), count)
        reader.check_end(count)
        return cloud
    if header.data == pypcd4.Encoding.BINARY or not count:
        source.check_capacity(count, dtype.itemsize)
        cloud = fields.build_cloud(source.iter_records(dtype, count), count)
    else:
        cloud = fields.build_cloud([_decompress_points(source, header, dtype)], count)
    limits.check_end(source.stream, count)
    return cloud


def _parse_header(text: bytes) -> pypcd4.MetaData:
    rows = [line.split() for line in text.decode("utf-8-sig", "replace").splitlines()]
    entries = {tokens[0].upper(): tokens[1:] for tokens in rows if tokens}
    names = entries.get("FIELDS") or entries.get("COLUMNS") or []
    # Versions before 0.7 omit entries, and pypcd4's parser rejects them.
    width, height = (int(entries.get(key, [default])[0]) for key, default in (("WIDTH", 0), ("HEIGHT", 1)))
    sizes = [int(size) for size in entries.get("SIZE", ["4"] * len(names))]
    counts = [int(count) for count in entries.get("COUNT", ["1"] * len(names))]
    types = entries.get("TYPE", ["F"] * len(names))
    if not len(names) == len(sizes) == len(types) == len(counts):
        raise ValueError("FIELDS, SIZE, TYPE and COUNT differ in length")
    if sum(counts) > _MAX_VALUES_PER_POINT:
        raise ValueError(f"a point has {sum(counts):,} values; expected at most {_MAX_VALUES_PER_POINT:,}")
    metadata: dict[str, Any] = {
        "fields": [f"padding{index}" if name == "_" else name for index, name in enumerate(names)],
        "size": sizes,
        "type": types,
        "count": counts,
        "points": int(entries.get("POINTS", [width * height])[0]),
        "width": width,
        "height": height,
        "data": entries["DATA"][0].lower(),
    }
    return pypcd4.MetaData(**metadata)


def _decompress_points(source: Source, header: pypcd4.MetaData, dtype: np.dtype) -> np.ndarray:
    count, sizes = header.points, source.stream.read(8)
    if len(sizes) < 8:
        raise limits.make_truncation_error(count)
    compressed_size, decompressed_size = struct.unpack("<II", sizes)
    limits.check_declared_count(count, compressed_size, source.size - source.stream.tell())
    limits.check_declared_count(count, count * dtype.itemsize, decompressed_size)
    if decompressed_size > count * dtype.itemsize:
        raise limits.make_excess_error(count)
    compressed = source.stream.read(compressed_size)
    max_size = _MAX_LZF_RATIO * compressed_size if len(compressed) == compressed_size else 0
    limits.check_declared_count(count, decompressed_size, max_size)
    with wrap_decoder_errors("PCD"):
        try:
            file: Any = io.BytesIO(header.compose_header().encode() + sizes + compressed)
            return pypcd4.PointCloud.from_fileobj(file).pc_data
        except TypeError:  # LZF returned None
            raise PcqaError("the LZF-compressed data is corrupt") from None
