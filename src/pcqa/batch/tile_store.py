"""A scene in a temporary file, from which one tile at a time is loaded."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.geometry.inliers import compute_inlier_bounds
from pcqa.io.units import GeoreferencedCloud, convert_to_uniform_units

MAX_TILES = 100_000
"""Tiles that hold points; empty ones cost nothing."""
_MAX_TILES_PER_AXIS = 2**31
_SAMPLE_POINTS_PER_CHUNK = 256
_ATTRIBUTES = "xyz", "rgb", "normals", "reflectance", "returns"


@dataclass(frozen=True)
class Tile:
    index: tuple[int, int]
    runs: np.ndarray
    """Where its points are stored: one start and length for each chunk that has some."""

    @property
    def point_count(self) -> int:
        return int(self.runs[:, 1].sum())


class TileStore:
    """Cuts a scene into square columns of side `size`, parallel to the axis of minimum variance.

    With `is_top_view`, the columns of a LiDAR scene are parallel to z.

    Each chunk is sorted by tile in place. So a tile is one run of each chunk, and the
    input order is restored one chunk at a time.
    """

    def __init__(
        self,
        chunks: Iterable[PointCloud],
        size: float,
        file: IO[bytes],
        value_names: Sequence[str] = (),
        is_top_view: bool = False,
    ):
        self.value_names = value_names
        self.size, self._file = size, file
        self.point_count = self.dropped = 0
        self.warnings: list[str] = []
        self.z_scale = 1.0
        """The factor from the file's z to the stored z, which has the unit of x and y."""
        self._arrays: dict[str, np.ndarray] = {}
        """An empty array of each attribute that the scene has."""
        self._metres_per_unit: float | None = None
        self._chunks: list[tuple[int, int]] = []
        low, high, variance = self._store_chunks(chunks)
        self.bounds = low, high
        normal_axis = 2 - int(np.argmin(variance[::-1]))  # z wins a tie
        if is_top_view and "returns" in self._arrays:
            normal_axis = 2
        self.axes = [axis for axis in range(3) if axis != normal_axis]
        self.origin = low[self.axes]
        # A scene that ends on a tile's edge, within rounding error, gets no further row of tiles.
        grid_shape = np.maximum(np.ceil((high - low)[self.axes] / size - 1e-6), 1)
        if not grid_shape.max() < _MAX_TILES_PER_AXIS:
            raise _create_tile_count_error(size)
        self.tiles = self._sort_by_tile(grid_shape.astype(np.int64))

    def load_cloud(self, tile: Tile) -> PointCloud:
        """Return the tile's points, in the input's order."""
        arrays = {name: np.empty((tile.point_count, *a.shape[1:]), a.dtype) for name, a in self._arrays.items()}
        for _, rows, records in self._iter_runs(tile):
            for name, array in arrays.items():
                array[rows] = records[name]
        return PointCloud(**arrays, metres_per_unit=self._metres_per_unit)

    def store_values(self, tile: Tile, values: Mapping[str, np.ndarray | float]) -> None:
        """Store, for some of `value_names`, a value for each point of `load_cloud(tile)`."""
        for start, rows, records in self._iter_runs(tile):
            for name, column in values.items():
                records["values"][:, self.value_names.index(name)] = np.broadcast_to(column, tile.point_count)[rows]
            self._write_records(start, records)

    def iter_values(self) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """Yield the file's coordinates and the stored values by chunk, in input order. A missing value is NaN."""
        for start, length in self._chunks:
            stored = self._read_records(start, length)
            indices = np.empty(length, np.intp)
            indices[stored["row"]] = np.arange(length)
            xyz = stored["xyz"][indices]
            xyz[:, 2] /= self.z_scale
            yield xyz, dict(zip(self.value_names, stored["values"][indices].T, strict=True))

    def iter_chunks(self) -> Iterator[tuple[PointCloud, dict[str, np.ndarray]]]:
        """Yield the points, in uniform units and in no particular order, with their stored values."""
        for start, length in self._chunks:
            stored = self._read_records(start, length)
            cloud = PointCloud(**{name: stored[name] for name in self._arrays}, metres_per_unit=self._metres_per_unit)
            yield cloud, dict(zip(self.value_names, stored["values"].T, strict=True))

    def _store_chunks(self, chunks: Iterable[PointCloud]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Append the chunks to the file. Return the scene's bounds and its variance along each axis."""
        corners: list[np.ndarray] = []
        means, variances, samples = [], [], []
        for chunk in map(convert_to_uniform_units, chunks):
            if isinstance(chunk, GeoreferencedCloud):
                self.z_scale = chunk.applied_z_scale
            self.dropped += chunk.dropped
            self.warnings += chunk.warnings
            if not len(chunk):
                continue
            if not self._chunks:
                self._define_record(chunk)
            records = np.empty(len(chunk), self._record)
            records["row"], records["values"] = np.arange(len(chunk)), np.nan
            for name in self._arrays:
                records[name] = getattr(chunk, name)
            self._write_records(self.point_count, records)
            self._chunks.append((self.point_count, len(chunk)))
            self.point_count += len(chunk)
            corners += chunk.get_bounds()
            means.append([column.mean() for column in chunk.xyz.T])
            variances.append([column.var() for column in chunk.xyz.T])
            samples.append(chunk.xyz[np.random.default_rng(0).integers(len(chunk), size=_SAMPLE_POINTS_PER_CHUNK)])
        weights = [length for _, length in self._chunks]
        offsets = np.array(means) - np.average(means, 0, weights)
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
        sample, sample_weights = np.vstack(samples), np.repeat(weights, _SAMPLE_POINTS_PER_CHUNK)
        inlier_low, inlier_high = compute_inlier_bounds(sample)
        if (high - low).max() > 2 * (inlier_high - inlier_low).max():  # far outliers would dominate the variance
            return low, high, np.cov(sample.clip(inlier_low, inlier_high).T, aweights=sample_weights).diagonal()
        return low, high, np.average(variances + offsets**2, 0, weights)

    def _define_record(self, chunk: PointCloud) -> None:
        """A record has a point's attributes, its `row` in its chunk as it was read, and its `values`."""
        self._arrays = {name: array[:0].copy() for name in _ATTRIBUTES if (array := getattr(chunk, name)) is not None}
        fields = [(name, array.dtype, array.shape[1:]) for name, array in self._arrays.items()]
        self._record = np.dtype([*fields, ("row", "u4"), ("values", "f4", (len(self.value_names),))])
        self._metres_per_unit = chunk.metres_per_unit

    def _sort_by_tile(self, grid_shape: np.ndarray) -> list[Tile]:
        runs = []
        occupied = np.empty(0, np.int64)
        for start, length in self._chunks:
            records = self._read_records(start, length)
            first, second = (
                np.minimum(((records["xyz"][:, axis] - origin) / self.size).astype(np.int64), side - 1)
                for axis, origin, side in zip(self.axes, self.origin, grid_shape, strict=True)
            )
            keys = first * grid_shape[1] + second
            chunk_keys, lengths = np.unique(keys, return_counts=True)
            if len(occupied := np.union1d(occupied, chunk_keys)) > MAX_TILES:
                raise _create_tile_count_error(self.size)
            # As plain bytes, which NumPy moves several times faster than records.
            self._write_records(start, records.view(f"V{self._record.itemsize}")[np.argsort(keys, kind="stable")])
            runs.append(np.column_stack([chunk_keys, start + lengths.cumsum() - lengths, lengths]))
        table = np.concatenate(runs)
        table = table[np.argsort(table[:, 0], kind="stable")]
        groups = np.split(table[:, 1:], np.searchsorted(table[:, 0], occupied[1:]))
        return [Tile(divmod(int(key), int(grid_shape[1])), group) for key, group in zip(occupied, groups, strict=True)]

    def _iter_runs(self, tile: Tile) -> Iterator[tuple[int, slice, np.ndarray]]:
        offset = 0
        for start, length in tile.runs.tolist():
            yield start, slice(offset, offset + length), self._read_records(start, length)
            offset += length

    def _read_records(self, start: int, length: int) -> np.ndarray:
        self._file.seek(start * self._record.itemsize)
        return np.frombuffer(bytearray(self._file.read(length * self._record.itemsize)), self._record)

    def _write_records(self, start: int, records: np.ndarray) -> None:
        try:
            self._file.seek(start * self._record.itemsize)
            self._file.write(records.view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise PcqaError(f"cannot write its tiles in TMPDIR: {error.strerror}") from error


def _create_tile_count_error(size: float) -> PcqaError:
    return PcqaError(f"tile size {size:g} gives more than {MAX_TILES:,} tiles; expected a larger size")
