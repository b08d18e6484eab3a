"""Tables as spreadsheet programs save them: delimited text or XLSX, with optional titles and blank rows."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pcqa.core.errors import PcqaError, UsageError
from pcqa.io.delimited import DELIMITERS, MISSING_VALUES, Dialect, TextReader, find_ambiguous_comma

ColumnNames = str | tuple[str, ...]
"""A column name, or its aliases in order of preference."""
Row = tuple[int, list[str]]
"""A line number and the cells of that line."""

_HEADER_SEARCH_ROWS = 30
_NUMBER_DIALECT = Dialect(missing_values=MISSING_VALUES | {"none", "-"})
"""Tables also use these placeholders. In a point cloud a single `-` is a truncated number, and so an error."""


@dataclass(frozen=True)
class Sheet:
    """A table of strings. Column names match regardless of case, whitespace, `_` and `-`."""

    path: Path
    header: list[str]
    rows: list[Row]
    separator: str = ""
    """The delimiter; empty for a workbook."""

    @classmethod
    def read(cls, path: Path, required: Sequence[ColumnNames]) -> Self:
        """Read the table whose header is the first row that names every `required` column."""
        candidates: list[tuple[int, Self]] = []
        for delimiter, all_rows in _iter_candidate_tables(path):
            rows = [(line_number, cells) for line_number, cells in all_rows if any(cells)]
            for index, (_, cells) in enumerate(rows[:_HEADER_SEARCH_ROWS]):
                sheet = cls(path, cells, rows[index + 1 :], delimiter)
                if (match_count := sum(map(sheet.has_column, required))) == len(required):
                    return sheet._validate_rows()
                candidates.append((match_count, replace(sheet, rows=[])))
        if not candidates:
            raise PcqaError(f"{path}: the table is empty")
        _, closest = max(candidates, key=lambda candidate: (candidate[0], len(candidate[1].header)))
        raise closest._make_column_error(next(names for names in required if not closest.has_column(names)))

    def has_column(self, column: ColumnNames) -> bool:
        return bool(self._find_indices(column))

    def get_texts(self, column: ColumnNames, *, filled: bool = False) -> list[str]:
        """Return the cells of a column. With `filled`, an empty cell raises `PcqaError`."""
        if not (indices := self._find_indices(column)):
            raise self._make_column_error(column)
        index = indices[0]
        if len(indices) > 1:
            raise PcqaError(f"{self.path}: {len(indices)} columns are named {self.header[index]}")
        texts = [cells[index] if index < len(cells) else "" for _, cells in self.rows]
        if filled and "" in texts:
            raise self.make_row_error(texts.index(""), f"{self.header[index]} is empty")
        return texts

    def get_labels(self, column: ColumnNames) -> list[str]:
        """Return a column of non-empty labels. Labels that differ only in case take their first spelling."""
        spellings: dict[str, str] = {}
        return [spellings.setdefault(text.casefold(), text) for text in self.get_texts(column, filled=True)]

    def get_numbers(self, column: ColumnNames) -> list[float]:
        """Parse a column with decimal points or decimal commas. Missing values are NaN."""
        texts = self.get_texts(column)
        name = self.header[self._find_indices(column)[0]]
        if (row := find_ambiguous_comma(texts, self.separator)) is not None:
            cause = f"the comma in {name} {texts[row]!r} may separate decimals or thousands"
            raise self.make_row_error(row, f"{cause}: write the column with decimal points only")
        numbers = []
        for row, text in enumerate(texts):
            # A minus sign without digits is not the placeholder "-".
            number = _NUMBER_DIALECT.parse_value(text.replace("\N{MINUS SIGN}", "-") if len(text) > 1 else text)
            if number is None:
                raise self.make_row_error(row, f"{name} {text!r} is not a number")
            numbers.append(number)
        return numbers

    def select_rows(self, keep: Sequence[bool]) -> Self:
        return replace(self, rows=[row for row, is_selected in zip(self.rows, keep, strict=True) if is_selected])

    def add_aliases(self, columns: dict[str, str]) -> Self:
        """Map each alias in `columns` to an existing column. An alias hides any column of the same name."""
        header = [*columns, *("" if _normalise_name(cell) in columns else cell for cell in self.header)]
        rows = zip(self.rows, *map(self.get_texts, columns.values()), strict=True)
        return replace(self, header=header, rows=[(line, [*aliased, *cells]) for (line, cells), *aliased in rows])

    def filter_rows(self, condition: str) -> Self:
        """Select the rows that satisfy `COLUMN=A,B` or `COLUMN!=A,B`."""
        if not (match := re.fullmatch(r"(.+?)(!?=)(.*)", condition)):
            raise UsageError(f"the condition is {condition!r}; expected COLUMN=VALUE or COLUMN!=VALUE")
        values = {value.strip().casefold() for value in match[3].split(",")}
        cells = [text.casefold() for text in self.get_texts(match[1])]
        if unknown := values.difference(cells):
            raise UsageError(f"{self.path}: no row has {match[1]} {min(unknown)!r}")
        return self.select_rows([(cell in values) == (match[2] == "=") for cell in cells])

    def group_rows(self, column: ColumnNames) -> dict[str, Self]:
        """Return one table for each label of a column."""
        labels = self.get_labels(column)
        return {name: self.select_rows([label == name for label in labels]) for name in dict.fromkeys(labels)}

    def make_row_error(self, row: int, problem: str) -> PcqaError:
        return PcqaError(f"{self.path}, line {self.rows[row][0]}: {problem}")

    def _find_indices(self, column: ColumnNames) -> list[int]:
        keys = [_normalise_name(cell) for cell in self.header]
        for name in _list_aliases(column):
            if indices := [index for index, key in enumerate(keys) if key == _normalise_name(name)]:
                return indices
        return []

    def _make_column_error(self, column: ColumnNames) -> PcqaError:
        names = ", ".join(cell[:40] for cell in self.header[:20] if cell) + (", ..." if len(self.header) > 20 else "")
        return PcqaError(f"{self.path}: there is no column named {_list_aliases(column)[0]}; it has {names}")

    def _validate_rows(self) -> Self:
        # Concatenated tables repeat their header.
        sheet = self.select_rows([cells != self.header for _, cells in self.rows])
        if not sheet.rows:
            raise PcqaError(f"{self.path}: there are no rows after the header")
        for row, (_, cells) in enumerate(sheet.rows):
            if self.separator and any(cells[len(self.header) :]):
                raise sheet.make_row_error(row, f"more cells than the header: quote cells with {self.separator!r}")
        return sheet


def _list_aliases(column: ColumnNames) -> tuple[str, ...]:
    return (column,) if isinstance(column, str) else column


def _normalise_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _iter_candidate_tables(path: Path) -> Iterator[tuple[str, list[Row]]]:
    """Yield the delimiter and rows of each worksheet of a workbook, or of text split at each delimiter."""
    if not path.is_file():
        raise PcqaError(f"{path}: no such table")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        yield from (("", list(enumerate(rows, 1))) for rows in _read_worksheets(path))
        return
    try:
        with path.open("rb") as stream:
            lines = TextReader(stream, errors="strict").readlines()
        for delimiter in reversed(DELIMITERS):  # the header identifies the delimiter, so the comma can go first
            yield delimiter, Dialect(delimiter).read_records(lines)
    except (UnicodeDecodeError, csv.Error) as error:
        raise PcqaError(f"{path}: not a table in UTF-8 text: save it as CSV UTF-8 or as XLSX") from error


def _read_worksheets(path: Path) -> list[list[list[str]]]:
    import openpyxl

    try:
        with path.open("rb") as stream:
            return [
                [["" if cell is None else str(cell).strip() for cell in row] for row in sheet.values]
                for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
            ]
    except Exception as error:  # openpyxl propagates the exceptions of its ZIP and XML parsers
        raise PcqaError(f"{path}: not a readable XLSX workbook: {error}") from error
