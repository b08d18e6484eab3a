"""Perspective cameras. Screen x points right, screen y down, and depth away from the camera."""

import math
from dataclasses import dataclass

import numpy as np

from pcqa.core.errors import UsageError

_UPRIGHT_ROTATIONS = {
    "x": ((0, -1, 0), (1, 0, 0), (0, 0, 1)),
    "y": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "z": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
}


def get_upright_rotation(up: str) -> np.ndarray:
    """Return the rotation matrix that maps the axis `up` to +y."""
    if up not in _UPRIGHT_ROTATIONS:
        raise UsageError(f"up is {up}; expected the vertical axis x, y or z")
    return np.array(_UPRIGHT_ROTATIONS[up], np.float64)


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera that faces the origin. Pixel coordinates are relative to the centre of the view."""

    axes: np.ndarray
    """Rows: right, down and forward, in the cloud's coordinates."""
    distance: float
    focal_length: float
    """In pixels."""

    def compute_projection(self) -> np.ndarray:
        """Return the 3 x 4 matrix that maps a homogeneous point to (x * depth, y * depth, depth)."""
        rows = np.column_stack([self.axes, (0, 0, self.distance)])
        return (rows * [[self.focal_length], [self.focal_length], [1]]).astype(np.float32)


def create_orbit_camera(azimuth: float, elevation: float, distance: float, focal_length: float, up: str) -> Camera:
    """Return a camera rotated from +z towards +x by `azimuth`, then raised by `elevation`, both in degrees.

    An `elevation` above 90 passes over the pole, which inverts the image.
    """
    azimuth, elevation = math.radians(azimuth), math.radians(elevation)
    horizontal, vertical = np.array([math.sin(azimuth), 0, math.cos(azimuth)]), np.array([0.0, 1, 0])
    to_eye = horizontal * math.cos(elevation) + vertical * math.sin(elevation)
    camera_up = vertical * math.cos(elevation) - horizontal * math.sin(elevation)
    axes = np.array([np.cross(camera_up, to_eye), -camera_up, -to_eye])
    return Camera(axes @ get_upright_rotation(up), distance, focal_length)
