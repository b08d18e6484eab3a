"""`pcqa inspect`."""

from functools import partial
from typing import Any

from click import command, option

from pcqa.cli.options import split_metrics
from pcqa.cli.score import run_batch, score_clouds

_OMITTED_PARAMETERS = "metric", "reference", "peak", "threshold", "normals", "seed"


@command(
    "inspect", params=[parameter for parameter in score_clouds.params if parameter.name not in _OMITTED_PARAMETERS]
)
@option(
    "--metric",
    "-m",
    multiple=True,
    metavar="NAME,NAME",
    help="No-reference metrics.  [default: native and every measurement]",
)
def inspect_scans(
    metric: tuple[str, ...], fail_under: tuple[str, ...], fail_over: tuple[str, ...], **options: Any
) -> None:
    """Measure scans, and find those to capture again.

    Each file gets one row, with its `native` score and every measurement. A threshold names its metric, as in
    --fail-over noise=0.005; a plain --fail-under N applies to `native`.

    Exit status: 0 success, 1 an input failed (the others are still measured), 2 invalid usage, 3 a file is beyond a
    threshold.
    """
    from pcqa.batch.gate import Gate, qualify_thresholds
    from pcqa.report.inspection import format_inspection
    from pcqa.scoring.defaults import CAPTURE_METRIC, INSPECTION_METRICS

    metrics = [name for text in metric for name in split_metrics(text)] if metric else list(INSPECTION_METRICS)
    if len(metrics) > 1:  # they have different units, so one number cannot suit them all
        fail_under, fail_over = qualify_thresholds(fail_under, CAPTURE_METRIC), qualify_thresholds(fail_over, None)
    gate = Gate(metrics, fail_under, fail_over)
    run_batch(metrics, gate, partial(format_inspection, metrics, gate), **options)
