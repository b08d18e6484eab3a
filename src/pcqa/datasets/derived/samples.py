"""The manifest of a derived set, and its samples, whose clouds are rebuilt from recipes."""

import hashlib
import json
import math
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.datasets.derived import labels, storage
from pcqa.datasets.sample import RatedSample
from pcqa.degrade.steps import apply_step
from pcqa.runtime.files import StrPath, write_atomically

MANIFEST_NAME = "dataset.json"
FORMAT_VERSION = 2
"""Format 2 adds model labels. A set without them is still written as format 1."""
PROCEDURAL_PREFIX = "invented+"
"""The stored name of every procedural content starts with this."""
_SLOW_STEPS = "trisoup", "vpcc", "tmc3"
_MIN_REFERENCE_DETAIL = 0.3
_locks: dict[Path, threading.Lock] = {}


class ModelLabel(NamedTuple):
    """What `fusion` gave for a recipe, besides its score."""

    losses: tuple[float, ...]
    """The log-loss of each cause."""
    families: tuple[str, ...]
    """Those of the bank's distortions in the recipe."""
    severity: float | None
    """From 0 to 1, for a single distortion from the bank on the whole cloud."""
    reference_detail: float | None
    """The log-loss that a strong blur causes on the reference; None without colour."""


@dataclass(frozen=True, kw_only=True)
class DerivedSample(RatedSample):
    """A sample whose cloud is rebuilt from its recipe on demand."""

    directory: Path
    source: str
    """The name of the reference. Related sources have the same `content`."""
    digest: str
    steps: tuple[str, ...]
    seed: int
    study: str | None = None
    condition: str | None = None
    spread: float | None = None
    """The standard deviation of this condition's ratings across contents."""
    is_floor: bool = False
    """Whether `compute_labels` gives only lower bounds, because the cloud has further distortion of unknown size."""
    aligned_fraction: float = 0
    """The fraction of the reference that is planar and perpendicular to an axis."""
    model_label: ModelLabel | None = None
    """Set if `mos` is model-labelled."""

    @property
    def is_procedural(self) -> bool:
        return self.source.startswith(PROCEDURAL_PREFIX)

    @property
    def is_soft(self) -> bool:
        """Whether the reference is itself blurry or flat, so that `fusion` understates a loss of colour detail."""
        detail = self.model_label.reference_detail if self.model_label else None
        return detail is not None and detail < _MIN_REFERENCE_DETAIL

    def load_cloud(self) -> PointCloud:
        return _build_cloud(self.directory, self.source, self.digest, self.steps, self.seed)

    def compute_digest(self) -> str:
        return _hash_recipe(self.digest, self.steps, self.seed)

    def compute_labels(self) -> labels.Labels:
        if self.model_label:
            return labels.Labels(self.model_label.losses)
        return labels.compute_labels(self.steps, self.mos, self.aligned_fraction)

    def store_slow_steps(self) -> None:
        """Run the recipe up to its last slow step, unless that step's output is stored."""
        prefixes = [self.steps[:end] for end, step in enumerate(self.steps, 1) if step.startswith(_SLOW_STEPS)]
        if prefixes and not _get_output_path(self.directory, self.digest, prefixes[-1], self.seed).exists():
            _build_cloud(self.directory, self.source, self.digest, prefixes[-1], self.seed)


def load_derived_set(directory: StrPath) -> list[DerivedSample]:
    """Return the samples of the set in `directory`. Raise `PcqaError` if its manifest is invalid or too new."""
    path = Path(directory, MANIFEST_NAME)
    try:
        manifest = json.loads(path.read_bytes())
        if (version := manifest["format"]) > FORMAT_VERSION:
            raise PcqaError(f"{path}: format is {version}, from a newer pcqa; expected at most {FORMAT_VERSION}")
        return parse_manifest_entries(path.parent, manifest["sources"])
    except (ValueError, KeyError, TypeError) as error:
        raise PcqaError(f"{path}: invalid manifest; expected one written by `pcqa dataset`") from error


def write_manifest(directory: Path, entries: list[dict[str, Any]], version: int = 1) -> None:
    with write_atomically(directory / MANIFEST_NAME) as temporary:
        temporary.write_text(json.dumps({"format": version, "sources": entries}))


def parse_manifest_entries(directory: Path, entries: list[dict[str, Any]]) -> list[DerivedSample]:
    """Return one sample for each recipe of each source entry."""
    return [
        DerivedSample(
            path=f"{entry['name']} {' '.join(recipe['steps'])}".strip(),
            mos=math.nan if recipe["mos"] is None else recipe["mos"],
            content=entry["content"],
            distortion=recipe["kind"],
            split=entry["split"],
            directory=directory,
            source=entry["name"],
            digest=entry["digest"],
            aligned_fraction=entry.get("aligned", 0),
            steps=tuple(recipe["steps"]),
            model_label=_parse_model_label(*recipe["model_label"]) if "model_label" in recipe else None,
            **{key: recipe[key] for key in ("seed", "study", "condition", "spread", "is_floor")},
        )
        for entry in entries
        for recipe in entry["recipes"]
    ]


def _parse_model_label(losses: list[float], families: list[str], *numbers: float | None) -> ModelLabel:
    return ModelLabel(tuple(losses), tuple(families), *numbers)


def _hash_recipe(digest: str, steps: tuple[str, ...], seed: int) -> str:
    return hashlib.sha1(json.dumps([digest, steps, seed]).encode()).hexdigest()


def _get_output_path(directory: Path, digest: str, steps: tuple[str, ...], seed: int) -> Path:
    return directory / "coded" / f"{_hash_recipe(digest, steps, seed)}.safetensors.zlib"


@lru_cache(maxsize=12)  # recipes are sorted, so consecutive ones have their first steps in common
def _build_cloud(directory: Path, source: str, digest: str, steps: tuple[str, ...], seed: int) -> PointCloud:
    if not steps:
        return storage.load_reference(storage.get_reference_path(directory, source))

    def apply_last_step() -> PointCloud:
        return apply_step(_build_cloud(directory, source, digest, steps[:-1], seed), steps[-1], seed)

    if not steps[-1].startswith(_SLOW_STEPS):
        return apply_last_step()
    path = _get_output_path(directory, digest, steps, seed)
    with _locks.setdefault(path, threading.Lock()):
        if not path.exists():
            storage.save_codec_output(path, apply_last_step())
    return storage.load_codec_output(path)
