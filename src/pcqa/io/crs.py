"""The units of a coordinate reference system, from GeoTIFF keys or from WKT 1 or 2."""

import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from pcqa.io import epsg
from pcqa.io.units import AxisUnits

_MODEL_TYPE_KEY, _GEOGRAPHIC_MODEL = 1024, 2
_GEOGRAPHIC_CRS_KEY = 2048
_PROJECTED_CRS_KEY, _LINEAR_UNIT_KEY, _LINEAR_UNIT_SIZE_KEY = 3072, 3076, 3077
_VERTICAL_CRS_KEY, _VERTICAL_UNIT_KEY = 4096, 4099
_DOUBLE_PARAMS_TAG = 34736
_METRES_BY_UNIT_CODE = {1025: 0.001, 1033: 0.01, 9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937, 9036: 1000.0}

_GEOGRAPHIC_KEYWORDS = "GEOGCS", "GEOGCRS", "GEOGRAPHICCRS"
_GEODETIC_KEYWORDS = "GEODCRS", "GEODETICCRS"
_LINEAR_KEYWORDS = "PROJCS", "PROJCRS", "PROJECTEDCRS", "DERIVEDPROJCRS", "LOCAL_CS", "ENGCRS", "ENGINEERINGCRS"
_VERTICAL_KEYWORDS = "VERT_CS", "VERTCS", "VERTCRS", "VERTICALCRS"
_MAX_WKT_DEPTH = 32


def parse_geotiff_units(key_directory: bytes, double_params: bytes) -> AxisUnits | None:
    """Return the units that the keys declare, or None if they declare no horizontal unit."""
    keys: dict[int, float] = {}
    for offset in range(8, len(key_directory) - 7, 8):
        key, location, _, value = struct.unpack_from("<4H", key_directory, offset)
        if location == 0:
            keys[key] = value
        elif location == _DOUBLE_PARAMS_TAG and 8 * (value + 1) <= len(double_params):
            (keys[key],) = struct.unpack_from("<d", double_params, 8 * value)
    is_implicitly_geographic = _GEOGRAPHIC_CRS_KEY in keys and not keys.keys() & {_MODEL_TYPE_KEY, _PROJECTED_CRS_KEY}
    if keys.get(_MODEL_TYPE_KEY) == _GEOGRAPHIC_MODEL or is_implicitly_geographic:
        return AxisUnits(is_geographic=True)

    def get_unit(unit_key: int, crs_key: int) -> float | None:
        return _METRES_BY_UNIT_CODE.get(int(keys.get(unit_key, 0))) or epsg.get_linear_unit(int(keys.get(crs_key, 0)))

    keys = {key: value for key, value in keys.items() if math.isfinite(value)}
    if 5000 < keys.get(_VERTICAL_CRS_KEY, 0) < 5107:
        del keys[_VERTICAL_CRS_KEY]  # GeoTIFF 1.0's codes name only an ellipsoid or a datum
    horizontal = keys.get(_LINEAR_UNIT_SIZE_KEY) or get_unit(_LINEAR_UNIT_KEY, _PROJECTED_CRS_KEY)
    return _compare_units(horizontal, get_unit(_VERTICAL_UNIT_KEY, _VERTICAL_CRS_KEY))


def parse_wkt_units(text: str) -> AxisUnits | None:
    """Return the units that the text declares, or None if it declares no horizontal unit."""
    root = _parse_wkt(text)
    crs = next(root.iter_descendants(*_GEOGRAPHIC_KEYWORDS, *_GEODETIC_KEYWORDS, *_LINEAR_KEYWORDS), None)
    if crs is None:
        return None
    if crs.keyword not in _LINEAR_KEYWORDS:
        is_cartesian = any("CARTESIAN" in node.values for node in crs.get_children("CS"))
        return AxisUnits(is_geographic=not is_cartesian)
    axes = crs.get_children("AXIS")
    vertical_nodes = [*root.iter_descendants(*_VERTICAL_KEYWORDS), *axes[2:]]
    return _compare_units(_get_wkt_unit(crs), _get_wkt_unit(vertical_nodes[0]) if vertical_nodes else None)


def _compare_units(horizontal: float | None, vertical: float | None) -> AxisUnits | None:
    if not horizontal:
        return None
    z_scale = (vertical or horizontal) / horizontal
    # The international foot and the US survey foot count as one unit.
    z_scale = z_scale if 1e-6 <= z_scale <= 1e6 and abs(z_scale - 1) > 1e-4 else 1.0
    return AxisUnits(z_scale=z_scale, metres_per_unit=horizontal if 1e-6 <= horizontal <= 1e6 else None)


@dataclass
class _WktNode:
    keyword: str
    values: list[str] = field(default_factory=list)
    children: list[_WktNode] = field(default_factory=list)

    def get_children(self, *keywords: str) -> list[_WktNode]:
        return [child for child in self.children if child.keyword in keywords]

    def iter_descendants(self, *keywords: str) -> Iterator[_WktNode]:
        for child in self.children:
            if child.keyword in keywords:
                yield child
            if child.keyword != "TARGETCRS":  # not the system of the coordinates
                yield from child.iter_descendants(*keywords)


def _parse_wkt(text: str) -> _WktNode:
    stack = [_WktNode("")]
    for token, opening in re.findall(r'("(?:[^"]|"")*+"|[\])]|[^\s,"\[\]()]+)\s*([\[(])?', text.upper()):
        if opening:
            if len(stack) > _MAX_WKT_DEPTH:
                break
            stack[-1].children.append(node := _WktNode(token))
            stack.append(node)
        elif token not in "])":
            stack[-1].values.append(token.strip('"'))
        elif len(stack) > 1:
            stack.pop()
    return stack[0]


def _get_wkt_unit(node: _WktNode) -> float | None:
    """Return the unit in metres. WKT 2 may declare it for each axis."""
    for parent in node, *node.get_children("AXIS"):
        for unit in parent.get_children("UNIT", "LENGTHUNIT"):
            try:
                name, metres = unit.values[0], float(unit.values[1])
            except IndexError, ValueError:
                return None
            # Some writers store UNIT["US survey foot",1.0].
            return epsg.METRES_PER_FOOT if metres == 1 and re.search("FOOT|FEET", name) else metres
    return None
