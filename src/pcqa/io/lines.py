"""Block-wise parsing of numeric text rows, for ASCII PLY, ASCII PCD, PTX and delimited point clouds."""

from collections.abc import Callable, Iterator
from itertools import compress

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.io import fields, limits
from pcqa.io.delimited import Dialect, TextReader, replace_nan_literals
from pcqa.io.source import Source

_BLANK = ' \t\v\f\xa0\x1a"'
"""Whitespace, DOS's end-of-file mark, and the quotes of an empty cell."""


class LineReader:
    """Reads the remainder of a file in blocks of lines."""

    def __init__(self, source: Source, line_number: int = 0):
        self._text = TextReader(source.stream, errors="replace")
        self._buffer: list[str] = []
        self._position = self._row_count = 0
        self.line_number = line_number
        """The number of the last line consumed."""

    def peek_block(self, max_lines: int | None = None) -> list[str]:
        """Return the next block without consuming it. It is empty only at the end of the file."""
        if self._position == len(self._buffer):
            self._buffer, self._position = self._read_lines(), 0
        return self._buffer[self._position : None if max_lines is None else self._position + max_lines]

    def read_block(self, max_lines: int | None = None) -> list[str]:
        block = self.peek_block(max_lines)
        self._position += len(block)
        self.line_number += len(block)
        return block

    def skip_blank_lines(self) -> None:
        """Consume the lines before the next one that has a value."""
        while self.peek_block(1):
            indices = range(self._position, len(self._buffer))
            stop = next((i for i in indices if self._buffer[i].partition("#")[0].strip(_BLANK)), indices.stop)
            self.read_block(stop - self._position)
            if stop < indices.stop:
                return

    def read_non_blank_lines(self, count: int) -> list[str]:
        """Return the next `count` lines that are not blank or comments, or fewer at the end of the file."""
        lines: list[str] = []
        while len(lines) < count:
            self.skip_blank_lines()
            if not (block := self.read_block(count - len(lines))):
                break
            rows = [line for line in block if line.partition("#")[0].strip(_BLANK)]
            self._row_count += len(rows)
            lines += rows
        return lines

    def skip_rows(self, count: int) -> int:
        """Consume up to `count` lines that are not blank or comments, and return their number."""
        remaining = count
        while remaining > 0 and (rows := self.read_non_blank_lines(min(remaining, 65536))):
            remaining -= len(rows)
        return count - remaining

    def check_end(self, point_count: int) -> None:
        """Reject rows after the declared ones."""
        if self.skip_rows(1):
            raise limits.make_excess_error(point_count)

    def parse_block(
        self,
        block: list[str],
        column_count: int,
        columns: dict[str, int],
        dialect: Dialect,
        should_skip: Callable[[list[str]], bool] | None = None,
    ) -> fields.Table:
        """Parse the block last read, of `column_count` values a line, and return the columns that `columns` indexes.

        `should_skip` selects lines that are not rows, in free-form text. Only such text can have empty cells.
        """
        column_count = max(column_count, max(columns.values()) + 1)  # with ragged rows the detected count can be lower
        table = _parse_regular_block(block, column_count, columns, dialect)
        if table is None:
            table = _parse_lines(block, self.line_number, column_count, columns, dialect, should_skip)
        self._row_count += len(next(iter(table.values())))
        return table

    def _read_lines(self) -> list[str]:
        if not (block := self._text.read(limits.MAX_LINE_BYTES)):
            return []
        if self.line_number - 4 * self._row_count > limits.MAX_SKIPPED_LINES:
            raise PcqaError(f"the blank and comment lines exceed the limit of {limits.MAX_SKIPPED_LINES:,}")
        line_tail = self._text.readline(limits.MAX_LINE_BYTES)
        if "\0" in block:
            raise PcqaError("the file is not UTF-8 text: it is binary, corrupt or encoded as UTF-16")
        if len(line_tail) == limits.MAX_LINE_BYTES:
            raise PcqaError(f"a line is longer than the limit of {limits.MAX_LINE_BYTES:,} characters")
        return replace_nan_literals(block + line_tail).removesuffix("\n").split("\n")


def _parse_regular_block(
    block: list[str], column_count: int, columns: dict[str, int], dialect: Dialect
) -> fields.Table | None:
    """Parse with NumPy. Return None if the lines need `_parse_lines`, which is slower and accepts more."""
    if not any(line and dialect.split_line(line) for line in block):
        return {name: np.empty(0) for name in columns}
    # Every column is declared, so that NumPy rejects a row with too many or too few values.
    dtype = [(str(index), "f8" if index in columns.values() else "U1") for index in range(column_count)]
    if dialect.decimal_comma and dialect.delimiter != "," and "," in (text := "\n".join(block)):
        block = text.replace(",", ".").split("\n")
    try:
        rows = np.loadtxt(block, dtype, delimiter=dialect.delimiter, quotechar='"', ndmin=1)
    except ValueError:
        return None
    return {name: rows[str(index)] for name, index in columns.items()}


def _parse_lines(
    block: list[str],
    last_line_number: int,
    column_count: int,
    columns: dict[str, int],
    dialect: Dialect,
    should_skip: Callable[[list[str]], bool] | None,
) -> fields.Table:
    points = []
    # An intensity is optional, so it is NaN where it is absent or not a number.
    is_required = [name not in fields.match_attributes(tuple(columns)).get("reflectance", ()) for name in columns]
    last_required_index = max(compress(columns.values(), is_required))
    for line_number, line in enumerate(block, last_line_number - len(block) + 1):
        cells = dialect.split_line(line)
        if not cells or (should_skip and should_skip(cells)):
            continue
        if should_skip and len(cells) < column_count:
            cells = dialect.split_row(line, column_count)
            if dialect.delimiter is not None and len(cells) > last_required_index:
                cells += [""] * (column_count - len(cells))
        if len(cells) != column_count:
            cause = "the file is truncated or corrupt: " if len(cells) < column_count else ""
            raise PcqaError(f"{cause}line {line_number:,} has {len(cells)} values; expected {column_count}")
        point = [dialect.parse_value(cells[index]) for index in columns.values()]
        if None in point:
            for index, value in compress(zip(columns.values(), point, strict=True), is_required):
                if value is None:
                    hint = " (use one decimal separator and no thousands separator)" if "," in cells[index] else ""
                    raise PcqaError(f"line {line_number:,}: {cells[index][:40]!r} is not a number{hint}")
        points.append(point)
    return fields.make_table(list(columns), np.array(points, np.float64).reshape(-1, len(columns)))


def read_rows(
    reader: LineReader,
    row_count: int,
    column_count: int,
    columns: dict[str, int],
    preprocess_line: Callable[[str], str] | None = None,
) -> Iterator[fields.Table]:
    """Yield the next `row_count` whitespace-delimited rows in blocks, parsed as by `LineReader.parse_block`."""
    remaining = row_count
    while remaining:
        reader.skip_blank_lines()
        if not (block := reader.read_block(remaining)):
            raise limits.make_truncation_error(row_count)
        block = list(map(preprocess_line, block)) if preprocess_line else block
        table = reader.parse_block(block, column_count, columns, Dialect())
        remaining -= len(next(iter(table.values())))
        yield table


def read_typed_rows(
    reader: LineReader,
    dtype: np.dtype,
    row_count: int,
    preprocess_line: Callable[[str], str] | None = None,
    extra_names: tuple[str, ...] = (),
) -> Iterator[fields.Table]:
    """Yield rows as `read_rows` does, for a header that declares each column's name and type."""
    names = dtype.names or ()
    # Integer colours must stay integers: 1 is nearly black, and 1.0 is white.
    integer_channels = [name for name in fields.require_coordinates(names).get("rgb", ()) if dtype[name].kind != "f"]
    columns = fields.index_columns(names) | {name: names.index(name) for name in extra_names if name in names}
    for table in read_rows(reader, row_count, len(names), columns, preprocess_line):
        for name in integer_channels:
            integers = table[name].astype(np.int64 if dtype[name].itemsize > 2 else np.uint16)
            if (invalid := table[name][integers != table[name]]).size:
                raise PcqaError(f"{name} holds {invalid[0]:g}, but the header declares {dtype[name].name}")
            table[name] = integers
        yield table
