"""`pcqa rd`."""

import sys
from pathlib import Path
from typing import Any

from click import Choice, IntRange, argument, command, option

from pcqa.cli.options import (
    DIRECTORY,
    PATH,
    columns_option,
    force_option,
    peak_option,
    split_metrics,
    split_names,
    threshold_option,
    up_option,
)
from pcqa.cli.score import EXIT_INPUT_FAILED
from pcqa.core.errors import UsageError
from pcqa.runtime.progress import print_note


@command("rd")
@argument(
    "table",
    type=PATH,
    help="A table with the columns path, reference, codec, and bitstream or bits; optionally content, rate, normals.",
)
@option("--metric", "-m", multiple=True, metavar="NAME,NAME", help="Metrics or model files.  [default: fusion]")
@option("--anchor", metavar="CODEC", help="The codec to compare the others with.  [default: the table's first]")
@option("--target", multiple=True, metavar="METRIC=VALUE", help="Find the cheapest rate with this score. Repeatable.")
@option("--interpolation", type=Choice(["pchip", "cubic"]), default="pchip", help="MPEG's workbooks use pchip.")
@peak_option
@threshold_option
@columns_option
@up_option
@option("--seed", type=IntRange(0), default=0, metavar="N", help="The seed of GraphSIM's keypoints.")
@option(
    "--format",
    "output_format",
    type=Choice(["table", "markdown", "csv", "latex", "json", "html"]),
    help="[default: from the extension of --output, or table]",
)
@option("--output", "-o", type=PATH, metavar="FILE", help="Write the result to this file.")
@force_option
@option("--report", type=PATH, metavar="OUT.html", help="Also write an HTML report with the curves.")
@option("--plots", type=DIRECTORY, metavar="DIRECTORY", help="Write each content's curves to this directory.")
@option("--plot-format", type=Choice(["png", "pdf", "svg"]), default="png", help="The file format of the plots.")
@option("--jobs", "-j", type=int, metavar="N", help="The number of cores to use.  [default: all]")
@option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@option("--resume/--no-resume", default=True, help="Cache results, and reuse those that are still valid.")
def compare_codecs(
    table: Path,
    metric: tuple[str, ...],
    target: tuple[str, ...],
    output_format: str | None,
    output: Path | None,
    force: bool,
    report: Path | None,
    plots: Path | None,
    plot_format: str,
    **options: Any,  # the other options are the parameters of `analyse_rate_distortion` with the same names
) -> None:
    """Compare codecs: rate-distortion curves, BD-rate, and the cheapest rate for a score.

    Exit status: 0 success, 1 the table is invalid or a row failed (the others are still scored), 2 invalid usage.
    """
    from pcqa.batch.outputs import select_format
    from pcqa.cli.output import write_output
    from pcqa.rate_distortion.analysis import analyse_rate_distortion
    from pcqa.rate_distortion.formats import render_analysis
    from pcqa.rate_distortion.sweep import read_sweep
    from pcqa.rate_distortion.tables import collect_warnings
    from pcqa.report.text_tables import FORMAT_BY_EXTENSION

    page_formats = {".html": "html", ".htm": "html"}
    output_format = output_format or select_format(output, FORMAT_BY_EXTENSION | page_formats, "table", force)
    select_format(report, page_formats, "html", force)
    metrics = [name for text in metric or ["fusion"] for name in split_metrics(text)]
    targets, sweep = _parse_targets(target), read_sweep(table)
    outputs = [path for path in (output, report) if path]
    if plots:
        from pcqa.rate_distortion.plots import derive_plot_paths, draw_plots

        outputs += derive_plot_paths(sweep, plots, plot_format).values()
    analysis = analyse_rate_distortion(sweep, metrics, targets=targets, force=force, outputs=outputs, **options)

    write_output([render_analysis(analysis, output_format)], output)
    if report:
        write_output([render_analysis(analysis, "html")], report)
    if plots:
        for path in draw_plots(analysis, plots, plot_format):
            print_note(f"wrote {path}")
    if output or output_format != "table":  # a table on standard output has them among its notes
        for warning in collect_warnings(analysis):
            print_note(warning)
    for entry in analysis.errors:
        print_note(entry.error)
    if analysis.errors:
        sys.exit(EXIT_INPUT_FAILED)


def _parse_targets(texts: tuple[str, ...]) -> dict[str, list[float]]:
    targets: dict[str, list[float]] = {}
    for text in split_names(",".join(texts)):
        try:
            name, number = text.rsplit("=", 1)
            targets.setdefault(name.strip(), []).append(float(number))
        except ValueError:
            raise UsageError(f"--target is {text!r}; expected METRIC=VALUE, such as fusion=70") from None
    return targets
