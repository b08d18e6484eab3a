"""The disk cache of preprocessed inputs, so that each cloud is read and preprocessed only once."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from pcqa import __version__, io
from pcqa.core.context import CloudContext, MetricContext, Options, UpAxis
from pcqa.core.errors import PcqaError
from pcqa.datasets.sample import RatedSample
from pcqa.io.digest import compute_file_digest
from pcqa.models.model import compute_traits
from pcqa.models.registry import get_architecture
from pcqa.models.spec import ModelInputs, get_model_spec
from pcqa.runtime.files import get_cache_path, write_atomically
from pcqa.runtime.resources import get_memory_limit
from pcqa.runtime.threads import map_with_progress

_MAX_CONCURRENT_CLOUDS = 8  # bounds memory; each cloud also spreads its own work over threads


@dataclass(frozen=True)
class Preprocessing:
    """One architecture's preprocessor with its config."""

    architecture: str
    config: Any
    input_version: int

    @property
    def requires_reference(self) -> bool:
        return get_architecture(self.architecture).kind != "no-reference"

    def get_path(self, digests: Sequence[str], up: UpAxis) -> Path:
        values = [getattr(self.config, name) for name in get_model_spec(self.architecture).input_fields]
        key = __version__, self.input_version, up, values, digests
        return get_cache_path(f"inputs/{self.architecture}", key, ".safetensors")


class CachedInputs(Sequence[ModelInputs]):
    """The inputs of a list of clouds, each read from disk on access."""

    def __init__(self, paths: Sequence[Path]):
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        return safetensors.numpy.load_file(self.paths[index])

    def __iter__(self) -> Iterator[ModelInputs]:
        return map(safetensors.numpy.load_file, self.paths)

    def load_into_memory(self) -> Sequence[ModelInputs]:
        """Return the inputs as a list if they take under a fifth of the memory, and otherwise `self`."""
        return list(self) if sum(path.stat().st_size for path in self.paths) < get_memory_limit() / 5 else self

    def compute_trait_ranges(self) -> dict[str, tuple[float, float]]:
        traits = [_read_traits(path) or {} for path in self.paths]
        return {name: (min(t[name] for t in traits), max(t[name] for t in traits)) for name in traits[0]}


def load_inputs(samples: Sequence[RatedSample], preprocessing: Preprocessing, up: UpAxis = "y") -> CachedInputs:
    """Return the inputs of `samples`, computing those that the cache lacks."""
    return CachedInputs([path for [path] in fill_cache([(sample, [preprocessing]) for sample in samples], up)])


def fill_cache(requests: Sequence[tuple[RatedSample, Sequence[Preprocessing]]], up: UpAxis = "y") -> list[list[Path]]:
    """Return the cache file of each preprocessing of each sample, loading each cloud at most once.

    Raises:
        PcqaError: Some clouds cannot be used. The others are still cached, and the message names every failure.
    """
    failures: list[str] = []
    load_reference = lru_cache(2)(lambda path, columns: CloudContext(io.as_cloud(path, columns), path))

    def fill_sample(request: tuple[RatedSample, Sequence[Preprocessing]]) -> list[Path]:
        sample, requested = request
        try:
            uses_reference = any(each.requires_reference for each in requested)
            digests = compute_digests(sample, uses_reference)
            paths = {each: each.get_path(digests[: 1 + each.requires_reference], up) for each in requested}
            missing = [each for each, path in paths.items() if _read_traits(path) is None]
            if missing:
                reference = load_reference(sample.reference, sample.columns) if uses_reference else None
                context = MetricContext(CloudContext(sample.load_cloud(), sample.path), reference, Options(up=up))
                traits = {
                    each: {} if each.requires_reference else compute_traits(context.distorted) for each in missing
                }
        except (PcqaError, OSError) as error:
            failures.append(str(error) if sample.path in str(error) else f"{sample.path}: {error}")
            return []
        for each in missing:
            inputs = get_model_spec(each.architecture).preprocessors[each.input_version](context, each.config, None)
            with write_atomically(paths[each]) as temporary:
                arrays = {key: np.asarray(array, order="C") for key, array in inputs.items()}
                temporary.write_bytes(safetensors.numpy.save(arrays, {"traits": json.dumps(traits[each])}))
        return list(paths.values())

    paths = map_with_progress(fill_sample, requests, "Preprocessing clouds", _MAX_CONCURRENT_CLOUDS)
    if failures:
        raise PcqaError("\n  ".join([f"{len(failures)} of the clouds cannot be used:", *sorted(failures)]))
    return paths


def compute_digests(sample: RatedSample, uses_reference: bool) -> list[str]:
    """Return the digest of the sample's cloud and, if the model reads it, that of its reference."""
    if not uses_reference:
        return [sample.compute_digest()]
    if not sample.reference:
        raise PcqaError(f"{sample.path}: it has no reference, which the model requires")
    return [sample.compute_digest(), str(compute_file_digest(sample.reference))]


def _read_traits(path: Path) -> dict[str, float] | None:
    """Return None if the file is missing or truncated."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return json.loads(file.metadata()["traits"])
    except OSError, safetensors.SafetensorError:
        return None
