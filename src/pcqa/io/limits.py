"""Size limits on input files, and validation of the point counts that headers declare."""

from io import Reader

from pcqa.core.errors import PcqaError

MAX_POINTS = 500_000_000
MAX_DECOMPRESSED_BYTES = 128 << 30
MAX_LINE_BYTES = 1 << 20
"""The maximum length of a line of text, and of a PLY or PCD header."""
MAX_SKIPPED_LINES = 1_500_000
"""The maximum number of blank and comment lines, beyond three for each row. A full worksheet has fewer."""
MIN_TEXT_ROW_BYTES = len("0 0 0")
MAX_DEFLATE_RATIO = 1032
"""The maximum compression ratio of a gzip or zip member."""


def check_count(point_count: int) -> None:
    if point_count > MAX_POINTS:
        raise PcqaError(f"{point_count:,} points exceed the limit of {MAX_POINTS:,}")


def check_declared_count(point_count: int, required: float, available: float) -> None:
    """Reject a declared `point_count` whose `required` size exceeds the `available` size, in the same unit."""
    if point_count < 0:
        raise PcqaError(f"the header declares {point_count:,} points")
    if required > available:
        raise make_truncation_error(point_count)
    check_count(point_count)


def is_at_end(stream: Reader[bytes]) -> bool:
    """Consume the stream, and return whether only whitespace and zero padding remained."""
    while block := stream.read(MAX_LINE_BYTES):
        if block.translate(None, b"\0\t\n\r \x1a"):
            return False
    return True


def check_end(stream: Reader[bytes], point_count: int) -> None:
    """Reject data after the declared points: the header has a wrong count or wrong types."""
    if not is_at_end(stream):
        raise make_excess_error(point_count)


def make_excess_error(point_count: int) -> PcqaError:
    return PcqaError(
        f"the body is longer than the header declares for {point_count:,} points: "
        "correct the counts and types in the header, or export the file again"
    )


def make_truncation_error(point_count: int) -> PcqaError:
    return PcqaError(f"truncated file or invalid header: it declares {point_count:,} points and has fewer")
