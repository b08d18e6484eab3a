"""Score thresholds for a quality gate."""

import math
from collections import Counter
from collections.abc import Sequence

from pcqa.batch.outcome import Outcome
from pcqa.core.errors import UsageError
from pcqa.core.result import Result
from pcqa.scoring import registry


class Gate:
    """The thresholds of `--fail-under` and `--fail-over`: `NUMBER` for every metric, or `METRIC=NUMBER` for one."""

    def __init__(self, metrics: Sequence[str], under: Sequence[str] = (), over: Sequence[str] = ()):
        names = [registry.get_metric(metric).name for metric in metrics]
        self.minimums, self.maximums = _parse_thresholds(under, names), _parse_thresholds(over, names)

    def has_threshold(self, result: Result) -> bool:
        return result.metric in self.minimums or result.metric in self.maximums

    def is_exempt(self, result: Result) -> bool:
        """Return whether `result` has a threshold, and its metric does not apply to this kind of file."""
        return self.has_threshold(result) and not result.is_applicable

    def describe_breach(self, result: Result) -> str | None:
        """Return why `result` fails, or None. An undefined score passes no threshold, unless it is exempt."""
        if not self.has_threshold(result) or self.is_exempt(result):
            return None
        if math.isnan(result.score):
            reason = f" ({result.details['reason']})" if "reason" in result.details else ""
            return f"{result.metric} is undefined, so it cannot pass{reason}"
        if result.score < (minimum := self.minimums.get(result.metric, -math.inf)):
            return f"{result.metric} {result.score:g} is below {minimum:g}"
        if result.score > (maximum := self.maximums.get(result.metric, math.inf)):
            return f"{result.metric} {result.score:g} is above {maximum:g}"
        return None

    def list_breaches(self, outcome: Outcome) -> list[str]:
        """Return why the file fails, with one text for each metric that does."""
        return [text for text in map(self.describe_breach, outcome.results) if text]

    def describe_batch(self, outcomes: Sequence[Outcome]) -> list[str]:
        """Return notes on the thresholds that did not apply, on each file that fails, and on their number."""
        exempt = (result for outcome in outcomes for result in outcome.results if self.is_exempt(result))
        notes = [
            f"the threshold of {metric} does not apply to {count:,} file{'s' * (count > 1)}: {reason}"
            for (metric, reason), count in Counter((r.metric, r.details.get("reason")) for r in exempt).items()
        ]
        failures = [f"{item.path}: {'; '.join(texts)}" for item in outcomes if (texts := self.list_breaches(item))]
        total = [f"{len(failures):,} of {len(outcomes):,} files failed a threshold"]
        return notes + failures + (total if failures and len(outcomes) > 1 else [])


def qualify_thresholds(texts: Sequence[str], metric: str | None) -> tuple[str, ...]:
    """Return `texts` with each plain number assigned to `metric`. If that is None, a number raises `UsageError`."""
    parts = _split_thresholds(texts)
    if metric is None and (unnamed := [text for text in parts if "=" not in text]):
        raise UsageError(f"threshold is {unnamed[0]!r}; expected METRIC=NUMBER, such as noise=0.005")
    return tuple(text if "=" in text else f"{metric}={text}" for text in parts)


def _split_thresholds(texts: Sequence[str]) -> list[str]:
    return [part for joined in ([texts] if isinstance(texts, str) else texts) for part in joined.split(",")]


def _parse_thresholds(texts: Sequence[str], metrics: list[str]) -> dict[str, float]:
    general: dict[str, float] = {}
    named: dict[str, float] = {}
    for text in _split_thresholds(texts):
        name, _, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if math.isnan(value):
            raise UsageError(f"threshold is {text!r}; expected NUMBER or METRIC=NUMBER")
        if not name:
            general = dict.fromkeys(metrics, value)
        elif (metric := registry.get_metric(name.strip()).name) in metrics:
            named[metric] = value
        else:
            raise UsageError(f"{metric} has a threshold but is not among the metrics to score")
    return general | named
