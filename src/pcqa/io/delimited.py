"""The syntax of delimited text, for point clouds and rating tables: encoding, delimiters and numbers."""

import csv
import io
import math
import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import BinaryIO

DELIMITERS = "\t", ";", "|", ","
"""The comma is last because it can also be a decimal separator."""
MISSING_VALUES = frozenset(("", "na", "n/a", "#n/a", "null"))
"""Lower-case cells that are parsed as NaN."""

_NAN_LITERAL = re.compile(r"#(N/A|(DIV/0|NULL|NUM|REF|VALUE)!|NAME\?)|1\.#(IND|INF|[QS]NAN)0*|nan\(\w+\)")
_NAN_MARKERS = "#N", "#DIV", "#REF", "#VALUE", "1.#", "nan("
"""Substrings that are far faster to search for than `_NAN_LITERAL`."""
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class TextReader(io.TextIOWrapper):
    """UTF-8 text with an optional byte-order mark and any line terminator."""

    def __init__(self, stream: BinaryIO, errors: str):
        super().__init__(stream, encoding="utf-8-sig", errors=errors)

    def close(self) -> None:
        """Leave the underlying stream open for its owner."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str | None = None
    """None for any run of whitespace."""
    decimal_comma: bool = True
    missing_values: Container[str] = MISSING_VALUES

    def read_records(self, lines: Iterable[str]) -> list[tuple[int, list[str]]]:
        """Return the last line number and the stripped cells of each CSV record. Quoted cells can span lines."""
        reader = csv.reader(lines, delimiter=self.delimiter or " ", skipinitialspace=True)
        return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]

    def split_line(self, line: str) -> list[str]:
        """Return the cells of one line, without its `#` comment and its trailing empty cells."""
        line = line.partition("#")[0].rstrip(f"{self.delimiter or ''} ")
        if '"' in line:
            line = line if self.delimiter else " ".join(line.split())
            cells = self.read_records([line[: csv.field_size_limit()]])[0][1]
        else:
            cells = [cell.strip() for cell in line.split(self.delimiter)]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def split_row(self, line: str, column_count: int) -> list[str]:
        """Return the cells of `split_line`, with the empty cells that the line's delimiters mark in a short row."""
        cells, delimiter = self.split_line(line), self.delimiter or "\t"
        if not 0 < len(cells) < column_count or line.partition("#")[0].count(delimiter) < column_count - 1:
            return cells
        cells = cells if self.delimiter else Dialect(delimiter).split_line(line)
        return cells + [""] * (column_count - len(cells))

    def parse_number(self, cell: str) -> float | None:
        """Return the number in `cell`, or None if it is not a number."""
        try:
            return float(cell.replace(",", ".") if self.decimal_comma else cell)
        except ValueError:
            return None

    def parse_value(self, cell: str) -> float | None:
        """Return `parse_number(cell)`, or NaN for a missing value."""
        return math.nan if cell.lower() in self.missing_values else self.parse_number(cell)


def replace_nan_literals(text: str) -> str:
    """Replace spreadsheet errors and the NaN literals of Microsoft's C library, which resemble comments."""
    has_literal = ("#" in text or "(" in text) and any(marker in text for marker in _NAN_MARKERS)
    return _NAN_LITERAL.sub("nan", text) if has_literal else text


def has_decimal_point(cells: Iterable[str]) -> bool:
    """Return whether any numeric cell has a decimal point, which excludes decimal commas in the others."""
    return any("." in cell for cell in cells)


def find_ambiguous_comma(cells: Sequence[str], delimiter: str | None) -> int | None:
    """Return the index of a column's first cell with a comma, if its commas could be thousands separators."""
    with_comma = [cell for cell in cells if "," in cell]
    is_grouped = delimiter != ";" and all(map(_GROUPED_THOUSANDS.fullmatch, with_comma))
    return cells.index(with_comma[0]) if with_comma and (is_grouped or has_decimal_point(cells)) else None
