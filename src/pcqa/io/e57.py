"""E57, through the libE57Format that pye57 wraps. Scans are transformed by their poses and concatenated.

pye57's own `read_scan` is not used because it fails on 16-bit colour and on poses without a rotation.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
from pye57 import libe57

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import round_to_uint8
from pcqa.core.errors import PcqaError
from pcqa.io import fields, limits
from pcqa.io.rotation import to_rotation_matrix
from pcqa.io.source import Source, wrap_decoder_errors

_CARTESIAN = "cartesianX", "cartesianY", "cartesianZ"
_SPHERICAL = "sphericalRange", "sphericalAzimuth", "sphericalElevation"
_COLOUR = "colorRed", "colorGreen", "colorBlue"
_NORMALS = "nor:normalX", "nor:normalY", "nor:normalZ"
_INTENSITY = "intensity"
_COLOUR_FLAG, _INTENSITY_FLAG = "isColorInvalid", "isIntensityInvalid"
_BLOCK_POINTS = 1 << 16
_MAX_16_BIT = 65535


def read_cloud(source: Source) -> PointCloud:
    source.require_signature(b"ASTM-E57", "E57")
    if (declared_size := int.from_bytes(source.stream.read(16)[8:], "little")) > source.size:
        raise PcqaError(f"the file is truncated: it has {source.size:,} of {declared_size:,} bytes")
    with wrap_decoder_errors("E57"), closing(libe57.ImageFile(source.path, "r")) as file:
        scan_nodes = file.root()["data3D"]
        scans = [_Scan(file, scan_nodes[index]) for index in range(len(scan_nodes))]
        scans = [scan for scan in scans if scan.point_count]
        point_count = sum(scan.point_count for scan in scans)
        limits.check_declared_count(point_count, point_count / 8, source.size)  # bit-packed: at least 1 bit each
        # Keep only the attributes that every scan has, so that a scan without colour is not read as black.
        colour_max, warnings = _select_colour_max(scans)
        optional_fields = [name for name in (*_NORMALS, _INTENSITY) if all(scan.has_fields((name,)) for scan in scans)]
        cloud = fields.build_cloud(table for scan in scans for table in scan.iter_tables(colour_max, optional_fields))
    omitted_counts = sum((scan.omitted_counts for scan in scans), Counter[str]())
    if point_count and omitted_counts.total() == point_count:
        raise PcqaError(f"all {point_count:,} points are flagged as invalid")
    if cloud.reflectance is not None and not cloud.reflectance.any():
        cloud.reflectance = None
    cloud.warnings += warnings
    cloud.warnings += [f"omitted {count:,} points whose {name} is invalid" for name, count in omitted_counts.items()]
    return cloud


def _select_colour_max(scans: list[_Scan]) -> tuple[int | None, list[str]]:
    """Return the value to which the upper colour limit is scaled, or None for no colour; and any warning."""
    if not all(scan.has_fields(_COLOUR) for scan in scans):
        return None, []
    # Omitting most points, or a whole scan, would change the geometry more than losing the colour.
    counts = np.array([scan.count_colours() for scan in scans]).reshape(-1, 2)
    valid_count, invalid_count = counts.sum(axis=0)
    if invalid_count > valid_count or any(invalid and not valid for valid, invalid in counts):
        return None, [f"ignored the colour, which is invalid for {invalid_count:,} points"]
    return _MAX_16_BIT if all((scan.get_colour_limits()[1] == _MAX_16_BIT).all() for scan in scans) else 255, []


class _Scan:
    def __init__(self, file: libe57.ImageFile, node: libe57.StructureNode):
        self._file, self._node, self._points = file, node, node["points"]
        self._prototype = libe57.StructureNode(self._points.prototype())
        self._names = {self._prototype.get(index).elementName() for index in range(len(self._prototype))}
        self.point_count: int = self._points.childCount()
        self.omitted_counts = Counter[str]()
        self._is_spherical = not self.has_fields(_CARTESIAN)
        self._state_field = "sphericalInvalidState" if self._is_spherical else "cartesianInvalidState"

    def has_fields(self, names: tuple[str, ...]) -> bool:
        return self._names.issuperset(names)

    def get_colour_limits(self) -> np.ndarray:
        """Return the minimum and maximum of each channel, as (2, 3): the declared ones, or else its field's."""
        channel_limits = []
        for name in _COLOUR:
            low, high = self._read_numbers("colorLimits", (f"{name}Minimum", f"{name}Maximum"), (0, 0))
            if high <= low:
                field = self._prototype[name]
                is_scaled = hasattr(field, "scaledMinimum")
                low = field.scaledMinimum() if is_scaled else field.minimum()
                high = field.scaledMaximum() if is_scaled else field.maximum()
                low, high = (low, high) if 0 <= low < high <= _MAX_16_BIT else (0, _MAX_16_BIT)
            channel_limits.append((low, high))
        return np.array(channel_limits, float).T

    def count_colours(self) -> tuple[int, int]:
        """Return the number of valid and of invalid colours, among the points with a valid position."""
        if not self.has_fields((_COLOUR_FLAG,)):
            return self.point_count, 0
        valid_count = invalid_count = 0
        for block in self._iter_blocks((_COLOUR_FLAG, *self._names.intersection([self._state_field]))):
            flags = block[0, ~block[1:].any(axis=0)]
            valid_count, invalid_count = valid_count + (flags == 0).sum(), invalid_count + (flags != 0).sum()
        return valid_count, invalid_count

    def iter_tables(self, colour_max: int | None, optional_fields: list[str]) -> Iterator[fields.Table]:
        """Yield the valid points in file coordinates, with colours scaled to 0..`colour_max`."""
        flags = {self._state_field: "position"} | ({_COLOUR_FLAG: "colour"} if colour_max else {})
        names = (_SPHERICAL if self._is_spherical else _CARTESIAN) + (_COLOUR if colour_max else ())
        names += (*optional_fields, *self._names.intersection([*flags, _INTENSITY_FLAG]))
        rotation = to_rotation_matrix(*self._read_numbers("pose/rotation", "wxyz", (1, 0, 0, 0)))
        translation = self._read_numbers("pose/translation", "xyz", (0, 0, 0))
        for block in self._iter_blocks(names):
            for flag, attribute in flags.items():
                if flag in names and (is_invalid := block[names.index(flag)] != 0).any():
                    self.omitted_counts[attribute] += int(is_invalid.sum())
                    block = block[:, ~is_invalid]
            columns = dict(zip(names, block, strict=True))
            xyz = _to_cartesian(*block[:3]) if self._is_spherical else block[:3]
            table = fields.make_table(fields.XYZ, xyz.T @ rotation.T + translation)
            if colour_max:
                low, high = self.get_colour_limits()
                rgb = (block[3:6].T - low) * (colour_max / (high - low))
                # 16-bit fields often hold fewer bits, so their range is inferred from the values.
                table |= fields.make_table(fields.RGB, round_to_uint8(rgb) if colour_max == 255 else rgb)
            if columns.keys() >= set(_NORMALS):
                table |= fields.make_table(fields.NORMALS, np.transpose([columns[n] for n in _NORMALS]) @ rotation.T)
            if _INTENSITY in columns:
                table["reflectance"] = np.where(columns.get(_INTENSITY_FLAG, 0), 0, columns[_INTENSITY])
            yield table

    def _iter_blocks(self, names: tuple[str, ...]) -> Iterator[np.ndarray]:
        block = np.empty((len(names), _BLOCK_POINTS))
        buffers = libe57.VectorSourceDestBuffer()
        for name, row in zip(names, block, strict=True):
            buffers.append(libe57.SourceDestBuffer(self._file, name, row, _BLOCK_POINTS, True, True))
        read_count = 0
        with closing(self._points.reader(buffers)) as reader:
            while row_count := reader.read():
                read_count += row_count
                yield block[:, :row_count]
        if read_count < self.point_count:
            raise limits.make_truncation_error(self.point_count)

    def _read_numbers(self, parent: str, children: Iterable[str], defaults: tuple[float, ...]) -> list[float]:
        numbers = list(defaults)
        for index, child in enumerate(children):
            if self._node.isDefined(path := f"{parent}/{child}"):
                node = self._node[path]
                numbers[index] = node.scaledValue() if hasattr(node, "scaledValue") else node.value()
        return numbers


def _to_cartesian(distance: np.ndarray, azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    radius = distance * np.cos(elevation)
    return np.array([radius * np.cos(azimuth), radius * np.sin(azimuth), distance * np.sin(elevation)])
