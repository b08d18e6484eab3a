"""Orthographic views on the six faces of a cube."""

import numpy as np
from numpy.typing import ArrayLike

from pcqa.render.splats import create_framebuffer, decode_framebuffer, draw_splat, fill_gaps, pack_colours
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.threads import map_chunks

FACES = "+x", "-x", "+y", "-y", "+z", "-z"
"""The direction from the cube's centre to the camera, for each view."""

# The axes (x is 1; negative is reversed) that point right, down and forward. No view is mirrored.
_AXES = np.array([(-3, -2, -1), (3, -2, 1), (1, 3, -2), (1, -3, 2), (1, -2, -3), (-1, -2, 3)])
_TOLERANCE = 1e-3  # in pixels: keeps points of a voxel grid in their pixel despite rounding


def render_cube_faces(
    xyz: np.ndarray,
    rgb: np.ndarray | None,
    low: ArrayLike,
    side: float,
    size: int = 1024,
    splat: int = 1,
    gap_radius: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Render the cube with minimum corner `low` and edge `side`, in the order of `FACES`.

    Colour is uint8 (6, size, size, 3) on white, shaded grey where `rgb` is None. Depth is float32
    (6, size, size): the distance from the face in the cloud's units, inf where empty. Gaps of up to
    2 `gap_radius` pixels between splats are filled.
    """
    points, corner = np.ascontiguousarray(xyz, np.float64), np.array(low, np.float64)
    colours = pack_colours(rgb, len(points))
    colour, depth = np.empty((6, size, size, 3), np.uint8), np.empty((6, size, size), np.float32)

    def render_face(face: int, _: int) -> None:
        framebuffer = create_framebuffer(size, size)
        _draw_face(points, colours, corner, float(side), face, splat, framebuffer)
        if gap_radius:
            fill_gaps(framebuffer, gap_radius, side / size)
        colour[face], depth[face] = decode_framebuffer(framebuffer, rgb is not None, side / size)

    map_chunks(render_face, 6, 1)
    return colour, depth


@compile_kernel
def _draw_face(
    xyz: np.ndarray, colours: np.ndarray, low: np.ndarray, side: float, face: int, splat: int, framebuffer: np.ndarray
) -> None:
    axes, last = _AXES[face], len(framebuffer) - 1
    scale, end, margin = len(framebuffer) / side, len(framebuffer) + 2 * _TOLERANCE, (splat - 1) // 2
    right, down, forward = abs(axes[0]) - 1, abs(axes[1]) - 1, abs(axes[2]) - 1
    for i in range(len(xyz)):
        x = (xyz[i, right] - low[right]) * scale + _TOLERANCE
        y = (xyz[i, down] - low[down]) * scale + _TOLERANCE
        if 0 <= x <= end and 0 <= y <= end:
            column, row, depth = min(int(x), last), min(int(y), last), xyz[i, forward] - low[forward]
            column = column if axes[0] > 0 else last - column
            row = row if axes[1] > 0 else last - row
            depth = depth if axes[2] > 0 else side - depth
            draw_splat(framebuffer, column - margin, row - margin, splat, depth, colours[i])
