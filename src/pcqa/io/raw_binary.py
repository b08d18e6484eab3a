"""`.bin` files: the float32 rows of KITTI and nuScenes, and COLMAP's `points3D.bin`.

Float32 rows have no header, and codecs and model weights use the same extension, so the values are validated.
"""

import gzip
import os
import re
import zlib
from collections.abc import Iterator

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import colmap, fields
from pcqa.io.column_names import ColumnNames, make_column_error
from pcqa.io.source import Source

_KITTI = (*fields.XYZ, "intensity")
_NUSCENES = (*fields.XYZ, "intensity", "ring")
_NUSCENES_NAME = re.compile(r"\.pcd\.bin(\.gz)?$", re.IGNORECASE)
_KITTI_DIRECTORY = re.compile(r"(^|[/\\])velodyne\w*([/\\]data)?[/\\]\d+\.bin(\.gz)?$", re.IGNORECASE)
_SAMPLE_BYTES = 1 << 15
_BLOCK_ROWS = 1 << 15
_MIN_MAGNITUDE, _MAX_MAGNITUDE = 1e-30, 1e10


def read_cloud(source: Source, columns: ColumnNames | None = None) -> PointCloud:
    if colmap.has_points_name(source.original_path):
        return colmap.read_binary(source)
    values = _to_values(source.stream.read(_SAMPLE_BYTES))
    if not _are_measurements(values):
        raise PcqaError(
            "not a point cloud: expected the float32 rows of KITTI or nuScenes, or COLMAP's points3D.bin. "
            "Decode a codec's bitstream first"
        )
    if columns is None or not _has_row_length(values, len(columns)):
        columns = _detect_columns(values, source.original_path)
    if columns is None:
        problem = "the float32 values fit neither KITTI's 4 columns, nuScenes' 5, nor any that were given"
        raise make_column_error(problem, 6)
    source.stream.seek(0)
    return fields.build_cloud(_iter_tables(source, columns))


def is_cloud_file(path: str) -> bool:
    """Return whether the name follows a data set's convention, or a local file starts with LiDAR rows."""
    if colmap.has_points_name(path) or _NUSCENES_NAME.search(path) or _KITTI_DIRECTORY.search(path):
        return True
    if not os.path.isfile(path):
        return False
    try:
        with gzip.open(path) if path.lower().endswith(".gz") else open(path, "rb") as stream:
            values = _to_values(stream.read(_SAMPLE_BYTES))
    except OSError, EOFError, zlib.error:
        return False
    return _are_measurements(values) and _detect_columns(values, path) is not None


def _iter_tables(source: Source, columns: ColumnNames) -> Iterator[fields.Table]:
    row_bytes, indices = 4 * len(columns), fields.index_columns(columns)
    while block := source.stream.read(_BLOCK_ROWS * row_bytes):
        if len(block) % row_bytes:
            raise PcqaError(f"the file is truncated: its size is not a multiple of {len(columns)} float32 values")
        rows = _to_values(block).reshape(-1, len(columns))
        table = {name: rows[:, index] for name, index in indices.items()}
        if any(_compute_garbage_fraction(column) > 0.01 for column in table.values()):
            raise PcqaError("the file is corrupt or not a point cloud: it holds data other than float32 rows")
        yield table


def _to_values(data: bytes) -> np.ndarray:
    return np.frombuffer(data, "<f4", len(data) // 4)


def _compute_garbage_fraction(values: np.ndarray) -> float:
    """Integers and compressed data, read as float32, have extreme exponents."""
    magnitudes = np.abs(values)
    is_extreme = (magnitudes > _MAX_MAGNITUDE) | ((magnitudes < _MIN_MAGNITUDE) & (magnitudes > 0))
    return np.count_nonzero(is_extreme & np.isfinite(values)) / len(values)


def _are_measurements(values: np.ndarray) -> bool:
    # Digits, read as float32, are below 1e-3. One column of six may be a time in nanoseconds.
    return bool((np.abs(values[np.isfinite(values)]) > 1e-3).any() and _compute_garbage_fraction(values) < 0.2)


def _detect_columns(values: np.ndarray, path: str) -> ColumnNames | None:
    has_nuscenes_name = bool(_NUSCENES_NAME.search(path))
    for columns in (_NUSCENES, _KITTI) if has_nuscenes_name else (_KITTI, _NUSCENES):
        rows = values[: len(values) // len(columns) * len(columns)].reshape(-1, len(columns))
        rows = rows[np.isfinite(rows).all(axis=1)]
        if not len(rows) or _compute_garbage_fraction(rows.ravel()) > 0.01:
            continue
        has_intensity = rows[:, 3].min() >= 0 and rows[:, 3].max() <= 65535
        has_ring = has_nuscenes_name or not (rows[:, 4:] % 1).any()
        if has_intensity and has_ring and _has_row_length(values, len(columns)):
            return columns
    return None


def _has_row_length(values: np.ndarray, row_length: int) -> bool:
    """Columns differ in distribution, so the true row length explains the most variance of the values' ranks."""
    values = np.where(np.isfinite(values), values, 0)
    ranks = np.searchsorted(np.sort(values), values).astype(np.float64)
    ranks = (ranks - ranks.mean()) / (ranks.std() or 1)

    def compute_explained_variance(length: int) -> float:
        return float(np.mean(ranks[: len(ranks) // length * length].reshape(-1, length).mean(axis=0) ** 2))

    if len(ranks) < row_length:
        return False
    # A multiple explains at least as much, and more if lasers alternate. The margin covers chance.
    explained = compute_explained_variance(row_length)
    return all(
        compute_explained_variance(length) <= explained + 5 * length / len(ranks)
        for length in range(3, min(12, len(ranks)) + 1)
        if length % row_length
    )
