"""Reading a sweep: the table of decoded clouds, with their references, codecs and sizes."""

import glob
import math
import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pcqa import io
from pcqa.batch.frames import find_frames, get_stem
from pcqa.core.errors import PcqaError
from pcqa.io.sheet import Sheet
from pcqa.runtime.files import StrPath, is_url


@dataclass(frozen=True)
class Row:
    """One decoded cloud. `label` is its path as the table spells it; the other paths are absolute."""

    line: int
    label: str
    path: str
    reference: str
    normals: str | None
    content: str
    codec: str
    rate: str | None
    bits: float | None
    bitstream: str | None
    """A file or a glob pattern. It gives the size if `bits` is None."""


@dataclass(frozen=True)
class Sweep:
    path: Path
    rows: list[Row]
    notes: list[str]

    @cached_property
    def contents(self) -> list[str]:
        return list(dict.fromkeys(row.content for row in self.rows))

    @cached_property
    def codecs(self) -> list[str]:
        return list(dict.fromkeys(row.codec for row in self.rows))

    def group_frames(self) -> list[list[Row]]:
        """Return the rows of each point of a curve, in table order. A row without a rate is a point by itself."""
        groups: dict[object, list[Row]] = {}
        for row in self.rows:
            groups.setdefault((row.content, row.codec, row.rate or row.line), []).append(row)
        return list(groups.values())

    def list_input_paths(self) -> list[str]:
        paths = {path for row in self.rows for path in (row.path, row.reference, row.normals) if path}
        patterns = {row.bitstream for row in self.rows if row.bitstream}
        return [str(self.path), *paths, *(path for pattern in patterns for path in _expand_pattern(pattern))]

    def format_row_error(self, row: Row, problem: str) -> str:
        return f"{self.path}, line {row.line}: {problem}"


def read_sweep(path: StrPath) -> Sweep:
    """Read the table without opening the files that it lists.

    Raises:
        PcqaError: A column is missing, or a row is invalid.
    """
    sheet = Sheet.read(Path(path), ["path", "reference", "codec"])
    labels = sheet.get_texts("path", filled=True)
    paths = [_resolve_path(sheet, label) for label in labels]
    references = [_resolve_path(sheet, text) for text in sheet.get_texts("reference", filled=True)]
    normals = [_resolve_path(sheet, text) if text else None for text in _get_optional_texts(sheet, "normals")]
    rates = _read_rates(sheet)
    contents, notes = _read_contents(sheet, references, rates)
    columns = labels, paths, references, normals, contents, sheet.get_labels("codec"), rates, *_read_sizes(sheet, paths)
    rows = [Row(line, *cells) for (line, _), *cells in zip(sheet.rows, *columns, strict=True)]
    sweep = Sweep(sheet.path, rows, notes)
    _validate_frames(sweep)
    return sweep


def measure_bitstreams(pattern: str) -> dict[str, int]:
    """Return the size in bits of each file that `pattern` names, by its real path.

    Raises:
        PcqaError: There is no such file, or all are empty.
    """
    if is_url(pattern):
        try:
            with io.open_binary(pattern) as stream:
                sizes = {pattern: 8 * sum(map(len, iter(lambda: stream.read(1 << 20), b"")))}
        except Exception as error:  # each file system has its own exception types
            raise PcqaError(f"{pattern}: cannot read the bitstream: {error}") from error
    else:
        sizes = {os.path.realpath(path): 8 * os.path.getsize(path) for path in _expand_pattern(pattern)}
    if not any(sizes.values()):
        raise PcqaError(f"{pattern}: {'the bitstream is empty' if sizes else 'no such bitstream file'}")
    return sizes


def _expand_pattern(pattern: str) -> list[str]:
    if os.path.isfile(pattern):
        return [pattern]
    directory, name = os.path.split(pattern)
    return list(filter(os.path.isfile, glob.glob(os.path.join(glob.escape(directory), name))))


def _resolve_path(sheet: Sheet, text: str) -> str:
    # Tables written on Windows use backslashes.
    return text if is_url(text) else os.path.abspath(sheet.path.parent / os.path.expanduser(text.replace("\\", "/")))


def _get_optional_texts(sheet: Sheet, column: str) -> list[str]:
    return sheet.get_texts(column) if sheet.has_column(column) else [""] * len(sheet.rows)


def _read_rates(sheet: Sheet) -> list[str | None]:
    spellings: dict[str, str] = {}
    return [spellings.setdefault(text.casefold(), text) or None for text in _get_optional_texts(sheet, "rate")]


def _read_bit_counts(sheet: Sheet) -> list[float]:
    """Parse `bits`. Its values are large integers, which spreadsheets save with thousands separators."""
    texts = sheet.get_texts("bits")
    for separator in ",", r"[\s']", r"\.":
        if all(re.fullmatch(rf"\d*|[1-9]\d{{0,2}}({separator}\d{{3}})+", text) for text in texts):
            if max(text.count(".") for text in texts) == 1:
                index = next(index for index, text in enumerate(texts) if "." in text)
                cause = f"the point in bits {texts[index]!r} may separate decimals or thousands"
                raise sheet.make_row_error(index, f"{cause}: write the column as plain integers")
            return [float(re.sub(separator, "", text) or "nan") for text in texts]
    return sheet.get_numbers("bits")


def _read_sizes(sheet: Sheet, paths: list[str]) -> tuple[list[float | None], list[str | None]]:
    """Return each row's `bits` and `bitstream`."""
    counts = _read_bit_counts(sheet) if sheet.has_column("bits") else [math.nan] * len(paths)
    bitstreams = [
        _resolve_path(sheet, text) if text else path if io.get_format_name(path) == "drc" else None
        for text, path in zip(_get_optional_texts(sheet, "bitstream"), paths, strict=True)
    ]
    for index, (count, bitstream) in enumerate(zip(counts, bitstreams, strict=True)):
        if count <= 0 or math.isinf(count):
            raise sheet.make_row_error(index, f"bits is {count:g}; expected a positive number")
        if math.isnan(count) and bitstream is None:
            raise sheet.make_row_error(index, "no size: expected a value in a column named bitstream or bits")
    return [None if math.isnan(count) else count for count in counts], bitstreams


def _read_contents(sheet: Sheet, references: list[str], rates: list[str | None]) -> tuple[list[str], list[str]]:
    """Return each row's content, and notes. By default a content is a reference, or a sequence of them."""
    if any(_get_optional_texts(sheet, "content")):
        return sheet.get_labels("content"), []
    frames = find_frames(references) if all(rates) else {}
    frame_counts = Counter(frame.sequence for frame in frames.values() if frame.number)
    sequences = {path: frame.sequence for path, frame in frames.items() if frame_counts[frame.sequence] > 1}
    sources = [sequences.get(reference, reference) for reference in references]
    stem_counts = Counter(map(get_stem, set(sources)))
    names = {
        source: get_stem(source)
        if stem_counts[get_stem(source)] == 1
        else source.removeprefix(os.path.join(os.path.abspath(sheet.path.parent), ""))
        for source in sources
    }
    notes = [
        f"The references {names[sequence]} are pooled as frames of one content. A content column overrides this."
        for sequence in dict.fromkeys(sequences.values())
    ]
    return [names[source] for source in sources], notes


def _validate_frames(sweep: Sweep) -> None:
    """Reject rows that would count a frame twice, or put different frames on one curve as if they were rates."""
    first_rows: dict[tuple[str, str], Row] = {}
    for rows in sweep.group_frames():
        frames: dict[str, Row] = {}
        for row in rows:
            if (first := frames.setdefault(row.reference, row)) is not row:
                problem = f"line {first.line} has the same content, codec, rate and reference; expected each frame once"
                raise PcqaError(sweep.format_row_error(row, problem))
            first = first_rows.setdefault((row.content, row.codec), row)
            if first.reference != row.reference and not (row.rate and first.rate):
                problem = (
                    f"the content {row.content} has another reference on line {first.line}: "
                    "give frames a rate column, so that they are pooled, or give each reference its own content"
                )
                raise PcqaError(sweep.format_row_error(row, problem))
