"""Binary PLY rows with list properties: faces that precede the vertices, or OpenMVS's per-vertex views."""

from collections.abc import Iterator

import numpy as np
from plyfile import PlyElement, PlyListProperty

from pcqa.core.errors import PcqaError
from pcqa.io import limits
from pcqa.io.source import Source
from pcqa.runtime.jit import compile_kernel


def iter_scalar_records(
    source: Source, element: PlyElement, byte_order: str, scalar_dtype: np.dtype, count: int
) -> Iterator[np.ndarray]:
    """Yield the element's rows in blocks, without their list properties."""
    sizes = np.zeros((len(element.properties), 2), np.int64)
    for index, item in enumerate(element.properties):
        if isinstance(item, PlyListProperty):
            sizes[index] = [np.dtype(type_name).itemsize for type_name in item.list_dtype()]
        else:
            sizes[index, 1] = scalar_dtype[item.name].itemsize
    remaining, data = count, b""
    while remaining:
        data += source.stream.read(limits.MAX_LINE_BYTES)
        out = np.empty(len(data), np.uint8)
        row_count, consumed_bytes = _drop_lists(np.frombuffer(data, np.uint8), sizes, byte_order == ">", remaining, out)
        if not row_count:
            raise PcqaError(f"the file is truncated or corrupt in row {count - remaining + 1:,} of {element.name}")
        remaining, data = remaining - row_count, data[consumed_bytes:]
        if scalar_dtype.itemsize:
            yield out[: row_count * scalar_dtype.itemsize].view(scalar_dtype)
    source.stream.seek(source.stream.tell() - len(data))


@compile_kernel
def _drop_lists(data: np.ndarray, sizes: np.ndarray, big_endian: bool, count: int, out: np.ndarray) -> tuple[int, int]:
    """Copy the scalars of up to `count` complete rows to `out`. Return the row count and the bytes consumed.

    `sizes` holds, for each property, the size in bytes of its length field (0 for a scalar) and of one value.
    """
    read_offset = write_offset = 0
    for row in range(count):
        row_start = read_offset
        for index in range(len(sizes)):
            length_size, value_size = sizes[index, 0], sizes[index, 1]
            if read_offset + (length_size or value_size) > len(data):
                return row, row_start
            if length_size:
                length = 0
                for byte in range(length_size):
                    length = length * 256 + data[read_offset + (byte if big_endian else length_size - 1 - byte)]
                if not 0 <= length <= (len(data) - read_offset - length_size) // value_size:
                    return row, row_start
                read_offset += length_size + length * value_size
            else:
                for byte in range(value_size):
                    out[write_offset + byte] = data[read_offset + byte]
                write_offset += value_size
                read_offset += value_size
    return count, read_offset
