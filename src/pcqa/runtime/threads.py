"""Running work on threads. Chunks never depend on the thread count, so neither do results."""

from collections.abc import Callable, Sequence

from pcqa.runtime.progress import track_progress
from pcqa.runtime.resources import get_thread_count

SLICE_LENGTH = 8192


def map_chunks[T](function: Callable[[int, int], T], count: int, chunk_size: int = 32768) -> list[T]:
    """Return `function(start, stop)` for consecutive chunks of `range(count)`, using all threads."""
    spans = [(start, min(start + chunk_size, count)) for start in range(0, count, chunk_size)]
    thread_count = min(get_thread_count(), len(spans))
    if thread_count <= 1:
        return [function(*span) for span in spans]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(lambda span: function(*span), spans))


def map_row_slices[T](function: Callable[[slice], T], count: int) -> list[T]:
    """Return `function(rows)` for consecutive slices of `range(count)`, using all threads."""
    return map_chunks(lambda start, stop: function(slice(start, stop)), count, SLICE_LENGTH)


def map_with_progress[S, T](function: Callable[[S], T], items: Sequence[S], label: str, max_threads: int) -> list[T]:
    """Return `function(item)` for each item, in order. An exception cancels the calls not yet started."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(min(get_thread_count(), max_threads))
    try:
        return list(track_progress(pool.map(function, items), label, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
