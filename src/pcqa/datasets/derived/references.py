"""Converting meshes and scans into references: the undistorted clouds that recipes start from."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from pcqa import io
from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.datasets.derived.random_steps import Steps, sample_optional_step
from pcqa.degrade.steps import apply_step
from pcqa.geometry import voxels
from pcqa.io import mesh, surface

_SAMPLES_PER_VOXEL_SIDE = 1.7
_MAX_SAMPLE_COUNT = 30_000_000
_PLANAR_VOXEL_SIZE, _MAX_PLANAR_STD = 32.0, 0.4
_MIN_SOLID_OCCUPANCY = 3.4
"""A surface without gaps has about 4 voxels in each voxel of twice the size."""


def is_mesh(path: Path) -> bool:
    return path.suffix.lower() in (".glb", ".gltf", ".obj")


def sample_grid_side(rng: Generator) -> int:
    """Return the side of WPC's or MPEG's voxel grid."""
    return int(rng.choice([1000, 1023]))


def sample_detail_steps(rng: Generator) -> Steps:
    """Return optional steps that give a mesh the grain and relief of a photographed object."""
    grain = sample_optional_step(rng, 0.4, f"grain={rng.uniform(1, 4.5):.2f},{rng.uniform(1.3, 3.5):.2f}")
    return grain + sample_optional_step(rng, 0.3, f"relief={rng.uniform(0.03, 0.1):.3f},{rng.uniform(12, 45):.0f}")


def build_reference(path: Path, seed: int) -> PointCloud:
    """Return a mesh or cloud file as one point per voxel, at the mean of the surface within that voxel."""
    rng = np.random.default_rng(seed)
    grid_side = sample_grid_side(rng)
    if is_mesh(path):
        return voxelise_surfaces(mesh.read_surfaces(path), grid_side, sample_detail_steps(rng), seed)
    cloud = io.as_cloud(path)
    if cloud.rgb is None:
        raise PcqaError("has no colour, which the studies' conditions require")
    return _merge_on_grid(cloud, grid_side)


def voxelise_surfaces(surfaces: list[surface.Surface], grid_side: int, steps: Steps, seed: int) -> PointCloud:
    """Sample `surfaces` densely, apply `steps`, and merge the points of each voxel."""
    spacing = mesh.compute_sample_spacing(surfaces, grid_side * _SAMPLES_PER_VOXEL_SIDE, _MAX_SAMPLE_COUNT)
    cloud = surface.sample_surface(surfaces, spacing)
    for step in steps:
        cloud = apply_step(_scale_to_grid(cloud, grid_side), step, seed)
    return _merge_on_grid(cloud, grid_side)


def is_solid(cloud: PointCloud) -> bool:
    """Return whether a reference is dense enough to be labelled pristine."""
    return len(cloud) >= _MIN_SOLID_OCCUPANCY * len(voxels.voxelise_cloud(cloud, 2))


def compute_aligned_fraction(cloud: PointCloud) -> float:
    """Return the fraction of points on planes perpendicular to an axis, where snapping causes no staircase."""
    order, _, starts = voxels.group_by_voxel(cloud.xyz, np.zeros(3), _PLANAR_VOXEL_SIZE)
    means = voxels.average_groups(cloud.xyz, order, starts)
    variances = voxels.average_groups(cloud.xyz**2, order, starts) - means**2
    return round(float(np.average(variances.min(axis=1) < _MAX_PLANAR_STD**2, weights=np.diff(starts))), 3)


def _merge_on_grid(cloud: PointCloud, grid_side: int) -> PointCloud:
    return voxels.merge_voxels(_scale_to_grid(cloud, grid_side), 1.0, np.full(3, -0.5))


def _scale_to_grid(cloud: PointCloud, grid_side: int) -> PointCloud:
    """Translate and scale `cloud` in place, so that its longest side spans 0 to `grid_side`."""
    low, high = cloud.get_bounds()
    if not (high > low).any():
        raise PcqaError("bounding-box side is 0; expected distinct points")
    cloud.xyz -= low
    cloud.xyz *= grid_side / (high - low).max()
    return cloud
