"""Loading rated samples from a table, a public database's directory or a derived set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pcqa.core.errors import PcqaError
from pcqa.datasets import databases
from pcqa.datasets.ratings_set import RatedSet
from pcqa.datasets.ratings_table import COLUMNS, build_rated_set
from pcqa.datasets.sample import RatedSample
from pcqa.io.sheet import Sheet
from pcqa.runtime.files import StrPath
from pcqa.runtime.progress import print_note


def assign_columns(samples: list[RatedSample], columns: str | None) -> list[RatedSample]:
    """Return samples whose files are read with `columns`, as for `pcqa.read`."""
    return [replace(sample, columns=columns) for sample in samples] if columns else samples


def load_ratings(path: StrPath, *, allow_missing: bool = False) -> list[RatedSample]:
    """Return the rated samples at `path`, and write any notes about them to standard error.

    Args:
        path: A CSV or XLSX table with the columns `path` and `mos`, a public database's directory, or a derived set.
        allow_missing: Skip samples whose cloud file is missing, and list them in a note.

    Raises:
        PcqaError: The ratings are unreadable, invalid or constant, or a cloud file is missing.
    """
    ratings = load_set(path, allow_missing=allow_missing)
    for note in ratings.notes:
        print_note(note)
    return ratings.samples


def load_set(path: StrPath, *, allow_missing: bool = False) -> RatedSet:
    """Like `load_ratings`, but return the samples with their database's name, folds and notes."""
    location = Path(path)
    if (manifest := location / "dataset.json").is_file():
        from pcqa.datasets.derived import load_derived_set

        return RatedSet(location.resolve().name, list(load_derived_set(path)), derived=True, sources=[str(manifest)])
    if location.is_dir():
        return validate_rated_set(databases.load_database(location), allow_missing)
    return validate_rated_set(build_rated_set(Sheet.read(location, [COLUMNS["path"], COLUMNS["mos"]])), allow_missing)


def validate_rated_set(ratings: RatedSet, allow_missing: bool) -> RatedSet:
    """Return `ratings`, or raise `PcqaError` if they are unusable for training or evaluation."""
    if ratings.missing:
        total_count = len(ratings.missing) + len(ratings.samples)
        summary = f"{len(ratings.missing)} of {total_count} rated clouds are missing"
        if not (allow_missing and ratings.samples):
            raise PcqaError(f"{ratings.name}: {summary}: {', '.join(ratings.missing)}")
        ratings.notes.append(f"{summary} and skipped: {', '.join(ratings.missing)}.")
    require_spread([sample.mos for sample in ratings.samples], f"{ratings.name}: the ratings")
    return ratings


def require_spread(values: Sequence[float], description: str) -> None:
    """Raise `PcqaError` unless `values` has at least two distinct values."""
    if not values:
        raise PcqaError(f"{description} are all empty")
    if len(set(values)) == 1:
        raise PcqaError(f"{description} are constant (all {values[0]:g}); expected at least 2 distinct values")
