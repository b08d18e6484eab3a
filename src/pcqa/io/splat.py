"""The `.splat` format of antimatter15's viewer: 32 bytes for each Gaussian splat, without a header."""

from collections.abc import Iterator

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import fields, splats
from pcqa.io.source import Source

_RECORD = np.dtype([("xyz", "<f4", 3), ("scale", "<f4", 3), ("rgb", "u1", 3), ("alpha", "u1"), ("rotation", "u1", 4)])
_BLOCK_BYTES = _RECORD.itemsize << 14
_MIN_SCALE, _MAX_SCALE = 1e-20, 1e9


def read_cloud(source: Source) -> PointCloud:
    return splats.build_cloud(_iter_tables(source))


def _iter_tables(source: Source) -> Iterator[fields.Table]:
    while block := source.stream.read(_BLOCK_BYTES):
        if len(block) % _RECORD.itemsize:
            raise PcqaError(f"the file is truncated or not .splat: its size is not a multiple of {_RECORD.itemsize}")
        records = np.frombuffer(block, _RECORD)
        # There is no signature, but a scale is a length, and most other data is not.
        scales = records["scale"]
        is_plausible = (scales >= 0).all(axis=1) & (scales.sum(axis=1) > _MIN_SCALE) & (scales.sum(axis=1) < _MAX_SCALE)
        if (is_plausible | ~scales.any(axis=1)).mean() < 0.5:
            raise PcqaError("the file is corrupt or not .splat: most scales are negative or extreme")
        table = fields.make_table(fields.XYZ, records["xyz"]) | fields.make_table(fields.RGB, records["rgb"])
        yield table | {"opacity": records["alpha"] / 255}
