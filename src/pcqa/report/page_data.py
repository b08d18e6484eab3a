"""The results of a batch as the JSON that the report's script reads."""

import json
import math
from collections.abc import Sequence
from typing import Any

from pcqa.batch.gate import Gate
from pcqa.batch.outcome import Outcome
from pcqa.core.metric_spec import MetricSpec
from pcqa.core.result import Result, to_strict_json
from pcqa.render.palette import NAN_COLOUR, QUALITY_COLOURS
from pcqa.report import budget, formatting
from pcqa.runtime.progress import escape_control_characters

_MAX_DETAIL_ITEMS = 12
"""Longer lists, such as a scene's tiles, are for the JSON output."""
_KEYS_SHOWN_ELSEWHERE = "losses", "reason", "applicable", "map"


class _TextTable(dict[str, int]):
    """Gives each distinct text an index, since thousands of files repeat the same notes and warnings."""

    def __missing__(self, text: str) -> int:
        self[text] = len(self)
        return self[text]


def build_page_data(outcomes: Sequence[Outcome], gate: Gate, ranking: Sequence[int]) -> dict[str, Any]:
    """`ranking` has the indices of `outcomes`, in the order in which they get their share of the details."""
    results = [result for outcome in outcomes for result in outcome.results]
    metrics, texts = formatting.get_metrics(results), _TextTable()
    rows = [_build_row(outcome, metrics, texts) for outcome in outcomes]
    detail_bytes = 0
    for index in ranking:
        details = [_select_details(result) for result in outcomes[index].results]
        if (detail_bytes := detail_bytes + len(json.dumps(details))) > budget.MAX_DETAIL_BYTES:
            break
        rows[index]["details"] = details
    return {
        "metrics": [_build_metric(metric, results, gate) for metric in metrics.values()],
        "primaryMetric": budget.select_primary_metric(list(metrics), gate),
        "rows": rows,
        "texts": list(map(escape_control_characters, texts)),
        "palette": QUALITY_COLOURS,
        "noValueColour": NAN_COLOUR,
        "maxPreviewMegabytes": budget.MAX_PREVIEW_BYTES // 10**6,
    }


def _encode_number(number: float | None) -> float | str | None:
    """JSON has no NaN or infinity, so these become the text that JavaScript's Number() reads."""
    return number if number is None or math.isfinite(number) else json.dumps(number)


def _build_metric(metric: MetricSpec, results: Sequence[Result], gate: Gate) -> dict[str, Any]:
    map_notes = (result.details.get("map") for result in results if result.metric == metric.name)
    return {
        "name": metric.name,
        "unit": metric.unit,
        "legend": formatting.format_legend(metric, results) + ("" if metric.description else f". {metric.source}"),
        "higherIsBetter": metric.higher_is_better,
        "isPercent": metric.range == (0, 100),
        "isMapSquared": bool(metric.map_scale and metric.map_scale.is_squared),
        "mapNote": next((note for note in map_notes if isinstance(note, str)), None),
        "min": _encode_number(gate.minimums.get(metric.name)),
        "max": _encode_number(gate.maximums.get(metric.name)),
    }


def _build_row(outcome: Outcome, metrics: dict[str, MetricSpec], texts: _TextTable) -> dict[str, Any]:
    indices = {name: index for index, name in enumerate(metrics)}
    return {
        "path": escape_control_characters(outcome.path),
        "reference": texts[outcome.reference] if outcome.reference else None,
        "error": None if outcome.error is None else texts[outcome.error.removeprefix(f"{outcome.path}: ")],
        "points": outcome.point_count,
        "warnings": [texts[warning] for warning in outcome.warnings],
        "isSampled": outcome.preview is not None,
        "results": [
            [indices[result.metric], *_build_cell(result, metrics[result.metric], texts)] for result in outcome.results
        ],
    }


def _build_cell(result: Result, metric: MetricSpec, texts: _TextTable) -> list[Any]:
    """Return the score, its text, and then the fields that few results have."""
    note = formatting.format_note(result, metric)
    optional = {
        "interval": formatting.format_interval(result, metric),
        "losses": [(texts[cause], round(float(loss), 1)) for cause, loss in formatting.list_losses(result)],
        "notes": [texts[note]] if note else [],
        "isExempt": result.details.get("applicable") is False,
    }
    cell = [_encode_number(float(result.score)), formatting.format_score(result.score, metric)]
    return [*cell, fields] if (fields := {key: value for key, value in optional.items() if value}) else cell


def _select_details(result: Result) -> dict[str, Any]:
    return to_strict_json(
        {
            key: value
            for key, value in result.details.items()
            if key not in _KEYS_SHOWN_ELSEWHERE
            and not (isinstance(value, list | dict) and len(value) > _MAX_DETAIL_ITEMS)
        }
    )
