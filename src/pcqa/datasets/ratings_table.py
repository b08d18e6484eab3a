"""Reading a user's table of ratings."""

import math
import os
import unicodedata

from pcqa.datasets.ratings_set import RatedSet
from pcqa.datasets.sample import RatedSample
from pcqa.io.sheet import Sheet

COLUMNS = {
    "path": ("path", "file", "filename", "name"),
    "mos": ("mos", "rating"),
    "std": ("std", "mos_std"),
    "viewers": ("viewers", "subjects"),
}
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def build_rated_set(sheet: Sheet, name: str | None = None) -> RatedSet:
    """Return the samples that a table lists. Relative paths are resolved against the table's directory."""
    sheet = drop_unrated_references(sheet)
    path_texts = sheet.get_texts(COLUMNS["path"], filled=True)
    paths = [_resolve_path(sheet, text) for text in path_texts]
    reject_duplicates(sheet, paths)
    references = [_resolve_path(sheet, text) if text else None for text in _get_optional_texts(sheet, "reference")]
    if sheet.has_column("content"):
        contents = read_labels(sheet, "content", filled=True)
    else:
        contents = [reference or path for reference, path in zip(references, paths, strict=True)]
    scores, spreads, splits = read_ratings(sheet), read_spreads(sheet), _read_splits(sheet, contents)
    distortions = [text or None for text in read_labels(sheet, "distortion")]
    ratings = RatedSet(name or sheet.path.stem, [], notes=describe_mixed_scales(sheet), sources=[str(sheet.path)])
    rows = zip(path_texts, paths, scores, contents, distortions, references, spreads, splits, strict=True)
    for text, path, mos, content, distortion, reference, (std, viewers), split in rows:
        if os.path.isfile(path):
            ratings.samples.append(RatedSample(path, mos, content, distortion, reference, std, viewers, split))
        else:
            ratings.missing.append(text)
    if not sheet.has_column("content") and not all(references):
        ratings.notes.append(
            "The table has no content column, so each cloud without a reference counts as its own content. "
            "If several show the same object, held-out results are optimistic."
        )
    return ratings


def read_labels(sheet: Sheet, column: str, *, filled: bool = False) -> list[str]:
    """Return a column, empty if it is absent. Labels that differ only in case or spacing take their first spelling."""
    texts = sheet.get_texts(column, filled=True) if filled else _get_optional_texts(sheet, column)
    spellings: dict[str, str] = {}
    labels = (" ".join(text.split()) for text in texts)
    return [spellings.setdefault(unicodedata.normalize("NFKC", label).casefold(), label) for label in labels]


def list_studies(sheet: Sheet) -> list[str]:
    """Return the distinct values of the column `dataset`."""
    return list(dict.fromkeys(filter(None, read_labels(sheet, "dataset"))))


def describe_mixed_scales(sheet: Sheet) -> list[str]:
    """Return a list with one note if the table combines several studies, otherwise an empty list."""
    names = list_studies(sheet)
    note = (
        f"The table mixes the ratings of {', '.join(names)}, which are comparable only on a common scale. "
        "`pcqa evaluate --group-by dataset` evaluates each separately."
    )
    return [note] if len(names) > 1 else []


def drop_unrated_references(sheet: Sheet) -> Sheet:
    """Drop each row that has no rating and whose path is another row's reference."""
    references = set(_get_optional_texts(sheet, "reference")) - {""}
    if not (references and sheet.has_column(COLUMNS["path"]) and sheet.has_column(COLUMNS["mos"])):
        return sheet
    rows = zip(sheet.get_texts(COLUMNS["path"]), sheet.get_texts(COLUMNS["mos"]), strict=True)
    return sheet.select_rows([bool(mos) or path not in references for path, mos in rows])


def read_ratings(sheet: Sheet, column: str | tuple[str, ...] = COLUMNS["mos"]) -> list[float]:
    """Return each row's rating. Raise `PcqaError` if one is missing or not finite."""
    ratings = sheet.get_numbers(column)
    for row, rating in enumerate(ratings):
        if not math.isfinite(rating):
            cloud = f" of {sheet.get_texts(COLUMNS['path'])[row]}" if sheet.has_column(COLUMNS["path"]) else ""
            raise sheet.make_row_error(row, f"the rating (mos){cloud} is missing or not finite")
    return ratings


def read_spreads(sheet: Sheet) -> list[tuple[float | None, int | None]]:
    """Return each row's standard deviation of the viewers' scores and its viewer count, or None where empty."""
    stds, counts = (
        sheet.get_numbers(COLUMNS[name]) if sheet.has_column(COLUMNS[name]) else [math.nan] * len(sheet.rows)
        for name in ("std", "viewers")
    )
    spreads = []
    for row, (std, count) in enumerate(zip(stds, counts, strict=True)):
        if std < 0 or count < 1 or math.isinf(std) or math.isinf(count):
            raise sheet.make_row_error(row, f"std is {std:g} and viewers is {count:g}; expected std >= 0, viewers >= 1")
        spreads.append((None if math.isnan(std) else std, None if math.isnan(count) else round(count)))
    return spreads


def reject_duplicates(sheet: Sheet, paths: list[str]) -> None:
    """Raise `PcqaError` if two rows have the same path."""
    first_rows: dict[str, int] = {}
    for row, path in enumerate(paths):
        if path and (first_row := first_rows.setdefault(path, row)) != row:
            raise sheet.make_row_error(row, f"the path {path} is repeated: line {sheet.rows[first_row][0]} has it too")


def _resolve_path(sheet: Sheet, text: str) -> str:
    # Tables written on Windows use backslashes.
    return os.path.abspath(sheet.path.parent / os.path.expanduser(text.replace("\\", "/")))


def _get_optional_texts(sheet: Sheet, column: str) -> list[str]:
    return sheet.get_texts(column) if sheet.has_column(column) else [""] * len(sheet.rows)


def _read_splits(sheet: Sheet, contents: list[str]) -> list[str | None]:
    if not any(_get_optional_texts(sheet, "split")):
        return [None] * len(contents)
    content_splits: dict[str, str] = {}
    for row, (text, content) in enumerate(zip(sheet.get_texts("split", filled=True), contents, strict=True)):
        if (split := _SPLIT_NAMES.get(text.lower())) is None:
            raise sheet.make_row_error(row, f"split is {text!r}; expected train, validation or test")
        if content_splits.setdefault(content, split) != split:
            raise sheet.make_row_error(row, f"content {content} is in both {content_splits[content]} and {split}")
    return [content_splits[content] for content in contents]
