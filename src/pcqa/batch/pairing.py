"""Matching decoded frames with their references, by name and never by position."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from pcqa.batch.frames import (
    NumberColumn,
    extract_columns,
    find_frames,
    find_reference_frames,
    get_column_index,
    get_stem,
    group_by_name_pattern,
)

_MAX_RATE_COUNT = 12
"""A number that matches more references than this counts frames."""


def match_references(
    paths: Sequence[str], references: Sequence[str], frame_number: int | None = None
) -> dict[str, list[str]]:
    """Return the best matching references for each path. A path is paired if it has exactly one.

    A reference matches if its whole name is part of the path's name, or else if it has the same frame number.
    `frame_number` is the position of that number in the names of `paths`; by default it is inferred.
    """
    by_words = defaultdict(list)
    for reference in dict.fromkeys(references):
        by_words[_split_words(reference)].append(reference)
    matches = {path: _match_by_name(path, by_words) for path in paths}
    # A name such as 2.ply is only a frame number, which may occur in another name as a rate.
    bare_numbers = {path: get_stem(path) for path in references if get_stem(path).isdecimal()}
    sequence_numbers = None
    for group in group_by_name_pattern(paths):
        named = [(path, reference) for path in group for reference in matches[path]]
        if not named:
            if sequence_numbers is None:
                sequence_numbers = _list_frame_numbers(references, frame_number)
            matches |= _match_by_number(group, sequence_numbers or bare_numbers, frame_number)
        elif all(reference in bare_numbers and get_stem(path) != get_stem(reference) for path, reference in named):
            matches |= _match_by_number(group, bare_numbers, frame_number)
    return {path: _filter_by_directory(path, candidates) for path, candidates in matches.items()}


def describe_mismatch(path: str, candidates: Sequence[str], role: str, source: str) -> str | None:
    """Return the error unless `path` has exactly one candidate for its `role` in the directory `source`."""
    is_numbered = role == "reference" and len(extract_columns([path])) > 1
    hint = ". --frame-number gives the position of the frame number in its name" if is_numbered else ""
    if not candidates:
        return f"{path}: no {role} in {source} has its name or frame number{hint}"
    if len(candidates) > 1:
        return f"{path}: its {role} is ambiguous: {candidates[0]} or {candidates[1]}{hint}"
    return None


def find_missing_frames(
    pairs: dict[str, str], references: Sequence[str], frame_number: int | None = None
) -> dict[str, str]:
    """Return an error for each reference that nothing pairs with, or that one of several sequences lacks."""
    frames, reference_frames = find_frames(pairs, frame_number, pairs), find_reference_frames(references, frame_number)
    used = defaultdict(set)
    for path, reference in pairs.items():
        used[frames[path].sequence, reference_frames[reference].sequence].add(reference)
    paired = set(pairs.values())
    errors = {}
    for reference in references:
        incomplete = [
            sequence
            for (sequence, source), present in used.items()
            if len(present) > 1 and source == reference_frames[reference].sequence and reference not in present
        ]
        if incomplete or reference not in paired:
            location = f" in {', '.join(incomplete)}" if incomplete else ""
            errors[reference] = f"{reference}: no decoded frame{location} pairs with this reference"
    return errors


def _split_words(path: str) -> tuple[str, ...]:
    return tuple(re.split(r"[\W_]+", get_stem(path)))


def _match_by_name(path: str, by_words: dict[tuple[str, ...], list[str]]) -> list[str]:
    """Return the references with the longest name that occurs as consecutive words in the path's name."""
    words = _split_words(path)
    for length in range(len(words), 0, -1):
        runs = dict.fromkeys(words[start : start + length] for start in range(len(words) - length + 1))
        if candidates := [reference for run in runs for reference in by_words.get(run, ())]:
            return candidates
    return []


def _filter_by_directory(path: str, candidates: list[str]) -> list[str]:
    """Of references with one name, keep those with the most directory names in common with `path`."""
    if len(candidates) < 2 or len({get_stem(candidate).lstrip("0") for candidate in candidates}) > 1:
        return candidates
    directories = set(PurePath(path).parent.parts)
    common_counts = [len(directories.intersection(PurePath(candidate).parent.parts)) for candidate in candidates]
    return [
        candidate for candidate, count in zip(candidates, common_counts, strict=True) if count == max(common_counts)
    ]


def _list_frame_numbers(references: Sequence[str], frame_number: int | None) -> dict[str, str]:
    """Return each reference's frame number, if they are one sequence."""
    if len(set(references)) == 1:
        numbers = [column.values[0] for column in extract_columns(references[:1]) if column.role != "setting"]
        return {references[0]: numbers[-1]} if numbers else {}
    frames = find_reference_frames(references, frame_number)
    if len({frame.sequence for frame in frames.values()}) > 1:
        return {}
    frame_numbers = {reference: frame.number for reference, frame in frames.items() if frame.number}
    if not frame_numbers:  # the frames may be sampled at intervals, or follow a constant number
        for group in group_by_name_pattern(references)[:1]:
            varying = [column for column in extract_columns(group) if column.is_varying]
            if len(group) == len(frames) and len(varying) == 1 and varying[0].role != "setting":
                return dict(zip(group, varying[0].values, strict=True))
    return frame_numbers


def _match_by_number(group: list[str], numbers: dict[str, str], frame_number: int | None) -> dict[str, list[str]]:
    """Pair each path with the references that have its frame number. `numbers` has theirs."""
    by_number = defaultdict(list)
    for reference, number in numbers.items():
        by_number[number.lstrip("0")].append(reference)
    columns = extract_columns(group)
    index = get_column_index(frame_number, len(columns))
    columns = _select_frame_columns(columns, set(numbers.values())) if index is None else [columns[index]]
    matches = {}
    for row, path in enumerate(group):
        readings = [by_number.get(column.values[row].lstrip("0"), []) for column in columns]
        candidates = list(dict.fromkeys(reference for reading in readings for reference in reading))
        # If one reading has no reference, the path may be a frame that the references lack.
        matches[path] = candidates if all(readings) else []
    return matches


def _select_frame_columns(columns: list[NumberColumn], numbers: set[str]) -> list[NumberColumn]:
    """Return the columns that could hold the frame number, given the references' `numbers`."""
    if labelled := [column for column in columns if column.role == "frame"]:
        return labelled
    unpadded = {number.lstrip("0") for number in numbers}

    def count_matches(column: NumberColumn) -> int:
        return len(unpadded & {value.lstrip("0") for value in column.values})

    # In a single name, a label of one letter is too little evidence: r may also stand for "reconstructed".
    columns = [c for c in columns if c.role != "setting" or (len(c.label) == 1 and len(c.values) == 1)]
    matching = [column for column in columns if count_matches(column)]
    if all(column.role == "setting" for column in matching):
        return []
    same_padding = [column for column in matching if not numbers.isdisjoint(column.values)]
    if all(column.role == "setting" for column in same_padding):
        same_padding = []
    # A wide number counts frames even if the references lack them, as in rec_0009_2 against 1 to 3.
    wide = [c for c in columns if c.width > 2 and c.role != "setting" and (c in matching or c.is_varying)]
    long = [column for column in matching if count_matches(column) > _MAX_RATE_COUNT]
    return next((selected for selected in (long, wide, same_padding) if len(selected) == 1), matching)
