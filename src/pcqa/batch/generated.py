"""Writing a generated cloud, which may replace an earlier generated cloud but no other."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pcqa import io
from pcqa.batch.outputs import contains_cloud, reject_cloud_overwrite
from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io.digest import compute_file_digest
from pcqa.runtime.files import get_cache_path, write_atomically


def write_generated_cloud(path: Path, cloud: PointCloud, force: bool = False) -> None:
    """Write `cloud`, and record the file's digest in the cache directory, since not every format has comments.

    Raises:
        UsageError: `path` is a cloud that has no such record and differs from `cloud`, and `force` is not set.
    """
    if not force and contains_cloud(path) and not _get_record_path(path).exists() and not _is_identical(path, cloud):
        reject_cloud_overwrite([path])
    io.write(path, cloud)
    if path.is_file():
        with suppress(PcqaError, OSError), write_atomically(_get_record_path(path)) as record:
            record.touch()


def _get_record_path(path: Path) -> Path:
    return get_cache_path("generated", compute_file_digest(str(path)), "")


def _is_identical(path: Path, cloud: PointCloud) -> bool:
    with TemporaryDirectory(prefix="pcqa-") as directory:
        io.write(copy := Path(directory, path.name), cloud)
        return compute_file_digest(str(copy)) == compute_file_digest(str(path))
