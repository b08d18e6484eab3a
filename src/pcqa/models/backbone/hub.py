"""Finding a backbone's weights: in the user's directory, in the cache, or on the Hugging Face hub."""

import hashlib
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from pcqa.core.errors import PcqaError
from pcqa.runtime.files import get_cache_directory, write_atomically
from pcqa.runtime.telemetry import suspend_hub_telemetry

_DIRECTORY_VARIABLE = "PCQA_BACKBONES"
_FILE_NAME = "model.safetensors"


@dataclass(frozen=True)
class WeightsSource:
    """One set of timm weights. A trained model records the hash, and accepts no other."""

    name: str
    revision: str = "main"
    sha256: str | None = None

    def __post_init__(self) -> None:
        is_identifier = all(re.fullmatch(r"\w[\w.-]*", text) for text in (self.name, self.revision))
        if not is_identifier or not re.fullmatch(r"([0-9a-f]{64})?", self.sha256 or ""):
            raise PcqaError(f"{self.name} at {self.revision} does not name a timm backbone")


PINNED_SOURCES = {
    "efficientnet_b0.ra_in1k": WeightsSource(
        "efficientnet_b0.ra_in1k",
        "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
    )
}


def fetch_weights(source: WeightsSource) -> tuple[WeightsSource, Path, dict[str, np.ndarray]]:
    """Return the source with its hash filled in, its file and its tensors."""
    path = _find_local_file(source) or _download_file(source)
    data = path.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    if source.sha256 not in (None, digest):
        raise PcqaError(
            f"{path} is not the {source.name} that the model was trained with: its SHA-256 is {digest}; "
            f"expected {source.sha256}. Delete or replace it"
        )
    try:
        tensors = safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise PcqaError(f"{path}: not a safetensors file: {error}") from error
    revision = path.parent.name if path.parent.parent.name == "snapshots" else source.revision
    return WeightsSource(source.name, revision, digest), path, tensors


def _find_local_file(source: WeightsSource) -> Path | None:
    candidates = [_get_cache_path(source)] if source.sha256 else []
    if directory := os.environ.get(_DIRECTORY_VARIABLE):
        candidates[:0] = Path(directory, source.name, _FILE_NAME), Path(directory, f"{source.name}.safetensors")
    return next(filter(Path.is_file, candidates), None)


def _get_cache_path(source: WeightsSource) -> Path:
    """A copy outside the hub's own cache lets later runs skip the hub client's slow import."""
    return get_cache_directory() / "backbones" / f"{source.sha256}.safetensors"


def _download_file(source: WeightsSource) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        with suspend_hub_telemetry():
            path = Path(hf_hub_download(f"timm/{source.name}", _FILE_NAME, revision=source.revision))
    except Exception as error:  # the client propagates the errors of its HTTP library
        raise PcqaError(
            f"the backbone {source.name} is not on this machine and cannot be downloaded ({type(error).__name__}). "
            f"Fetch {_FILE_NAME} of timm/{source.name} (revision {source.revision}) from the Hugging Face hub, "
            f"save it as DIRECTORY/{source.name}/{_FILE_NAME} and set {_DIRECTORY_VARIABLE}=DIRECTORY"
        ) from error
    if source.sha256:
        try:
            with write_atomically(_get_cache_path(source)) as temporary:
                path.copy(temporary)
        except PcqaError as error:
            logging.getLogger(__name__).info("the backbone is cached by the hub client only: %s", error)
    return path
