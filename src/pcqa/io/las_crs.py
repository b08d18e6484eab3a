"""Finding the coordinate system among the variable-length records (VLRs) of a LAS file."""

from collections.abc import Iterator
from typing import Any

from pcqa.io import crs, limits
from pcqa.io.source import Source
from pcqa.io.units import AxisUnits

_USER_ID = "LASF_Projection"
_WKT_RECORD, _KEY_DIRECTORY_RECORD, _DOUBLE_PARAMS_RECORD = 2112, 34735, 34736
_EVLR_HEADER_BYTES = 60
_MAX_EVLR_COUNT = 1000


def read_units(header: Any, source: Source | None = None) -> AxisUnits | None:
    """Return the units that a laspy header declares. With `source`, its extended VLRs are read from the file."""
    vlrs = *header.vlrs, *(header.evlrs or ())
    records = {vlr.record_id: vlr.record_data_bytes() for vlr in vlrs if vlr.user_id == _USER_ID}
    if source is not None:
        records |= dict(_iter_extended_records(header, source))
    declarations = [
        crs.parse_geotiff_units(records.get(_KEY_DIRECTORY_RECORD, b""), records.get(_DOUBLE_PARAMS_RECORD, b"")),
        crs.parse_wkt_units(records.get(_WKT_RECORD, b"").decode(errors="replace")),
    ]
    return next(filter(None, reversed(declarations) if header.global_encoding.wkt else declarations), None)


def _iter_extended_records(header: Any, source: Source) -> Iterator[tuple[int, bytes]]:
    """laspy would load every extended VLR, including gigabytes of waveforms."""
    offset = header.start_of_first_evlr
    for _ in range(min(header.number_of_evlrs, _MAX_EVLR_COUNT)):
        if offset + _EVLR_HEADER_BYTES > source.size:
            return
        record_id, length = source.read_integers(offset + 18, "<HQ")
        source.stream.seek(offset + 2)
        if source.stream.read(16).partition(b"\0")[0] == _USER_ID.encode():
            source.stream.seek(offset + _EVLR_HEADER_BYTES)
            yield record_id, source.stream.read(min(length, limits.MAX_LINE_BYTES))
        offset += _EVLR_HEADER_BYTES + length
