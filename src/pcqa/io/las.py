"""LAS, LAZ and COPC, through laspy."""

import io
import math
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import laspy
import numpy as np

from pcqa.core.cloud import PointCloud, compute_colour_step, convert_to_8_bit
from pcqa.core.colour_range import describe_colour_step
from pcqa.core.errors import PcqaError
from pcqa.io import fields, las_crs, laz, limits
from pcqa.io.output import Output
from pcqa.io.source import Source, wrap_decoder_errors
from pcqa.io.units import AxisUnits, attach_units

_BLOCK_BYTES = 8 << 20
_VLR_HEADER_BYTES = 54
_EXTRA_BYTES_VLR_ID = rb"(?s)(LASF_Spec\0.{6})\x04\0"
"""Matches the user ID and the record ID."""


def read_cloud(source: Source) -> PointCloud:
    reader, units = _open_reader(source)
    cloud = fields.build_cloud(_iter_tables(reader), reader.header.point_count)
    return _annotate_cloud(_drop_unset_fields(cloud), reader.header.point_count, units)


def read_chunks(source: Source) -> Iterator[PointCloud]:
    """Yield the same points and colours as `read_cloud`, with one block in memory at a time."""
    reader, units = _open_reader(source)
    colour_step = None
    if "red" in reader.header.point_format.dimension_names:
        # A dark block of 16-bit colour resembles 8-bit colour, so a first pass computes the scale for the file.
        colour_step = compute_colour_step(table[name] for table in _iter_tables(reader) for name in fields.RGB)
        reader, _ = _open_reader(source)
    kept_count = 0
    for table in _iter_tables(reader):
        colours = {name: table.pop(name) for name in fields.RGB if name in table}
        if colour_step:
            table |= {name: convert_to_8_bit(channel, colour_step) for name, channel in colours.items()}
        kept_count += len(table["x"])
        chunk = fields.build_cloud([table])
        if reader.points_read >= reader.header.point_count:
            chunk.warnings += describe_colour_step(colour_step)
            chunk.warnings += _describe_withheld_points(reader.header.point_count, kept_count)
        yield chunk if units is None else attach_units(chunk, units)


def from_laspy(points: Any) -> PointCloud:
    """Convert a laspy point record or `LasData`, as if it were read from a file."""
    cloud = _drop_unset_fields(fields.build_cloud([_extract_columns(points)]))
    return _annotate_cloud(cloud, len(points), las_crs.read_units(points.header) if hasattr(points, "header") else None)


def _extract_columns(points: Any) -> fields.Table:
    """Return the columns of a cloud's attributes, without the withheld points, which LAS defines as deleted."""
    # X, Y and Z are the stored integers; x, y and z have the scale and offset applied.
    names = [name for name in points.point_format.dimension_names if name not in ("X", "Y", "Z", "intensity")]
    attributes = fields.match_attributes((*fields.XYZ, *names))
    table = {name: np.asarray(points[name]) for group in attributes.values() for name in group}
    if "reflectance" not in attributes:
        table["reflectance"] = np.asarray(points["intensity"])
    table |= zip(fields.RETURNS, map(np.asarray, (points["return_number"], points["number_of_returns"])), strict=True)
    is_withheld = np.asarray(points["withheld"], bool)
    return {name: column[~is_withheld] for name, column in table.items()} if is_withheld.any() else table


def _drop_unset_fields(cloud: PointCloud) -> PointCloud:
    """Remove all-zero colour and reflectance: many LAS files have fields that were never set."""
    if cloud.rgb is not None and not cloud.rgb.any():
        cloud.rgb = None
    if cloud.reflectance is not None and not cloud.reflectance.any():
        cloud.reflectance = None
    return cloud


def _annotate_cloud(cloud: PointCloud, record_count: int, units: AxisUnits | None) -> PointCloud:
    cloud.warnings += _describe_withheld_points(record_count, len(cloud) + cloud.dropped)
    return cloud if units is None else attach_units(cloud, units)


def _describe_withheld_points(record_count: int, kept_count: int) -> list[str]:
    if record_count and not kept_count:
        raise PcqaError(f"all {record_count:,} points are withheld, which LAS defines as deleted; clear that flag")
    return [f"omitted {record_count - kept_count:,} withheld points"] if kept_count < record_count else []


def _iter_tables(reader: laspy.LasReader) -> Iterator[fields.Table]:
    with wrap_decoder_errors("LAS"):
        for points in reader.chunk_iterator(_BLOCK_BYTES // reader.header.point_format.size):
            yield _extract_columns(points)


def _open_reader(source: Source) -> tuple[laspy.LasReader, AxisUnits | None]:
    """Return a reader and the declared units, after validating the header against the file size."""
    source.require_signature(b"LASF", "LAS or LAZ")
    with wrap_decoder_errors("LAS"):
        points_start, vlr_count = source.read_integers(96, "<II")
        if not vlr_count * _VLR_HEADER_BYTES <= points_start <= source.size:
            raise PcqaError(f"truncated file or invalid header: {vlr_count:,} VLRs, points at byte {points_start:,}")
        reader, stream = _read_header(source, points_start)
        header, count = reader.header, reader.header.point_count
        units = las_crs.read_units(header, source)
        source.stream.seek(points_start)
        if header.are_points_compressed and count:
            reader.laz_backend, points_end = laz.select_decoder(source, header)
            source.stream.seek(points_start)
            _ = reader.point_source  # reads the chunk table, which is stored after points_end
            stream.end = points_end
        else:
            section_offsets = header.start_of_first_evlr, header.start_of_waveform_data_packet_record, source.size
            available_bytes = min(offset for offset in section_offsets if offset >= points_start) - points_start
            limits.check_declared_count(count, count * header.point_format.size, available_bytes)
    return reader, units


def _read_header(source: Source, points_start: int) -> tuple[laspy.LasReader, _BoundedStream]:
    stream = _BoundedStream(source)
    try:
        return laspy.LasReader(cast(BinaryIO, stream), closefd=False, read_evlrs=False), stream
    except laspy.LaspyException, ValueError:
        # Tools that remove extra bytes often leave their VLR. The record length in the header takes precedence.
        source.stream.seek(0)
        stream = _BoundedStream(source, re.sub(_EXTRA_BYTES_VLR_ID, rb"\1\0\0", source.stream.read(points_start)))
        return laspy.LasReader(cast(BinaryIO, stream), closefd=False, read_evlrs=False), stream


class _BoundedStream(io.RawIOBase):
    """A stream limited to `end`. With an overstated point count, lazrs would decode the chunk table as points.

    `prefix` replaces the first bytes of the file.
    """

    def __init__(self, source: Source, prefix: bytes = b""):
        self._stream, self._prefix, self.end = source.stream, prefix, source.size
        self._stream.seek(0)

    def readinto(self, buffer: Any) -> int:
        start = self._stream.tell()
        data = self._stream.read(min(len(buffer), max(0, self.end - start)))
        buffer[: len(data)] = data
        replacement = self._prefix[start : start + len(data)]
        buffer[: len(replacement)] = replacement
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def seekable(self) -> bool:
        return True


def write_cloud(stream: BinaryIO, output: Output) -> None:
    first_table = next(output.iter_tables())
    header = laspy.LasHeader(version="1.4", point_format=7 if "red" in first_table else 6)
    header.global_encoding.wkt = True  # required for these point formats
    extra_names = [name for name in first_table if name not in fields.XYZ + fields.RGB]
    for name in set(extra_names).intersection(header.point_format.dimension_names):
        raise PcqaError(f"invalid property name {name!r}: it is a standard LAS field")
    header.add_extra_dims([laspy.ExtraBytesParams(name, "f4") for name in extra_names])
    header.offsets, header.scales = _compute_quantisation(output)
    with laspy.LasWriter(stream, header, output.extension == ".laz", laspy.LazBackend.Lazrs, closefd=False) as writer:
        for table in output.iter_tables():
            points = laspy.ScaleAwarePointRecord.zeros(len(table["x"]), header=header)
            for name, column in table.items():
                points[name] = column * np.uint16(257) if name in fields.RGB else column
            points.return_number[:] = points.number_of_returns[:] = 1
            writer.write_points(points)


def _compute_quantisation(output: Output) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets and scales: the largest lossless power of ten, or else the smallest that fits 32 bits."""
    corners = np.array([corner for cloud, _ in output.iter_chunks() if len(cloud) for corner in cloud.get_bounds()])
    if not corners.size:
        return np.zeros(3), np.ones(3)
    extent = np.ptp(corners, axis=0).max() or 1.0
    max_digits = math.floor(math.log10(2e9 / extent))
    digits = min(max(0, max_digits - 9), max_digits)
    offsets = np.round((corners.min(axis=0) + corners.max(axis=0)) / 2, min(max(0, max_digits - 8), max_digits))
    tolerance = 4 * np.spacing(np.abs(corners).max())
    for cloud, _ in output.iter_chunks():
        relative_xyz = cloud.xyz - offsets
        while digits < max_digits and np.abs(relative_xyz - relative_xyz.round(digits)).max(initial=0) > tolerance:
            digits += 1
    return offsets, np.full(3, 10.0**-digits)
