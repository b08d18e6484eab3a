"""Mapping the named columns that every format stores to the attributes of a `PointCloud`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import limits

type Table = dict[str, np.ndarray]
"""Columns of equal length, by name."""

XYZ = "x", "y", "z"
RGB = "red", "green", "blue"
NORMALS = "nx", "ny", "nz"
RETURNS = "las_return_number", "las_return_count"
"""Only the LAS reader gives columns these names."""

_SPLAT_COLOUR = "fdc0", "fdc1", "fdc2"
_SPHERICAL_HARMONIC_0 = 0.28209479177387814


def _expand_patterns(*patterns: str, components: Iterable[str]) -> list[tuple[str, ...]]:
    return [tuple(pattern.format(component) for component in components) for pattern in patterns]


# Normalised column names, in order of preference.
_ALIASES: dict[str, list[tuple[str, ...]]] = {
    "xyz": [
        *_expand_patterns("{}", "pos{}", "position{}", "point{}", "{}coord", "{}coordinate", "coord{}", components=XYZ),
        *_expand_patterns("{}pos", "{}position", "cartesian{}", "vertex{}", "location{}", "p{}", components=XYZ),
        *_expand_patterns("points{}", components="012"),
        *(
            (*horizontal, vertical)
            for horizontal in (("x", "y"), ("easting", "northing"), ("east", "north"), ("e", "n"))
            for vertical in ("z", "elevation", "elev", "height", "altitude", "h")
        ),
    ],
    "rgb": [
        *_expand_patterns("{}", "diffuse{}", "color{}", "colour{}", components=RGB),
        *_expand_patterns("{}", "{}f", "color{}", "colour{}", components="rgb"),
        *_expand_patterns("rgb{}", "rgba{}", "colors{}", components="012"),
        ("rgb",),
        ("rgba",),
        _SPLAT_COLOUR,
    ],
    "normals": [*_expand_patterns("n{}", "normal{}", components=XYZ), *_expand_patterns("normals{}", components="012")],
    "reflectance": [(name,) for name in ("reflectance", "refc", "intensity", "intensities", "reflectivity", "i")],
    "returns": [("lasreturnnumber", "lasreturncount")],
}


def normalise_name(name: str) -> str:
    """Return a column name in lower case, without punctuation, a unit, or the prefix of CloudCompare or ROS."""
    return re.sub(r"\(.*?\)|\[.*?\]|^scalar_|^field\.|_(m|mm|cm|ft)$|[\W_]", "", name.strip().lower())


@lru_cache(maxsize=64)
def match_attributes(names: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """Return the column names of each `PointCloud` attribute that is present in `names`."""
    original_names = {normalise_name(name): name for name in reversed(names)}
    return {
        attribute: tuple(original_names[name] for name in alias)
        for attribute, aliases in _ALIASES.items()
        for alias in reversed(aliases)
        if original_names.keys() >= set(alias)
    }


def require_coordinates(names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Return `match_attributes(names)`, or raise `PcqaError` if the coordinates are missing."""
    attributes = match_attributes(tuple(names))
    if "xyz" not in attributes:
        raise PcqaError(f"there are no x, y and z among the fields ({', '.join(names)[:200]})")
    return attributes


def index_columns(names: tuple[str, ...]) -> dict[str, int]:
    """Return the index in `names` of each column that belongs to an attribute."""
    return {name: names.index(name) for group in match_attributes(names).values() for name in group}


def find_repeated_name(names: Sequence[str], used_names: Iterable[str]) -> str | None:
    """Return the first of `used_names` that several of `names` match. Of two intensities, the first is read."""
    normalised_names = [normalise_name(name) for name in names]
    repeated_names = (name for name in used_names if normalised_names.count(normalise_name(name)) > 1)
    return next((name for name in repeated_names if "reflectance" not in match_attributes((name,))), None)


def convert_harmonic(coefficients: np.ndarray) -> np.ndarray:
    """Return the colour in 0..1 of a Gaussian splat's spherical harmonic of degree 0."""
    return np.clip(0.5 + _SPHERICAL_HARMONIC_0 * coefficients, 0, 1)


def build_cloud(tables: Iterable[Table | np.ndarray], capacity: int = 0) -> PointCloud:
    """Concatenate tables or structured arrays. `capacity`, a validated point count, avoids resizing."""
    arrays: dict[str, Any] = {}
    start = 0
    for table in tables:
        attributes = _extract_attributes(table)
        stop = start + len(attributes["xyz"][0])
        limits.check_count(stop)
        for name, columns in attributes.items():
            if name not in arrays:
                arrays[name] = np.empty((capacity, len(columns)), _select_dtype(name, columns))
            if stop > len(arrays[name]):
                arrays[name].resize((stop, len(columns)), refcheck=False)  # in place, to avoid a second copy
            for index, column in enumerate(columns):
                arrays[name][start:stop, index] = column
        start = stop
    if not start:
        return PointCloud(np.empty((0, 3)))
    arrays = {name: array[:start, 0 if name == "reflectance" else ...] for name, array in arrays.items()}
    if "normals" in arrays and not (arrays["normals"][0].any() or arrays["normals"].any()):
        del arrays["normals"]  # Gaussian-splat tools and MeshLab write zeros for missing normals
    return PointCloud(**arrays)


def make_table(names: Sequence[str], values: np.ndarray | None) -> Table:
    """Return the columns of a two-dimensional array by name, or an empty table for None."""
    return {} if values is None else dict(zip(names, values.T, strict=True))


def _extract_attributes(table: Mapping[str, np.ndarray] | np.ndarray) -> dict[str, list[np.ndarray]]:
    groups = require_coordinates(table.dtype.names or () if isinstance(table, np.ndarray) else tuple(table))
    attributes = {attribute: [table[name] for name in names] for attribute, names in groups.items()}
    for attribute, columns in list(attributes.items()):
        if any(column.ndim != 1 or column.dtype.kind not in "fiu" for column in columns):
            if attribute != "reflectance":
                raise PcqaError(f"{', '.join(groups[attribute])} must hold one number for each point")
            del attributes[attribute]  # such as a waveform named intensity
    if "rgb" in groups:
        attributes["rgb"] = _decode_channels(groups["rgb"], attributes["rgb"])
    return attributes


def _decode_channels(names: tuple[str, ...], columns: list[np.ndarray]) -> list[np.ndarray]:
    if len(columns) == 1:
        packed = _to_packed_colour(columns[0])
        return [(packed >> shift).astype(np.uint8) for shift in (16, 8, 0)]
    if normalise_name(names[0]) == _SPLAT_COLOUR[0]:
        return list(map(convert_harmonic, columns))
    # Writers that declare a signed `char` store unsigned bytes in it.
    return [column.view(np.uint8) if column.dtype == np.int8 else column for column in columns]


def _to_packed_colour(colour: np.ndarray) -> np.ndarray:
    """Return PCL's 0xAARRGGBB, which it stores as an integer or as the bits of a float32."""
    if colour.dtype.kind != "f":
        return colour.astype(np.uint32)
    bits = colour.astype(np.float32).view(np.uint32)
    if colour.dtype.itemsize == 4:
        return bits
    # In text, an opaque colour can be printed as an integer although the header declares a float.
    return np.where((colour >= 0xFF000000) & (colour <= 0xFFFFFFFF), colour, bits).astype(np.uint32)


def _select_dtype(attribute: str, columns: list[np.ndarray]) -> np.dtype:
    stored_dtype = np.result_type(*columns)
    if attribute in ("rgb", "returns") and stored_dtype.kind != "f":
        return stored_dtype
    return np.dtype(np.float64 if attribute == "xyz" else np.float32)
