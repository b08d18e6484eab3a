"""Converting other libraries' objects to clouds. Duck typing avoids importing those libraries."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError, UsageError
from pcqa.io import arrays
from pcqa.io.column_names import ColumnNames
from pcqa.io.source import wrap_decoder_errors


def convert_object(source: Any, columns: ColumnNames | None = None) -> PointCloud:
    if hasattr(source, "point_format"):  # laspy
        from pcqa.io import las

        return las.from_laspy(source)
    if hasattr(source, "has_points"):  # Open3D
        return _from_attributes(points=source.points, colors=source.colors, normals=source.normals)
    if hasattr(getattr(source, "point", None), "positions"):  # Open3D's tensor interface
        tensors = source.point
        names = "positions", "colors", "normals", "intensity", "intensities"
        return _from_attributes(**{name: tensors[name] for name in names if name in tensors})
    if hasattr(source, "export") and (hasattr(source, "vertices") or hasattr(source, "geometry")):
        if hasattr(source, "colors"):  # a trimesh cloud
            return _from_attributes(points=source.vertices, colors=source.colors)
        from pcqa.io import mesh

        with wrap_decoder_errors("a mesh"):
            return mesh.from_trimesh(source)
    if hasattr(source, "has_vertex_colors"):  # an Open3D mesh
        return _from_attributes(points=source.vertices, colors=source.vertex_colors, normals=source.vertex_normals)
    if isinstance(source, Mapping) or hasattr(source, "columns"):  # includes a pandas DataFrame
        keys = {str(key): key for key in (source if isinstance(source, Mapping) else source.columns)}
        if not isinstance(source, Mapping):
            keys = dict(zip(arrays.rename_fields(tuple(keys), columns), keys.values(), strict=True))
        return arrays.from_arrays({name: _to_numpy(source[keys[name]]) for name in arrays.select_keys(keys)}, columns)
    if hasattr(source, "shape") or isinstance(source, list | tuple):
        return arrays.from_array(_to_numpy(source), columns)
    raise UsageError(f"a {type(source).__name__} is not a path, an array or a point cloud")


def _from_attributes(**attributes: Any) -> PointCloud:
    """Open3D and trimesh represent a missing attribute as an empty array."""
    present = {key: array for key, values in attributes.items() if (array := _to_numpy(values)).size}
    return arrays.from_arrays(present) if present else PointCloud(np.empty((0, 3)))


def _to_numpy(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # PyTorch; NumPy has no bfloat16
        values = values.detach()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    if hasattr(values, "cpu"):
        values = values.cpu().numpy()
    try:
        return np.asarray(values)
    except ValueError as error:
        raise PcqaError(f"the points do not form an array: {error}") from error
