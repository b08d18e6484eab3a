"""Pooling the scores of a sequence's frames."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pcqa.batch.frames import Frame, find_frames
from pcqa.batch.outcome import Outcome
from pcqa.core.errors import UsageError
from pcqa.core.result import Result


def assign_sequences(
    references: Mapping[str, str | None], failed_paths: Sequence[str], frame_number: int | None
) -> dict[str, Frame]:
    """Return the frame of each path. `references` has the paths that are scored, with their references.

    Raises:
        UsageError: The mean of a sequence could be one over rates or bit depths.
    """
    known = {path: reference for path, reference in references.items() if reference}
    frames = find_frames([*references, *failed_paths], frame_number, known)
    settings = defaultdict(set)
    for path in references:
        settings[frames[path].sequence].add(frames[path].settings)
        if ambiguity := frames[path].ambiguity:
            raise UsageError(
                f"cannot pool {frames[path].sequence}: {ambiguity}. If they are frames, give the position of the "
                "frame number with --frame-number (1 is the first number in a name); otherwise omit --pool"
            )
    for path, frame in frames.items():
        if not frame.number and frame.settings and len(settings[frame.sequence]) > 1:
            frames[path] = frame._replace(sequence=f"{frame.sequence} ({' '.join(frame.settings)})")
    first_paths: dict[tuple[str, str], str] = {}
    for path, reference in known.items():
        first = first_paths.setdefault((frames[path].sequence, reference), path)
        if first != path and not frames[path].number:
            raise UsageError(
                f"cannot pool {first} and {path}: both are versions of {reference}. "
                "Give each rate its own directory, or omit --pool"
            )
    return frames


def pooled(outcomes: Sequence[Outcome], frame_number: int | None = None) -> list[Outcome]:
    """Return one outcome for each sequence, with each metric's mean over its frames.

    Args:
        outcomes: The frames' outcomes, from `score_files`. Failed frames are omitted, with a warning.
        frame_number: As for `score_files`.

    Raises:
        UsageError: The names do not show that the files are frames, and not rates or bit depths.
    """
    scored = [outcome for outcome in outcomes if outcome.results]
    failed_paths = [outcome.path for outcome in outcomes if outcome.error]
    frames = assign_sequences({outcome.path: outcome.reference for outcome in scored}, failed_paths, frame_number)
    failure_counts = Counter(frames[path].sequence for path in failed_paths)
    groups = defaultdict(list)
    for outcome in scored:
        frame = frames[outcome.path]
        # Numbered files with different peaks lie on different grids. Unrelated contents each have their own peak.
        peak = next((result.details["peak"] for result in outcome.results if "peak" in result.details), None)
        groups[frame.sequence, peak if frame.number else None].append(outcome.results)
    return [
        Outcome(
            sequence, [pool_results(sequence, column, failure_counts[sequence]) for column in zip(*rows, strict=True)]
        )
        for (sequence, _), rows in groups.items()
    ]


def pool_results(sequence: str, results: Sequence[Result], failure_count: int) -> Result:
    """Return the mean of one metric's `results`, under the path `sequence`."""
    first = results[0]
    scores = [result.score for result in results]
    defined = [score for score in scores if not math.isnan(score)]
    finite = [score for score in defined if math.isfinite(score)]
    details = {
        "pooled": "mean",
        "frames": len(scores),
        "min": min(defined, default=None),
        "max": max(defined, default=None),
    }
    if len(finite) < len(scores):
        details["reason"] = f"{len(scores) - len(finite)} of {len(scores)} frames have no finite score"
        details["mean_of_finite"] = sum(finite) / len(finite) if finite else None
    if len({result.details.get("peak") for result in results}) == 1 and "peak" in first.details:
        details["peak"] = first.details["peak"]
    # The errors of one content's frames are correlated, so averaging does not narrow the interval.
    intervals = [result.interval for result in results if result.interval]
    low, high = (sum(interval[side] for interval in intervals) / max(len(intervals), 1) for side in (0, 1))
    references = find_frames(result.reference for result in results if result.reference)
    warning = f"omits {failure_count} of {failure_count + len(scores)} frames, which failed"
    return Result(
        sum(scores) / len(scores),
        details,
        [warning] if failure_count else [],
        interval=(low, high) if len(intervals) == len(results) else None,
        model_version=first.model_version,
        metric=first.metric,
        higher_is_better=first.higher_is_better,
        path=sequence,
        reference=references[str(first.reference)].sequence if len(references) > 1 else first.reference,
    )
