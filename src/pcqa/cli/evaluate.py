"""`pcqa evaluate`."""

from pathlib import Path
from typing import Any

from click import Choice, IntRange, argument, command, option

from pcqa.cli.options import PATH, columns_option, force_option, peak_option, split_names, threshold_option, up_option
from pcqa.cli.train import device_option
from pcqa.core.context import Options, UpAxis
from pcqa.core.errors import UsageError
from pcqa.runtime.progress import print_note


@command("evaluate")
@argument(
    "table",
    type=PATH,
    help="A table with the columns score and mos. With -m, --train or --paper-table: a table with path and mos, a "
    "database's directory, or a derived set.",
)
@option("--metrics", "-m", multiple=True, metavar="NAME,NAME", help="Metrics and trained models to evaluate.")
@option("--train", multiple=True, metavar="NAME[:KEY=VALUE,...]", help="A model to train in each fold. Repeatable.")
@option(
    "--paper-table", metavar="PAPER:N", help="Run the methods of a paper's table: gc-pcqa:1 to 7, two-stream:1 or 2."
)
@option("--preset", help="The training preset, such as paper.")
@option("--epochs", type=IntRange(1), help="The maximum number of epochs.")
@option("--set", "settings", multiple=True, metavar="[NAME:]KEY=VALUE", help="A setting of the networks. Repeatable.")
@option("--images", metavar="DATABASE", help="The rated images that it-pcqa learns from.")
@device_option
@option("--test", metavar="OTHER", help="Train on all of TABLE and test on OTHER.")
@option("--folds", type=IntRange(2), help="The number of folds, split by content.")
@option("--split", type=Choice(["test", "validation", "all"]), help="The part of a fixed split.  [default: test]")
@option("--by", default="", metavar="fold,content,distortion", help="Also show SRCC within each of these subsets.")
@option("--group-by", metavar="COLUMN", help="Evaluate each value of this column separately.")
@option("--where", multiple=True, metavar="COLUMN[!]=VALUE", help="Keep only the matching rows. Repeatable.")
@option("--score-column", "score_columns", multiple=True, help="The column to use as score. Repeatable.")
@option("--mos-column", help="The column to use as mos.")
@option("--content-column", help="The column to use as content.")
@option("--distortion-column", help="The column to use as distortion.")
@option("--lower-is-better", multiple=True, metavar="COLUMN", help="A score that falls as quality rises. Repeatable.")
@option("--baseline/--no-baseline", default=True, help="With -m or --train, add the point count as a method.")
@option("--allow-missing", is_flag=True, help="Skip missing clouds, and name them in a note.")
@peak_option
@threshold_option
@columns_option
@up_option
@option("--resamples", type=IntRange(0), default=1000, help="Bootstrap resamples; 0 omits intervals and tests.")
@option("--seed", type=IntRange(0), default=0, help="The seed of the folds, the training and the bootstrap.")
@option(
    "--format",
    "output_format",
    type=Choice(["table", "markdown", "csv", "latex", "json"]),
    help="[default: from the extension of --output, or table]",
)
@option("--output", "-o", type=PATH, help="Write the report to this file.")
@option("--predictions", type=PATH, help="Write each cloud's scores to this CSV file.")
@force_option
@option("--plots", type=PATH, metavar="DIRECTORY", help="Write plots to this directory.")
@option("--plot-format", type=Choice(["png", "pdf", "svg"]), default="png", help="The file format of the plots.")
def evaluate_methods(
    table: Path,
    metrics: tuple[str, ...],
    device: str | None,
    by: str,
    mos_column: str | None,
    content_column: str | None,
    distortion_column: str | None,
    peak: float | None,
    threshold: float | None,
    columns: str | None,
    up: UpAxis,
    output_format: str | None,
    output: Path | None,
    predictions: Path | None,
    force: bool,
    plots: Path | None,
    plot_format: str,
    **plan_fields: Any,  # the other options are the fields of `Plan` with the same names
) -> None:
    """Compare scores, metrics or models with subjective ratings."""
    import logging

    from pcqa.batch.outputs import contains_cloud, select_format
    from pcqa.cli.output import write_output
    from pcqa.evaluation import formats, records, tables
    from pcqa.evaluation.plan import Plan
    from pcqa.evaluation.run import evaluate
    from pcqa.evaluation.study import SUBSETS
    from pcqa.report.records import format_csv_row
    from pcqa.report.text_tables import FORMAT_BY_EXTENSION

    subsets = split_names(by)
    if unknown := set(subsets) - set(SUBSETS):
        raise UsageError(f"--by takes {', '.join(SUBSETS)}; got {min(unknown)!r}")
    if output and predictions and output.resolve() == predictions.resolve():
        raise UsageError(f"--output and --predictions are both {output}; expected different files")
    # `evaluate` rejects an existing cloud, and can tell whether it is an input.
    allows_cloud = force or any(map(contains_cloud, filter(None, (output, predictions))))
    output_format = output_format or select_format(output, FORMAT_BY_EXTENSION, "table", allows_cloud)
    select_format(predictions, {".csv": "csv"}, "csv", allows_cloud)
    aliases = {"mos": mos_column, "content": content_column, "distortion": distortion_column}
    plan = Plan(
        metrics=split_names(",".join(metrics)),
        device=device or "auto",
        timed=plots is not None,
        options=Options(peak=peak, up=up, threshold=threshold, columns=columns),
        columns={name: column for name, column in aliases.items() if column},
        **plan_fields,
    )
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pcqa.training").setLevel(logging.INFO)
    evaluations = evaluate(table, plan, outputs=(output, predictions), force=force)

    if output_format == "csv":
        write_output(map(format_csv_row, records.iter_statistic_rows(evaluations)), output)
    else:
        write_output([formats.render_report(evaluations, output_format, subsets, grouped=bool(plan.group_by))], output)
    for evaluation in evaluations:
        study = evaluation.study
        notes = [f"--by {name}: the table has no column {name}" for name in subsets if name not in study.subsets]
        if output_format == "csv":  # the other formats include the notes
            notes += tables.collect_notes(evaluation)
        for note in notes:
            print_note(f"{study.name}: {note}")
    if predictions:
        write_output(map(format_csv_row, records.iter_prediction_rows(evaluations)), predictions)
    if plots:
        from pcqa.evaluation.plots import draw_plots

        for path in draw_plots(evaluations, plots, plot_format):
            print_note(f"wrote {path}")
