"""Locating files by name, at any depth in the directory of a database."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pcqa.core.errors import PcqaError
from pcqa.datasets.ratings_set import Folds, RatedSet
from pcqa.datasets.ratings_table import read_ratings
from pcqa.datasets.sample import RatedSample
from pcqa.io.sheet import Sheet

_CLOUD_EXTENSION = re.compile(r"\.(ply|off)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Stimulus:
    """A rated cloud whose file has not been located yet."""

    names: Sequence[str]
    """The candidate file names, without extension. The first is the name in the original distribution."""
    mos: float
    content: str
    distortion: str
    references: Sequence[str]
    std: float | None = None
    viewers: int | None = None
    split: str | None = None


class DatabaseDirectory:
    """An index of the files under `root`."""

    def __init__(self, root: Path):
        self.root = root
        self.files = _list_files(root)
        self._cloud_paths = defaultdict(list)
        for path in self.files:
            if _CLOUD_EXTENSION.search(path.name):
                self._cloud_paths[_normalise_name(strip_extension(path.name))].append(path)

    def find_files(self, pattern: str) -> list[Path]:
        """Return the files whose whole name matches `pattern`, case-insensitively."""
        return [path for path in self.files if re.fullmatch(pattern, path.name, re.IGNORECASE)]

    def read_matching_ratings(self, pattern: re.Pattern[str]) -> tuple[list[tuple[re.Match[str], float]], list[Path]]:
        """Return the ratings, in any table, of the clouds whose name matches `pattern`, and those tables."""
        name_column = "name", "ply_name", "signal", "stimulus", "filename", "file"
        mos_column = "mos", "score"
        ratings: dict[str, tuple[re.Match[str], float]] = {}
        tables = []
        for table in self.find_files(r".*\.(csv|xlsx)"):
            try:
                sheet = Sheet.read(table, [name_column, mos_column])
            except PcqaError:
                continue  # not a table of ratings
            matches = [pattern.fullmatch(strip_extension(name)) for name in sheet.get_texts(name_column)]
            sheet = sheet.select_rows([match is not None for match in matches])
            for match, mos in zip(filter(None, matches), read_ratings(sheet, mos_column), strict=True):
                if abs(ratings.setdefault(match[0], (match, mos))[1] - mos) > 1e-3:
                    raise PcqaError(f"{table}: the rating of {match[0]} conflicts with an earlier rating")
            if any(matches):
                tables.append(table)
        return list(ratings.values()), tables

    def build_rated_set(
        self, name: str, stimuli: Iterable[Stimulus], sources: list[Path], folds: Folds | None = None, note: str = ""
    ) -> RatedSet:
        """Match `stimuli` to cloud files. Without `folds`, each content is its own fold."""
        ratings = RatedSet(name, [], sources=list(map(str, sources)), notes=[note] if note else [])
        find_reference = cache(self._find_cloud)
        for s in stimuli:
            reference = find_reference(tuple(s.references))
            if path := self._find_cloud(s.names):
                sample = RatedSample(path, s.mos, s.content, s.distortion, reference, s.std, s.viewers, s.split)
                ratings.samples.append(sample)
            else:
                ratings.missing.append(f"{s.names[0]}.ply")
        contents = dict.fromkeys(sample.content for sample in ratings.samples)
        ratings.folds = folds or [[content] for content in contents]
        return ratings

    def _find_cloud(self, names: Sequence[str]) -> str | None:
        for name in names:
            if paths := self._cloud_paths.get(_normalise_name(name)):
                # Some downloads duplicate a cloud under Normals, with normals instead of colour.
                first, *others = [path for path in paths if not self._is_in_normals_directory(path)] or paths
                for other in others:
                    if not filecmp.cmp(first, other, shallow=False):
                        raise PcqaError(f"{first} and {other} differ, and either could be {name}: keep one")
                return os.path.abspath(first)
        return None

    def _is_in_normals_directory(self, path: Path) -> bool:
        return any("normals" in part.lower() for part in path.relative_to(self.root).parent.parts)


def strip_extension(name: str) -> str:
    """Remove the extension from a cloud file name, and the trailing quote that it has in the WPC table."""
    return _CLOUD_EXTENSION.sub("", name.rstrip("'"))


def parse_stimulus_name(pattern: str, name: str, table: Path) -> re.Match[str]:
    """Match `name`, read from `table`, against `pattern`. Raise `PcqaError` if it does not match."""
    if match := re.fullmatch(pattern, strip_extension(name), re.IGNORECASE):
        return match
    raise PcqaError(f"{table}: cloud name is {name!r}; expected a match of {pattern}")


def _normalise_name(name: str) -> str:
    return name.casefold().replace(" ", "_")


def _list_files(root: Path) -> list[Path]:
    """Return every non-hidden file under `root`, following symbolic links, shallowest first."""
    files, visited = [], set()
    for parent, subdirectories, names in os.walk(root, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith((".", "__MACOSX")))
        files += [Path(parent, name) for name in names if not name.startswith((".", "~$"))]
    return sorted(files, key=lambda path: (len(path.parts), path))
