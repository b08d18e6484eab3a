"""Reading the numbers in file names: which one counts frames, and which are settings such as a rate."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

# A timestamp such as 1617181723.456789 or a fraction such as 0.25 is one number.
_NUMBER = re.compile(r"((?:\d{9,}|0)\.\d+|\d+\.\d{1,2}(?!\d)|\d+)")
_FRAME_LABEL = re.compile(r"f|fr|frm|frames?")
_DEPTH_LABEL = re.compile(r"vox|voxel|bits?|bitdepth")
_RATE_LABEL = re.compile(r"(bit)?rate|lambda|lmb|bpp|[km]?bps")
_SETTING_LABEL = re.compile(
    r"r|rp|q|[gact]?q[ps]|pqs|crf|quality|lod|level|depth|oct|octree|step|scale|noise|sigma|tmc|v|ver|version"
)
_UNIT = re.compile(r"(?i)(bits?|bpp|[km]?bps|k|d|db|pct|mm|cm)(?![a-z])")
_MAX_SETTING_WIDTH = 2
"""A setting is seldom written with more digits than this, and a frame number usually is."""


class NumberColumn(NamedTuple):
    """One position in the names of a group, with its number in each name."""

    values: tuple[str, ...]
    label: str
    """The word before the number or the unit after it, in lower case."""
    is_attached: bool
    """No separator lies between the label and the number."""

    @property
    def width(self) -> int:
        return max(map(len, self.values))

    @property
    def is_varying(self) -> bool:
        return len(set(self.values)) > 1

    @property
    def is_consecutive(self) -> bool:
        numbers = {int(value) for value in self.values if value.isdecimal()}
        return any(number + 1 in numbers for number in numbers)

    @property
    def role(self) -> Literal["frame", "setting", "unknown"]:
        if _FRAME_LABEL.fullmatch(self.label):
            return "frame"
        if _RATE_LABEL.fullmatch(self.label) or any(0 < value.find(".") < 9 for value in self.values):
            return "setting"
        # The number in depth_0001 or r0001 is too wide for a setting.
        is_labelled = any(pattern.fullmatch(self.label) for pattern in (_SETTING_LABEL, _DEPTH_LABEL, _UNIT))
        return "setting" if is_labelled and self.width <= _MAX_SETTING_WIDTH + self.is_attached else "unknown"


class Frame(NamedTuple):
    sequence: str
    """The path with `*` in place of the frame number, or else of every number that could be one."""
    number: str | None
    settings: tuple[str, ...] = ()
    """The rates, bit depths and other settings in the name, such as `r3`."""
    is_declared: bool = False
    """The name or the caller says that the number counts frames, or the name gives the bit depth."""
    ambiguity: str | None = None
    """Why the files of `sequence` may not be frames."""


@lru_cache(maxsize=1 << 16)
def get_stem(path: str) -> str:
    """Return the file name without its extension or `.gz`."""
    return os.path.splitext(re.sub(r"(?i)\.gz$", "", os.path.basename(path)))[0]


def group_by_name_pattern(paths: Iterable[str]) -> list[list[str]]:
    """Group the files of one directory whose names differ only in their numbers."""
    groups = defaultdict(list)
    for path in dict.fromkeys(paths):
        groups[os.path.dirname(path), *_NUMBER.split(get_stem(path))[::2]].append(path)
    return list(groups.values())


def extract_columns(group: Sequence[str]) -> list[NumberColumn]:
    """Return the numbers in the names of one group of `group_by_name_pattern`."""
    parts = [_NUMBER.split(get_stem(path)) for path in group]
    texts, columns = parts[0][::2], []
    for index, values in enumerate(zip(*(part[1::2] for part in parts), strict=True)):
        if unit := _UNIT.match(texts[index + 1]):
            columns.append(NumberColumn(values, unit[0].lower(), True))
            texts[index + 1] = texts[index + 1][unit.end() :]
        else:
            word = re.search(r"([A-Z]+|[A-Z]?[a-z]+)([-_= ]?)$", texts[index])
            columns.append(NumberColumn(values, word[1].lower() if word else "", bool(word and not word[2])))
    return columns


def get_column_index(frame_number: int | None, column_count: int) -> int | None:
    """Return the index of the position `frame_number`, which counts from 1 or from -1, if names have it."""
    if not frame_number or abs(frame_number) > column_count:
        return None
    return frame_number - 1 if frame_number > 0 else column_count + frame_number


def find_frames(
    paths: Iterable[str], frame_number: int | None = None, references: Mapping[str, str] | None = None
) -> dict[str, Frame]:
    """Return each file's frame. The files of a directory whose names have no variants make up `directory/*`.

    Args:
        paths: The files.
        frame_number: The position of the frame number among the numbers in a name; by default it is inferred.
        references: The reference of each path, where it is known.
    """
    frames = {}
    for group in group_by_name_pattern(paths):
        columns = extract_columns(group)
        declared_index = get_column_index(frame_number, len(columns))
        if declared_index is None:
            indices, ambiguity = _infer_frame_column(columns, [(references or {}).get(path) for path in group])
        else:
            indices, ambiguity = [declared_index], None
        is_numbered = bool(indices) and not ambiguity
        is_declared = is_numbered and (
            declared_index is not None
            or columns[indices[0]].role == "frame"
            or any(_DEPTH_LABEL.fullmatch(column.label) and column.role == "setting" for column in columns)
        )
        setting_columns = [column for column in columns if column.role == "setting"]
        for row, path in enumerate(group):
            frames[path] = Frame(
                _mask_numbers(path, indices) if indices else os.path.join(os.path.dirname(path), "*"),
                columns[indices[0]].values[row] if is_numbered else None,
                tuple(column.label + (column.values[row].lstrip("0") or "0") for column in setting_columns),
                is_declared,
                ambiguity,
            )
    return frames


def find_reference_frames(paths: Sequence[str], frame_number: int | None) -> dict[str, Frame]:
    """`frame_number` describes the decoded names, so it applies only to references whose own names are ambiguous."""
    frames = find_frames(paths)
    unresolved = [path for path, frame in frames.items() if frame.ambiguity and not frame.settings]
    return frames | find_frames(unresolved, frame_number) if frame_number else frames


def _infer_frame_column(columns: list[NumberColumn], references: list[str | None]) -> tuple[list[int], str | None]:
    """Return the index of the frame number, or else the indices of the candidates and why none is certain."""
    varying = [index for index, column in enumerate(columns) if column.is_varying]
    candidates = [index for index in varying if columns[index].role != "setting"]
    if not candidates:
        return varying, "their names differ only in a setting, such as a rate or a bit depth" if varying else None
    labelled = [index for index in candidates if columns[index].role == "frame"]
    paired = [index for index in candidates if _is_paired_one_to_one(columns[index], references)]
    # In cam1_0001 the short number belongs to its word.
    unbound = [i for i in candidates if not columns[i].is_attached or columns[i].width > _MAX_SETTING_WIDTH]
    wide = unbound if all(columns[index].width > _MAX_SETTING_WIDTH for index in unbound) else []
    selected = next((indices for indices in (labelled, paired, wide) if len(indices) == 1), candidates)
    if len(selected) > 1:
        return selected, "more than one number in their names could count frames"
    if labelled or paired:
        return selected, None
    column = columns[selected[0]]
    is_short = column.width <= _MAX_SETTING_WIDTH
    if len(set(references) - {None}) == 1 and (is_short or not column.is_consecutive):
        return selected, "they share one reference, as the rates of one frame do"
    if any(other.role == "frame" or (is_short and other.width > 3 and other.role == "unknown") for other in columns):
        return selected, "another number in their names could be the frame's"
    if column.width <= 3 and not column.is_consecutive:
        return selected, "their numbers are not consecutive, so they could be rates"
    return selected, None


def _is_paired_one_to_one(column: NumberColumn, references: list[str | None]) -> bool:
    """Return whether the column's values and the references correspond one to one."""
    pairs = {(value, reference) for value, reference in zip(column.values, references, strict=True) if reference}
    return 1 < len(pairs) == len({value for value, _ in pairs}) == len({reference for _, reference in pairs})


def _mask_numbers(path: str, indices: Sequence[int]) -> str:
    directory, name = os.path.split(path)
    parts = _NUMBER.split(stem := get_stem(path))
    for index in indices:
        parts[2 * index + 1] = "*"
    return os.path.join(directory, "".join(parts) + name[len(stem) :])
