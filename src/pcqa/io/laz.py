"""Validation of LAZ compression metadata, because the decoders allocate whatever sizes a file declares."""

import struct

import laspy
import lazrs

from pcqa.core.errors import PcqaError
from pcqa.io import limits
from pcqa.io.source import Source

_UNCHUNKED_COMPRESSOR = 1
"""The compressor of LASzip 1.x. It has no chunk table, and lazrs panics on it."""
_LAYERED_COMPRESSOR = 3
_LAYER_COUNTS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}
"""By point format ID. Each extra byte adds one layer."""


def select_decoder(source: Source, header: laspy.LasHeader) -> tuple[laspy.LazBackend, int]:
    """Validate the chunk table, and return the decoder backend and the end offset of the point data."""
    point_count, points_start = header.point_count, header.offset_to_point_data
    record = header.vlrs[header.vlrs.index("LasZipVlr")].record_data
    (compressor,) = struct.unpack_from("<H", record)
    if compressor == _UNCHUNKED_COMPRESSOR:
        limits.check_declared_count(point_count, point_count / 64, source.size)  # an eighth of a bit for each point
        return laspy.LazBackend.Laszip, source.size
    (table_start,) = source.read_integers(points_start, "<q")
    if table_start == -1:  # a non-seekable writer stores the offset in the last 8 bytes
        (table_start,) = source.read_integers(source.size - 8, "<q")
    if not points_start < table_start <= source.size - 8:
        raise limits.make_truncation_error(point_count)
    laz_vlr, point_size = lazrs.LazVlr(record), header.point_format.size
    (chunk_count,) = source.read_integers(table_start + 4, "<I")
    # Each chunk starts with one uncompressed point.
    if laz_vlr.item_size() != point_size or (chunk_count - 1) * point_size > source.size:
        raise PcqaError("the LASzip VLR or the chunk table is corrupt")
    source.stream.seek(points_start)
    chunks = lazrs.read_chunk_table(source.stream, laz_vlr)
    if compressor == _LAYERED_COMPRESSOR or header.point_format.id in _LAYER_COUNTS:
        capacity = _count_layered_points(source, header, [length for _, length in chunks])
    else:
        capacity = sum(chunk_points for chunk_points, _ in chunks)
    limits.check_declared_count(point_count, point_count, capacity)
    return laspy.LazBackend.Lazrs, table_start


def _count_layered_points(source: Source, header: laspy.LasHeader, chunk_lengths: list[int]) -> int:
    """Sum and validate the point count and layer sizes that each LAS 1.4 chunk stores after its first point."""
    point_format = header.point_format
    struct_format = f"<{1 + _LAYER_COUNTS[point_format.id] + point_format.num_extra_bytes}I"
    total_points, start = 0, header.offset_to_point_data + 8
    for length in chunk_lengths:
        if total_points >= header.point_count:
            break
        if length:
            chunk_points, *layer_sizes = source.read_integers(start + point_format.size, struct_format)
            if point_format.size + struct.calcsize(struct_format) + sum(layer_sizes) != length:
                raise PcqaError(f"the compressed chunk at byte {start:,} is corrupt")
            total_points, start = total_points + chunk_points, start + length
    return total_points
