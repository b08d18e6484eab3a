"""Converting arrays to clouds: one array with a row for each point, or one array for each attribute."""

from collections.abc import Iterable, Mapping

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import fields
from pcqa.io.column_inference import AmbiguousColumnsError, infer_columns
from pcqa.io.column_names import ColumnNames, index_given_columns, make_column_error, make_header_error

_MAX_COLUMNS = 16
_MIN_IMAGE_SIDE = 16
_MAX_IMAGE_ASPECT_RATIO = 256
_KEY_ALIASES = {
    fields.XYZ: ("xyz", "points", "positions", "pos", "vertices", "coords", "coord", "coordinates", "pts"),
    fields.RGB: ("rgb", "rgba", "colors", "colours", "color", "colour"),
    fields.NORMALS: ("normals", "normal"),
}


def from_array(array: np.ndarray, columns: ColumnNames | None = None) -> PointCloud:
    return fields.build_cloud([_to_table(array, columns)])


def from_arrays(arrays: Mapping[str, np.ndarray], columns: ColumnNames | None = None) -> PointCloud:
    """Return a cloud from the arrays whose keys `select_keys` returned. `columns` describes the array of points."""
    if len(arrays) == 1:
        return from_array(next(iter(arrays.values())), columns)
    keys, column_keys = {fields.normalise_name(key): key for key in arrays}, _find_column_keys(arrays)
    table = {key: array.ravel() for key, array in arrays.items() if array.ndim == 1 or key in column_keys}
    reflectance_keys = fields.match_attributes(tuple(table)).get("reflectance", ())
    reflectance = [table.pop(key) for key in reflectance_keys]
    for names, aliases in _KEY_ALIASES.items():
        if key := next((keys[alias] for alias in aliases if alias in keys), None):
            if names == fields.XYZ:
                table |= _to_table(arrays[key], columns)
            elif arrays[key].ndim > 1:
                table |= fields.make_table(names, _to_rows(_flatten_image(arrays[key]))[:, :3])
    lengths = {len(column) for column in table.values()}
    if len(lengths) > 1:
        raise PcqaError(f"the arrays {', '.join(arrays)} differ in length")
    if reflectance and len(reflectance[0]) in lengths:
        table["reflectance"] = reflectance[0]
    return fields.build_cloud([table])


def rename_fields(names: ColumnNames, columns: ColumnNames | None) -> ColumnNames:
    """Return the names of a structured array's or data frame's fields: `columns`, if they lack the coordinates."""
    if "xyz" in fields.match_attributes(names) or set(map(fields.normalise_name, names)) & {*_KEY_ALIASES[fields.XYZ]}:
        return names
    if columns is None:
        raise make_header_error(names, max(3, len(names)))
    names_by_index = {index: name for name, index in index_given_columns(columns, len(names)).items()}
    return tuple(names_by_index.get(index, f"unused{index}") for index in range(len(names)))


def select_keys(keys: Iterable[str]) -> list[str]:
    """Return the keys of the arrays that hold a cloud's attributes."""
    keys = list(keys)
    if len(keys) == 1:
        return keys
    aliases, column_keys = {alias for group in _KEY_ALIASES.values() for alias in group}, _find_column_keys(keys)
    selected = [key for key in keys if fields.normalise_name(key) in aliases or key in column_keys]
    has_position_array = any(fields.normalise_name(key) in _KEY_ALIASES[fields.XYZ] for key in selected)
    if not has_position_array and "xyz" not in fields.match_attributes(tuple(selected)):
        raise PcqaError(f"none of the arrays ({', '.join(keys)[:200]}) is named xyz or points")
    return selected


def _find_column_keys(keys: Iterable[str]) -> set[str]:
    groups = fields.match_attributes(tuple(keys))
    return {key for name, group in groups.items() if len(group) == 3 or name == "reflectance" for key in group}


def _to_table(array: np.ndarray, columns: ColumnNames | None) -> fields.Table:
    if names := array.dtype.names:
        return {new: array.reshape(-1)[old] for old, new in zip(names, rename_fields(names, columns), strict=True)}
    if array.dtype.kind not in "fiu":
        raise PcqaError(f"the array has dtype {array.dtype}; expected integers or floats")
    rows = _flatten_image(array)
    if np.squeeze(array).ndim > 2 and not _is_range_image(np.squeeze(array), columns):
        raise PcqaError(
            f"the array has shape {array.shape}, which could be a batch of clouds; expected (n, 3) or more columns. "
            "Pass one cloud at a time, as array[index], or merge the points with array.reshape(-1, column_count)"
        )
    rows = _to_rows(rows, columns)
    column_count = rows.shape[1]
    if columns is not None:
        indices = index_given_columns(columns, column_count)
    elif len(rows) == 3 and column_count not in (3, 6):
        problem = f"the array has shape {array.shape}, which could be 3 points or, transposed, {column_count}"
        raise make_column_error(problem, 3)
    else:
        try:
            with np.errstate(all="ignore"):
                indices = infer_columns([rows])
        except AmbiguousColumnsError as error:
            problem = f"the array has shape {array.shape}, and {error.problem}"
            raise make_column_error(problem, column_count, error.position) from None
    return {name: rows[:, index] for name, index in indices.items()}


def _flatten_image(array: np.ndarray) -> np.ndarray:
    """Remove the axes of length 1 from an array of over two dimensions, and reshape (h, w, c) to (h * w, c)."""
    if array.ndim > 2:
        array = np.atleast_2d(np.squeeze(array))
    return array.reshape(len(array) * array.shape[1], array.shape[2]) if array.ndim == 3 else array


def _is_range_image(array: np.ndarray, columns: ColumnNames | None) -> bool:
    """In a range image, unlike a batch, the distance between points grows with their offset along both axes."""
    if array.ndim != 3 or not 3 <= array.shape[2] <= _MAX_COLUMNS:
        return False
    min_side, max_side = sorted(array.shape[:2])
    if min_side < _MIN_IMAGE_SIDE or max_side > _MAX_IMAGE_ASPECT_RATIO * min_side:
        return False
    indices = list(index_given_columns(columns, array.shape[2]).values())[:3] if columns else [0, 1, 2]
    for image in array, array.swapaxes(0, 1):
        xyz = image[:, :: max(1, image.shape[1] // 64)][..., indices].astype(np.float64)
        xyz[~xyz.any(axis=2)] = np.nan  # no return
        with np.errstate(all="ignore"):
            distances = [np.linalg.norm(xyz[offset:] - xyz[:-offset], axis=2) for offset in (1, len(xyz) // 3)]
        near, far = (values[np.isfinite(values)] for values in distances)
        if not (near.size and far.size and np.median(far) > 3 * np.median(near) > 0):
            return False
    return True


def _to_rows(array: np.ndarray, columns: ColumnNames | None = None) -> np.ndarray:
    """Return one row for each point, from shape (n, c) or (c, n)."""
    if array.ndim != 2:
        raise PcqaError(f"the array of points has shape {array.shape}; expected (n, 3) or more columns")
    if columns is not None and array.shape[1] != 3 and len(columns) in array.shape:
        return array if array.shape[1] == len(columns) else array.T
    rows = array.T if len(array) <= _MAX_COLUMNS < array.shape[1] else array
    if not 3 <= rows.shape[1] <= _MAX_COLUMNS:
        problem = f"the array of points has shape {array.shape}; expected 3 to {_MAX_COLUMNS} columns"
        raise make_column_error(problem, rows.shape[1]) if rows.shape[1] > 3 else PcqaError(problem)
    return rows
