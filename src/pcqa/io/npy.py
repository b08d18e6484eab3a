"""NumPy's NPY and NPZ. Nothing is ever unpickled."""

import math
import zipfile
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import arrays, limits
from pcqa.io.column_names import ColumnNames
from pcqa.io.source import Source, wrap_decoder_errors


def read_cloud(source: Source, columns: ColumnNames | None = None) -> PointCloud:
    if source.extension == ".npy":
        return arrays.from_array(_read_array(source.stream, source.size), columns)
    with wrap_decoder_errors("NPZ"), zipfile.ZipFile(source.stream) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        loaded = {}
        for key in arrays.select_keys(members):
            max_size = min(members[key].compress_size, source.size) * limits.MAX_DEFLATE_RATIO
            with archive.open(members[key]) as stream:
                loaded[key] = _read_array(stream, min(members[key].file_size, max_size))
    return arrays.from_arrays(loaded, columns)


def _read_array(stream: IO[bytes], max_bytes: int) -> np.ndarray:
    with wrap_decoder_errors("NPY"):
        is_version_1 = npy_format.read_magic(stream) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise PcqaError("the array holds pickled objects, which are unsafe to load; expected a numeric dtype")
        value_count = math.prod(shape)
        column_count = 1 if dtype.names else max(1, min(shape)) if len(shape) == 2 else 3
        point_count = value_count // column_count
        limits.check_declared_count(point_count, value_count * dtype.itemsize, max_bytes - stream.tell())
        stream.seek(0)
        array = npy_format.read_array(stream, allow_pickle=False)
        limits.check_end(stream, point_count)
        return array
