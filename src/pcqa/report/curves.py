"""Which files of a batch are the frames of a sequence, and so lie on a curve."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypedDict

from pcqa.batch.frames import find_frames
from pcqa.batch.outcome import Outcome


class CurvePoint(TypedDict):
    frame: float
    row: int
    """The index of the frame's outcome."""


def build_curves(
    outcomes: Sequence[Outcome], frame_number: int | None = None, pool: bool = False
) -> dict[str, list[CurvePoint]]:
    """Return the frames of each sequence that has at least two, in order.

    A number alone does not make a file a frame, since unrelated scans are numbered too. Its name or that of its
    reference must say so, or the caller must, with `frame_number` or `pool`.
    """
    references = {outcome.path: outcome.reference for outcome in outcomes if outcome.reference}
    frames = find_frames((outcome.path for outcome in outcomes), frame_number, references)
    reference_frames = find_frames(references.values())
    sequences: dict[str, list[CurvePoint]] = defaultdict(list)
    declared = set()
    for row, outcome in enumerate(outcomes):
        frame = frames[outcome.path]
        if frame.number is None:
            continue
        sequences[frame.sequence].append(CurvePoint(frame=float(frame.number), row=row))
        has_frame_as_reference = outcome.reference and reference_frames[outcome.reference].is_declared
        if outcome.results and (pool or frame.is_declared or has_frame_as_reference):
            declared.add(frame.sequence)
    return {
        name: sorted(points, key=lambda point: point["frame"])
        for name, points in sequences.items()
        if name in declared and len(points) > 1
    }
