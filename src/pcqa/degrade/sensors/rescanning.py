"""Steps that replace a cloud with a simulated sensor's capture of it, from a random viewpoint."""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.context import VIEW_PIXELS
from pcqa.degrade.fields import sample_rotation
from pcqa.degrade.sensors import cameras, lidar
from pcqa.degrade.sensors.scan import Scan
from pcqa.degrade.sensors.scene import splat_cloud

_DISTANCE = 2 * VIEW_PIXELS
_FIELD_OF_VIEW = 0.75
"""In radians. It holds the cloud from `_DISTANCE`."""
_FOCAL_LENGTH = 570
"""In pixels, as in the first Kinect."""


def scan_depth(cloud: PointCloud, rng: Generator, terrace: float, flying: float = 0) -> PointCloud:
    """Capture a depth image, with terraces `terrace` pitches apart, and flying pixels at `flying` of the edges."""
    camera, faults = _create_camera(cloud, rng), {"terrace": terrace, "noise": terrace / 4, "flying": flying}
    return _convert_scan(cameras.simulate_depth_camera(splat_cloud(cloud), camera, rng, **faults), cloud)


def scan_stereo(cloud: PointCloud, rng: Generator, noise: float, shreds: float = 0, smear: float = 0) -> PointCloud:
    """Reconstruct a depth map, with `noise` in pitches, `shreds` of it mismatched, and edges smeared by `smear`."""
    camera, faults = _create_camera(cloud, rng), {"noise": noise, "shreds": shreds, "smear": smear}
    return _convert_scan(cameras.simulate_stereo(splat_cloud(cloud), camera, rng, **faults), cloud)


def scan_lidar(cloud: PointCloud, rng: Generator, beam_count: float, noise: float = 0) -> PointCloud:
    """Sweep `beam_count` beams over the cloud, with a range error of deviation `noise`."""
    limit, heading = _FIELD_OF_VIEW / 2, rng.uniform(0, 2 * np.pi)
    elevations = np.linspace(-limit, limit, round(beam_count) + 2)[1:-1]
    rays = lidar.create_polar_rays(heading + np.linspace(-limit, limit, _FOCAL_LENGTH), elevations)
    origin = np.mean(cloud.get_bounds(), axis=0) - _DISTANCE * np.array([np.cos(heading), np.sin(heading), 0])
    return _convert_scan(lidar.simulate_lidar(splat_cloud(cloud), origin, rays, rng, noise=noise), cloud)


def _create_camera(cloud: PointCloud, rng: Generator) -> cameras.Camera:
    centre, side = np.mean(cloud.get_bounds(), axis=0), round(_FIELD_OF_VIEW * _FOCAL_LENGTH)
    return cameras.Camera(centre + _DISTANCE * sample_rotation(rng)[0], centre, _FOCAL_LENGTH, (side, side))


def _convert_scan(scan: Scan, source: PointCloud) -> PointCloud:
    cloud = scan.to_cloud()
    return PointCloud(cloud.xyz) if source.rgb is None else cloud
