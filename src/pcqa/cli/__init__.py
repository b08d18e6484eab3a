"""The `pcqa` command: parse the arguments, call the library and print the result.

Each command is one module here. It imports the library inside its function, so that `--help` loads no NumPy.
"""

import gc
import io
import os
import signal
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import click

from pcqa import __version__
from pcqa.core.errors import PcqaError, UsageError
from pcqa.runtime.progress import print_note

# Each command's function, in the order of `--help`. Its module has the command's name.
COMMANDS = {
    "demo": "run_demo",
    "score": "score_clouds",
    "inspect": "inspect_scans",
    "rd": "compare_codecs",
    "info": "describe_files",
    "metrics": "list_metrics",
    "render": "render_cloud",
    "degrade": "degrade_cloud",
    "dataset": "create_dataset",
    "train": "train_model",
    "evaluate": "evaluate_methods",
    "pc-error": "run_pc_error",
    "features": "extract_features",
}


class _CommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # Click would sort them

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would exit with 1, which means that an input failed
            sys.exit(128 + signal.SIGINT)


def create_parser(command_names: Iterable[str] = COMMANDS) -> click.Group:
    """Import these commands and return their group."""
    group = _CommandGroup(
        help="Score the visual quality of 3D point clouds, with or without a reference.",
        context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 120},
    )
    for name in command_names:
        group.add_command(getattr(import_module(f"pcqa.cli.{name.replace('-', '_')}"), COMMANDS[name]))
    return click.version_option(__version__, message="pcqa %(version)s")(group)


def main() -> None:
    # pcqa runs its own threads; those of BLAS would only busy-wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Raise SystemExit, so that workers stop and partial files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file name need not be valid Unicode
    try:
        try:
            create_parser(COMMANDS.keys() & sys.argv[1:2] or COMMANDS).main(prog_name="pcqa")
        finally:
            if "triton" not in sys.modules:  # PyTorch's compiler would report its frozen objects as leaks
                gc.freeze()  # a final collection of Numba's objects would only delay the exit
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (PcqaError, OSError, MemoryError) as error:
        # Python flushes standard output again on exit, and would report a closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if not isinstance(error, BrokenPipeError):
            print_note(str(error) or "out of memory")
        sys.exit(2 if isinstance(error, UsageError) else 1)
