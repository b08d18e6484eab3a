"""Opening an input as a byte stream: local or remote, uncompressed or gzipped."""

import gzip
import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import BinaryIO, cast

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.io import limits
from pcqa.io.formats import split_extension
from pcqa.runtime.files import StrPath, is_url

_BLOCK_BYTES = 1 << 19
"""Small enough for a block to stay in the CPU cache while its columns are copied."""


def is_http_url(path: StrPath) -> bool:
    return os.fspath(path).startswith(("http://", "https://"))


@contextmanager
def open_binary(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file or an fsspec URL for reading, without decompressing it."""
    if not is_url(path):
        with open(path, "rb") as stream:
            yield stream
        return
    if is_http_url(path):
        with _download_to_temporary_file(os.fspath(path)) as copy_path, open(copy_path, "rb") as stream:
            yield stream
        return
    with ExitStack() as stack:
        try:
            import fsspec

            stream = stack.enter_context(fsspec.open(os.fspath(path), "rb", expand=False))
        except OSError:
            raise
        except Exception as error:  # each file system defines its own exception types
            hint = "; URLs require the extra pcqa[cluster]" if getattr(error, "name", None) == "fsspec" else ""
            raise PcqaError(f"cannot open the URL: {error}{hint}") from error
        yield stream


@dataclass
class Source:
    """An open input, as a format's reader receives it."""

    original_path: str
    """The path or URL that the caller passed."""
    path: str
    extension: str
    stream: BinaryIO
    size: int
    """An upper bound on the length of `stream` in bytes: exact unless it is gzipped."""

    def require_signature(self, signature: bytes, format_name: str) -> None:
        """Check the file's first bytes, and position the stream after them."""
        self.stream.seek(0)
        if self.stream.read(len(signature)) != signature:
            raise PcqaError(f"not a valid {format_name} file: it does not start with {signature.decode()!r}")

    def check_capacity(self, point_count: int, bytes_per_point: int) -> None:
        """Reject a declared `point_count` that cannot fit in the remaining bytes."""
        limits.check_declared_count(point_count, point_count * bytes_per_point, self.size - self.stream.tell())

    def read_integers(self, offset: int, struct_format: str) -> tuple[int, ...]:
        self.stream.seek(offset)
        return struct.unpack(struct_format, self.stream.read(struct.calcsize(struct_format)))

    def read_header(self, end_pattern: bytes) -> bytes:
        """Return the bytes up to the end of the first match of `end_pattern`, and position the stream there."""
        for length in 4096, limits.MAX_LINE_BYTES:
            self.stream.seek(0)
            prefix = self.stream.read(length)
            if (match := re.search(end_pattern, prefix)) and match.end() < length:
                self.stream.seek(match.end())
                return prefix[: match.end()]
        raise PcqaError(f"unterminated header: the file is truncated or is not {self.extension[1:].upper()}")

    def iter_records(self, dtype: np.dtype, count: int) -> Iterator[np.ndarray]:
        """Yield `count` binary records in blocks."""
        block_rows = max(1, _BLOCK_BYTES // dtype.itemsize)
        for start in range(0, count, block_rows):
            expected_size = min(block_rows, count - start) * dtype.itemsize
            block = self.stream.read(expected_size)
            if len(block) < expected_size:
                raise limits.make_truncation_error(count)
            yield np.frombuffer(block, dtype)


@contextmanager
def open_source(path: StrPath, on_disk: bool) -> Iterator[Source]:
    """Open an input. With `on_disk`, `Source.path` is an uncompressed local file, temporary if necessary.

    I/O, decompression and memory errors in the block become a `PcqaError` that starts with `path`.
    """
    extension, is_gzipped = split_extension(path)
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(open_binary(path))
            source = Source(os.fspath(path), os.fspath(path), extension, stream, size=0)
            if is_http_url(path):
                source.path = stream.name
            elif is_url(path) or not stream.seekable():
                source = _copy_to_temporary_file(source, stack)
            source.size = os.fstat(source.stream.fileno()).st_size
            if source.size == 0:
                raise PcqaError("the file is empty")
            if is_gzipped:
                source.stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=source.stream)))
                source.size *= limits.MAX_DEFLATE_RATIO
                if on_disk:
                    source = _copy_to_temporary_file(source, stack)
            with np.errstate(all="ignore"):  # corrupt values become NaN or infinite, and count as dropped
                yield source
            if is_gzipped and not on_disk:
                for _ in _iter_blocks(source.stream):  # gzip verifies its checksum only at the end of the stream
                    pass
    except PcqaError as error:
        raise PcqaError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PcqaError(f"{path}: the compressed data is truncated or corrupt: {error}") from error
    except FileNotFoundError as error:
        raise PcqaError(f"{path}: no such file") from error
    except OSError as error:
        raise PcqaError(f"{path}: cannot read: {error.strerror or error}") from error
    except MemoryError as error:
        raise PcqaError(f"{path}: not enough memory to read the file") from error


@contextmanager
def wrap_decoder_errors(format_name: str) -> Iterator[None]:
    """Convert any exception from a format's library to a `PcqaError` that reports an invalid file."""
    try:
        yield
    except PcqaError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    except BaseException as error:  # a panic in a Rust library is not an `Exception`
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise PcqaError(f"the file is corrupt, truncated or not {format_name}: {cause}") from error


@contextmanager
def _download_to_temporary_file(url: str) -> Iterator[str]:
    from tempfile import TemporaryDirectory

    from pcqa.io.http import download_file

    with TemporaryDirectory(prefix="pcqa-") as directory:
        download_file(url, path := os.path.join(directory, "download"))
        yield path


def _copy_to_temporary_file(source: Source, stack: ExitStack) -> Source:
    from tempfile import TemporaryDirectory

    path = os.path.join(stack.enter_context(TemporaryDirectory(prefix="pcqa-")), f"copy{source.extension}")
    with open(path, "wb") as copy:
        copy.writelines(_iter_blocks(source.stream))
    return replace(source, path=path, stream=stack.enter_context(open_binary(path)), size=os.path.getsize(path))


def _iter_blocks(stream: BinaryIO) -> Iterator[bytes]:
    byte_count = 0
    while block := stream.read(_BLOCK_BYTES):
        byte_count += len(block)
        if byte_count > limits.MAX_DECOMPRESSED_BYTES:
            raise PcqaError(f"the decompressed size exceeds the limit of {limits.MAX_DECOMPRESSED_BYTES >> 30} GB")
        yield block
