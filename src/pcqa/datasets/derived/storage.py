"""The cloud files of a derived set: references, and the outputs of the slow codecs."""

import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy

from pcqa.core.cloud import PointCloud
from pcqa.runtime.files import write_atomically


def get_reference_path(directory: Path, source: str) -> Path:
    return directory / "references" / f"{source}.safetensors"


def save_reference(path: Path, cloud: PointCloud, metadata: dict[str, str]) -> None:
    with write_atomically(path) as temporary:
        safetensors.numpy.save_file(_pack_arrays(cloud), temporary, metadata)


def load_reference(path: Path) -> PointCloud:
    arrays = safetensors.numpy.load_file(path)
    return PointCloud(arrays["xyz"], arrays.get("rgb"))


def read_metadata(path: Path) -> dict[str, str]:
    """Return a reference's metadata, which is empty if the file does not exist."""
    if not path.exists():
        return {}
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata()


def save_codec_output(path: Path, cloud: PointCloud) -> None:
    """Save in column-major order, in which a decoded cloud deflates to about a third of its size."""
    columns = {name: array.T.copy() for name, array in _pack_arrays(cloud).items()}
    with write_atomically(path) as temporary:
        temporary.write_bytes(zlib.compress(safetensors.numpy.save(columns), 1))


def load_codec_output(path: Path) -> PointCloud:
    columns = safetensors.numpy.load(zlib.decompress(path.read_bytes()))
    return PointCloud(columns["xyz"].T.copy(), columns["rgb"].T.copy() if "rgb" in columns else None)


def _pack_arrays(cloud: PointCloud) -> dict[str, np.ndarray]:
    integers = cloud.xyz.astype(np.int16)
    arrays = {"xyz": integers if np.array_equal(integers, cloud.xyz) else cloud.xyz.astype(np.float32)}
    return arrays | ({} if cloud.rgb is None else {"rgb": cloud.rgb})
