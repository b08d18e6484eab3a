"""Sensors that output a depth image: structured-light and time-of-flight cameras, and stereo.

Depth errors are given in pitches: multiples of the distance between adjacent pixels at the median depth.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # its submodules load on first use, so other steps start no slower
from numpy.random import Generator

from pcqa.core.errors import PcqaError
from pcqa.degrade.sensors.scan import Scan, Status
from pcqa.degrade.sensors.scene import Scene

_EDGE_PITCHES = 8
"""A larger step in depth between adjacent pixels is an occlusion boundary."""
_SPURIOUS_PITCHES = 3


@dataclass(frozen=True)
class Camera:
    origin: np.ndarray
    target: np.ndarray
    focal_length: float
    """In pixels."""
    shape: tuple[int, int]

    def compute_rays(self) -> np.ndarray:
        """Return a direction for each pixel, row by row, with a component of 1 along the optical axis."""
        forward = (self.target - self.origin) / np.linalg.norm(self.target - self.origin)
        right = np.cross(forward, [1e-3, 0, 1])
        right /= np.linalg.norm(right)
        pixels = np.indices(self.shape).reshape(2, -1).T - np.divide(self.shape, 2)
        return forward + pixels / self.focal_length @ [np.cross(forward, right), right]


class DepthImage:
    """The exact view of a camera. Its images hold disparity in pitches, which is 0 where no ray hit."""

    def __init__(self, scene: Scene, camera: Camera):
        self.camera, directions = camera, camera.compute_rays()
        self.scan, self.pixels = scene.cast_rays(camera.origin, directions)
        if not len(self.pixels):
            raise PcqaError("has no points in the camera's view")
        self.directions = directions[self.pixels]
        depths = np.linalg.norm(self.scan.xyz - camera.origin, axis=1) / np.linalg.norm(self.directions, axis=1)
        self.scale = camera.focal_length * float(np.median(depths))
        self.disparity = np.zeros(camera.shape)
        self.disparity.flat[self.pixels] = self.scale / depths

    def generate_noise(self, rng: Generator, correlation: float) -> np.ndarray:
        """Return an image of unit-variance noise, blurred by `correlation` pixels."""
        noise = scipy.ndimage.gaussian_filter(
            rng.standard_normal(self.camera.shape, np.float32), correlation, truncate=2.5
        )
        return noise / noise.std()

    def sample_regions(self, rng: Generator, fraction: float, size: float) -> np.ndarray:
        """Return the mask of `fraction` of the pixels, in ragged regions about `size` pixels across."""
        field = self.generate_noise(rng, size / 3) + rng.uniform(0, 0.5) * self.generate_noise(rng, size / 10)
        return field < np.quantile(field, fraction) if fraction else np.zeros(field.shape, bool)

    def blur_edges(self, radius: float) -> np.ndarray:
        """Return the disparity with foreground and background mixed within about `radius` pixels of a boundary."""
        is_hit = self.disparity > 0
        blurred = scipy.ndimage.gaussian_filter(self.disparity, radius) / (
            scipy.ndimage.gaussian_filter(is_hit * 1.0, radius) + 1e-9
        )
        steps = scipy.ndimage.morphological_gradient(self.disparity, 3)
        is_edge = scipy.ndimage.binary_erosion(is_hit) & (
            steps > 2 * _EDGE_PITCHES * self.disparity / self.camera.focal_length
        )
        return np.where(scipy.ndimage.maximum_filter(is_edge, 2 * round(1.5 * radius) + 1), blurred, self.disparity)

    def find_shadows(self, baseline: float) -> np.ndarray:
        """Return the pixels hidden from a projector or second camera at `baseline` times the median depth."""
        columns = np.arange(self.camera.shape[1]) + baseline * self.disparity
        return columns < np.maximum.accumulate(columns, axis=1)

    def create_scan(self, structure: np.ndarray, measured: np.ndarray, is_missing: np.ndarray, baseline: float) -> Scan:
        """Return the points at the disparity `measured`, which is `structure` plus noise. Shadows are no fault."""
        disparities = np.maximum(measured, 0.5 * structure).flat[self.pixels]
        scan = replace(self.scan, xyz=self.camera.origin + self.directions * (self.scale / disparities)[:, None])
        errors = np.abs(structure.flat[self.pixels] / self.disparity.flat[self.pixels] - 1) * self.camera.focal_length
        scan = scan.mark_rows(errors > _SPURIOUS_PITCHES, Status.SPURIOUS)
        scan = scan.mark_rows(is_missing.flat[self.pixels], Status.MISSING)
        return scan.select_rows(~self.find_shadows(baseline).flat[self.pixels])


def simulate_depth_camera(
    scene: Scene,
    camera: Camera,
    rng: Generator,
    *,
    terrace: float = 0,
    noise: float = 0,
    flying: float = 0,
    dropout: float = 0,
) -> Scan:
    """Return one frame.

    Args:
        terrace: The step to which disparity is quantised, in pitches.
        noise: The deviation of the disparity, in pitches.
        flying: The fraction of the occlusion boundaries that have flying pixels.
        dropout: The fraction of the pixels that return nothing.
    """
    image = DepthImage(scene, camera)
    structure = image.disparity
    if flying:
        structure = np.where(image.sample_regions(rng, flying, 8), image.blur_edges(rng.uniform(0.4, 0.9)), structure)
    # Block matching makes ragged boundaries, and correlates the noise.
    measured = structure + noise * image.generate_noise(rng, rng.uniform(0.6, 2.2) if terrace else rng.uniform(0, 0.8))
    if terrace:
        measured = np.rint(measured / terrace) * terrace
    is_missing = image.sample_regions(rng, dropout, rng.uniform(4, 30))
    return image.create_scan(structure, measured, is_missing, rng.uniform(0.01, 0.08) if terrace else 0.005)


def simulate_stereo(
    scene: Scene,
    camera: Camera,
    rng: Generator,
    *,
    noise: float = 0,
    shreds: float = 0,
    smear: float = 0,
    dropout: float = 0,
) -> Scan:
    """Return the points of one depth map.

    Args:
        noise: The deviation of the disparity, in pitches.
        shreds: The fraction of the pixels in patches that matched at a wrong depth.
        smear: The radius in pixels over which occlusion boundaries are blurred into sheets.
        dropout: The fraction of the pixels that found no match.
    """
    image = DepthImage(scene, camera)
    structure = image.blur_edges(smear) if smear else image.disparity
    labels, count = scipy.ndimage.label(image.sample_regions(rng, shreds, rng.uniform(2, 14)))
    offsets = np.append(0, rng.normal(0, rng.uniform(6, 40), count))[labels]
    structure = structure * np.exp(offsets * (1 + 0.2 * image.generate_noise(rng, 2)) / camera.focal_length)
    amplitude = noise * np.exp(rng.uniform(0, 0.6) * image.generate_noise(rng, 10) - 0.1)  # texture varies
    measured = structure + amplitude * image.generate_noise(rng, rng.uniform(0.5, 2.5))
    if noise and rng.random() < 0.5:
        step = noise * rng.uniform(0.3, 2)
        measured = np.rint(measured / step) * step
    is_missing = image.sample_regions(rng, dropout, rng.uniform(3, 25))
    return image.create_scan(structure, measured, is_missing, 0 if smear else rng.uniform(0, 0.08))


def misregister_view(scan: Scan, origin: np.ndarray, rng: Generator, offset: float) -> Scan:
    """Return a further view whose scale and pose are wrong by about `offset`, so that it doubles the surface."""
    rays = scan.xyz - origin
    scale_error = rng.choice([-1, 1]) * offset / np.median(np.linalg.norm(rays, axis=1))
    moved = replace(scan, xyz=scan.xyz + scale_error * rays + rng.normal(0, offset / 3, 3))
    return moved.mark_rows(scan.status == Status.VALID, Status.GHOST).select_rows(scan.status != Status.MISSING)
