"""The input of every writer: a cloud as consecutive tables of named columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import fields

Chunk = tuple[PointCloud, dict[str, np.ndarray]]
"""Consecutive points, and their additional per-point properties by name."""


@dataclass
class Output:
    iter_chunks: Callable[[], Iterable[Chunk]]
    """Called once for each pass, because a header depends on all the points."""
    extension: str
    ascii: bool

    def iter_tables(self) -> Iterator[fields.Table]:
        for cloud, properties in self.iter_chunks():
            table = fields.make_table(fields.XYZ, cloud.xyz)
            table |= fields.make_table(fields.RGB, cloud.rgb) | fields.make_table(fields.NORMALS, cloud.normals)
            if cloud.reflectance is not None:
                table["reflectance"] = cloud.reflectance
            for name, values in properties.items():
                if name in table or not (name.isascii() and name.isidentifier() and len(name) <= 32):
                    raise PcqaError(f"invalid property name {name!r}; expected a unique ASCII identifier, length <= 32")
                table[name] = np.asarray(values, np.float32)
            yield table


def write_rows(stream: BinaryIO, table: fields.Table, delimiter: str) -> None:
    """Write one line for each point, with the shortest representation of each value that round-trips."""
    columns = [_to_printable_values(column) for column in table.values()]
    template = delimiter.join(["%s"] * len(columns)) + "\n"
    stream.write("".join([template % row for row in zip(*columns, strict=True)]).encode())


def _to_printable_values(column: np.ndarray) -> list[object]:
    if np.abs(column).max(initial=0) < 2**31 and not (column % 1).any():
        return column.astype(np.int32).tolist()
    return (column.astype(str) if column.dtype == np.float32 else column).tolist()
