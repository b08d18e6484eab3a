"""The registry of file formats. To add a format, write its module and add one entry to `FORMATS`."""

import os
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from pcqa.core.errors import PcqaError
from pcqa.runtime.files import StrPath


@dataclass(frozen=True)
class Format:
    """The file extensions of one format, and the capabilities of its module."""

    module: str
    """The module of `pcqa.io` that defines `read_cloud(source)`."""
    extensions: tuple[str, ...]
    writable_extensions: tuple[str, ...] = ()
    """If there are any, the module defines `write_cloud(stream, output)`."""
    is_streamed: bool = False
    """The module reads and writes sequentially, so a gzipped file needs no decompressed copy on disk."""
    supports_chunks: bool = False
    """The module defines `read_chunks(source)`, which never holds the whole cloud in memory."""
    accepts_columns: bool = False
    """A file need not name its columns, so `read_cloud` also takes the `columns` option."""
    is_extension_shared: bool = False
    """Other kinds of file have this extension, so the module defines `is_cloud_file(path)`."""
    has_external_files: bool = False
    """A file can refer to textures or buffers, so its own bytes do not determine the cloud."""

    def load_module(self) -> ModuleType:
        """Import the module and its library. Raise `PcqaError` if that library is not installed."""
        try:
            return import_module(f"pcqa.io.{self.module}")
        except ModuleNotFoundError as error:
            raise PcqaError(
                f"{', '.join(self.extensions)} files require the package {error.name}, which is not installed: "
                "pcqa omits it on platforms where it has no wheel. Build it with pip, or convert the file to PLY"
            ) from error


_TEXT_EXTENSIONS = ".pts", ".xyz", ".xyzrgb", ".xyzn", ".csv", ".tsv", ".txt", ".asc"
FORMATS = (
    Format("ply", (".ply",), writable_extensions=(".ply",), is_streamed=True),
    Format("pcd", (".pcd",), is_streamed=True),
    Format("las", (".las", ".laz"), writable_extensions=(".las", ".laz"), supports_chunks=True),
    Format("e57", (".e57",)),
    Format("draco", (".drc",)),
    Format("ptx", (".ptx",), is_streamed=True),
    Format(
        "text", _TEXT_EXTENSIONS, writable_extensions=(".xyz", ".csv", ".txt"), is_streamed=True, accepts_columns=True
    ),
    Format("npy", (".npy", ".npz"), accepts_columns=True),
    Format("raw_binary", (".bin",), accepts_columns=True, is_extension_shared=True),
    Format("splat", (".splat",), is_streamed=True),
    Format("spz", (".spz",)),
    Format("mesh_file", (".obj", ".gltf", ".glb"), has_external_files=True),
)
_FORMAT_BY_EXTENSION = {extension: entry for entry in FORMATS for extension in entry.extensions}
SUFFIXES = tuple(_FORMAT_BY_EXTENSION)
"""The readable file extensions. They are case-insensitive, and `.gz` may follow."""


def get_format(path: StrPath) -> Format | None:
    """Return the format that the file extension selects, or None if it is unknown."""
    return _FORMAT_BY_EXTENSION.get(split_extension(path)[0])


def split_extension(path: StrPath) -> tuple[str, bool]:
    """Return the lower-case file extension that selects the format, and whether `.gz` follows it."""
    name = os.fspath(path).lower()
    if name.startswith(("http://", "https://")):
        name = name.partition("#")[0].partition("?")[0]
    return os.path.splitext(name.removesuffix(".gz"))[1], name.endswith(".gz")
