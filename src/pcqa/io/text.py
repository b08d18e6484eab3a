"""Point clouds in delimited text: XYZ, XYZRGB, XYZN, PTS, CSV, TSV, TXT and ASC."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import colmap, column_names, fields, limits
from pcqa.io.column_inference import AmbiguousColumnsError, infer_columns
from pcqa.io.column_names import ColumnNames, make_column_error
from pcqa.io.delimited import DELIMITERS, Dialect, has_decimal_point
from pcqa.io.lines import LineReader
from pcqa.io.output import Output, write_rows
from pcqa.io.source import Source

_SAMPLE_LINE_COUNT = 200
_MAX_UNNAMED_COLUMNS = 64
_TITLE_WORDS = {"and", "are", "as", "by", "cloud", "coordinates", "for", "from", "in", "of", "the", "with"}
"""A line that contains one of these is a title and not a header, even if it names the axes."""
_COMMENT_MARKER = re.compile(r"^\s*(#+|//|%) *")


def read_cloud(source: Source, columns: ColumnNames | None = None) -> PointCloud:
    reader = LineReader(source)
    if colmap.is_points_text(source.original_path, reader.peek_block(10)):
        return colmap.read_text(reader)
    parser = _TextParser(source, reader)
    cloud = fields.build_cloud(parser.iter_tables(columns))
    cloud.warnings += parser.warnings
    return cloud


@dataclass(frozen=True)
class _Layout:
    dialect: Dialect
    column_count: int
    numeric_columns: tuple[int, ...]
    first_row: int


class _TextParser:
    """Parses a preamble (title, header), then the points. A line with a single integer declares a point count."""

    def __init__(self, source: Source, reader: LineReader):
        self._source, self._reader = source, reader
        self._layout = _detect_layout(reader.peek_block(10 * _SAMPLE_LINE_COUNT))
        self._preamble_lines = reader.read_block(self._layout.first_row)
        split_line = self._layout.dialect.split_line
        self._preamble = [cells for line in self._preamble_lines if (cells := split_line(line))]
        self._declared_count = 0
        self._has_count = bool(self._preamble) and self._record_count(self._preamble[-1])
        self.warnings: list[str] = []

    def iter_tables(self, columns: ColumnNames | None) -> Iterator[fields.Table]:
        layout = self._layout
        if columns is not None:
            return self._parse_tables(self._apply_columns(columns))
        if indices := _find_header_columns(self._preamble_lines, layout):
            return self._parse_tables(indices)
        names = _find_unknown_header(self._preamble_lines, layout)
        if names and (completed_names := column_names.name_leading_coordinates(names)):
            return self._parse_tables(fields.index_columns(completed_names))
        if names and (layout.dialect.delimiter or column_names.has_known_name(names)):
            raise column_names.make_header_error(names, layout.column_count)
        if len(layout.numeric_columns) == 3 and not names:
            return self._parse_tables(dict(zip(fields.XYZ, layout.numeric_columns, strict=True)))
        return self._infer_tables(names)

    def _apply_columns(self, columns: ColumnNames) -> dict[str, int]:
        """`columns` replaces a header of the same length. Any other header describes the file better."""
        column_count = self._layout.column_count
        if len(columns) != column_count:
            header_indices = _find_header_columns(self._preamble_lines, self._layout)
            return header_indices or column_names.index_given_columns(columns, column_count)
        indices = fields.index_columns(columns)
        with suppress(PcqaError):  # the option is the remedy for an invalid header
            header_indices = _find_header_columns(self._preamble_lines, self._layout)
            if header_indices and list(header_indices.values())[:3] != list(indices.values())[:3]:
                self.warnings.append(f"columns ({','.join(columns)}) overrides the header, which has other coordinates")
        return indices

    def _parse_tables(self, indices: dict[str, int]) -> Iterator[fields.Table]:
        point_count, layout = 0, self._layout
        while block := self._reader.read_block():
            table = self._reader.parse_block(block, layout.column_count, indices, layout.dialect, self._should_skip)
            point_count += len(next(iter(table.values())))
            limits.check_count(point_count)
            yield table
        if point_count < self._declared_count:
            raise limits.make_truncation_error(self._declared_count)
        if self._has_count and point_count > self._declared_count:
            raise limits.make_excess_error(self._declared_count)

    def _infer_tables(self, names: ColumnNames | None) -> Iterator[fields.Table]:
        """Infer the columns from all rows: the first rows of a sorted file are not representative.

        `names` are unknown words that are a title or a header, so they permit no unexplained column.
        """
        numeric_columns, column_count = self._layout.numeric_columns, self._layout.column_count
        if len(numeric_columns) > _MAX_UNNAMED_COLUMNS:
            raise make_column_error(f"a row has {column_count:,} values; expected one point in each row", column_count)
        tables = self._parse_tables({str(index): index for index in numeric_columns})
        blocks = deque(np.array(list(table.values())).T for table in tables)
        extension = ".pts" if self._has_count and column_count == 7 else self._source.extension
        try:
            indices = infer_columns(blocks, extension)
        except AmbiguousColumnsError as error:
            raise make_column_error(error.problem, column_count, numeric_columns[error.position]) from None
        if names and len(indices.keys() - {"reflectance"}) < column_count:
            raise column_names.make_header_error(names, column_count)
        while blocks:
            block = blocks.popleft()
            yield {name: block[:, index] for name, index in indices.items()}

    def _should_skip(self, cells: list[str]) -> bool:
        """Concatenated files repeat their header or their point count."""
        return (self._has_count and self._record_count(cells)) or cells in self._preamble

    def _record_count(self, cells: list[str]) -> bool:
        """If the line is a point count, add it to the declared total and return True."""
        if len(cells) != 1 or not re.fullmatch("[0-9]{1,30}", cells[0]):
            return False
        self._declared_count = count = self._declared_count + int(cells[0])
        limits.check_declared_count(count, count * limits.MIN_TEXT_ROW_BYTES, self._source.size)
        return True


def _detect_layout(block: list[str]) -> _Layout:
    """Return the most common layout among the first lines, and the index of the first data row."""
    sample = [line for line in block if line.partition("#")[0].strip()][:_SAMPLE_LINE_COUNT]
    formats = Counter(line_format for line in reversed(sample) if (line_format := _detect_line_format(line)))
    if not formats:
        has_thousands = any(re.search(r"\d[,.\s]\d{3}[,.]\d", line) for line in sample)
        hint = " (use no thousands separator)" if has_thousands else ""
        raise PcqaError(f"there are no points: none of the first {_SAMPLE_LINE_COUNT} lines has three numbers{hint}")
    delimiters = Counter(delimiter for delimiter, _ in formats.elements())
    # Tabs are also whitespace, but only the tab delimiter preserves empty cells and names with spaces.
    delimiter = "\t" if delimiters["\t"] else delimiters.most_common(1)[0][0]
    numeric_columns = next(columns for (candidate, columns), _ in formats.most_common() if candidate == delimiter)
    lenient = Dialect(delimiter, decimal_comma=True)
    rows = [cells for cells in map(lenient.split_line, sample) if _is_data_row(cells, numeric_columns, lenient)]
    has_points = has_decimal_point(row[index] for row in rows for index in numeric_columns if index < len(row))
    first_row = next(index for index, line in enumerate(block) if lenient.split_line(line) == rows[0])
    if _has_index_header(rows, has_points):
        first_row, rows = first_row + 1, rows[1:]
    lengths = Counter(map(len, rows))
    column_count = max(lengths) if delimiter else lengths.most_common(1)[0][0]
    return _Layout(Dialect(delimiter, decimal_comma=not has_points), column_count, numeric_columns, first_row)


def _detect_line_format(line: str) -> tuple[str | None, tuple[int, ...]] | None:
    """Return the delimiter that yields the most numbers, at least three, and the indices of their columns."""
    best: tuple[str | None, tuple[int, ...]] | None = None
    # "1, 2, 3" also splits at whitespace, into numbers that end in a decimal comma.
    for delimiter in (",", None, *DELIMITERS) if re.search(r",\s", line) else (None, *DELIMITERS):
        dialect = Dialect(delimiter)
        cells = dialect.split_line(line)
        columns = tuple(index for index, cell in enumerate(cells) if dialect.parse_number(cell) is not None)
        is_tab_preferred = delimiter == "\t" and best and len(columns) == len(best[1]) and columns != best[1]
        if len(columns) >= 3 and (not best or len(columns) > len(best[1]) or is_tab_preferred):
            best = delimiter, columns
    return best


def _is_data_row(cells: list[str], numeric_columns: tuple[int, ...], dialect: Dialect) -> bool:
    """The test is lenient, so that a corrupt first row raises an error instead of being skipped as a title."""
    is_number = [index < len(cells) and dialect.parse_number(cells[index]) is not None for index in numeric_columns]
    return sum(is_number[:3]) >= 2 and (is_number[0] or all(is_number[1:]))


def _has_index_header(rows: list[list[str]], has_decimal_points: bool) -> bool:
    """pandas writes the header 0, 1, 2 for unnamed columns."""
    names = [cell for cell in rows[0] if cell]
    is_range = len(rows) > 1 and names == [str(index) for index in range(len(names))]
    return is_range and (not rows[0][0] or (has_decimal_points and all("." in row[0] for row in rows[1:])))


def _find_header_columns(preamble: list[str], layout: _Layout) -> dict[str, int] | None:
    """Return the column indices by name, or None if no line of `preamble` names the coordinates."""
    column_count, delimiter = layout.column_count, layout.dialect.delimiter
    for line in reversed(preamble):
        names = _parse_header(line, layout.dialect)
        if "xyz" not in fields.match_attributes(names):
            continue
        columns = fields.index_columns(names)
        for name in fields.match_attributes(names).get("reflectance", ()):
            # An intensity is optional, so it is skipped if it is empty or its index is uncertain.
            is_adjacent = max(columns.values()) - min(columns.values()) < len(columns) <= column_count
            if len(names) != column_count and not is_adjacent:
                del columns[name]
        first, last = min(columns.values()), max(columns.values())
        is_contiguous = last - first + 1 == len(columns)
        if len(columns) == column_count and is_contiguous and len(names) > column_count:  # "Columns: x y z"
            return {name: index - first for name, index in columns.items()}
        # Extra names after the selected columns are harmless: they are empty columns, or a name with spaces.
        is_aligned = (first == 0 and is_contiguous) or (delimiter and line.count(delimiter) >= len(names) - 1)
        if len(names) != column_count and not (is_aligned and len(names) > column_count > last):
            hint = " (decimal commas require another delimiter)" if delimiter == "," else ""
            problem = f"the header names {len(names)} columns but the rows have {column_count}{hint}"
            raise make_column_error(problem, column_count)
        if repeated_name := fields.find_repeated_name(names, columns):
            raise make_column_error(f"two columns are named {repeated_name}", column_count)
        return columns
    return None


def _find_unknown_header(preamble: list[str], layout: _Layout) -> ColumnNames | None:
    """Return the names of the last line of `preamble` that has one for each column, unless they are placeholders."""
    for line in reversed(preamble):
        text = _COMMENT_MARKER.sub("", line[:4096])
        names = tuple(layout.dialect.split_line(text.replace("#", "")))
        if len(names) != layout.column_count:
            names = _parse_header(line, layout.dialect)
        elif layout.dialect.delimiter is None and not _TITLE_WORDS.isdisjoint(map(str.lower, names)):
            continue
        is_remark = text != line[:4096] and not column_names.has_known_name(names)
        is_title = layout.dialect.delimiter is not None and text.count(layout.dialect.delimiter) < len(names) - 1
        if len(names) == layout.column_count and not is_remark and (not is_title or column_names.has_known_name(names)):
            return None if column_names.are_placeholders(names) else names
    return None


def _parse_header(line: str, dialect: Dialect) -> tuple[str, ...]:
    """Return the column names of a preamble line, without units and comment markers. A title has none."""
    line = re.sub(r"\(.*?\)|\[.*?\]| in (m|mm|cm|ft)\b|#", "", _COMMENT_MARKER.sub("", line[:4096]))
    names = tuple(dialect.split_line(line))
    if "xyz" not in fields.match_attributes(names):
        names = tuple(re.findall(r"[^\s,;]+", line))
    return names if _TITLE_WORDS.isdisjoint(map(str.lower, names)) else ()


def write_cloud(stream: BinaryIO, output: Output) -> None:
    delimiter = "," if output.extension == ".csv" else " "
    for index, table in enumerate(output.iter_tables()):
        if index == 0:
            # Programs that read XYZ skip a comment, but not a header.
            stream.write(f"{'# ' if output.extension == '.xyz' else ''}{delimiter.join(table)}\n".encode())
        write_rows(stream, table, delimiter)
