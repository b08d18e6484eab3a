"""Planning chains of distortions from the bank, for `fusion` to label."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.random import Generator, default_rng

from pcqa.core.causes import CAUSES
from pcqa.datasets.derived import random_steps
from pcqa.datasets.derived.labels import compute_labels
from pcqa.datasets.derived.random_steps import Steps, sample_optional_step
from pcqa.datasets.derived.studies import CONDITIONS, Condition
from pcqa.degrade.bank import BANK, DistortionKind
from pcqa.degrade.steps import parse_step

# Without the reference, a viewer cannot see a global change such as a brightness shift.
KINDS = tuple(kind for kind in BANK if not kind.is_global_change)
FAMILIES = tuple(dict.fromkeys(kind.family for kind in KINDS))
SEVERE = 0.85
"""The lowest severity that counts as severe."""

_OCTREE_RATES = (1 / 8, 51), (1 / 4, 46), (1 / 2, 40), (3 / 4, 34), (7 / 8, 28), (15 / 16, 22)  # MPEG's
_EXCERPT_SIZES = 50_000, 150_000
"""The model sees only neighbourhoods, so an excerpt teaches as much as a whole cloud, in a tenth of the time."""
_COMMON_KINDS = "colour_blur", "banding", "block_tints", "exposure_seams", "block_shifts"
"""Real pipelines produce these most often, so they are oversampled."""
_WHOLE_CLOUD_KINDS = {"surface_smoothing": 4, "holes": 2, "ghost": 2, "block_loss": 1, "local_loss": 1, "faceting": 1}
"""With their weights. The border of an excerpt looks like a hole, and smoothing leaves a trace on it."""
_IRREGULAR_KINDS = "random_subsampling", "gaussian_geometry_noise"
_MAX_WHOLE_CLOUD_SIZE = 1_100_000
_FILTERS = "colour_compression", "geometry_noise"


@dataclass(frozen=True)
class Stage:
    """One distortion of a chain."""

    name: str
    steps: Steps
    cause_weights: tuple[float, ...]
    """The relative loss of each of `CAUSES`."""
    severity: float | None = None
    condition: Condition | None = None

    @property
    def families(self) -> set[str]:
        """Its own family, and that of each of its steps."""
        own = {kind.family for kind in KINDS if kind.name == self.name}
        names = (parse_step(step)[0].removeprefix("tmc3-").replace("vpcc", "trisoup") for step in self.steps)
        return own.union(filter(None, map(_index_families().get, names)))


@dataclass(frozen=True)
class Chain:
    """Each prefix of `stages` is one cloud, which is compared with the result of `base`."""

    base: Steps
    stages: tuple[Stage, ...]


def plan_chains(point_count: int, split: str, has_tmc3: bool, seed: int) -> list[Chain]:
    """Plan the chains of one excerpt. A held-out one gets many single distortions, half of them severe."""
    rng, is_training = default_rng([seed, 6]), split == "train"
    voxelisation = random_steps.sample_voxelisation(rng) if is_training else "snap"
    excerpt_size = min(point_count, int(rng.uniform(*_EXCERPT_SIZES)))
    base: Steps = (f"excerpt={math.ceil(excerpt_size / 1000)}",)
    base += sample_optional_step(rng, 0.8 if is_training else 1, voxelisation)
    base += sample_optional_step(rng, 0.3 * is_training, f"repaint={rng.uniform(0.6, 1.5):.2f}")

    def sample_count(mean: float) -> int:
        return int(mean + rng.random())

    chains: list[tuple[Stage, ...]] = [()]
    if is_training:
        chains += [_sample_chain(rng) for _ in range(sample_count(12))]
    else:
        for index in rng.permutation(len(KINDS))[: sample_count(30)]:
            chains.append(
                (_create_stage(KINDS[index], rng, rng.uniform(*rng.permutation([(0.1, SEVERE), (SEVERE, 1)])[0])),)
            )
    for _ in range(sample_count(3 if is_training else 4)):
        codec = _sample_codec(rng, use_tmc3=has_tmc3 and rng.random() < 0.2)
        chains.append((codec, _sample_stage(rng, _FILTERS)) if rng.random() < 0.5 else (codec,))
    # WPC has the most varied conditions, and WPC2.0's are all slow to simulate.
    weights = np.array([{"WPC": 3, "WPC2.0": 0.2}.get(c.study, 1) * bool(c.steps) for c in CONDITIONS])
    for index in rng.choice(len(weights), sample_count(1.3 if is_training else 12), False, weights / weights.sum()):
        chains.append(
            (replace(_estimate_stage(CONDITIONS[index].kind, CONDITIONS[index].steps), condition=CONDITIONS[index]),)
        )
    planned = [Chain(base, stages) for stages in chains]
    has_colour = rng.random() < 0.55
    sparse_base = base if has_colour else (*base, "no-colour")
    planned += [
        Chain(sparse_base, stages) for stages in _sample_sparse_chains(rng, point_count, excerpt_size, has_colour)
    ]
    if not has_colour:
        planned += [
            Chain(sparse_base, ()),
            *(Chain(sparse_base, (_sample_stage(rng, has_colour=False),)) for _ in (0, 1)),
        ]
    if is_training and point_count <= _MAX_WHOLE_CLOUD_SIZE:
        planned += [Chain(base[1:], stages) for stages in ((), *_sample_whole_cloud_chains(rng))]
    return planned


def _sample_whole_cloud_chains(rng: Generator) -> list[tuple[Stage, ...]]:
    kinds = [kind for kind in KINDS for _ in range(_WHOLE_CLOUD_KINDS.get(kind.name, 0))]
    stages = [_create_stage(kinds[index], rng, rng.uniform(0.2, 1)) for index in rng.choice(len(kinds), 3, False)]
    # Without these, a model takes any slight irregularity of a whole cloud for one of the kinds above.
    stages += [_create_stage(kind, rng, rng.uniform(0, 0.3)) for kind in KINDS if kind.name in _IRREGULAR_KINDS]
    return [(stage,) for stage in (*stages, _sample_stage(rng))]


def _sample_chain(rng: Generator) -> tuple[Stage, ...]:
    return tuple(_sample_stage(rng) for _ in range(rng.choice([1, 2, 3], p=[0.7, 0.24, 0.06])))


def _sample_stage(rng: Generator, causes: tuple[str, ...] = CAUSES, has_colour: bool = True) -> Stage:
    """Sample a kind, with the larger families only somewhat more often than the smaller ones."""
    kinds = [kind for kind in KINDS if kind.cause in causes and (has_colour or not kind.requires_colour)]
    weights = np.array([sum(other.family == kind.family for other in kinds) for kind in kinds]) ** -0.5
    weights *= [3 if kind.name in _COMMON_KINDS else 1 for kind in kinds]
    stage = _create_stage(kinds[rng.choice(len(kinds), p=weights / weights.sum())], rng, rng.random())
    if len(stage.steps) == 1 and "@" not in stage.steps[0] and rng.random() < 0.15:
        return replace(stage, steps=(f"{stage.steps[0]}@{rng.uniform(0.1, 0.7):.2f}",), severity=None)
    return stage


def _create_stage(kind: DistortionKind, rng: Generator, severity: float) -> Stage:
    weights = tuple(float(cause == kind.cause) for cause in CAUSES)
    # Decoded clouds lie on a voxel grid, and the grid must not pass for a sign of quality.
    voxelisation = sample_optional_step(rng, 0.4 * (kind.cause == "geometry_noise"), "snap")
    steps = tuple(kind.create_steps(severity, rng))
    return Stage(kind.name, steps if steps[-1] == "snap" else steps + voxelisation, weights, round(severity, 3))


def _estimate_stage(name: str, steps: Steps) -> Stage:
    """Divide the loss of a codec or a study's condition among the causes as the derived labels do."""
    labels = compute_labels(steps)
    weights = *labels.losses[:-1], labels.defect
    return Stage(name, steps, weights if any(weights) else (0, 1, 0, 0, 0))


def _sample_codec(rng: Generator, use_tmc3: bool) -> Stage:
    """Sample G-PCC or V-PCC around the rates of MPEG's test conditions."""
    codec, position = rng.choice(["octree", "trisoup", "vpcc"], p=[0.4, 0.35, 0.25]), rng.random()
    qp = int(np.clip(rng.normal(52 - 32 * position, 4), 16, 51))
    if codec == "octree":
        scale, qp = _OCTREE_RATES[int(6 * position)]
        steps: Steps = (f"{'tmc3-' if use_tmc3 else ''}octree={scale},{min(qp + rng.integers(-4, 5), 51)}",)
    elif codec == "trisoup":
        node_log2 = int(np.clip(round(rng.normal(4.6 - 3 * position, 0.7)), 2, 5))
        steps = (f"tmc3-trisoup={node_log2},{qp}",) if use_tmc3 else (f"trisoup={node_log2}", f"raht={qp}")
    else:
        steps = (f"vpcc={int(np.clip(rng.normal(38 - 22 * position, 3), 14, 51))},{qp}",)
    return _estimate_stage(str(codec), steps)


def _sample_sparse_chains(
    rng: Generator, point_count: int, excerpt_size: int, has_colour: bool
) -> Iterator[tuple[Stage, ...]]:
    """Yield one downsampling to 3,000 to 300,000 points, under several further distortions."""
    fraction = np.clip(math.exp(rng.uniform(math.log(3e3), math.log(3e5))) / point_count, 600 / excerpt_size, 0.5)
    spacing = 0.87 / math.sqrt(fraction)
    samplings = f"keep={fraction:.3g}", f"merge={spacing * 1.15:.3g}", f"scan={spacing:.3g},{rng.integers(1, 5)}"
    sparse = Stage("sparse", (samplings[rng.choice(3, p=[0.45, 0.35, 0.2])],), (1, 0, 0, 0, 0))
    noises = [f"geometry-noise={spacing * math.exp(rng.uniform(*limits)):.3g}" for limits in ((-2, -0.5), (-0.5, 1.3))]
    steps = [*noises, f"snap={spacing * rng.uniform(0.5, 2):.3g}"]
    steps += sample_optional_step(
        rng, 0.4 * (spacing > 3), f"pad={rng.uniform(2, 12):.1f},{spacing * rng.uniform(0.01, 0.3):.2f}"
    )
    steps += sample_optional_step(rng, 0.05, f"geometry-noise={rng.uniform(40, 300):.0f}")
    for step in steps:
        yield sparse, Stage(parse_step(step)[0], (step,), (0, 1, 0, 0, 0))
    yield sparse, _sample_stage(rng, has_colour=has_colour)
    if has_colour and spacing < 4:  # a codec may fill the gaps, which is no improvement if it also distorts
        yield sparse, _sample_codec(rng, use_tmc3=False)


@cache
def _index_families() -> dict[str, str]:
    """Map each step to the family of the first kind that consists of it, apart from a final `snap`."""
    steps_by_kind = [(kind, kind.create_steps(0.5, default_rng(0))) for kind in reversed(KINDS)]
    return {parse_step(steps[0])[0]: kind.family for kind, steps in steps_by_kind if steps[1:] in ([], ["snap"])}
