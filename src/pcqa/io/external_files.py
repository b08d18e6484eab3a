"""The material, texture and buffer files that a mesh refers to. They must lie within the mesh's directory tree."""

import os
import posixpath
import re
from pathlib import Path
from urllib.parse import quote

from pcqa.core.errors import PcqaError
from pcqa.io.source import is_http_url, open_binary
from pcqa.runtime.files import is_url


class MissingFileError(PcqaError):
    """A file that a mesh refers to is absent from the mesh's directory tree."""


def list_candidate_paths(mesh_path: str, name: str) -> list[str]:
    """Return the paths at which the file `name` is sought, in order.

    Exporters often store a path from the author's machine, so the last candidate is the base name alone.
    """
    name = posixpath.normpath(name.strip().replace("\\", "/"))
    relative_paths = dict.fromkeys([name.lstrip("/"), posixpath.basename(name)])
    # ":" could select a drive, a protocol or a chained file system.
    safe_paths = [path for path in relative_paths if path and not re.search(r"^\.\.(/|$)|^\w+:|::|\0", path)]
    if is_http_url(mesh_path):
        base_url = posixpath.dirname(re.split("[?#]", mesh_path)[0])
        return [f"{base_url}/{quote(os.fsencode(path))}" for path in safe_paths]
    if is_url(mesh_path):
        first, chain, outer = mesh_path.partition("::")
        return [f"{first.rpartition('/')[0]}/{path}{chain}{outer}" for path in safe_paths]
    directory = Path(os.path.realpath(os.path.dirname(mesh_path)))
    real_paths = (Path(os.path.realpath(directory / path)) for path in safe_paths)
    return [str(path) for path in real_paths if path.is_relative_to(directory) and os.path.isfile(path)]


def read_external_file(mesh_path: str, name: str, role: str) -> bytes:
    """Return the content of the file `name`. Its `role`, such as "texture", appears in errors."""
    for path in list_candidate_paths(mesh_path, name):
        try:
            with open_binary(path) as stream:
                return stream.read()
        except FileNotFoundError:
            continue
        except (OSError, PcqaError) as error:
            cause = getattr(error, "strerror", None) or str(error).removeprefix(f"{path}: ")
            raise PcqaError(f"cannot read the {role} {name!r}: {cause}") from error
    raise MissingFileError(f"the {role} {name!r} is missing: copy it into the directory of the mesh")
