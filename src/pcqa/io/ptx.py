"""PTX: a sequence of scans, each a grid of laser returns with the scanner's pose."""

from collections.abc import Iterator

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import fields, limits, lines
from pcqa.io.delimited import Dialect
from pcqa.io.source import Source

_HEADER_VALUE_COUNTS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]
"""For each header line: the column count, the row count, the scanner's position and axes, and the pose matrix."""


def read_cloud(source: Source) -> PointCloud:
    scans = list(_iter_scans(lines.LineReader(source), source.size))
    if len(scans) == 1:
        return scans[0]
    has_colour = all(scan.rgb is not None for scan in scans if len(scan))
    has_reflectance = all(scan.reflectance is not None for scan in scans if len(scan))
    cloud = fields.build_cloud(
        fields.make_table(fields.XYZ, scan.xyz)
        | fields.make_table(fields.RGB, scan.rgb if has_colour else None)
        | ({"reflectance": scan.reflectance} if has_reflectance and scan.reflectance is not None else {})
        for scan in scans
        if len(scan)
    )
    cloud.dropped = sum(scan.dropped for scan in scans)
    cloud.warnings = list(dict.fromkeys(warning for scan in scans for warning in scan.warnings))
    return cloud


def _iter_scans(reader: lines.LineReader, file_size: int) -> Iterator[PointCloud]:
    while header := reader.read_non_blank_lines(len(_HEADER_VALUE_COUNTS)):
        values = [[Dialect().parse_number(cell) for cell in line.split()] for line in header]
        numbers = np.array([value for row in values for value in row], np.float64)
        if list(map(len, values)) != _HEADER_VALUE_COUNTS or not np.isfinite(numbers).all():
            raise PcqaError(f"the ten lines up to line {reader.line_number:,} are not a PTX scan header")
        count = int(numbers[0]) * int(numbers[1])
        limits.check_declared_count(count, count * limits.MIN_TEXT_ROW_BYTES, file_size)
        yield fields.build_cloud(_iter_returns(reader, count, numbers[-16:].reshape(4, 4)))


def _iter_returns(reader: lines.LineReader, count: int, pose: np.ndarray) -> Iterator[fields.Table]:
    reader.skip_blank_lines()
    column_count = max(3, len("".join(reader.peek_block(1)).split()))
    columns = dict(zip(fields.XYZ, range(3), strict=True))
    if column_count not in (3, 6):
        columns["reflectance"] = 3
    if column_count >= 6:
        columns |= dict(zip(fields.RGB, range(4, 7) if column_count > 6 else range(3, 6), strict=True))
    for table in lines.read_rows(reader, count, column_count, columns):
        local_xyz = np.column_stack([table[axis] for axis in fields.XYZ])
        has_return = local_xyz.any(axis=1)
        world_xyz = local_xyz[has_return] @ pose[:3, :3] + pose[3, :3]  # the pose multiplies row vectors
        yield {name: column[has_return] for name, column in table.items()} | fields.make_table(fields.XYZ, world_xyz)
