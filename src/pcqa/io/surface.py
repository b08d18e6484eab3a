"""Uniform sampling of textured triangles."""

import io
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.runtime.jit import compile_kernel

WHITE = np.full((1, 1, 4), 255, np.uint8)
"""The placeholder texture of an untextured surface."""
REPEAT, CLAMP, MIRROR = range(3)
"""The wrap modes of texture coordinates outside 0..1."""
_SRGB_TABLE_SIZE = 1 << 16


class Sampler(NamedTuple):
    """How a texture is read."""

    wrap_u: int = REPEAT
    wrap_v: int = REPEAT
    is_nearest: bool = False
    """Take the nearest texel instead of interpolating."""
    min_alpha: int = 128
    """Texels with a lower alpha are transparent, and yield no points."""


@dataclass(frozen=True)
class Surface:
    """Triangles of one material. A point's colour is the product of its texel and its interpolated `tint`."""

    corners: np.ndarray
    """float64 (triangles, 3, 3)."""
    uv: np.ndarray
    """float64 (triangles, 3, 2), with v up."""
    tint: np.ndarray
    """float32 (triangles, 3, 3), in 0..1."""
    texture: np.ndarray
    """uint8 (height, width, 4)."""
    sampler: Sampler = field(default_factory=Sampler)
    is_tint_linear: bool = False
    """`tint` is in linear light, and is converted to sRGB after interpolation."""

    def compute_areas(self) -> np.ndarray:
        a, b, c = self.corners.swapaxes(0, 1)
        return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


def sample_surface(surfaces: list[Surface], spacing: float) -> PointCloud:
    """Return points on a square lattice with the given `spacing` in each triangle."""
    samples = []
    for surface in surfaces:
        # The lattice offset can add a row or column to a triangle, but is unlikely to do so in all of them.
        capacity = int(1.2 * surface.compute_areas().sum() / spacing**2) + 65536
        corners, uv, tint = map(np.ascontiguousarray, (surface.corners, surface.uv, surface.tint))
        sampler, srgb_table = np.array(surface.sampler), _get_srgb_table() if surface.is_tint_linear else np.empty(0)
        samples.append(_sample_triangles(corners, uv, tint, surface.texture, sampler, srgb_table, spacing, capacity))
    xyz, rgb = (np.concatenate(arrays) if len(arrays) > 1 else arrays[0] for arrays in zip(*samples, strict=True))
    if not len(xyz):
        raise PcqaError("the mesh has no visible surface")
    return PointCloud(xyz, rgb)


def sample_texels(texture: np.ndarray, sampler: Sampler, uv: np.ndarray) -> np.ndarray:
    """Return uint8 (n, 4) for texture coordinates (n, 2) with v up."""
    return _sample_texels(texture, np.array(sampler), np.nan_to_num(uv, posinf=0, neginf=0))


def decode_texture(data: bytes, name: str) -> np.ndarray:
    """Return an image file's pixels as uint8 (height, width, 4). `name` appears in errors."""
    from PIL import Image

    try:
        image: Image.Image = Image.open(io.BytesIO(data))
        if image.mode.startswith("I;16"):  # Pillow would clip 16-bit grey instead of scaling it
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return np.array(image.convert("RGBA"))
    except Image.UnidentifiedImageError as error:
        raise PcqaError(f"the texture {name} is corrupt or in an unknown format: convert it to PNG") from error
    except (OSError, Image.DecompressionBombError) as error:
        raise PcqaError(f"cannot decode the texture {name}: {error}") from error


def encode_srgb(linear: np.ndarray) -> np.ndarray:
    """Convert linear light to sRGB, both in 0..1."""
    linear = np.clip(linear, 0, 1)
    return np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)


@cache
def _get_srgb_table() -> np.ndarray:
    return encode_srgb(np.linspace(0, 1, _SRGB_TABLE_SIZE))


@compile_kernel
def _wrap_coordinate(value: float, mode: int) -> float:
    if mode == REPEAT:
        value -= np.floor(value)
    elif mode == MIRROR:
        value = 1 - abs(value % 2 - 1)
    return min(value, 1.0) if value > 0 else 0.0


@compile_kernel
def _sample_texels(texture: np.ndarray, sampler: np.ndarray, uv: np.ndarray) -> np.ndarray:
    texels, texel = np.empty((len(uv), 4), np.uint8), np.empty(4)
    for row in range(len(uv)):
        u, v = _wrap_coordinate(uv[row, 0], sampler[0]), _wrap_coordinate(uv[row, 1], sampler[1])
        _sample_texture(texture, u, v, sampler[2], texel)
        for channel in range(4):
            texels[row, channel] = texel[channel] + 0.5
    return texels


@compile_kernel
def _sample_texture(texture: np.ndarray, u: float, v: float, is_nearest: int, texel: np.ndarray) -> None:
    """Write the RGBA value at (u, v), both in 0..1, to `texel`."""
    height, width = texture.shape[:2]
    x, y = u * width - 0.5, (1 - v) * height - 0.5
    if is_nearest:
        x, y = min(np.floor(x + 0.5), width - 1), min(np.floor(y + 0.5), height - 1)
    left, top = np.floor(x), np.floor(y)
    x, y = x - left, y - top
    x0, x1 = max(int(left), 0), min(int(left) + 1, width - 1)
    y0, y1 = max(int(top), 0), min(int(top) + 1, height - 1)
    for channel in range(4):
        upper = texture[y0, x0, channel] * (1 - x) + texture[y0, x1, channel] * x
        lower = texture[y1, x0, channel] * (1 - x) + texture[y1, x1, channel] * x
        texel[channel] = upper * (1 - y) + lower * y


@compile_kernel
def _sample_triangles(
    corners: np.ndarray,
    uv: np.ndarray,
    tint: np.ndarray,
    texture: np.ndarray,
    sampler: np.ndarray,
    srgb_table: np.ndarray,
    spacing: float,
    capacity: int,
) -> tuple[np.ndarray, np.ndarray]:
    xyz, rgb, texel = np.empty((capacity, 3)), np.empty((capacity, 3), np.uint8), np.empty(4)
    wrap_u, wrap_v, is_nearest, min_alpha = sampler[0], sampler[1], sampler[2], sampler[3]
    count = 0
    for face in range(len(corners)):
        # The base is the longest side, so that the apex projects onto it.
        a, base = 0, 0.0
        for corner in range(3):
            squared_length = 0.0
            for axis in range(3):
                squared_length += (corners[face, (corner + 1) % 3, axis] - corners[face, corner, axis]) ** 2
            if squared_length > base:
                a, base = corner, squared_length
        b, c, base = (a + 1) % 3, (a + 2) % 3, np.sqrt(base)
        apex_x, squared_side = 0.0, 0.0
        for axis in range(3):
            side = corners[face, c, axis] - corners[face, a, axis]
            apex_x += side * (corners[face, b, axis] - corners[face, a, axis]) / base
            squared_side += side**2
        height = np.sqrt(squared_side - apex_x**2)
        # A quasi-random lattice offset makes the expected point count of small triangles proportional to area.
        phase, y = face * 0.5698402910 % 1, (0.5 + face * 0.7548776662) % 1 * spacing
        while y < height:
            wc = y / height  # wa, wb and wc are barycentric weights
            x = (np.ceil(wc * apex_x / spacing - phase) + phase) * spacing
            while x < base + wc * (apex_x - base) and count < capacity:
                wb = (x - wc * apex_x) / base
                wa = 1 - wb - wc
                u = wa * uv[face, a, 0] + wb * uv[face, b, 0] + wc * uv[face, c, 0]
                v = wa * uv[face, a, 1] + wb * uv[face, b, 1] + wc * uv[face, c, 1]
                _sample_texture(texture, _wrap_coordinate(u, wrap_u), _wrap_coordinate(v, wrap_v), is_nearest, texel)
                for k in range(3):
                    xyz[count, k] = wa * corners[face, a, k] + wb * corners[face, b, k] + wc * corners[face, c, k]
                    shade = wa * tint[face, a, k] + wb * tint[face, b, k] + wc * tint[face, c, k]
                    if len(srgb_table):
                        shade = srgb_table[min(max(int(shade * (len(srgb_table) - 1) + 0.5), 0), len(srgb_table) - 1)]
                    rgb[count, k] = min(texel[k] * shade + 0.5, 255)
                count += texel[3] >= min_alpha
                x += spacing
            y += spacing
    return xyz[:count], rgb[:count]
