"""Analytic surfaces whose area is known, sampled in several patterns, and defects of a known size."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

type Parametrisation = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]

PATTERNS = "random", "jittered", "grid", "lines", "uneven", "voxels"


@dataclass(frozen=True)
class Sample:
    xyz: np.ndarray
    normals: np.ndarray
    area: float

    @property
    def pitch(self) -> float:
        return (self.area / len(self.xyz)) ** 0.5


def _create_sphere(radius: float, min_z: float = -1) -> Parametrisation:
    def compute_points(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, ...]:
        polar, azimuth = v * np.arccos(min_z), 2 * np.pi * u
        return (
            radius * np.sin(polar) * np.cos(azimuth),
            radius * np.sin(polar) * np.sin(azimuth),
            radius * np.cos(polar),
        )

    return compute_points


def _compute_torus_points(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, ...]:
    radius = 1 + 0.4 * np.cos(2 * np.pi * v)
    return radius * np.cos(2 * np.pi * u), radius * np.sin(2 * np.pi * u), 0.4 * np.sin(2 * np.pi * v)


def _create_box(*sides: float) -> list[Parametrisation]:
    def create_face(axis: int, side: int) -> Parametrisation:
        return lambda u, v: tuple(np.roll([np.full_like(u, side), u, v], axis, axis=0) * np.array(sides)[:, None])

    return [create_face(axis, side) for axis in range(3) for side in (0, 1)]


def _list_faces(shape: str, count: int) -> list[Parametrisation]:
    """The thin walls are 4 pitches thick."""
    faces: dict[str, list[Parametrisation]] = {
        "sphere": [_create_sphere(1)],
        "hemisphere": [_create_sphere(1, 0)],
        "torus": [_compute_torus_points],
        "sheet": [lambda u, v: (2 * u, 2 * v, 0.12 * np.sin(9 * u) * np.cos(7 * v))],
        "cylinder": [lambda u, v: (0.5 * np.cos(2 * np.pi * u), 0.5 * np.sin(2 * np.pi * u), 2 * v)],
        "box": _create_box(1.5, 1, 0.8),
        "slab": _create_box(1.5, 1, 4 * (3 / count) ** 0.5),
        "shell": [_create_sphere(1), _create_sphere(1 - 4 * (8 * np.pi / count) ** 0.5)],
    }
    return faces[shape]


SHAPES = "sphere", "hemisphere", "torus", "sheet", "cylinder", "box", "slab", "shell"


def _compute_derivatives(
    face: Parametrisation, u: np.ndarray, v: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    xyz = np.column_stack(face(u, v))
    return xyz, (np.column_stack(face(u + 1e-6, v)) - xyz) / 1e-6, (np.column_stack(face(u, v + 1e-6)) - xyz) / 1e-6


def _sample_face(face: Parametrisation, pitch: float, pattern: str, rng: np.random.Generator) -> np.ndarray:
    """Return (n, 2) parameters. Every pattern but the random one has rows of constant v."""
    _, along_u, along_v = _compute_derivatives(face, *(np.indices((64, 64)).reshape(2, -1) + 0.5) / 64)
    if pattern == "random":
        max_jacobian = 1.01 * np.linalg.norm(np.cross(along_u, along_v), axis=1).max()
        uv = rng.random((round(max_jacobian / pitch**2), 2))
        jacobians = np.linalg.norm(np.cross(*_compute_derivatives(face, *uv.T)[1:]), axis=1)
        return uv[rng.random(len(uv)) * max_jacobian < jacobians]
    aspect = 2.5 if pattern == "lines" else 1
    row_count = max(round(np.linalg.norm(along_v, axis=1).mean() / (pitch * aspect)), 1)
    row_lengths = np.linalg.norm(along_u, axis=1).reshape(64, 64).mean(axis=0)
    row_lengths = np.interp((np.arange(row_count) + 0.5) / row_count, (np.arange(64) + 0.5) / 64, row_lengths)
    sizes = np.maximum(np.rint(row_lengths * aspect / pitch), 1).astype(int)
    cells = np.column_stack([np.concatenate([np.arange(size) for size in sizes]), np.arange(row_count).repeat(sizes)])
    offsets = rng.random(cells.shape) if pattern == "jittered" else 0.5
    return (cells + offsets) / np.column_stack([sizes.repeat(sizes), np.full(len(cells), row_count)])


def sample_surface(shape: str, count: int, pattern: str = "random", seed: int = 0) -> Sample:
    """Return about `count` points. `lines` are 6 times denser along than across, and `uneven` varies 5-fold."""
    rng, faces = np.random.default_rng(seed), _list_faces(shape, count)
    grid = (np.indices((200, 200)).reshape(2, -1) + 0.5) / 200
    area = sum(np.linalg.norm(np.cross(*_compute_derivatives(face, *grid)[1:]), axis=1).mean() for face in faces)
    pitch = (area / count) ** 0.5
    face_pitch, face_pattern = {"uneven": (pitch * 0.6**0.5, "random"), "voxels": (pitch / 2, "grid")}.get(
        pattern, (pitch, pattern)
    )
    parts = [_compute_derivatives(face, *_sample_face(face, face_pitch, face_pattern, rng).T) for face in faces]
    xyz, along_u, along_v = map(np.concatenate, zip(*parts, strict=True))
    normals = np.cross(along_u, along_v)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    kept: np.ndarray | slice = slice(None)
    if pattern == "uneven":
        kept = rng.random(len(xyz)) < 0.2 + 0.8 * (xyz[:, 0] - xyz[:, 0].min()) / np.ptp(xyz[:, 0])
    elif pattern == "voxels":
        indices = np.rint(xyz / pitch)
        xyz, kept = indices * pitch, np.unique(indices @ [1, 2**16, 2**32], return_index=True)[1]
    return Sample(xyz[kept], normals[kept], float(area))


def scan_range_image(count: int, depth_step: float = 0) -> Sample:
    """Return a depth camera's view of a tilted, curved wall. Depths are rounded to `depth_step` pitches."""

    def compute_points(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, ...]:
        depth = 3 + 0.6 * u + 0.25 * v + 0.15 * np.sin(4 * v)
        return (u - 0.5) * depth, (v - 0.5) * depth, depth

    side = round(count**0.5)
    xyz, along_u, along_v = _compute_derivatives(
        compute_points, *(np.indices((side, side)).reshape(2, -1) + 0.5) / side
    )
    normals = np.cross(along_u, along_v)
    jacobians = np.linalg.norm(normals, axis=1, keepdims=True)
    sample = Sample(xyz, normals / jacobians, float(jacobians.mean()))
    if step := depth_step * sample.pitch:
        return replace(sample, xyz=xyz * (np.rint(xyz[:, 2:] / step) * step / xyz[:, 2:]))
    return sample


def add_trees(sample: Sample, fraction: float, is_shell: bool = False) -> np.ndarray:
    """Return the points, then crowns that hold `fraction` of all points: balls, or thick upper shells."""
    rng, count, radius = np.random.default_rng(4), round(len(sample.xyz) * fraction / (1 - fraction)), 12 * sample.pitch
    centres = sample.xyz[rng.integers(len(sample.xyz), size=count // 700 + 1)] + (0, 0, 1.6 * radius)
    directions = rng.normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    if is_shell:
        directions[:, 2] = np.abs(directions[:, 2])
    radii = rng.uniform(0.6, 1, (count, 1)) if is_shell else np.cbrt(rng.random((count, 1)))
    return np.vstack([sample.xyz, centres[rng.integers(len(centres), size=count)] + radius * radii * directions])


def add_noise(sample: Sample, pitches: float, is_isotropic: bool = True) -> Sample:
    noise = np.random.default_rng(1).normal(0, pitches * sample.pitch, sample.xyz.shape)
    return replace(sample, xyz=sample.xyz + (noise if is_isotropic else noise[:, :1] * sample.normals))


def add_outliers(sample: Sample, fraction: float, is_near: bool = False) -> np.ndarray:
    """Return the points, then outliers: uniform in the enlarged bounding box, or 3 to 12 pitches off the surface."""
    rng, count = np.random.default_rng(2), round(len(sample.xyz) * fraction / (1 - fraction))
    if is_near:
        rows = rng.integers(len(sample.xyz), size=count)
        heights = rng.uniform(3, 12, count) * rng.choice([-1, 1], count) * sample.pitch
        return np.vstack([sample.xyz, sample.xyz[rows] + sample.normals[rows] * heights[:, None]])
    margin = 0.1 * np.ptp(sample.xyz, axis=0).max()
    return np.vstack([sample.xyz, rng.uniform(sample.xyz.min(0) - margin, sample.xyz.max(0) + margin, (count, 3))])


def select_discs(sample: Sample, fraction: float, disc_count: int, margin: float = 1.5) -> np.ndarray:
    """Return a mask of separate discs that hold `fraction` of the points, and stay clear of any open rim."""
    rng, xyz = np.random.default_rng(3), sample.xyz
    size, mask = round(fraction * len(xyz) / disc_count), np.zeros(len(xyz), bool)
    surround_size = round((margin * size**0.5 + 6) ** 2)
    for row in rng.integers(len(xyz), size=20 * disc_count + 100):
        offsets = xyz - xyz[row]
        squared = np.einsum("ij,ij->i", offsets, offsets)
        surround = np.argpartition(squared, surround_size)[:surround_size]
        mean = offsets[surround].mean(axis=0)
        lateral = np.linalg.norm(mean - mean @ sample.normals[row] * sample.normals[row])
        if lateral < 0.1 * squared[surround].max() ** 0.5 and not mask[surround].any():
            mask[surround[np.argsort(squared[surround])[:size]]] = True
            if mask.sum() == size * disc_count:
                break
    return mask


def add_ghost(sample: Sample, mask: np.ndarray, pitches: float, degrees: float = 0) -> np.ndarray:
    """Return the points, then a copy of `mask`, shifted along its mean normal and rotated about its centre."""
    xyz, angle = sample.xyz[mask], np.radians(degrees)
    direction = np.array([0.48, 0.6, 0.64]) if mask.all() else np.linalg.svd(sample.normals[mask], False)[2][0]
    rotation = np.array([[1, 0, 0], [0, np.cos(angle), -np.sin(angle)], [0, np.sin(angle), np.cos(angle)]])
    copy = (xyz - xyz.mean(axis=0)) @ rotation.T + xyz.mean(axis=0) + pitches * sample.pitch * direction
    return np.vstack([sample.xyz, copy])
