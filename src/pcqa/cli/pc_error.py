"""`pcqa pc-error`. The options are parsed here, since pc_error's syntax differs from Click's."""

import math
import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from pcqa.core.errors import PcqaError, UsageError
from pcqa.runtime.progress import print_note

EXIT_UNREADABLE = 255

_USAGE = """\
Usage: pcqa pc-error --fileA=REFERENCE --fileB=DISTORTED [options]

A replacement for MPEG's pc_error 0.14.2, with its options, defaults and output.

  -a, --fileA=FILE        the reference
  -b, --fileB=FILE        the distorted cloud
  -n, --inputNorm=FILE    the reference's normals, if fileA has none
  -s, --singlePass=0      measure only from the reference to the distorted cloud
  -d, --hausdorff=0       add the Hausdorff lines
  -c, --color=0           add the colour lines
  -l, --lidar=0           add the reflectance lines
  -r, --resolution=0      the peak; 0 takes the reference's largest nearest-neighbour distance
      --dropdups=2        duplicate points: 0 keep, 1 keep the first, 2 average
      --neighborsProc=1   colour of equidistant points: 0 any, 1 mean, 2 weighted mean, 3 closest, 4 farthest
      --averageNormals=1  average the normals of equidistant points
      --mseSpace=1        0 RGB, 1 BT.709, 8 YCoCg-R
      --nbThreads=1       threads, unless PCQA_THREADS is set"""

_FILE_OPTIONS = "fileA", "fileB", "inputNorm"
_SWITCHES = "singlePass", "hausdorff", "color", "lidar"
_LONG_NAMES = dict(zip("abnsdclr", (*_FILE_OPTIONS, *_SWITCHES, "resolution"), strict=True))
_CHOICES = {
    **dict.fromkeys((*_SWITCHES, "averageNormals"), range(2)),
    "dropdups": range(3),
    "neighborsProc": range(5),
    "mseSpace": (0, 1, 8),
}


@click.command("pc-error", add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run_pc_error(arguments: Sequence[str]) -> None:
    """Compare two clouds as MPEG's pc_error does, with its options."""
    if not arguments or {"-h", "--help", "--help=1"} & set(arguments):
        print(_USAGE)
        return
    options = _parse_options(arguments)
    from pcqa.metrics.mpeg.pc_error import Request, generate_report

    request = Request(**options)
    os.environ.setdefault("PCQA_THREADS", str(request.nbThreads))
    try:
        for line in generate_report(request):
            print(line)
    except PcqaError as error:
        print_note(str(error))
        sys.exit(EXIT_UNREADABLE)


def _parse_options(arguments: Sequence[str]) -> dict[str, Any]:
    options, remaining = {}, iter(arguments)
    for argument in remaining:
        if argument.startswith("--"):
            name, separator, text = argument[2:].partition("=")
            text = text if separator else "1"
        elif argument.startswith("-"):
            name, text = argument[1:], next(remaining, "")
        else:
            raise UsageError(f"argument is {argument!r}; expected --name=value or -x value")
        name = _LONG_NAMES.get(name, name)
        if name != "help":
            options[name] = _parse_value(name, text)
    if not (options.get("fileA") and options.get("fileB")):
        raise UsageError("pc-error requires --fileA and --fileB; --help lists its options")
    return options


def _parse_value(name: str, text: str) -> Any:
    if name in _FILE_OPTIONS:
        return text
    if name not in (*_CHOICES, "resolution", "nbThreads"):
        raise UsageError(f"pc-error has no option {name}; --help lists them")
    try:
        number = float(text) if name == "resolution" else int(text)
    except ValueError:
        number = math.nan
    if name in _CHOICES and number not in _CHOICES[name]:
        raise UsageError(f"--{name} is {text!r}; expected one of {', '.join(map(str, _CHOICES[name]))}")
    if not 0 <= number < 1e38:
        raise UsageError(f"--{name} is {text!r}; expected a non-negative number below 1e38")
    return number
