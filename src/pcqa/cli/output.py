"""Writing text to standard output or to a file."""

import shutil
import sys
from collections.abc import Iterable

from pcqa.runtime.files import StrPath, write_atomically


def get_terminal_width() -> int | None:
    """Return the width of standard output, or None for a pipe or file. `COLUMNS` overrides it."""
    return shutil.get_terminal_size((0, 0)).columns or None


def write_output(chunks: Iterable[str], path: StrPath | None = None) -> None:
    """Write the file `path` atomically, or without one stream `chunks` to standard output."""
    if path is not None:
        text = "".join(chunks)
        with write_atomically(path) as temporary:
            temporary.write_text(text, "utf-8", "backslashreplace", newline="")
    else:
        # Output to a terminal is buffered, since the progress bar is drawn there.
        for chunk in ["".join(chunks)] if sys.stdout.isatty() else chunks:
            print(chunk, end="", flush=True)
