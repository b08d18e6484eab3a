"""The default peak that the frames of a sequence share, so that their PSNRs are comparable."""

from collections import defaultdict
from collections.abc import Mapping

from pcqa.batch.frames import Frame

_MAX_SIZE_RATIO = 1.9
"""One more bit doubles a cloud's size, whereas a moving object's size changes gradually."""
_MAX_DECLARED_SIZE_RATIO = 16
"""For files that are known to be frames of one sequence."""


def compute_shared_peaks(frames: Mapping[str, Frame], measurements: Mapping[str, dict[str, float]]) -> dict[str, float]:
    """Return for each reference the largest peak among the frames of its sequence that lie on its grid.

    `measurements` has each reference's own `peak` and its longest `side`.
    """
    grids: dict[object, list[list[str]]] = defaultdict(list)
    for path in sorted(measurements, key=lambda path: measurements[path]["side"]):
        frame = frames[path]
        runs = grids[frame.sequence, frame.settings]
        max_ratio = _MAX_DECLARED_SIZE_RATIO if frame.is_declared else _MAX_SIZE_RATIO
        if not runs or measurements[path]["side"] > max_ratio * measurements[runs[-1][-1]]["side"]:
            runs.append([])
        runs[-1].append(path)
    peaks: dict[str, float] = {}
    for run in (run for runs in grids.values() for run in runs):
        if peak := max(measurements[path]["peak"] for path in run):
            peaks |= dict.fromkeys(run, peak)
    return peaks
