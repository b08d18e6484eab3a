"""PLY: ASCII and binary in both byte orders. Only the vertices are read.

plyfile reads and writes the header. NumPy parses the rows, because plyfile runs a Python loop over
the values of an ASCII file, a gzipped file or an element with lists.
"""

import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
from plyfile import PlyData, PlyElement, PlyListProperty, PlyProperty

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import fields, limits, lines, ply_splats, splats
from pcqa.io.output import Output, write_rows
from pcqa.io.source import Source, wrap_decoder_errors

type _Elements = dict[str, tuple[np.dtype, int]]
"""For each element, the dtype of its scalar properties and its row count."""

_NON_STANDARD_TYPES = {"bool": "u1", "half": "f2", "float16": "f2", "int64": "i8", "uint64": "u8"}


def read_cloud(source: Source) -> PointCloud:
    signature = source.stream.read(8).removeprefix(b"\xef\xbb\xbf").lower()
    if not signature.startswith(b"ply"):
        raise PcqaError("not a valid PLY file: it does not start with 'ply'")
    # If the line terminator is CR, a line feed after the header is the first byte of the data.
    line_end = rb"\r" if re.match(rb"ply\r[^\r\n]", signature) else rb"(\r*\n|\Z)"
    text = source.read_header(rb"[\r\n][ \t]*end_header[ \t]*" + line_end)
    header, elements = _parse_header(text)
    if "vertex" not in elements:
        raise PcqaError("the header has no vertex element")
    vertex, count = elements["vertex"]
    if not ply_splats.is_compressed(vertex) or header.text:
        fields.require_coordinates(vertex.names or ())
    items, vertex_index = list(elements.items()), list(elements).index("vertex")
    preceding, following = dict(items[:vertex_index]), dict(items[vertex_index + 1 :])
    if header.text:
        source.check_capacity(count, len(vertex.names or ()))
        reader = lines.LineReader(source, len(text.splitlines()))
        if reader.skip_rows(_count_rows(preceding)) < _count_rows(preceding):
            raise PcqaError("the file is truncated before the vertex element")
        preprocess_line = partial(_remove_lists, header["vertex"]) if _has_lists(header["vertex"]) else None
        extra_names = ("opacity",) if ply_splats.has_splats(vertex) else ()
        cloud = _build_cloud(lines.read_typed_rows(reader, vertex, count, preprocess_line, extra_names), vertex, count)
        if 0 < reader.skip_rows(_count_rows(following)) < _count_rows(following):
            raise PcqaError(f"the file is truncated: it has fewer rows of {', '.join(following)} than it declares")
        reader.check_end(count)
        return cloud
    chunks = [np.empty(0, preceding["chunk"][0] if "chunk" in preceding else float)]
    for name, (scalar_dtype, row_count) in preceding.items():
        # Each element is read to advance the stream, but only the bounds of compressed splats are kept.
        blocks = _read_element(source, header, name, scalar_dtype, row_count)
        chunks.extend(block for block in blocks if name == "chunk")
    blocks = _read_element(source, header, "vertex", vertex, count)
    if ply_splats.is_compressed(vertex):
        return splats.build_cloud(
            ply_splats.decode_splats(_check_end(blocks, source, header, following, count), np.concatenate(chunks)),
            count,
        )
    return _build_cloud(_check_end(blocks, source, header, following, count), vertex, count)


def _build_cloud(blocks: Iterable[np.ndarray | fields.Table], vertex: np.dtype, count: int) -> PointCloud:
    if ply_splats.has_splats(vertex):
        return splats.build_cloud(ply_splats.decode_opacity(blocks, vertex), count)
    return fields.build_cloud(blocks, count)


def _count_rows(elements: _Elements) -> int:
    return sum(max(0, row_count) for _, row_count in elements.values())


def _check_end(
    blocks: Iterator[np.ndarray], source: Source, header: PlyData, following: _Elements, count: int
) -> Iterator[np.ndarray]:
    """Yield `blocks`, then check that the `following` elements end the file, before any value is interpreted."""
    yield from blocks
    start = source.stream.tell()
    # Point clouds that were cut from meshes can declare faces and omit them.
    if _count_rows(following) and source.stream.read(1):
        source.stream.seek(start)
        if _skip_uniform_rows(source, header, following) and limits.is_at_end(source.stream):
            return
        source.stream.seek(start)
        for name, (dtype, row_count) in following.items():
            try:
                for _ in _read_element(source, header, name, dtype, max(0, row_count)):
                    pass
            except PcqaError as error:
                cause = f"the data after {count:,} vertices is not {row_count:,} rows of {name}"
                raise PcqaError(f"truncated file or invalid header: {cause}") from error
    limits.check_end(source.stream, count)


def _skip_uniform_rows(source: Source, header: PlyData, elements: _Elements) -> bool:
    """Seek past elements as if all rows were as long as the first, as in a triangle mesh. Return whether they fit."""
    stream = source.stream
    for name, (dtype, row_count) in elements.items():
        start, row_size = stream.tell(), 0
        for item in header[name].properties if row_count > 0 else ():
            if isinstance(item, PlyListProperty):
                length_size, value_size = (np.dtype(type_name).itemsize for type_name in item.list_dtype())
                stream.seek(min(start + row_size, source.size))
                length = int.from_bytes(stream.read(length_size), "big" if header.byte_order == ">" else "little")
                row_size += length_size + length * value_size
            else:
                row_size += dtype[item.name].itemsize
        if row_size:
            stream.seek(min(start + row_size * row_count - 1, source.size))
            if not stream.read(1):
                return False
    return True


def _parse_header(text: bytes) -> tuple[PlyData, _Elements]:
    header_lines, counts, dtype_overrides = ["ply"], [], {}
    declared_names: set[tuple[int, str]] = set()
    repeated_names: dict[int, list[str]] = {}
    with wrap_decoder_errors("PLY"):
        for tokens in (line.decode("ascii", "ignore").split() for line in text.splitlines()):
            match tokens:
                case ["format", encoding, *_]:
                    header_lines.append(f"format {encoding} 1.0")
                case ["element", name, count]:
                    counts.append(int(count))
                    header_lines.append(f"element {name} 0")  # so that plyfile stops after the header
                case ["property", "list", length, item, *_]:
                    header_lines.append(f"property list {length} {item} list{len(header_lines)}")
                case ["property", type_name, first, *rest]:
                    name = "_".join([first, *rest])  # CloudCompare's scalar fields can have spaces
                    if (len(counts), name) in declared_names:  # plyfile and NumPy need unique names
                        repeated_names.setdefault(len(counts) - 1, []).append(name)
                        name = f"repeated{len(header_lines)}"
                    declared_names.add((len(counts), name))
                    if type_name in _NON_STANDARD_TYPES:
                        dtype_overrides[len(counts) - 1, name], type_name = _NON_STANDARD_TYPES[type_name], "uchar"
                    header_lines.append(f"property {type_name} {name}")
                case ["element" | "property", *_]:
                    raise ValueError(f"invalid header line {' '.join(tokens)!r}")
        header = PlyData.read(io.BytesIO("\n".join([*header_lines, "end_header\n"]).encode()), mmap=False)
    elements = {}
    for index, (element, row_count) in enumerate(zip(header, counts, strict=True)):
        types = [
            (item.name, header.byte_order + dtype_overrides.get((index, item.name), item.val_dtype))
            for item in element.properties
            if not isinstance(item, PlyListProperty)
        ]
        names = tuple(name for name, _ in types)
        if element.name == "vertex" and index in repeated_names:
            used_names = [name for name in fields.index_columns(names) if name in repeated_names[index]]
            if repeated_name := fields.find_repeated_name([*names, *repeated_names[index]], used_names):
                raise PcqaError(f"two properties are named {repeated_name}: rename the one that should not be read")
        elements[element.name] = np.dtype(types), row_count
    return header, elements


def _has_lists(element: PlyElement) -> bool:
    return any(isinstance(item, PlyListProperty) for item in element.properties)


def _read_element(source: Source, header: PlyData, name: str, dtype: np.dtype, count: int) -> Iterator[np.ndarray]:
    source.check_capacity(count, dtype.itemsize)
    if not count or not header[name].properties:
        return iter(())
    if not _has_lists(header[name]):
        return source.iter_records(dtype, count)
    from pcqa.io.ply_lists import iter_scalar_records

    return iter_scalar_records(source, header[name], header.byte_order, dtype, count)


def _remove_lists(element: PlyElement, line: str) -> str:
    tokens = line.split()
    position = 0
    for item in element.properties:
        if not isinstance(item, PlyListProperty):
            position += 1
        elif position < len(tokens) and tokens[position].isdecimal():
            del tokens[position : position + 1 + int(tokens[position][:18])]
    return " ".join(tokens)


def write_cloud(stream: BinaryIO, output: Output) -> None:
    count, fits_float32, types = 0, True, {}
    for table in output.iter_tables():
        count += len(table["x"])
        types = {name: column.dtype.str[1:] for name, column in table.items()}
        with np.errstate(over="ignore"):
            fits_float32 &= all((table[axis].astype(np.float32) == table[axis]).all() for axis in fields.XYZ)
    types |= dict.fromkeys(fields.XYZ, "f4" if fits_float32 else "f8")
    vertex = PlyElement("vertex", [PlyProperty(name, type_name) for name, type_name in types.items()], count)
    stream.write(f"{PlyData([vertex], output.ascii, '<').header}\n".encode())
    for table in output.iter_tables():
        if output.ascii:
            write_rows(stream, table, " ")
        else:
            stream.write(np.rec.fromarrays(list(table.values()), vertex.dtype("<")).data)
