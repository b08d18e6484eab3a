"""`pcqa metrics`."""

from click import command

from pcqa.cli.options import format_option


@command("metrics")
@format_option
def list_metrics(output_format: str) -> None:
    """List the metrics and installed plug-ins, with their scales and sources."""
    import json

    from pcqa.cli.output import write_output
    from pcqa.core.errors import UsageError
    from pcqa.report.formatting import describe_scale
    from pcqa.report.table import align_columns
    from pcqa.runtime.progress import print_note
    from pcqa.scoring.plugins import list_entry_point_names, load_entry_point
    from pcqa.scoring.registry import METRICS

    for name in list_entry_point_names():
        try:
            load_entry_point(name)
        except UsageError as error:
            print_note(f"warning: {error}")
    if output_format == "json":
        keys = "name", "kind", "higher_is_better", "range", "source"
        print(json.dumps([{key: getattr(metric, key) for key in keys} for metric in METRICS.values()], indent=2))
        return
    rows = [
        (
            metric.name,
            metric.kind,
            describe_scale(metric),
            "higher" if metric.higher_is_better else "lower",
            metric.source,
        )
        for metric in METRICS.values()
    ]
    write_output(align_columns(("name", "kind", "scale", "better", "source"), rows))
