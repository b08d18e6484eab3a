"""PointCloud, the one data type."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from pcqa.core.colour_range import compute_colour_step as compute_colour_step
from pcqa.core.colour_range import describe_colour_step, replace_non_finite
from pcqa.core.errors import PcqaError

_BLOCK_ROWS = 65536
"""Rows converted at a time, so that no temporary array is as large as the cloud."""


class PointCloud:
    """Points with optional colours, normals and reflectance.

    `xyz` is float64 (n, 3), `rgb` uint8 (n, 3), `normals` float32 (n, 3) and `reflectance` float32 (n,),
    all C-contiguous. `returns` is uint8 (n, 2): a LiDAR point's return number, and its pulse's number of returns.
    `metres_per_unit` is the unit of x and y, if the file declares it. Points that are not finite are omitted, and
    `dropped` counts them. `warnings` holds a reader's notes on the whole file, so a selection has neither.

    Raises:
        PcqaError: An array is not numeric, or has the wrong shape, or the colour range is ambiguous.
    """

    def __init__(
        self,
        xyz: ArrayLike,
        rgb: ArrayLike | None = None,
        normals: ArrayLike | None = None,
        reflectance: ArrayLike | None = None,
        returns: ArrayLike | None = None,
        metres_per_unit: float | None = None,
    ):
        xyz = np.ascontiguousarray(_validate_array(xyz, "xyz", (None, 3)), np.float64)
        count = len(xyz)
        all_finite = all(np.isfinite(block).all() for block in _iter_blocks(xyz))
        kept = slice(None) if all_finite else np.isfinite(xyz).all(axis=1)

        def to_float32(values: ArrayLike | None, name: str, *shape: int) -> np.ndarray | None:
            if values is None:
                return None
            return np.ascontiguousarray(_validate_array(values, name, shape)[kept], np.float32)

        self.xyz = xyz[kept]
        colours = None if rgb is None else _validate_array(rgb, "rgb", (count, 3))[kept]
        step = None if colours is None or colours.dtype == np.uint8 else compute_colour_step(_iter_blocks(colours))
        self.rgb = None if colours is None else convert_to_8_bit(colours, step or 1)
        self.normals = to_float32(normals, "normals", count, 3)
        self.reflectance = to_float32(reflectance, "reflectance", count)
        returns = None if returns is None else _validate_array(returns, "returns", (count, 2))[kept]
        self.returns = None if returns is None else np.ascontiguousarray(returns, np.uint8)
        self.metres_per_unit = metres_per_unit
        self.dropped = count - len(self.xyz)
        self.warnings: list[str] = describe_colour_step(step)

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, rows: np.ndarray | slice) -> PointCloud:
        """Return the points selected by a mask, an index array or a slice."""
        attributes = self.rgb, self.normals, self.reflectance, self.returns
        rgb, normals, reflectance, returns = (None if values is None else values[rows] for values in attributes)
        return PointCloud(self.xyz[rows], rgb, normals, reflectance, returns, self.metres_per_unit)

    def __repr__(self) -> str:
        attributes = [name for name in ("rgb", "normals", "reflectance") if getattr(self, name) is not None]
        return f"PointCloud({', '.join([f'{len(self):,} points', *attributes])})"

    def get_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the minimum and maximum corner of the bounding box."""
        # By column: several times faster than NumPy's reduction along the long axis.
        columns = self.xyz.T
        return np.array([c.min() for c in columns]), np.array([c.max() for c in columns])


def convert_to_8_bit(rgb: np.ndarray, step: float | None = None) -> np.ndarray:
    """Convert colours to uint8, from floats in 0..1, or 8-, 10-, 12- or 16-bit values.

    For a chunk of a cloud, pass the `compute_colour_step` of the whole cloud.
    """
    if rgb.dtype == np.uint8 or rgb.size == 0:
        return np.ascontiguousarray(rgb, np.uint8)
    step = step or compute_colour_step(_iter_blocks(rgb)) or 1
    levels = np.empty(rgb.shape, np.uint8)
    for block, converted in zip(_iter_blocks(rgb), _iter_blocks(levels), strict=True):
        converted[:] = np.clip(np.rint(replace_non_finite(block) / np.float64(step)), 0, 255)
    return levels


def _iter_blocks(array: np.ndarray) -> Iterable[np.ndarray]:
    return (array[start : start + _BLOCK_ROWS] for start in range(0, len(array), _BLOCK_ROWS))


def _validate_array(values: ArrayLike, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise PcqaError(f"{name} has dtype {array.dtype}; expected numbers")
    if array.ndim != len(shape) or any(a not in (None, b) for a, b in zip(shape, array.shape, strict=True)):
        raise PcqaError(f"{name} has shape {array.shape}; expected {str(shape).replace('None', 'n')}")
    return array
