"""`pcqa score`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import Choice, IntRange, command, option

from pcqa.cli.options import (
    PATH,
    columns_option,
    force_option,
    paths_argument,
    peak_option,
    split_metrics,
    threshold_option,
    up_option,
)
from pcqa.runtime.progress import print_note

if TYPE_CHECKING:
    from pcqa.batch import Gate, Outcome

EXIT_INPUT_FAILED, EXIT_GATE_FAILED = 1, 3
_TRIM_INTERVAL = 1000
"""After this many files, the previews that the report has no room for are freed."""


@command("score")
@paths_argument
@option(
    "--metric",
    "-m",
    multiple=True,
    metavar="NAME,NAME",
    help="Metrics or model files.  [default: default; with -r, fusion; with --tile, native]",
)
@option("--reference", "-r", metavar="PATH", help="The reference cloud, or a directory or pattern of frames.")
@peak_option
@threshold_option
@option("--normals", metavar="PATH", help="The reference's normals, or a directory or pattern of them.")
@columns_option
@up_option
@option("--seed", type=IntRange(0), default=0, metavar="N", help="The seed of GraphSIM's keypoints.")
@option("--tile", type=float, metavar="SIZE", help="Score a large scene in tiles of this side, in file units.")
@option("--pool", is_flag=True, help="Add each sequence's mean over its frames.")
@option(
    "--frame-number",
    type=int,
    metavar="POSITION",
    help="Which number in a name is the frame: 1 is the first, -1 the last.",
)
@option(
    "--format",
    "output_format",
    type=Choice(["table", "json", "csv", "markdown", "latex"]),
    help="[default: from the extension of --output, or table]",
)
@option("--output", "-o", type=PATH, metavar="FILE", help="Write the scores to this file.")
@option("--map", "map_to", metavar="OUT.ply", help="Write each point's quality; a directory for several inputs.")
@option("--report", type=PATH, metavar="OUT.html", help="Write an HTML report with verdicts and 3D views.")
@force_option
@option("--fail-under", multiple=True, metavar="[METRIC=]N", help="Exit with status 3 if a score is below N.")
@option("--fail-over", multiple=True, metavar="[METRIC=]N", help="Exit with status 3 if a score is above N.")
@option("--jobs", "-j", type=int, metavar="N", help="The number of cores to use.  [default: all]")
@option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@option("--resume/--no-resume", default=True, help="Cache results, and reuse those that are still valid.")
def score_clouds(
    metric: tuple[str, ...], fail_under: tuple[str, ...], fail_over: tuple[str, ...], **options: Any
) -> None:
    """Score point clouds, with or without a reference.

    Exit status: 0 success, 1 an input failed (the others are still scored), 2 invalid usage, 3 a score is beyond a
    threshold.
    """
    from pcqa.batch import Gate
    from pcqa.scoring.defaults import select_default_metric

    default = select_default_metric(options["reference"], options["tile"] is not None)
    metrics = [name for text in metric or [default] for name in split_metrics(text)]
    run_batch(metrics, Gate(metrics, fail_under, fail_over), _format_scores, **options)


def _format_scores(outcomes: Iterable[Outcome], output_format: str, _width: int | None) -> Iterator[str]:
    from pcqa.report.records import format_csv
    from pcqa.report.table import format_table

    return format_csv(outcomes) if output_format == "csv" else format_table(outcomes, output_format)


def run_batch(
    metrics: list[str],
    gate: Gate,
    format_outcomes: Callable[[Iterable[Outcome], str, int | None], Iterable[str]],
    paths: tuple[str, ...],
    pool: bool,
    frame_number: int | None,
    force: bool,
    output_format: str | None,
    output: Path | None,
    report: Path | None,
    **batch_options: Any,  # the other options are the parameters of `score_files` with the same names
) -> None:
    """Score the files, write every output, and exit with the status of the batch.

    `format_outcomes(outcomes, output_format, terminal_width)` renders each format except JSON.
    """
    from pcqa.batch import pooled, score_files
    from pcqa.batch.outputs import select_format
    from pcqa.cli.output import get_terminal_width, write_output
    from pcqa.report.formatting import describe_sparsity
    from pcqa.report.records import format_json
    from pcqa.report.text_tables import FORMAT_BY_EXTENSION

    outputs = [path for path in (output, report) if path]
    batch = score_files(
        paths,
        metrics,
        pictures=report is not None,
        frame_number=frame_number,
        force=force,
        outputs=outputs,
        check_pooling=pool,
        **batch_options,
    )
    select_format(report, {".html": "html", ".htm": "html"}, "html", force)
    output_format = output_format or select_format(output, FORMAT_BY_EXTENSION, "table", force)
    table_shows_warnings = output_format == "table" and output is None
    outcomes: list[Outcome] = []

    def collect_outcomes() -> Iterator[Outcome]:
        for outcome in batch:
            outcomes.append(outcome)
            if report and len(outcomes) % _TRIM_INTERVAL == 0:
                from pcqa.report.budget import trim_previews

                trim_previews(outcomes, gate)
            yield outcome

    collected = collect_outcomes()

    def iter_outcomes() -> Iterator[Outcome]:
        for outcome in collected:
            if outcome.error:
                print_note(outcome.error)
            if not table_shows_warnings:
                for warning in outcome.warnings:
                    print_note(f"{outcome.path}: warning: {warning}")
            yield outcome
        if pool:
            yield from pooled(outcomes, frame_number)

    if output_format == "json":
        chunks: Iterable[str] = format_json(iter_outcomes())
    else:
        chunks = format_outcomes(iter_outcomes(), output_format, None if output else get_terminal_width())
    pipe_error = None
    with closing(batch):
        try:
            write_output(chunks, output)
        except BrokenPipeError as error:  # as after `| head`, which must not cancel the other outputs
            if not (report or batch_options["map_to"]):
                raise
            pipe_error = error
            list(collected)
    if report:
        from pcqa.report.page import write_report

        write_report(report, outcomes, gate=gate, pool=pool, frame_number=frame_number, force=force)
    if pipe_error:
        raise pipe_error
    if len(outcomes) > 1 and (reused_count := sum(outcome.reused for outcome in outcomes)):
        print_note(f"reused the results of {reused_count:,} of {len(outcomes):,} files from an earlier run")
    results = [] if table_shows_warnings else [result for outcome in outcomes for result in outcome.results]
    for note in describe_sparsity(results) + gate.describe_batch(outcomes):
        print_note(note)
    if any(outcome.error for outcome in outcomes):
        sys.exit(EXIT_INPUT_FAILED)
    if any(map(gate.list_breaches, outcomes)):
        sys.exit(EXIT_GATE_FAILED)
