"""The bound on a report's size: which files get previews and details, and how many points."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from pcqa.batch.gate import Gate
from pcqa.batch.outcome import Outcome

MAX_PREVIEW_BYTES = 32_000_000
MAX_DETAIL_BYTES = 4_000_000
_PREVIEW_HEADER_BYTES = 600
"""An upper bound on a preview's JSON without its levels, for ten maps."""
_RANK_OFFSET = 20
"""A file's points fall with its rank plus this offset, so that the first few files get similar numbers."""


def select_primary_metric(names: Sequence[str], gate: Gate) -> str | None:
    """Return the metric that the report opens with: the first that has a threshold, or else the first."""
    return next((name for name in [*gate.minimums, *gate.maximums, *names] if name in names), None)


def rank_outcomes(outcomes: Sequence[Outcome], gate: Gate) -> list[int]:
    """Return the indices of `outcomes`: failures first, then the worst by the primary metric or by any other."""
    goodness: dict[str, dict[int, float]] = {}
    for index, outcome in enumerate(outcomes):
        for result in outcome.results:
            if not math.isnan(result.score):
                goodness.setdefault(result.metric, {})[index] = result.score * (1 if result.higher_is_better else -1)
    primary = select_primary_metric(list(goodness), gate)
    ranks = [math.inf] * len(outcomes)
    for name, values in goodness.items():
        # The other metrics share as many ranks as the primary one gets. Tied values get the last of their ranks.
        weight, ordered = 1 if name == primary else len(goodness), sorted(values.values())
        for index, value in values.items():
            position = bisect_right(ordered, value) * len(outcomes) / len(ordered)
            ranks[index] = min(ranks[index], weight * position)
    return sorted(range(len(outcomes)), key=lambda index: (not gate.list_breaches(outcomes[index]), ranks[index]))


def allocate_levels(outcomes: Sequence[Outcome], ranking: Sequence[int]) -> list[int]:
    """Return how many levels of each outcome's preview fit in `MAX_PREVIEW_BYTES`.

    A file's point count is inversely proportional to its position in `ranking`.
    """
    requests = []
    previews = ((index, preview) for index in ranking if (preview := outcomes[index].preview))
    for rank, (index, preview) in enumerate(previews):
        for level, (_, data) in enumerate(preview["levels"]):
            requests.append((2**level * (rank + _RANK_OFFSET), index, len(data) + _PREVIEW_HEADER_BYTES * (not level)))
    level_counts, total_bytes = [0] * len(outcomes), 0
    for _, index, byte_count in sorted(requests):
        if (total_bytes := total_bytes + byte_count) > MAX_PREVIEW_BYTES:
            break
        level_counts[index] += 1
    return level_counts


def trim_previews(outcomes: Sequence[Outcome], gate: Gate) -> None:
    """Free the levels that do not fit. More outcomes only compete for the same bytes, so they are not needed later."""
    for outcome, level_count in zip(outcomes, allocate_levels(outcomes, rank_outcomes(outcomes, gate)), strict=True):
        if outcome.preview:
            del outcome.preview["levels"][level_count:]
