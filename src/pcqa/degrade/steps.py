"""Distortion steps, written as `geometry-noise=2` or `vpcc=40,45`, or as `colour-blur=4@0.3` for 30% of the surface.

Lengths are in voxels of a grid on which the cloud's longest side is about 1000, as in the rating studies.
"""

import inspect
import math
import zlib
from collections.abc import Callable, Sequence

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.context import VIEW_PIXELS
from pcqa.core.errors import PcqaError, UsageError
from pcqa.degrade import augmentation, capture, downsampling, noise, patches, tmc3
from pcqa.degrade.codecs import block_transform, octree, raht, trisoup, vpcc
from pcqa.degrade.colour import filters, misregistration, patterns, quantisation, tone
from pcqa.degrade.colour import noise as colour_noise
from pcqa.degrade.sensors import rescanning
from pcqa.degrade.surface import deformation, loss, parts, simplification, spurious
from pcqa.degrade.surface import noise as surface_noise

_COLOUR_STEPS: dict[str, Callable[..., PointCloud]] = {
    "colour-noise": noise.add_colour_noise,
    "speckle": noise.add_speckle,
    "raht": raht.simulate_raht,
    "repaint": augmentation.permute_channels,
    "grain": augmentation.add_grain,
    "channel-speckle": colour_noise.add_channel_speckle,
    "luma-noise": colour_noise.add_luma_noise,
    "chroma-noise": colour_noise.add_chroma_noise,
    "impulse-noise": colour_noise.add_impulse_noise,
    "poisson-noise": colour_noise.add_poisson_noise,
    "multiplicative-noise": colour_noise.add_multiplicative_noise,
    "gamma-noise": colour_noise.add_gamma_noise,
    "rayleigh-noise": colour_noise.add_rayleigh_noise,
    "high-frequency-noise": colour_noise.add_high_frequency_noise,
    "mosquito-noise": colour_noise.add_mosquito_noise,
    "correlated-noise": patterns.add_correlated_noise,
    "stripes": patterns.add_stripes,
    "block-tint": patterns.tint_blocks,
    "seams": patterns.add_seams,
    "seam-lines": patterns.add_seam_lines,
    "texture-loss": patterns.erase_texture,
    "fringes": patterns.add_fringes,
    "random-pattern": patterns.add_random_pattern,
    "brightness": tone.shift_brightness,
    "gamma": tone.apply_gamma,
    "contrast": tone.scale_contrast,
    "saturation": tone.scale_saturation,
    "clip": tone.clip_colours,
    "random-curves": tone.apply_random_curves,
    "random-mix": tone.mix_channels,
    "banding": quantisation.quantise_channels,
    "luma-banding": quantisation.quantise_luma,
    "chroma-banding": quantisation.quantise_chroma,
    "dither": quantisation.dither_channels,
    "palette": quantisation.reduce_palette,
    "colour-blur": filters.blur_colours,
    "chroma-blur": filters.blur_chroma,
    "motion-blur": filters.smear_colours,
    "denoise": filters.flatten_texture,
    "sharpen": filters.sharpen_colours,
    "random-filter": filters.apply_random_filter,
    "block-mean": filters.average_blocks,
    "chart-mean": filters.average_charts,
    "chroma-subsample": filters.subsample_chroma,
    "colour-dct": block_transform.quantise_colour_dct,
    "texture-shift": misregistration.shift_texture,
    "texture-warp": misregistration.warp_texture,
    "texture-ghost": misregistration.double_texture,
    "channel-shift": misregistration.shift_channel,
}
_DISPLACEMENT_STEPS: dict[str, Callable[..., PointCloud]] = {
    "geometry-noise": noise.add_geometry_noise,
    "jitter": augmentation.add_jitter,
    "relief": augmentation.add_relief,
    "box-noise": surface_noise.add_box_noise,
    "uniform-noise": surface_noise.add_uniform_noise,
    "normal-noise": surface_noise.add_normal_noise,
    "range-noise": surface_noise.add_range_noise,
    "warp": deformation.warp_surface,
    "bumps": deformation.add_bumps,
    "ripples": deformation.add_ripples,
    "spikes": deformation.add_spikes,
    "surface-sharpen": deformation.sharpen_surface,
    "random-displacement": deformation.apply_random_displacement,
    "smooth": simplification.smooth_surface,
    "facets": simplification.flatten_charts,
    "terraces": simplification.quantise_depth,
    "cubify": simplification.cubify_surface,
    "clump": simplification.clump_points,
    "depth-dct": block_transform.quantise_depth_dct,
    "block-shift": parts.shift_blocks,
    "chart-shift": parts.shift_charts,
    "slice-shift": parts.shift_slices,
    "block-rotate": parts.rotate_blocks,
}
"""Like the colour steps, these keep the points in order, so they can fade out at the border of a patch."""
STEPS: dict[str, Callable[..., PointCloud]] = {
    "keep": downsampling.sample_points,
    "merge": downsampling.merge_points,
    "snap": downsampling.quantise_points,
    "prune": downsampling.prune_octree,
    "scan": downsampling.simulate_scan,
    "octree": octree.simulate_octree,
    "trisoup": trisoup.simulate_trisoup,
    "vpcc": vpcc.simulate_vpcc,
    "tmc3-octree": tmc3.encode_octree,
    "tmc3-trisoup": tmc3.encode_trisoup,
    "holes": capture.add_holes,
    "ghost": capture.add_ghost,
    "outliers": capture.add_outliers,
    "uneven": downsampling.vary_density,
    "upsample": simplification.upsample_points,
    "splat": simplification.splat_points,
    "block-loss": loss.remove_blocks,
    "cracks": loss.add_cracks,
    "line-loss": loss.remove_scan_lines,
    "grazing-loss": loss.remove_grazing_points,
    "dark-loss": loss.remove_dark_points,
    "random-loss": loss.remove_random_regions,
    "flying-pixels": spurious.add_flying_pixels,
    "clusters": spurious.add_clusters,
    "fragments": spurious.add_fragments,
    "depth-camera": rescanning.scan_depth,
    "stereo": rescanning.scan_stereo,
    "lidar": rescanning.scan_lidar,
    "rotate": augmentation.rotate_cloud,
    "pad": augmentation.pad_points,
    "no-colour": augmentation.remove_colour,
    "thin": augmentation.voxelise_surface,
    "crop": augmentation.crop_cloud,
    "excerpt": augmentation.select_excerpt,
    **_DISPLACEMENT_STEPS,
    **_COLOUR_STEPS,
}
"""By public name. The name seeds the step and is stored in derived sets, so it never changes."""

_LIMITS = {"fraction": (1e-6, 1), "density": (1e-6, 1), "scale": (1e-3, 1), "factor": (1, 100), "view_count": (1, 100)}
_LIMITS |= dict.fromkeys(("voxel_size", "size", "spacing"), (0.01, VIEW_PIXELS))
_LIMITS |= {"flying": (0, 1), "shreds": (0, 1), "smear": (0, 50), "beam_count": (1, 512)}
_LIMITS |= {"shift": (-255, 255), "block_side": (2, 64), "colour_count": (1, 256), "knot_count": (2, 256)}
"""The range of a step's parameter, by parameter name. Any other is from 0 to `VIEW_PIXELS`."""


def format_usage(name: str) -> str:
    """Return the syntax of a step, such as `holes=FRACTION[,SIZE]`."""
    text = name
    for index, parameter in enumerate(_get_parameters(name)):
        placeholder = ("," if index else "=") + parameter.name.upper()
        text += placeholder if parameter.default is parameter.empty else f"[{placeholder}]"
    return text


def parse_step(step: str) -> tuple[str, list[float]]:
    """Return a step's name and its validated parameter values, including defaults."""
    parse_patch_fraction(step)
    name, _, arguments = step.partition("@")[0].lower().replace("color", "colour").partition("=")
    if name not in STEPS:
        raise UsageError(f"{name} is not a step; expected one of {', '.join(STEPS)}")
    try:
        values = [float(number) for number in arguments.split(",")] if arguments else []
        bound = inspect.Signature(_get_parameters(name)).bind(*values)
    except TypeError, ValueError:
        raise UsageError(f"{step}: invalid parameters; expected {format_usage(name)}") from None
    if name == "no-colour" and "@" in step:
        raise UsageError(f"{step}: a cloud cannot lack colour in patches only; use texture-loss")
    bound.apply_defaults()
    for parameter, value in bound.arguments.items():
        low, high = _LIMITS.get(parameter, (0, VIEW_PIXELS))
        if not low <= value <= high:
            raise UsageError(f"{step}: {parameter.upper()} is {value:g}; expected a value from {low:g} to {high:g}")
    return name, list(bound.args)


def parse_patch_fraction(step: str) -> float:
    """Return the fraction of the surface to which a step applies: the number after `@`, or else 1."""
    _, separator, text = step.partition("@")
    try:
        fraction = float(text) if separator else 1.0
    except ValueError:
        fraction = math.nan
    if not 0 < fraction <= 1:
        raise UsageError(f"{step}: invalid fraction after @; expected a number above 0 and at most 1")
    return fraction


def is_colour_required(name: str) -> bool:
    """Return whether the step `name` fails on a cloud without colour."""
    return name in _COLOUR_STEPS or name == "dark-loss"


def apply_step(cloud: PointCloud, step: str, seed: int) -> PointCloud:
    """Apply one step to a cloud in grid units.

    The random stream depends only on `seed` and the step's name, so a stronger level extends a weaker one.
    The patches depend only on `seed`, so consecutive steps with the same fraction apply to the same region.
    """
    name, values = parse_step(step)
    if cloud.rgb is None and is_colour_required(name):
        raise PcqaError(f"has no colour, which the step {name} requires")

    def distort_cloud(source: PointCloud) -> PointCloud:
        return STEPS[name](source, _create_generator(seed, name), *values)

    if (fraction := parse_patch_fraction(step)) == 1:
        distorted = distort_cloud(cloud)
    else:
        weights = patches.compute_patch_weights(cloud.xyz, fraction, _create_generator(seed, "@"))
        if name in _COLOUR_STEPS or name in _DISPLACEMENT_STEPS:
            distorted = patches.blend_clouds(cloud, distort_cloud(cloud), weights)
        else:
            distorted = patches.replace_points(cloud, weights > 0, distort_cloud)
    if not len(distorted):
        raise PcqaError(f"has no points left after {step}")
    return distorted


def degrade(cloud: PointCloud, steps: Sequence[str], seed: int = 0) -> PointCloud:
    """Return a distorted copy of a cloud, in the same units.

    Args:
        cloud: The cloud to distort. Its normals and reflectance are not kept.
        steps: The steps to apply in order, such as "geometry-noise=2". `pcqa degrade --list` lists them.
        seed: The random seed. The same seed gives the same result.

    Raises:
        UsageError: A step's name is unknown, or its parameters are invalid.
        PcqaError: The bounding box is degenerate, a step requires colour that the cloud lacks, no point is
            left, or a codec fails.
    """
    low, high = cloud.get_bounds()
    side = float((high - low).max())
    if not 0 < side < math.inf:
        raise PcqaError(f"cannot be distorted: bounding-box side is {side:g}; expected a positive, finite length")
    is_on_grid = 900 <= side <= high.max() < 1024 and low.min() >= 0 and not (cloud.xyz % 1).any()
    corner, voxel_size = (np.zeros(3), 1.0) if is_on_grid else (low, side / VIEW_PIXELS)
    cloud = PointCloud((cloud.xyz - corner) / voxel_size, cloud.rgb)
    names = [parse_step(step)[0] for step in steps]
    for index, step in enumerate(steps):
        cloud = apply_step(cloud, step, seed + 2**32 * names[:index].count(names[index]))
    return PointCloud(cloud.xyz * voxel_size + corner, cloud.rgb)


def _create_generator(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def _get_parameters(name: str) -> list[inspect.Parameter]:
    return list(inspect.signature(STEPS[name]).parameters.values())[2:]
