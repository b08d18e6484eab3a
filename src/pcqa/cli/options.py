"""Option types and options that several commands share."""

import os
from pathlib import Path

import click

from pcqa.core.context import NAMED_PEAKS, parse_peak

PATH = click.Path(path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)

paths_argument = click.argument(
    "paths", nargs=-1, required=True, metavar="PATH...", help="Files, directories, patterns or URLs."
)
up_option = click.option("--up", type=click.Choice(["x", "y", "z"]), default="y", help="The vertical axis.")
peak_option = click.option(
    "--peak",
    metavar=f"N|{'|'.join(NAMED_PEAKS)}",
    callback=lambda _context, _parameter, text: None if text is None else parse_peak(text),
    help="The peak value of geometry PSNRs.  [default: from the reference]",
)
threshold_option = click.option(
    "--threshold", type=float, metavar="DISTANCE", help="The matching distance of f-score, in the reference's units."
)
columns_option = click.option(
    "--columns", metavar="NAME,NAME", help="The columns of text files and arrays, such as _,x,y,z,red,green,blue."
)
force_option = click.option(
    "--force", is_flag=True, default=None, help="Let an output replace a point cloud that is not an input."
)
format_option = click.option(
    "--format", "output_format", type=click.Choice(["table", "json"]), default="table", help="The output format."
)


def split_names(text: str) -> list[str]:
    """Split a comma-separated list, omitting empty items."""
    return [name.strip() for name in text.split(",") if name.strip()]


def split_metrics(text: str) -> list[str]:
    return [text] if os.path.isfile(text) else split_names(text)  # a model file's path may contain a comma
