"""Measure a model's invariance and sensitivity on the test contents of a derived set.

python -m benchmarks.robustness SET --model default
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
from scipy.stats import mannwhitneyu

import pcqa
from benchmarks import ladders
from pcqa import PointCloud
from pcqa.datasets.derived import load_derived_set
from pcqa.degrade.steps import degrade

STEPS_BY_CAUSE = {
    "sparsity": ["keep=0.25", "merge=4"],
    "geometry_noise": ["geometry-noise=1.5", "geometry-noise=4"],
    "colour_noise": ["colour-noise=16", "speckle=0.5,50"],
    "colour_compression": ["raht=46", "raht=52"],
    "holes_outliers": ["holes=0.15", "outliers=0.01"],
}


def make_equivalent_clouds(cloud: PointCloud, rng: np.random.Generator) -> dict[str, PointCloud]:
    """Return variants of `cloud` that must get the same score, by description."""
    rows = rng.permutation(np.concatenate([np.arange(len(cloud)), np.arange(0, len(cloud), 2)]))
    directions = rng.normal(size=(12, 3))
    outliers = 500 + 20_000 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return {
        "another unit, in float32": PointCloud((cloud.xyz / 731.7).astype(np.float32), cloud.rgb),
        "survey offset, shuffled, repeated": PointCloud(cloud.xyz[rows] / 1e3 + [5e5, 5e6, 9], cloud.rgb[rows]),
        "12 distant outliers": PointCloud(np.vstack([cloud.xyz, outliers]), np.vstack([cloud.rgb, cloud.rgb[:12]])),
    }


def measure_content(cloud: PointCloud, model: str, rng: np.random.Generator) -> Iterator[tuple[str, float]]:
    """Yield the name and value of each measurement on one pristine cloud."""
    scorer = pcqa.Scorer(model)

    def score_cloud(base: PointCloud, *steps: str) -> pcqa.Result:
        return scorer(degrade(base, steps, seed=1) if steps else base)[0]

    coded, downsampled = degrade(cloud, ["raht=49"]), degrade(cloud, ["keep=0.3"])
    coded_result = score_cloud(coded)
    has_diagnosis = "losses" in coded_result.details
    for base, base_score in (coded, coded_result.score), (downsampled, score_cloud(downsampled).score):
        for name, variant in make_equivalent_clouds(base, rng).items():
            yield f"change under {name}", abs(score_cloud(variant).score - base_score)
        if has_diagnosis:
            yield "change under a rotation", abs(score_cloud(base, "rotate").score - base_score)
    if not has_diagnosis:
        return
    pristine_score, keep_step = score_cloud(cloud).score, f"keep={40_000 / len(cloud)}"
    sparse_score = score_cloud(cloud, keep_step).score
    yield "gain from padding 40,000 points 12 times", score_cloud(cloud, keep_step, "pad=12").score - sparse_score
    noisy_score = score_cloud(cloud, keep_step, "geometry-noise=4").score
    yield "loss from noise of 4 on 40,000 points", sparse_score - noisy_score
    for kind, base, base_score, selected_ladders in (
        ("clean", cloud, pristine_score, ladders.IN_DISTRIBUTION | ladders.OUT_OF_DISTRIBUTION),
        ("coded", coded, coded_result.score, ladders.IN_DISTRIBUTION),
    ):
        for name, ladder in selected_ladders.items():
            for previous, current in pairwise([base_score, *(score_cloud(level).score for level in ladder(base))]):
                yield f"decrease at each level: {name}, {kind}", previous - current
    for cause, steps in STEPS_BY_CAUSE.items():
        for losses in (score_cloud(cloud, step).details["losses"] for step in steps):
            yield f"diagnosis ranks {cause} first", max(losses, key=losses.get) == cause
    for step in "geometry-noise=2,0.3", "colour-noise=16,0.3":
        noisy = degrade(cloud, [step])
        is_distorted = (np.abs(noisy.xyz - cloud.xyz) + (noisy.rgb != cloud.rgb)).any(axis=1)[::50]
        result = pcqa.score(noisy, model, map=True)
        yield "loss from noise on 30% of the cloud", pristine_score - result.score
        quality, pair_count = result.map[::50], is_distorted.sum() * (~is_distorted).sum()
        u_statistic = mannwhitneyu(quality[~is_distorted], quality[is_distorted]).statistic
        yield "AUC of the map, with noise on 30%", u_statistic / pair_count


@click.command(help=__doc__)
@click.argument("directory", type=Path)
@click.option("--model", default="default")
@click.option("--contents", default=10)
@click.option("--split", default="test")
def main(directory: Path, model: str, contents: int, split: str) -> None:
    rng, measurements = np.random.default_rng(0), defaultdict(list)
    references = [s for s in load_derived_set(directory) if s.split == split and s.steps == ("snap",)]
    for sample in references[:: max(1, len(references) // contents)]:
        for name, value in measure_content(sample.load_cloud(), model, rng):
            measurements[name].append(value)
    print("| measure | cases | above 0 | min | mean | max |\n| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, values in measurements.items():
        statistics = " | ".join(f"{statistic(values):.2f}" for statistic in (min, np.mean, max))
        print(f"| {name} | {len(values)} | {np.sum(np.array(values) > 0)} | {statistics} |")


if __name__ == "__main__":
    main()
