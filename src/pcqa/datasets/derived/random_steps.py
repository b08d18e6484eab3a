"""Randomly sampled steps, for the recipes that match no study's condition.

A seed must always give the same recipes, so the order of the calls to `rng` must not change.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

type Steps = tuple[str, ...]


def _sample_level(rng: Generator, low: float, high: float) -> str:
    """Return a log-uniform value as text, with 3 significant digits."""
    return f"{math.exp(rng.uniform(math.log(low), math.log(high))):.3g}"


def _sample_keep_fraction(rng: Generator, low: float, high: float, point_count: int, max_fraction: float) -> float:
    """Return the fraction of `point_count` that keeps `low` to `high` points."""
    return min(float(_sample_level(rng, low, high)) / point_count, max_fraction)


def _sample_geometry_noise(rng: Generator, min_sigma: float, max_sigma: float) -> str:
    return f"geometry-noise={_sample_level(rng, min_sigma, max_sigma)}"


def sample_optional_step(rng: Generator, probability: float, step: str) -> Steps:
    """Return `(step,)` with the given probability, otherwise `()`."""
    return (step,) if rng.random() < probability else ()


def sample_thin_step(rng: Generator) -> str:
    return f"thin={rng.uniform(0.22, 0.42):.2f}"


def sample_voxelisation(rng: Generator) -> str:
    return "snap" if rng.random() < 0.65 else sample_thin_step(rng)


def sample_defect(rng: Generator, kind: int | None = None, spacing: float = 1) -> str:
    """Return holes, a ghost surface or outliers, for `kind` modulo 3 of 0, 1 or 2. By default `kind` is random."""
    kind = int(rng.integers(3)) if kind is None else kind
    return (
        f"holes={_sample_level(rng, 0.015, 0.4)},{_sample_level(rng, max(15, 5 * spacing), 130 + 5 * spacing)}",
        sample_ghost(rng, 0.08, 3 + spacing),
        f"outliers={_sample_level(rng, 5e-4, 0.15)},{_sample_level(rng, 20, 80) if rng.random() < 0.35 else 0}",
    )[kind % 3]


def sample_ghost(rng: Generator, min_fraction: float, min_offset: float) -> str:
    """Return a ghost step. It often duplicates the whole surface, which leaves no boundary to detect it by."""
    fraction = min(float(_sample_level(rng, min_fraction, 2.5)), 1)
    density = _sample_level(rng, 0.03, 1) if rng.random() < 0.3 else 1
    return f"ghost={fraction:g},{_sample_level(rng, min_offset, 70)},{density}"


def sample_wide_holes(rng: Generator) -> str:
    return f"holes={_sample_level(rng, 0.08, 0.5)},{_sample_level(rng, 70, 220)}"


def sample_dense_outliers(rng: Generator) -> str:
    """Return a step with so many outliers that some lie on the surface, where they resemble detail."""
    return f"outliers={_sample_level(rng, 0.01, 0.25)},{_sample_level(rng, 10, 80) if rng.random() < 0.3 else 0}"


def sample_colour_noise(rng: Generator) -> str:
    if rng.random() < 0.7:
        return f"colour-noise={_sample_level(rng, 5, 64)}"
    return f"speckle={_sample_level(rng, 0.2, 0.8)},{_sample_level(rng, 20, 80)}"


def sample_dense_recipes(rng: Generator, count_scale: float, point_count: int) -> Iterator[Steps]:
    """Yield capture defects, mixtures, and levels between those of the studies, at full or mildly reduced density."""
    first_kind = int(rng.integers(3))
    for kind in range(first_kind, first_kind + max(2, round(4.5 * count_scale))):
        steps = sample_optional_step(rng, 0.7, "snap") + sample_optional_step(rng, 0.15, sample_colour_noise(rng))
        steps += (sample_defect(rng, kind), *sample_optional_step(rng, 0.25, "no-colour"))
        yield steps + sample_optional_step(rng, 0.3, "rotate")
    for _ in range(round(3 * count_scale)):
        repaint = f"repaint={_sample_level(rng, 0.5, 1.7)}"
        compression = sample_optional_step(rng, 0.75, f"raht={rng.uniform(30, 60):.0f}")
        yield "snap", repaint, *compression, *sample_optional_step(rng, 0.4, "rotate")
    for _ in range(round(2 * count_scale)):
        scale = float(_sample_level(rng, 0.3, 0.95))
        qp = np.clip(rng.normal(52 - 27 * scale, 4), 16, 51)
        yield "snap", f"repaint={_sample_level(rng, 0.6, 1.5)}", f"octree={scale},{qp:.0f}"
    for _ in range(max(2, round(3 * count_scale))):
        downsamplings = f"keep={_sample_level(rng, 0.12, 0.6)}", f"merge={_sample_level(rng, 1.3, 3.5)}"
        yield (
            downsamplings[rng.integers(2)],
            *sample_optional_step(rng, 0.6, _sample_geometry_noise(rng, 0.4, 14)),
            *sample_optional_step(rng, 0.3, sample_colour_noise(rng)),
            *sample_optional_step(rng, 0.15, sample_defect(rng, spacing=2)),
            *sample_optional_step(rng, 0.35, "no-colour"),
            *sample_optional_step(rng, 0.5, "rotate"),
        )
    if rng.random() < count_scale / 2:
        yield *sample_optional_step(rng, 0.5, "no-colour"), "rotate"
    if rng.random() < count_scale / 2:
        yield f"uneven={_sample_level(rng, 0.01, 0.3)}", *sample_optional_step(rng, 0.4, "no-colour")
    if rng.random() < count_scale / 2:
        yield _sample_geometry_noise(rng, 0.4, 14), *sample_optional_step(rng, 0.5, "no-colour")
    if point_count < 1_300_000:
        factor = min(float(_sample_level(rng, 3, 12)), 10**7 // point_count)
        noises = _sample_geometry_noise(rng, 0.7, 5), sample_colour_noise(rng)
        yield f"pad={factor:g},0.25", *sample_optional_step(rng, 0.5, noises[rng.integers(2)])


def sample_sparse_recipes(rng: Generator, point_count: int) -> Iterator[Steps]:
    """Yield one downsampling to 8,000 to 200,000 points: undistorted, then with each kind of distortion."""
    fraction = _sample_keep_fraction(rng, 8e3, 2e5, point_count, max_fraction=0.5)
    spacing = 0.87 / math.sqrt(fraction)
    samplings = f"keep={fraction:.3g}", f"merge={spacing * 1.15:.3g}", f"scan={spacing:.3g},{rng.integers(1, 5)}"
    prefix = (samplings[rng.choice(3, p=[0.45, 0.3, 0.25])], *sample_optional_step(rng, 0.25, "snap"))
    colour_removal = sample_optional_step(rng, 0.45, "no-colour")
    noises = _sample_geometry_noise(rng, 0.5, 5), _sample_geometry_noise(rng, 3, 18)
    snap = f"snap={spacing * rng.uniform(0.5, 2):.3g}"
    variants = [(), (noises[0],), (noises[1],), (snap,), (sample_defect(rng, spacing=spacing),)]
    if not colour_removal:
        variants.append((sample_colour_noise(rng), *sample_optional_step(rng, 0.4, noises[0])))
        variants.append((f"octree={1 / min(spacing, 12):.3g},{rng.uniform(16, 46):.0f}",))
    if fraction * point_count < 8e4:
        padding = f"pad={_sample_level(rng, 2, 14)},{_sample_level(rng, 0.03, 1.2)}"
        variants.append((*sample_optional_step(rng, 0.3, noises[rng.integers(2)]), padding))
    for variant in variants:
        yield *prefix, *colour_removal, *variant, *sample_optional_step(rng, 0.5, "rotate")


def sample_padded_recipe(rng: Generator, point_count: int) -> Steps:
    """Return a downsampling to at most 250,000 points, padded with copies that partly fill the gaps."""
    fraction = _sample_keep_fraction(rng, 2e4, 2.5e5, point_count, max_fraction=0.25)
    spacing = 1 / math.sqrt(fraction)
    sampling = f"keep={fraction:.3g}" if rng.random() < 0.7 else f"merge={spacing:.3g}"
    padding = f"pad={rng.uniform(4, 14):.1f},{spacing * rng.uniform(0.03, 0.28):.2f}"
    return *sample_optional_step(rng, 0.4, "snap"), sampling, *sample_optional_step(rng, 0.25, "no-colour"), padding


def sample_open_surface_recipes(rng: Generator, point_count: int) -> Iterator[Steps]:
    """Yield surfaces with a boundary, which most scans have and most meshes lack."""
    for _ in range(2):
        crop = f"crop={rng.uniform(0.35, 0.9):.2f}"
        sampling = f"keep={_sample_keep_fraction(rng, 2e4, 4e5, point_count, max_fraction=0.5):.3g}"
        yield crop, *sample_optional_step(rng, 0.6, "snap"), *sample_optional_step(rng, 0.3, "rotate")
        yield crop, sampling, *sample_optional_step(rng, 0.4, "no-colour"), "rotate"
    yield crop, sample_defect(rng, kind=int(rng.integers(2)))
    yield crop, sampling, sample_defect(rng, kind=0, spacing=4)


def sample_scattered_recipes(rng: Generator, point_count: int) -> Iterator[Steps]:
    """Yield noise so strong that no surface remains. Its loss is that of the strongest rated noise."""
    for min_count, max_count in (1e4, 1e5), (1e5, 1e6):
        yield (
            f"keep={_sample_keep_fraction(rng, min_count, max_count, point_count, max_fraction=1):.3g}",
            _sample_geometry_noise(rng, 25, 300),
            *sample_optional_step(rng, 0.6, f"colour-noise={_sample_level(rng, 10, 200)}"),
            *sample_optional_step(rng, 0.3, "no-colour"),
        )


def sample_scan_recipes(rng: Generator) -> Iterator[Steps]:
    """Yield recipes for a real scan. Its own quality is unknown, so they give only lower bounds on the loss."""
    yield ()
    yield ("no-colour",)
    for _ in range(2):
        yield (_sample_geometry_noise(rng, 2, 14),)
        yield (sample_colour_noise(rng),)
        yield f"keep={_sample_level(rng, 0.05, 0.5)}", "rotate"
