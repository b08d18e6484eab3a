"""The bank of distortion kinds from which training sets are sampled.

A kind is one or more templates of space-separated steps, of which one is chosen at random. In a template:

- `a..b` goes geometrically from `a` at severity 0 to `b` at severity 1,
- `a~b` is random and log-uniform, and
- `a|b|c` is one of the values, at random.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pcqa.degrade.steps import is_colour_required


@dataclass(frozen=True)
class DistortionKind:
    name: str
    family: str
    """Kinds that look similar have the same family, so that a whole family can be left out of training."""
    cause: str
    """The nearest of `core.causes.CAUSES`."""
    requires_colour: bool
    is_global_change: bool
    """Whether a viewer without the original could not tell that anything is wrong."""
    create_steps: Callable[[float, np.random.Generator], list[str]]
    """Maps a severity from 0 (barely visible) to 1 (severe), and a generator of secondary parameters, to steps."""


_TEMPLATES: dict[tuple[str, str], dict[str, str | tuple[str, ...]]] = {  # by family and cause, then by name
    ("colour_noise", "colour_noise"): {
        "gaussian_colour_noise": "colour-noise=4..70",
        "uniform_colour_noise": "channel-speckle=1,7..120",
        "speckle": "speckle=0.1..0.8,15..130",
        "channel_speckle": "channel-speckle=0.05..0.6,25..200",
        "luma_noise": "luma-noise=3..55",
        "chroma_noise": "chroma-noise=6..90",
        "impulse_noise": "impulse-noise=0.001..0.3",
        "poisson_noise": "poisson-noise=5..80",
        "multiplicative_noise": "multiplicative-noise=0.035..0.7",
        "gamma_noise": "gamma-noise=6..85",
        "rayleigh_noise": "rayleigh-noise=5..70",
        "high_frequency_noise": "high-frequency-noise=5..80",
        "correlated_colour_noise": "correlated-noise=3..50,1.5~5,0.1~1.5",
        "mosquito_noise": "mosquito-noise=0.5..8,2~6",
        "ordered_dither": "dither=12..200,1|1|2|3",
        "palette_dither": "palette=48..3,5..40",
    },
    ("colour_patterns", "colour_noise"): {
        "stains": "correlated-noise=3..50,8~35,0.2~2",
        "stripes": "stripes=3..60,4~40,0|0|1|3",
        "block_tints": "block-tint=1.5..36,16|32|64|128,0.6~2",
        "block_brightness": "block-tint=2..50,8|16|32|64,0",
        "exposure_seams": "seams=3..50,40~150,0.1~0.7",
        "seam_lines": "seam-lines=0.4..6,40~130",
        "texture_loss": "texture-loss=0.003..0.35,12~60",
        "background_fringes": "fringes=0.008..0.3",
        "random_pattern": "random-pattern=2.5..50,1~1000",
    },
    ("colour_blur", "colour_compression"): {
        "colour_blur": "colour-blur=0.9..18",
        "motion_blur": "motion-blur=2..45",
        "colour_bleeding": "chroma-blur=2.5..50",
        "over_denoising": "denoise=1.5..35,40~100",
        "raht_then_blur": "raht=34..58 colour-blur=0.8..8",
        "dct_then_deblocking": "colour-dct=25..500,16 colour-blur=0.7..6",
        "noise_then_blur": "colour-noise=10..120 colour-blur=1..6",
        "random_filter": "random-filter=1.2..22,1~1000",
    },
    ("colour_blocks", "colour_compression"): {
        "raht": "raht=32..64",
        "block_means": "block-mean=2..32",
        "chart_means": "chart-mean=2.5..40",
        "chroma_subsampling": "chroma-subsample=5..90",
        "dct_blocking": ("colour-dct=20..400,8", "colour-dct=25..600,16"),
        "dct_ringing": "colour-dct=30..900,32",
        "raht_then_sharpening": "raht=32..56 sharpen=0.4..3,1.5~4",
    },
    ("colour_quantisation", "colour_compression"): {
        "banding": "banding=10..100",
        "luma_banding": "luma-banding=10..110",
        "chroma_banding": "chroma-banding=8..70",
        "palette": "palette=64..3",
        "posterisation": "colour-blur=0.7..6 banding=8..70",
    },
    ("tone", "colour_compression"): {
        "brightness": ("brightness=6..90", "brightness=-6..-70"),
        "gamma": ("gamma=1.08..2.6", "gamma=0.93..0.35"),
        "contrast": ("contrast=0.92..0.25", "contrast=1.08..2.5"),
        "saturation": ("saturation=0.85..0.05", "saturation=1.15..3.5"),
        "colour_cast": "random-mix=0.02..0.3,1~1000",
        "random_tone_curves": "random-curves=4..45,3|4,1~1000",
        "highlight_clipping": "clip=0.02..0.45,1",
        "shadow_clipping": "clip=0.08..0.68,0",
    },
    ("tone", "colour_noise"): {
        "solarisation": "random-curves=3..65,10~24,1~1000",
        "over_sharpening": "sharpen=0.4..10,1.2~6",
    },
    ("texture_misregistration", "colour_noise"): {
        "texture_shift": "texture-shift=1.2..28,25~90",
        "texture_warp": "texture-warp=0.7..14,8~30",
        "texture_scatter": "texture-warp=0.7..12,1~3",
        "texture_ghost": "texture-ghost=2..35",
        "chromatic_aberration": "channel-shift=1.5..30",
    },
    ("geometry_noise", "geometry_noise"): {
        "gaussian_geometry_noise": ("geometry-noise=0.35..9", "geometry-noise=0.35..9 snap"),
        "box_noise": "box-noise=0.5..14",
        "uniform_shifting": "uniform-noise=1..30,0.1..0.6",
        "normal_noise": "normal-noise=0.4..10",
        "range_noise": "range-noise=0.6..16",
        "correlated_geometry_noise": "warp=0.35..7,2~6",
        "noise_then_smoothing": "geometry-noise=0.9..6 smooth=1.5..10",
    },
    ("deformation", "geometry_noise"): {
        "bumps": ("bumps=0.4..7,6~14", "bumps=0.8..13,14~35"),
        "ripples": ("ripples=0.5..8,8~25", "ripples=1..16,25~70"),
        "spikes": "spikes=4..55,0.02..0.35,6~18",
        "crumpling": "warp=0.6..13,15~40",
        "local_warp": "warp=2..32,40~80@0.15~0.5",
        "slow_warp": "warp=3..22,400~700",
        "surface_sharpening": "surface-sharpen=0.8..10,3~9",
        "depth_ringing": ("depth-dct=4..70,16", "depth-dct=6..180,32"),
        "random_displacement": "random-displacement=0.5..11,1~1000",
    },
    ("simplification", "geometry_noise"): {
        "surface_smoothing": "smooth=2..24",
        "faceting": "facets=9..90",
        "depth_terraces": "terraces=2..35",
        "cubes": "cubify=2.5..32",
        "trisoup": "trisoup=2.5..6.9",
        "trisoup_raht": "trisoup=2.5..6.4 raht=28..52",
        "reconstruction": "merge=2..10 splat=5..100,2.8..15 smooth=1.2..12 colour-blur=0.8..6",
        "octree_then_upsampling": "octree=0.5..0.1,26..48 upsample=4..100",
        "octree_then_post_filter": "octree=0.5..0.1,26..48 smooth=1.5..9 upsample=4..100",
        "subsampling_then_upsampling": "keep=0.35..0.01 upsample=2.8..100",
        "surfels": "merge=2..12 splat=4..100,2.8..18",
    },
    ("displaced_parts", "geometry_noise"): {
        "block_shifts": "block-shift=0.5..11,16|32|64|128",
        "block_rotations": ("block-rotate=3..50,16|32", "block-rotate=1.5..30,64|128"),
        "local_offset": "block-shift=3..35,60~150,0.03..0.3",
        "local_rotation": "block-rotate=6..55,80~180,0.04..0.35",
        "chart_shifts": "chart-shift=0.7..16,50~200",
        "scan_line_shifts": "slice-shift=0.5..12,4~50",
    },
    ("displaced_parts", "holes_outliers"): {
        "ghost": "ghost=0.1..0.9,3..40,0.4~1",
    },
    ("sparsity", "sparsity"): {
        "random_subsampling": "keep=0.7..0.01",
        "voxel_means": "merge=1.4..12",
        "octree": "octree=0.85..0.08",
        "octree_raht": "octree=0.9..0.11,24..52",
        "octree_lossy_colour": "octree=0.9..0.35,34..58",
        "range_scan": "scan=1.6..12,1|2|3|4",
        "uneven_density": "uneven=0.4..0.001",
        "clumping": "clump=0.2..0.85,4..18",
    },
    ("missing_parts", "holes_outliers"): {
        "holes": "holes=0.007..0.4,20~90",
        "pinholes": "holes=0.01..0.5,4~14",
        "block_loss": "block-loss=0.007..0.4,16|32|64",
        "local_loss": "block-loss=0.01..0.35,70~150",
        "cracks": "cracks=1..13,60~140",
        "scan_line_loss": "line-loss=0.01..0.5,3~16",
        "grazing_loss": "grazing-loss=0.015..0.5",
        "dark_loss": "dark-loss=0.015..0.45",
        "random_loss": "random-loss=0.01..0.45,1~1000",
    },
    ("outliers", "holes_outliers"): {
        "box_outliers": "outliers=0.0001..0.08",
        "surface_outliers": "outliers=0.0005..0.25,10~50",
        "flying_pixels": "flying-pixels=0.001..0.3,20~80",
        "floating_clusters": "clusters=0.0012..0.15,2~9,25~70",
        "floating_fragments": "fragments=0.003..0.35,10~35,15~50",
    },
}
_GLOBAL_CHANGES = {"brightness", "gamma", "contrast", "saturation", "colour_cast", "random_tone_curves", "slow_warp"}


def _expand_templates(templates: tuple[str, ...], severity: float, rng: np.random.Generator) -> list[str]:
    if not 0 <= severity <= 1:
        raise ValueError(f"severity is {severity:g}; expected a value from 0 to 1")

    def evaluate_parameter(match: re.Match[str]) -> str:
        for separator in "..", "~":
            if separator in match[0]:
                first, last = map(float, match[0].split(separator))
                return f"{first * (last / first) ** (severity if separator == '..' else rng.random()):.4g}"
        return str(rng.choice(match[0].split("|")))

    return re.sub(r"(?<=[=,@])[^,@ ]+", evaluate_parameter, templates[rng.integers(len(templates))]).split()


def _create_kind(name: str, family: str, cause: str, templates: str | tuple[str, ...]) -> DistortionKind:
    templates = (templates,) if isinstance(templates, str) else templates
    requires_colour = any(is_colour_required(step.partition("=")[0]) for step in " ".join(templates).split())
    create_steps = partial(_expand_templates, templates)
    return DistortionKind(name, family, cause, requires_colour, name in _GLOBAL_CHANGES, create_steps)


BANK: tuple[DistortionKind, ...] = tuple(
    _create_kind(name, family, cause, templates)
    for (family, cause), kinds in _TEMPLATES.items()
    for name, templates in kinds.items()
)
