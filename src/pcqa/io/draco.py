"""Draco, through DracoPy. A Draco mesh is read as its vertices."""

import io
from typing import BinaryIO

import DracoPy
import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.io import fields, limits
from pcqa.io.source import Source, wrap_decoder_errors

# Draco allocates memory for the declared point count before decoding. Its compression ratio is unbounded, because
# coarse quantisation yields mostly duplicates, so the limit on the ratio applies only above _MIN_POINT_LIMIT.
_MIN_POINT_LIMIT = 5_000_000
_MAX_POINTS_PER_BYTE = 100
_METADATA_FLAG = 0x8000
_FIELDS = {
    DracoPy.AttributeType.POSITION: fields.XYZ,
    DracoPy.AttributeType.NORMAL: fields.NORMALS,
    DracoPy.AttributeType.COLOR: fields.RGB,
}


def read_cloud(source: Source) -> PointCloud:
    source.require_signature(b"DRACO", "Draco")
    with wrap_decoder_errors("Draco"):
        point_count = _read_point_count(source.stream)
        limits.check_declared_count(point_count, point_count, max(_MIN_POINT_LIMIT, _MAX_POINTS_PER_BYTE * source.size))
        source.stream.seek(0)
        decoded = DracoPy.decode(source.stream.read())
    table: fields.Table = {}
    for attribute in reversed(decoded.attributes):  # the first attribute of each type takes precedence
        names, values = _FIELDS.get(attribute["attribute_type"]), attribute["data"]
        if names and np.ndim(values) == 2 and values.shape[1] >= 3:
            table |= fields.make_table(names, values[:, :3])
    return fields.build_cloud([table] if table else [])


def _read_point_count(stream: BinaryIO) -> int:
    """Return the declared point count, located according to the bitstream specification."""
    major, minor, is_mesh, method = stream.read(4)
    if int.from_bytes(stream.read(2), "little") & _METADATA_FLAG:
        for _ in range(_read_varint(stream)):
            _read_varint(stream)  # the attribute ID
            _skip_metadata(stream)
        _skip_metadata(stream)
    if not is_mesh:
        return int.from_bytes(stream.read(4), "little", signed=True)
    if (major, minor) < (2, 2):
        return 0  # the position of the count varies between older mesh versions
    if method == 0:
        _read_varint(stream)  # sequential: the face count
    else:
        stream.read(1)  # Edgebreaker: the traversal type
    return _read_varint(stream)


def _skip_metadata(stream: BinaryIO) -> None:
    for _ in range(_read_varint(stream)):
        stream.seek(stream.read(1)[0], io.SEEK_CUR)
        stream.seek(_read_varint(stream), io.SEEK_CUR)
    for _ in range(_read_varint(stream)):
        stream.seek(stream.read(1)[0], io.SEEK_CUR)
        _skip_metadata(stream)


def _read_varint(stream: BinaryIO) -> int:
    value = 0
    for shift in range(0, 35, 7):
        (byte,) = stream.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a varint is longer than 5 bytes")
