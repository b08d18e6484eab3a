"""Simulating G-PCC's octree geometry coding."""

from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.degrade.codecs.raht import simulate_raht
from pcqa.geometry.voxels import voxelise_cloud


def simulate_octree(cloud: PointCloud, rng: Generator, scale: float, qp: float = 0) -> PointCloud:
    """Simulate G-PCC's octree at the position scale `scale`, and RAHT on the colours unless `qp` is 0."""
    quantised = voxelise_cloud(cloud, 1 / scale)
    return simulate_raht(quantised, rng, qp, 1 / scale) if qp and cloud.rgb is not None else quantised
