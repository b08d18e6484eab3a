"""Procedural textures: crops of real textures and synthetic patterns, with random colours and blur."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

_TILE_SIDE = 512


def generate_texture(textures: Sequence[np.ndarray], rng: Generator) -> np.ndarray:
    """Return a seamless uint8 tile (height, width, 4), made of crops of `textures` and synthetic patterns."""
    layers = [_sample_crop(textures, rng) if textures and rng.random() < 0.7 else _generate_leaves(rng) for _ in (0, 1)]
    weight = rng.choice([0, 0, rng.uniform(0.1, 0.5)])
    tile = layers[0] * (1 - weight) + layers[1] * weight
    if rng.random() < 0.5:
        tile += _generate_fractal_noise(rng)
    if rng.random() < 0.3:
        tile *= _generate_weave(rng)
    tile = augment_texture(np.dstack([tile, np.full(tile.shape[:2], 255)]).clip(0, 255).astype(np.uint8), rng)
    tile = np.hstack([tile, tile[:, ::-1]])
    return np.vstack([tile, tile[::-1]])


def augment_texture(texture: np.ndarray, rng: Generator) -> np.ndarray:
    """Return `texture` with a random hue, saturation, brightness, contrast and sharpness."""
    image = Image.fromarray(np.ascontiguousarray(texture[..., rng.permutation(3)]))
    if rng.random() < 0.3:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 3)))
    sample, saturation = texture[::8, ::8, :3], np.exp(rng.normal(0, 0.3))
    contrast = min(np.exp(rng.normal(0.1, 0.35)), 65 / (sample.std() + 1))  # higher contrast would only clip
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * contrast
    offset = np.clip(sample.mean() + rng.normal(0, 20), 70, 170) - contrast * sample.mean()
    image = image.convert("RGB", tuple(np.column_stack([mixing, np.full(3, offset)]).ravel()))
    return np.dstack([np.asarray(image), texture[..., 3]])


def _sample_crop(textures: Sequence[np.ndarray], rng: Generator) -> np.ndarray:
    """Return the one of two random crops with more variance, since texture atlases have large blank regions."""
    texture = textures[int(rng.integers(len(textures)))]
    side = int(min(texture.shape[:2]) * rng.uniform(0.2, 0.7))
    corners = rng.integers(0, np.array(texture.shape[:2]) - side, (2, 2))
    crops = [texture[top : top + side, left : left + side, :3] for top, left in corners]
    crop = Image.fromarray(max(crops, key=lambda crop: crop[::8, ::8].std(axis=(0, 1)).sum()))
    return np.asarray(crop.resize((_TILE_SIDE, _TILE_SIDE), Image.Resampling.LANCZOS), np.float32)


def _generate_leaves(rng: Generator) -> np.ndarray:
    """Return a dead-leaves image of overlapping shapes, which has the edge statistics of photographs and print."""
    palette = rng.uniform(40, 215) + rng.normal(0, rng.uniform(5, 60), (rng.integers(2, 30), 1))
    palette = palette + rng.normal(0, 25, 3) + rng.normal(0, rng.uniform(2, 35), (len(palette), 3))
    colours = [tuple(colour) for colour in palette.clip(0, 255).astype(int).tolist()]
    image = Image.new("RGB", (2 * _TILE_SIDE, 2 * _TILE_SIDE), colours[0])
    canvas, count = ImageDraw.Draw(image), int(np.exp(rng.uniform(1.5, 8)))
    for size in np.sort(np.minimum(rng.uniform(150, 500) / np.sqrt(count * rng.random(count)), 400))[::-1]:
        corners = (rng.uniform(0, 2 * _TILE_SIDE, 2) + rng.normal(0, size, (4, 2))).ravel().tolist()
        colour = colours[rng.integers(len(colours))]
        match rng.integers(3):
            case 0:
                canvas.circle(corners[:2], size, colour)
            case 1:
                canvas.polygon(corners, colour)
            case _:
                canvas.line(corners, colour, int(2 + size / 10))
    return np.asarray(image.reduce(2), np.float32)


def _generate_weave(rng: Generator) -> np.ndarray:
    """Return the shading of a fabric's threads, which a model would otherwise classify as noise."""
    rows, columns = np.mgrid[:_TILE_SIDE, :_TILE_SIDE] + 0.03 * _generate_fractal_noise(rng)[..., 0]
    periods = np.exp(rng.uniform(1, 2.6) + rng.normal(0, 0.2, 2))
    warp, weft = np.sin(2 * np.pi * rows / periods[0]), np.sin(2 * np.pi * columns / periods[1])
    pattern = (warp * weft, (warp + weft) / 2, np.maximum(warp, weft) - 0.4)[rng.integers(3)]
    return 1 + rng.uniform(0.1, 0.5) * pattern[..., None].astype(np.float32)


def _generate_fractal_noise(rng: Generator) -> np.ndarray:
    """Return multi-octave noise, mostly in luminance."""
    slope, total = rng.uniform(0, 1), np.zeros((_TILE_SIDE, _TILE_SIDE), np.float32)
    for octave in range(rng.integers(3), 7):
        coarse = Image.fromarray(rng.standard_normal((_TILE_SIDE >> octave,) * 2, np.float32))
        total += np.asarray(coarse.resize((_TILE_SIDE, _TILE_SIDE), Image.Resampling.BICUBIC)) * 2 ** (slope * octave)
    return (total / total.std() * np.exp(rng.uniform(0.5, 3)))[..., None] * rng.normal(1, 0.15, 3)
