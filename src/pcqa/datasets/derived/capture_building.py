"""Building the set of simulated captures that `native` learns from. A finished capture is never redone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.random import Generator

from pcqa import io
from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.datasets.derived import capture_labels, references
from pcqa.datasets.derived.captures import CaptureGenerator, vary_sampling
from pcqa.datasets.derived.scenes import generate_textures
from pcqa.degrade.sensors.scan import Scan, Status
from pcqa.io import mesh
from pcqa.io.surface import Surface
from pcqa.models.native.indexing import index_cloud
from pcqa.models.native.preprocessing import compute_inputs
from pcqa.models.spec import ModelInputs
from pcqa.runtime.files import write_atomically

SENSORS = {
    "sampled": (CaptureGenerator.sample_surface, 0.2),
    "fused": (CaptureGenerator.fuse_views, 0.09),
    "depth": (CaptureGenerator.capture_depth, 0.16),
    "stereo": (CaptureGenerator.capture_stereo, 0.13),
    "spinning": (CaptureGenerator.capture_spinning_lidar, 0.1),
    "terrestrial": (CaptureGenerator.capture_terrestrial_lidar, 0.12),
    "aerial": (CaptureGenerator.capture_aerial_lidar, 0.11),
    "survey": (CaptureGenerator.crop_survey, 0.06),
    "shapeless": (CaptureGenerator.generate_shapeless, 0.03),
    "walls": (CaptureGenerator.sample_walls, 0),
}
"""Each kind of capture, with its probability."""
SPLITS = "train", "validation", "test"
_HELD_OUT_PERIOD = 8
_ANCHOR_COUNT = 256
_MIN_POINT_COUNT = 400
_MAX_TEXTURE_SIDE = 1024
_FAULT_PROBABILITIES = 0.3, 0.22, 0.2, 0.08, 0.2


@dataclass(frozen=True)
class CaptureSet:
    """The captures of one split. Of every eight contents, one is for validation and one for testing."""

    mesh_paths: Sequence[Path]
    survey_paths: Sequence[Path]
    split: str

    @classmethod
    def from_corpus(cls, corpus: Path, together: Sequence[str], surveys: Sequence[str], split: str) -> CaptureSet:
        """Files that start with one of `together` are one content. Those with one of `surveys` are for training."""
        paths = sorted(path for path in corpus.rglob("*") if path.is_file() and io.is_cloud_file(path.name))
        contents = {
            p: next((n for n in together if p.stem.startswith(n)), p.stem) for p in paths if references.is_mesh(p)
        }
        residues = {content: index % _HELD_OUT_PERIOD for index, content in enumerate(sorted(set(contents.values())))}
        splits = {1: "validation", 5: "test"}
        mesh_paths = [path for path, content in contents.items() if splits.get(residues[content], "train") == split]
        return cls(mesh_paths, [p for p in paths if split == "train" and p.stem.startswith(tuple(surveys))], split)

    @cached_property
    def _contents(self) -> tuple[list[list[Surface]], list[np.ndarray], list[PointCloud]]:
        meshes = [list(map(_shrink_texture, mesh.read_surfaces(path))) for path in self.mesh_paths]
        return (
            meshes,
            generate_textures(meshes, np.random.default_rng(0)),
            [io.as_cloud(path) for path in self.survey_paths],
        )

    def generate_scans(self, index: int) -> Iterator[tuple[str, Scan]]:
        """Yield capture `index` as its sensor made it, then with faults from the bank. Each has a name.

        The negative indices are thin walls.
        """
        rng = np.random.default_rng([SPLITS.index(self.split), index % 2**32])
        probabilities = [probability for _, probability in SENSORS.values()]
        sensor = "walls" if index < 0 else str(rng.choice(list(SENSORS), p=probabilities))
        scan = SENSORS[sensor][0](CaptureGenerator(*self._contents, rng))
        if (scan.status == Status.VALID).sum() < _MIN_POINT_COUNT:
            raise PcqaError(f"the {sensor} capture has fewer than {_MIN_POINT_COUNT} points")
        scan = vary_sampling(scan, rng)
        scan = scan.transform_points(np.eye(3), 1 / capture_labels.GroundTruth(scan).median_pitch)
        yield sensor, (scan := capture_labels.add_camera_colour(scan, rng))
        if sensor == "walls":  # only these clouds have room for large holes
            yield "walls+holes", capture_labels.remove_balls(scan, np.sqrt(len(scan)) * rng.uniform(0.08, 0.2), rng)
        for fault_count in () if sensor in ("shapeless", "walls") else (1, 1, 2):
            faults = rng.choice(capture_labels.FAULTS, fault_count, replace=False, p=_FAULT_PROBABILITIES).tolist()
            distorted = scan
            for fault in faults:
                distorted = capture_labels.add_fault(distorted, fault, rng)
            yield "+".join([sensor, *faults]), distorted

    def load_capture(self, directory: Path, index: int) -> dict[str, ModelInputs]:
        """Return the inputs and true errors of each version of a capture, building them unless they are stored."""
        path = directory / self.split / f"{index}.safetensors"
        if not path.exists():
            arrays: ModelInputs = {}
            rng = np.random.default_rng(abs(index))
            with suppress(PcqaError):  # a sensor can end up inside a wall
                for version, (name, scan) in enumerate(self.generate_scans(index)):
                    inputs = label_scan(scan, name == "shapeless", rng)
                    arrays |= {f"{version} {name}/{key}": array for key, array in inputs.items()}
            with write_atomically(path) as temporary:
                safetensors.numpy.save_file(arrays, temporary)
        versions: dict[str, ModelInputs] = {}
        for key, array in sorted(safetensors.numpy.load_file(path).items()):
            name, _, field = key.partition("/")
            versions.setdefault(name, {})[field] = array
        return versions


def label_scan(scan: Scan, is_shapeless: bool, rng: Generator) -> ModelInputs:
    """Return the network's inputs, and `errors`: the true errors at each anchor, then whether it has no surface."""
    cloud = index_cloud(scan.to_cloud())
    rows, weights = cloud.select_anchors(_ANCHOR_COUNT)
    indices = np.flatnonzero(scan.status != Status.MISSING)[cloud.point_indices[rows]]
    errors = capture_labels.GroundTruth(scan).measure_errors(indices, rng)
    errors = np.column_stack([errors, np.full(len(rows), is_shapeless, np.float32)])
    return compute_inputs(cloud, rows) | {"weights": weights, "errors": errors}


def _shrink_texture(surface: Surface) -> Surface:
    stride = -(-max(surface.texture.shape[:2]) // _MAX_TEXTURE_SIDE)
    return replace(surface, texture=np.ascontiguousarray(surface.texture[::stride, ::stride]))
