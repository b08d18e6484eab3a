"""Notes and progress for the user, all on standard error."""

import sys
from collections.abc import Iterable, Iterator
from datetime import timedelta
from time import monotonic

LOG_INTERVAL_SECONDS = 30


def escape_control_characters(text: str) -> str:
    """Escape unprintable characters, so that a file name cannot control the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_note(message: str) -> None:
    print(f"pcqa: {escape_control_characters(message)}", file=sys.stderr, flush=True)


def track_progress[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield `items`, showing the count and the remaining time: a bar on a terminal, otherwise log lines."""
    return (_track_with_bar if sys.stderr and sys.stderr.isatty() else _track_with_log)(items, label, total)


def _track_with_log[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    logged_time, logged_count = monotonic(), 0
    for count, item in enumerate(items, 1):
        yield item
        elapsed = monotonic() - logged_time
        if elapsed >= LOG_INTERVAL_SECONDS and count < total:
            remaining = timedelta(seconds=round(elapsed / (count - logged_count) * (total - count)))
            print_note(f"{label}: {count:,} of {total:,}, {remaining} left")
            logged_time, logged_count = monotonic(), count


def _track_with_bar[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(
        *columns,
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        speed_estimate_period=300,
    ) as bar:
        yield from bar.track(items, total=total, description=label)
