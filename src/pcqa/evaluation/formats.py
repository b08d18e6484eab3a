"""Rendering of evaluations as plain text, Markdown, LaTeX or JSON."""

import json
from collections.abc import Sequence
from typing import Any

from pcqa.core.result import to_strict_json
from pcqa.evaluation.analysis import Evaluation
from pcqa.evaluation.paper_report import list_paper_records
from pcqa.evaluation.tables import build_tables, collect_notes, format_title
from pcqa.report.text_tables import render_tables


def render_report(
    evaluations: list[Evaluation], output_format: str, subset_kinds: Sequence[str] = (), grouped: bool = False
) -> str:
    """`output_format` is table, markdown, latex or json. JSON holds every subset, whatever `subset_kinds` is."""
    if output_format == "json":
        reports = list(map(_build_json_report, evaluations))
        return json.dumps({"groups": reports} if grouped else reports[0], indent=2, allow_nan=False) + "\n"
    return "\n".join(
        render_tables(format_title(entry), build_tables(entry, subset_kinds), collect_notes(entry), output_format)
        for entry in evaluations
    )


def _build_json_report(evaluation: Evaluation) -> dict[str, Any]:
    report = evaluation.to_dict() | {"notes": collect_notes(evaluation)}
    if name := evaluation.study.paper_table:
        report["paper_table"] = to_strict_json({"name": name, "rows": list_paper_records(evaluation)})
    return report
