"""Niantic's SPZ: one gzip stream up to version 3, and one Zstandard stream for each attribute in version 4."""

import gzip
import io
import struct
from collections.abc import Iterator
from compression import zstd

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import fields, limits, splats
from pcqa.io.source import Source, wrap_decoder_errors

_HEADER = struct.Struct("<4sIIBBBB")
"""The signature, version, point count, harmonic degree, fractional bit count, flags and stream count."""
_EXTENSION_FLAG = 0x2
_COLOUR_SCALE = 0.15
_BLOCK_BYTES = 1 << 20
_BLOCK_ROWS = 65536


def read_cloud(source: Source) -> PointCloud:
    is_gzipped = source.stream.read(2) == b"\x1f\x8b"
    source.stream.seek(0)
    with wrap_decoder_errors("SPZ"):
        stream = gzip.GzipFile(fileobj=source.stream) if is_gzipped else source.stream
        signature, version, count, degree, fractional_bits, flags, stream_count = _HEADER.unpack(stream.read(16))
        if signature != b"NGSP":
            raise PcqaError("not a valid SPZ file: its header does not start with 'NGSP'")
        if not 1 <= version <= 4:
            raise PcqaError(f"the SPZ version is {version}; expected 1 to 4. Convert the file to PLY")
        limits.check_count(count)
        sizes = [count * (6 if version == 1 else 9), count, count * 3]  # positions, alphas and colours come first
        if version == 4:
            attributes = _read_streams(source, stream_count, sizes, count)
        else:
            attributes = [b"".join(_iter_bytes(stream, size, count)) for size in sizes]
            # Scales, rotations and harmonics are read only to verify the size and the checksum.
            for _ in _iter_bytes(stream, count * ((7 if version == 3 else 6) + 3 * degree * (degree + 2)), count):
                pass
            if not flags & _EXTENSION_FLAG and stream.read(1):
                raise limits.make_excess_error(count)
    return splats.build_cloud(_iter_tables(attributes, version, fractional_bits), count)


def _read_streams(source: Source, stream_count: int, sizes: list[int], count: int) -> list[bytes]:
    (table_offset,) = source.read_integers(_HEADER.size, "<I")
    table = source.read_integers(table_offset, f"<{2 * stream_count}Q")  # compressed and decompressed sizes
    limits.check_declared_count(count, sum(table[::2]), source.size - source.stream.tell())
    if count and list(table[1::2][:3]) != sizes:
        raise PcqaError(f"the header declares {count:,} points, which disagrees with the sizes of the streams")
    attributes = []
    for compressed_size, size in zip(table[::2] or (0, 0, 0), sizes, strict=False):
        with zstd.ZstdFile(io.BytesIO(source.stream.read(compressed_size))) as stream:
            attributes.append(b"".join(_iter_bytes(stream, size, count)))
    return attributes


def _iter_bytes(stream: io.Reader[bytes], size: int, count: int) -> Iterator[bytes]:
    """Yield `size` bytes in blocks, so that a false `count` allocates no memory."""
    while size:
        if not (block := stream.read(min(size, _BLOCK_BYTES))):
            raise limits.make_truncation_error(count)
        size -= len(block)
        yield block


def _iter_tables(attributes: list[bytes], version: int, fractional_bits: int) -> Iterator[fields.Table]:
    positions = np.frombuffer(attributes[0], np.uint8).reshape(-1, 6 if version == 1 else 9)
    alphas, colours = np.frombuffer(attributes[1], np.uint8), np.frombuffer(attributes[2], np.uint8).reshape(-1, 3)
    levels = np.rint(255 * fields.convert_harmonic((np.arange(256) / 255 - 0.5) / _COLOUR_SCALE)).astype(np.uint8)
    for start in range(0, len(alphas), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        if version == 1:
            xyz = positions[rows].view("<f2")
        else:  # signed 24-bit fixed point, as the high bytes of an int32
            xyz = np.pad(positions[rows].reshape(-1, 3), ((0, 0), (1, 0))).view("<i4") * 0.5 ** (8 + fractional_bits)
        table = fields.make_table(fields.XYZ, xyz.reshape(-1, 3)) | fields.make_table(fields.RGB, levels[colours[rows]])
        yield table | {"opacity": alphas[rows] / 255}
