"""Shading from a depth map, which shows the shape of a cloud without colour."""

import math

import numpy as np

from pcqa.runtime.jit import compile_kernel

_RADIUS = 2  # in pixels: large enough to smooth the staircase of a voxel grid
_MAX_DEPTH_STEP = 6.0  # in pixels: a larger step is a discontinuity between surfaces


@compile_kernel(fastmath=True)
def shade_depth_map(depth: np.ndarray, pixel_size: float) -> np.ndarray:
    """Return uint8 (height, width, 3) on white, lit from the upper left and darkened next to occluding edges."""
    height, width = depth.shape
    image = np.full((height, width, 3), 255, np.uint8)
    scale = 1 / pixel_size
    for row in range(height):
        for column in range(width):
            centre_depth = depth[row, column]
            if centre_depth == np.inf:
                continue
            rise_x = rise_y = occlusion = 0.0
            run_x = run_y = 1e-6
            for dy in range(max(-_RADIUS, -row), min(_RADIUS + 1, height - row)):
                for dx in range(max(-_RADIUS, -column), min(_RADIUS + 1, width - column)):
                    step = (depth[row + dy, column + dx] - centre_depth) * scale
                    if step < -_MAX_DEPTH_STEP:
                        occlusion += 1 / (2 * _RADIUS + 1) ** 2
                    elif step < _MAX_DEPTH_STEP:
                        rise_x, run_x = rise_x + step * dx, run_x + dx * dx
                        rise_y, run_y = rise_y + step * dy, run_y + dy * dy
            slope_x, slope_y = rise_x / run_x, rise_y / run_y
            light = (0.81 - 0.38 * slope_x - 0.45 * slope_y) / math.sqrt(1 + slope_x**2 + slope_y**2)
            grey = (45 + 175 * max(light, 0.0)) * (1 - 0.7 * occlusion)
            for channel in range(3):
                image[row, column, channel] = int(grey)
    return image
