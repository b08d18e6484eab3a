"""Features of ghosts and holes: what lies above an anchor's tangent plane, and where that plane is empty.

`samples` is (n, 7): the offset from the anchor within the unit ball, the colour, and the number of input points.
"""

import numpy as np

from pcqa.runtime.jit import compile_kernel

LAYERING_FEATURE_COUNT = 19
_CYLINDER_RADIUS, _CORE_RADIUS = 0.35, 0.25
_HEIGHT_EDGES = 0.06, 0.15, 0.3, 0.55
_LAYER_HEIGHT = 0.15
"""Points further than this from the tangent plane belong to another layer."""
_IMAGE_SIDE = 9
_NEAR_PLANE, _ANY_HEIGHT = 1, 2
"""The bits of an occupancy image."""


@compile_kernel(fastmath=True)
def fit_normal(samples: np.ndarray, normal: np.ndarray) -> None:
    """Write the direction of least variance to `normal`."""
    x = y = z = xx = yy = zz = xy = xz = yz = 0.0
    weight = 1 / max(len(samples), 1)
    for i in range(len(samples)):
        a, b, c = samples[i, 0], samples[i, 1], samples[i, 2]
        x, y, z, xx, yy, zz = x + a, y + b, z + c, xx + a * a, yy + b * b, zz + c * c
        xy, xz, yz = xy + a * b, xz + a * c, yz + b * c
    xx, yy, zz = xx - x * x * weight + 1e-3, yy - y * y * weight + 2e-3, zz - z * z * weight + 3e-3
    xy, xz, yz = xy - x * y * weight, xz - x * z * weight, yz - y * z * weight
    # Repeated squaring of the adjugate converges to a multiple of the normal's outer product.
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    for _ in range(5):
        scale = 1 / (a + b + c)
        a, b, c, ab, ac, bc = a * scale, b * scale, c * scale, ab * scale, ac * scale, bc * scale
        diagonal = a * a + ab * ab + ac * ac, ab * ab + b * b + bc * bc, ac * ac + bc * bc + c * c
        ab, ac, bc = ab * (a + b) + ac * bc, ac * (a + c) + ab * bc, bc * (b + c) + ab * ac
        a, b, c = diagonal
    x, y, z = (a, ab, ac) if a >= max(b, c) else (ab, b, bc) if b >= c else (ac, bc, c)
    length = np.sqrt(x * x + y * y + z * z)
    normal[0], normal[1], normal[2] = x / length, y / length, z / length


@compile_kernel(fastmath=True)
def describe_layers(samples: np.ndarray, normal: np.ndarray, expected_count: int, values: np.ndarray) -> None:
    """Write the features to `values`, which is zero. A uniform plane would have `expected_count` input points."""
    nx, ny, nz = normal[0], normal[1], normal[2]
    # An orthonormal basis of the tangent plane (Duff et al., 2017).
    sign = 1.0 if nz >= 0 else -1.0
    k = -1 / (sign + nz)
    ux, uy, uz = 1 + sign * nx * nx * k, sign * nx * ny * k, -sign * nx
    vx, vy, vz = nx * ny * k, sign + ny * ny * k, -ny
    image = np.zeros((_IMAGE_SIDE, _IMAGE_SIDE), np.uint8)
    # For each side of the plane: a histogram of heights in the cylinder, then three moments of the other layers.
    sides = np.zeros((2, 8))
    total = core = centre_u = centre_v = 1e-6
    for i in range(len(samples)):
        x, y, z, weight = samples[i, 0], samples[i, 1], samples[i, 2], samples[i, 6]
        u, v, signed = x * ux + y * uy + z * uz, x * vx + y * vy + z * vz, x * nx + y * ny + z * nz
        height, squared, side = abs(signed), u * u + v * v, int(signed > 0)
        total, centre_u, centre_v = total + weight, centre_u + weight * u, centre_v + weight * v
        core += weight * (squared + height * height < _CORE_RADIUS**2)
        row, column = int((u * 0.999 + 1) * (_IMAGE_SIDE / 2)), int((v * 0.999 + 1) * (_IMAGE_SIDE / 2))
        image[row, column] |= _ANY_HEIGHT | _NEAR_PLANE * (height < _LAYER_HEIGHT + 0.25 * squared)
        if squared < _CYLINDER_RADIUS**2:
            bin_index = 0
            for edge in _HEIGHT_EDGES:
                bin_index += height > edge
            sides[side, bin_index] += weight
            weight *= height > _LAYER_HEIGHT
            sides[side, 5], sides[side, 6] = sides[side, 5] + weight, sides[side, 6] + weight * height
            sides[side, 7] += weight * height * height
    side = int(sides[1, 6] > sides[0, 6])
    cylinder_total, layer_total = sides[:, :5].sum() + 1e-6, sides[side, 5] + 1e-6
    values[0], values[1] = np.log(total / expected_count), np.log(core / total + 1e-4)
    values[2], values[3] = np.hypot(centre_u, centre_v) / total, np.log(cylinder_total / total + 1e-3)
    for bin_index in range(1, 5):
        values[3 + bin_index] = np.sqrt(sides[side, bin_index] / cylinder_total)
    values[8], values[9] = (
        np.sqrt(sides[1 - side, 1] / cylinder_total),
        np.sqrt(sides[1 - side, 5] / cylinder_total),
    )
    values[10] = mean_height = sides[side, 6] / layer_total
    values[11] = max(sides[side, 7] / layer_total - mean_height**2, 0) ** 0.25
    _summarise_occupancy(image, values[12:])


@compile_kernel(fastmath=True)
def _summarise_occupancy(image: np.ndarray, values: np.ndarray) -> None:
    """Count the empty pixels: in three rings, at any height, and enclosed by the surface."""
    half = _IMAGE_SIDE // 2
    for row in range(_IMAGE_SIDE):
        for column in range(_IMAGE_SIDE):
            squared = (row - half) ** 2 + (column - half) ** 2
            if image[row, column] & _NEAR_PLANE or squared > half * half + 1:
                continue
            values[(squared > 2) + (squared > 8)] += 0.1
            before = after = above = below = 0
            for i in range(_IMAGE_SIDE):
                before, after = before | image[row, i] * (i < column), after | image[row, i] * (i > column)
                above, below = above | image[i, column] * (i < row), below | image[i, column] * (i > row)
            is_enclosed = before & after & above & below & _NEAR_PLANE
            is_between = (before & after | above & below) & _NEAR_PLANE
            is_empty = image[row, column] == 0
            values[3] += 0.1 * is_empty
            values[4] += 0.1 * is_enclosed
            values[5] += 0.1 * is_enclosed * is_empty
            values[6] += 0.1 * is_between * is_empty
    for i in range(4, 7):
        values[i] = np.sqrt(values[i])
