"""The z-buffer rasteriser: each point is a square splat of whole pixels, and the nearest splat is visible.

A framebuffer pixel is one int64 with depth in the high bits and colour in the low bits, so the depth test is
a branchless `min` that does not depend on point order.
"""

import numpy as np

from pcqa.render.camera import Camera
from pcqa.render.closing import close_framebuffer
from pcqa.render.shading import shade_depth_map
from pcqa.runtime.jit import compile_kernel

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels from the centre of the view."""

_BACKGROUND = 0x7F800000_00FFFFFF  # infinite depth, and white


def pack_colours(rgb: np.ndarray | None, count: int) -> np.ndarray:
    """Return each point's colour as one uint32, 0xRRGGBB; `count` zeros if `rgb` is None."""
    return np.zeros(count, np.uint32) if rgb is None else _pack_rgb(np.ascontiguousarray(rgb, np.uint8))


def create_framebuffer(height: int, width: int) -> np.ndarray:
    return np.full((height, width), _BACKGROUND, np.int64)


def decode_framebuffer(framebuffer: np.ndarray, coloured: bool, pixel_size: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the colour image on white, shaded grey unless `coloured`, and the depth image with inf where empty.

    `pixel_size` is the width of a pixel in units of depth.
    """
    colour, depth = _unpack_pixels(framebuffer)
    return colour if coloured else shade_depth_map(depth, pixel_size), depth


def fill_gaps(framebuffer: np.ndarray, radius: int, pixel_size: float) -> None:
    """Fill gaps of up to 2 `radius` pixels from the surface around them. `pixel_size` is in units of depth."""
    rows, columns = (np.flatnonzero(framebuffer.min(axis=axis) < _BACKGROUND) for axis in (1, 0))
    if len(rows):
        occupied = framebuffer[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        closed = close_framebuffer(occupied, radius, _BACKGROUND)
        _replace_deep_pixels(framebuffer, rows[0], columns[0], closed, (2 * radius + 1) * pixel_size)


def compute_screen_bounds(xyz: np.ndarray, camera: Camera, window: tuple[float, float] = (np.inf, np.inf)) -> Box:
    """Return the bounding box of the points projected inside `window` (width, height); zeros if there are none."""
    box = _compute_bounds(xyz, camera.compute_projection(), np.float32(window[0] / 2), np.float32(window[1] / 2))
    return box if box[0] <= box[2] else (0, 0, 0, 0)


def render_view(
    xyz: np.ndarray, colours: np.ndarray, coloured: bool, camera: Camera, box: tuple[int, int, int, int], splat: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the colour and depth images of the part of the view inside `box`, as `decode_framebuffer` does."""
    left, top, right, bottom = box
    framebuffer = create_framebuffer(bottom - top, right - left)
    _draw_points(xyz, colours, camera.compute_projection(), left, top, splat, framebuffer)
    return decode_framebuffer(framebuffer, coloured, camera.distance / camera.focal_length)


@compile_kernel
def draw_splat(framebuffer: np.ndarray, left: int, top: int, splat: int, depth: float, colour: int) -> None:
    """Draw a square of `splat` pixels a side, with a depth test, clipped to the framebuffer."""
    bits = np.int64(np.float32(depth).view(np.int32))
    value = (_to_sortable_bits(bits) << 32) | np.int64(colour)
    for row in range(max(top, 0), min(top + splat, framebuffer.shape[0])):
        for column in range(max(left, 0), min(left + splat, framebuffer.shape[1])):
            framebuffer[row, column] = min(framebuffer[row, column], value)


@compile_kernel
def _to_sortable_bits(bits: np.int64) -> np.int64:
    """Map float32 bits to an integer that sorts as the float does. The mapping is its own inverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@compile_kernel
def _get_depth(pixel: np.int64) -> np.float32:
    return np.int32(_to_sortable_bits(pixel >> 32)).view(np.float32)


@compile_kernel
def _replace_deep_pixels(framebuffer: np.ndarray, top: int, left: int, closed: np.ndarray, tolerance: float) -> None:
    """Copy the pixels of `closed` that are nearer by more than `tolerance`. A shallower pit is the surface's relief."""
    for row in range(closed.shape[0]):
        for column in range(closed.shape[1]):
            if _get_depth(framebuffer[top + row, left + column]) > _get_depth(closed[row, column]) + tolerance:
                framebuffer[top + row, left + column] = closed[row, column]


@compile_kernel
def _project_point(xyz: np.ndarray, i: int, matrix: np.ndarray) -> tuple[float, float, float]:
    x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
    depth = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3]
    inverse_depth = np.float32(1) / depth
    screen_x = (matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z) * inverse_depth
    screen_y = (matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z) * inverse_depth
    return screen_x, screen_y, depth


@compile_kernel
def _compute_bounds(xyz: np.ndarray, matrix: np.ndarray, half_width: np.float32, half_height: np.float32) -> Box:
    left = top = np.inf
    right = bottom = -np.inf
    for i in range(len(xyz)):
        x, y, depth = _project_point(xyz, i, matrix)
        is_outside = (x < left) | (x > right) | (y < top) | (y > bottom)
        if is_outside and depth > 0 and abs(x) < half_width and abs(y) < half_height:
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return left, top, right, bottom


@compile_kernel
def _draw_points(
    xyz: np.ndarray, colours: np.ndarray, matrix: np.ndarray, left: int, top: int, splat: int, framebuffer: np.ndarray
) -> None:
    # A splat covers the pixels whose centres it contains. The shift makes visible positions positive.
    height, width = framebuffer.shape
    shift = (splat + 1) / 2
    for i in range(len(xyz)):
        x, y, depth = _project_point(xyz, i, matrix)
        x, y = x + (shift - left), y + (shift - top)
        if (x >= 1) & (x < width + splat) & (y >= 1) & (y < height + splat) & (depth > 0):
            draw_splat(framebuffer, int(x) - splat, int(y) - splat, splat, depth, colours[i])


@compile_kernel
def _pack_rgb(rgb: np.ndarray) -> np.ndarray:
    colours = np.empty(len(rgb), np.uint32)
    for i in range(len(rgb)):
        colours[i] = rgb[i, 0] << 16 | rgb[i, 1] << 8 | rgb[i, 2]
    return colours


@compile_kernel
def _unpack_pixels(framebuffer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width = framebuffer.shape
    colour, bits = np.empty((height, width, 3), np.uint8), np.empty((height, width), np.int32)
    for row in range(height):
        for column in range(width):
            value = framebuffer[row, column]
            bits[row, column] = _to_sortable_bits(value >> 32)
            for channel in range(3):
                colour[row, column, channel] = (value >> (16 - 8 * channel)) & 255
    return colour, bits.view(np.float32)
