"""Planning the recipes of one reference. As in `random_steps`, the order of the calls to `rng` must not change."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng

from pcqa.core.causes import PRISTINE_SCORE, combine_losses
from pcqa.datasets.derived import random_steps
from pcqa.datasets.derived.labels import compute_labels
from pcqa.datasets.derived.random_steps import Steps, sample_defect, sample_ghost, sample_optional_step
from pcqa.datasets.derived.studies import CONDITIONS, Condition
from pcqa.degrade.steps import parse_step
from pcqa.degrade.tmc3 import MAX_POINTS, MAX_QP

_TYPICAL_POINT_COUNT = 1_500_000
_CONDITION_FRACTIONS = {  # of each study's conditions, for a reference of the typical size
    "train": {"WPC": 0.5, "M-PCCD": 0.7, "SJTU-PCQA": 0.11, "WPC2.0": 0.05},
    "validation": {"WPC": 0.75, "M-PCCD": 1.0, "SJTU-PCQA": 0.1, "WPC2.0": 0.04},
    "test": {"WPC": 1.0, "M-PCCD": 1.0, "SJTU-PCQA": 0.15, "WPC2.0": 0.04},
}
_TMC3_FRACTIONS = {"train": 0.4, "validation": 0.5, "test": 1.0}
_PROCEDURAL_PROBABILITIES = (  # kind of condition, study, and the probability of sampling one
    ("pristine", "WPC", 1),
    ("trisoup", "WPC", 0.7),
    ("vpcc", "WPC", 0.45),
    ("vpcc", "WPC2.0", 0.1),
    ("noise", "WPC", 0.65),
    ("downsampling", "WPC", 0.15),
    ("any", "M-PCCD", 0.8),
    ("any", "SJTU-PCQA", 0.25),
)


@dataclass(frozen=True)
class Recipe:
    """The steps that make one cloud, and its label. The field names are keys of the manifest."""

    steps: Steps
    kind: str
    seed: int
    mos: float | None = None
    """None if the recipe matches no study's condition."""
    spread: float | None = None
    study: str | None = None
    condition: str | None = None
    is_floor: bool = False


def plan_recipes(point_count: int, is_solid: bool, split: str, has_tmc3: bool, seed: int) -> list[Recipe]:
    """Plan a real reference. A large one gets fewer of the slow recipes, unless it is in the test split."""
    rng = default_rng(seed)
    count_scale = 1.0 if split == "test" else float(np.clip(_TYPICAL_POINT_COUNT / point_count, 0.3, 1.5))
    if not is_solid:
        unique_steps = dict.fromkeys(random_steps.sample_scan_recipes(rng))
        return [Recipe(steps, "scan", seed, is_floor=True) for steps in unique_steps]
    tmc3_fraction = _TMC3_FRACTIONS[split] if has_tmc3 and point_count <= MAX_POINTS else 0
    recipes = []
    for condition in CONDITIONS:
        if not condition.steps or rng.random() < _CONDITION_FRACTIONS[split][condition.study] * count_scale:
            use_tmc3 = rng.random() < tmc3_fraction * min(count_scale, 1)
            recipes += _plan_condition(condition, rng, seed, use_tmc3=use_tmc3, augment=split == "train")
    for steps in random_steps.sample_dense_recipes(rng, count_scale, point_count):
        recipes.append(Recipe(steps, "dense", seed, is_floor="uneven" in " ".join(steps)))
    for _ in range(3 if split == "train" else 7):
        recipes += _make_unrated(random_steps.sample_sparse_recipes(rng, point_count), "sparse", seed)
    recipes += _plan_thin_voxelisation(count_scale, default_rng([seed, 1]), seed)
    if split == "train":
        scattered = random_steps.sample_scattered_recipes(default_rng([seed, 3]), point_count)
        recipes += _make_unrated(scattered, "scattered", seed)
        for index in range(2):
            recipes += _make_unrated(_sample_defects(recipes, "snap", default_rng([seed, 5, index])), "dense", seed)
    if split != "test":
        open_surfaces = random_steps.sample_open_surface_recipes(default_rng([seed, 4]), point_count)
        recipes += _make_unrated(open_surfaces, "open", seed)
    return _sort_unique_recipes(recipes)


def plan_procedural_recipes(point_count: int, seed: int) -> list[Recipe]:
    """Plan a few clouds of each kind, with their slow first steps in common."""
    rng = default_rng(seed)
    first_step = random_steps.sample_voxelisation(rng)
    recipes = []
    for condition in _sample_conditions(rng):
        recipes += _plan_condition(condition, rng, seed, use_tmc3=False, augment=True, first_step=first_step)
    geometries = [(first_step,), *(recipe.steps[:2] for recipe in recipes if recipe.kind == "trisoup")]
    coded = *geometries[rng.integers(len(geometries))], f"raht={rng.uniform(36, 61):.0f}"
    dense = [(*coded, *sample_optional_step(rng, 0.6, "rotate")), (*coded, sample_defect(rng))]
    defective = *sample_optional_step(rng, 0.6, first_step), sample_defect(rng, kind=int(rng.integers(2)))
    dense.append(defective + sample_optional_step(rng, 0.5, "rotate"))
    if rng.random() < 0.3:
        dense.append(("rotate",))
    recipes += _make_unrated(dense, "dense", seed)
    recipes += _make_unrated(random_steps.sample_sparse_recipes(rng, point_count), "sparse", seed)
    open_surfaces = random_steps.sample_open_surface_recipes(rng, point_count)
    recipes += [Recipe(steps, "open", seed) for steps in open_surfaces if rng.random() < 0.1]
    recipes += _make_unrated(_sample_defects(recipes, first_step, rng), "dense", seed)
    recipes.append(Recipe(random_steps.sample_padded_recipe(rng, point_count), "dense", seed))
    return _sort_unique_recipes(recipes)


def plan_low_poly_recipes(_point_count: int, seed: int) -> list[Recipe]:
    """Plan clouds that keep their facets: undistorted, and with distortions other than a codec's surface fit."""
    rng = default_rng(seed)
    first_step = random_steps.sample_voxelisation(rng)
    codecs = f"raht={rng.uniform(36, 56):.0f}", f"octree={rng.uniform(0.5, 0.95):.2f},{rng.uniform(22, 40):.0f}"
    variants = [(first_step,), (first_step, "rotate"), ("rotate",), (first_step, codecs[rng.integers(2)])]
    variants += [(first_step, random_steps.sample_colour_noise(rng)), (first_step, sample_defect(rng))]
    return _sort_unique_recipes(_make_unrated(variants, "low-poly", seed))


def plan_box_recipes(_point_count: int, seed: int) -> list[Recipe]:
    """Plan clouds of a box, most of them with a ghost surface."""
    rng = default_rng(seed)
    first_step, codec = random_steps.sample_voxelisation(rng), f"raht={rng.uniform(36, 56):.0f}"
    variants = [(first_step,), (first_step, codec, "rotate"), (first_step, codec, sample_ghost(rng, 0.5, 5))]
    for min_fraction in 0.1, 0.5, 1, 1:
        variants.append((first_step, sample_ghost(rng, min_fraction, 4), *sample_optional_step(rng, 0.3, "rotate")))
    variants.append((first_step, sample_defect(rng, kind=0)))
    return _sort_unique_recipes(_make_unrated(variants, "dense", seed))


def _make_unrated(variants: Iterable[Steps], kind: str, seed: int) -> list[Recipe]:
    return [Recipe(steps, kind, seed) for steps in variants]


def _make_rated(steps: Steps, condition: Condition, seed: int) -> Recipe:
    return Recipe(steps, condition.kind, seed, condition.mos, condition.std, condition.study, condition.name)


def _sample_defects(recipes: list[Recipe], first_step: str, rng: Generator) -> Iterator[Steps]:
    """Yield strong defects, alone and added to other distortions, which they must not mask."""
    distorted = [recipe for recipe in recipes if recipe.study and recipe.kind != "pristine"]
    coded = [recipe for recipe in distorted if recipe.kind in ("trisoup", "vpcc")]
    yield first_step, sample_ghost(rng, 0.4, 4)
    if coded:
        yield *coded[rng.integers(len(coded))].steps, sample_ghost(rng, 0.3, 5)
    if distorted:
        yield *distorted[rng.integers(len(distorted))].steps, sample_defect(rng)
    yield first_step, random_steps.sample_wide_holes(rng)
    yield first_step, f"raht={rng.uniform(38, 58):.0f}", random_steps.sample_dense_outliers(rng)
    yield f"keep={rng.uniform(0.03, 0.3):.2f}", sample_ghost(rng, 0.2, 8)


def _sample_conditions(rng: Generator) -> Iterator[Condition]:
    for kind, study, probability in _PROCEDURAL_PROBABILITIES:
        candidates = [c for c in CONDITIONS if c.study == study and kind in (c.kind, "any")]
        if rng.random() < probability:
            yield (first := candidates[rng.integers(len(candidates))])
            if kind == "trisoup":  # a second colour rate reuses the coded geometry
                others = [c for c in candidates if c.steps[0] == first.steps[0] and c != first]
                yield others[rng.integers(len(others))]


def _sort_unique_recipes(recipes: list[Recipe]) -> list[Recipe]:
    """Keep the first of each duplicate, and sort so that recipes with a common prefix are built consecutively."""
    return sorted({recipe.steps: recipe for recipe in reversed(recipes)}.values(), key=lambda recipe: recipe.steps)


def _plan_condition(
    condition: Condition, rng: Generator, seed: int, *, use_tmc3: bool, augment: bool, first_step: str = "snap"
) -> list[Recipe]:
    steps = _convert_to_tmc3(condition.steps) if use_tmc3 else condition.steps
    if augment and condition.kind == "trisoup" and rng.random() < 0.3:
        steps = (steps[0] + ",6", *steps[1:])  # WPC's version of the codec quantised its vertices finely
    if augment and condition.kind == "noise" and rng.random() < 0.25:
        steps = tuple(step for step in steps if step != "snap")
    steps = (first_step, *steps)
    if augment:
        steps += sample_optional_step(rng, 0.1, "jitter") + sample_optional_step(rng, 0.3, "rotate")
    recipe = _make_rated(steps, condition, seed)
    if rng.random() > (0.08 if condition.steps else 0.5):
        return [recipe]
    # A cloud without colour has only the geometric losses.
    geometry_losses = np.array(compute_labels(steps, condition.mos).losses) * [1, 1, 0, 0, 0]
    mos = round(PRISTINE_SCORE * math.exp(-combine_losses(geometry_losses)), 2)
    return [recipe, Recipe((*steps, "no-colour"), "no colour", seed, mos, condition.std)]


def _plan_thin_voxelisation(count_scale: float, rng: Generator, seed: int) -> Iterator[Recipe]:
    """Yield recipes after `thin`: the studies' references have about 25% fewer voxels than a full voxelisation."""
    thin = random_steps.sample_thin_step(rng)
    fractions = {"pristine": 9, "octree": 0.22, "noise": 0.1, "vpcc": 0.01, "keep": 0.07, "channel-speckle": 0.04}
    for condition in CONDITIONS:
        if rng.random() < fractions.get(condition.kind, 0) * count_scale:
            yield _make_rated((thin, *condition.steps, *sample_optional_step(rng, 0.2, "rotate")), condition, seed)
    yield Recipe((thin, f"raht={rng.uniform(34, 58):.0f}"), "dense", seed)
    if rng.random() < count_scale:
        yield Recipe((thin, sample_defect(rng)), "dense", seed)


def _convert_to_tmc3(steps: Steps) -> Steps:
    """Replace simulated G-PCC steps by the real codec, where it supports their parameters."""
    match list(map(parse_step, steps)):
        case [("octree", _)]:
            return (f"tmc3-{steps[0]}",)
        # WPC's quantisation step of 256 is qp 52, which MAX_QP approximates. A step of 512 is out of range.
        case [("trisoup", [node_log2, _]), ("raht", [qp, _])] if qp <= MAX_QP + 1:
            return (f"tmc3-trisoup={node_log2:g},{min(qp, MAX_QP):g}",)
    return steps
