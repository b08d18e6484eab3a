"""The references of a set: finding or generating them, storing them, and splitting them by content."""

import hashlib
import json
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from pcqa import io
from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError, UsageError
from pcqa.datasets.derived import procedural, references, samples, storage
from pcqa.degrade.tmc3 import MAX_POINTS
from pcqa.io import mesh
from pcqa.io.surface import Surface

logger = logging.getLogger(__name__)

_HELD_OUT_FRACTIONS = {"test": 0.14, "validation": 0.12}
_MAX_LOADED_MESHES = 64
_MESH_LOCK = threading.Lock()
_GENERATORS = {  # each with its fraction of the requested count
    "": (procedural.generate_content, 1),
    "low-poly+": (procedural.generate_low_poly, 0.2),
    "box+": (procedural.generate_box, 0.1),
}


@dataclass(frozen=True)
class Source:
    """A stored reference. The field names are keys of the manifest."""

    name: str
    content: str
    digest: str
    seed: int
    points: int
    is_solid: bool
    aligned: float = 0


@dataclass(frozen=True)
class ProceduralContent:
    kind: str
    index: int
    digest: str
    mesh_paths: tuple[Path, ...]

    def prepare_source(self, directory: Path) -> Source | None:
        def generate_cloud(seed: int) -> PointCloud:
            with _MESH_LOCK:
                meshes = _load_meshes(self.mesh_paths)
            return _GENERATORS[self.kind][0](meshes, np.random.default_rng([seed, 1]))

        name = f"{samples.PROCEDURAL_PREFIX}{self.kind}{self.index}"
        return _prepare_source(directory, name, name, self.digest, generate_cloud, is_mesh=True)


def list_content_files(corpus: Path) -> list[Path]:
    """Return the meshes and clouds in `corpus`. Raise `UsageError` if a set cannot be built from them."""
    if find_spec("av") is None:
        raise UsageError("the vpcc recipes of a derived set require PyAV: install pcqa with its extra `codecs`")
    paths = sorted(path for path in corpus.rglob("*") if _is_content_file(path))
    if len({path.stem for path in paths}) < len(paths):
        raise UsageError(f"{corpus}: two files have the same name; expected a unique name for each content")
    return paths


def list_procedural_contents(
    paths: Sequence[Path], training: Sequence[Source], count: int, seed: int
) -> list[ProceduralContent]:
    """Plan contents that use the meshes of the `training` sources alone, so that no held-out data leaks in."""
    digests_by_name = {source.name: source.digest for source in training}
    meshes = {digests_by_name[p.stem]: p for p in paths if p.stem in digests_by_name and references.is_mesh(p)}
    digests = sorted(np.random.default_rng(seed).permutation(sorted(meshes))[:_MAX_LOADED_MESHES].tolist())
    mesh_paths, contents = tuple(meshes[digest] for digest in digests), []
    for index, kind in enumerate(k for k, (_, fraction) in _GENERATORS.items() for _ in range(round(fraction * count))):
        key = (digests, index, seed, samples.PROCEDURAL_PREFIX + kind) if kind else (digests, index, seed)
        contents.append(ProceduralContent(kind, index, hashlib.sha1(repr(key).encode()).hexdigest(), mesh_paths))
    return contents


@lru_cache(maxsize=1)
def _load_meshes(paths: tuple[Path, ...]) -> list[list[Surface]]:
    return [mesh.read_surfaces(path) for path in paths]


def _is_content_file(path: Path) -> bool:
    return path.is_file() and io.is_cloud_file(path.name) and path.suffix.lower() not in (".csv", ".txt")


def prepare_file_source(path: Path, directory: Path, prefixes: Sequence[str], seed: int) -> Source | None:
    digest = hashlib.sha1(path.read_bytes() + str(seed).encode()).hexdigest()
    content = next((prefix for prefix in prefixes if path.stem.startswith(prefix)), path.stem)
    make_cloud = partial(references.build_reference, path)
    return _prepare_source(directory, path.stem, content, digest, make_cloud, is_mesh=references.is_mesh(path))


def _prepare_source(
    directory: Path, name: str, content: str, digest: str, make_cloud: Callable[[int], PointCloud], is_mesh: bool
) -> Source | None:
    """Store the reference unless one with this `digest` exists. Return None if it cannot be made."""
    seed, path = int(digest[:8], 16), storage.get_reference_path(directory, name)
    if storage.read_metadata(path).get("digest") != digest:
        try:
            cloud = make_cloud(seed)
        except PcqaError as error:
            logger.warning("skipped %s: %s", name, error)
            return None
        properties = len(cloud), is_mesh or references.is_solid(cloud), references.compute_aligned_fraction(cloud)
        storage.save_reference(path, cloud, {"digest": digest, "facts": json.dumps(properties)})
    return Source(name, content, digest, seed, *json.loads(storage.read_metadata(path)["facts"]))


def select_held_out_contents(sources: Sequence[Source], seed: int) -> dict[str, str]:
    """Return the split of each held-out content. They are pristine, and within tmc3's point limit if possible."""
    solid = sorted({source.content for source in sources if source.is_solid})
    if len(solid) < 3:
        raise PcqaError(f"the corpus has {len(solid)} coloured meshes or dense clouds; expected at least 3")
    too_large = {source.content for source in sources if source.points > MAX_POINTS}
    candidates = sorted(np.random.default_rng(seed).permutation(solid).tolist(), key=too_large.__contains__)
    counts = {split: max(1, round(fraction * len(solid))) for split, fraction in _HELD_OUT_FRACTIONS.items()}
    return dict(zip(candidates, [split for split, count in counts.items() for _ in range(count)], strict=False))
