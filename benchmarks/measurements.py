"""Compare the measurements with the known answers of analytic surfaces: `python -m benchmarks.measurements`."""

from collections import defaultdict
from collections.abc import Iterator

import click
import numpy as np

import pcqa
from benchmarks import surfaces

TOLERANCES = {"density": 0.1, "noise": 0.2, "outlier-ratio": 0.2, "hole-ratio": 0.3, "ghost-ratio": 0.3}
MAX_CLEAN_RATIO = 0.005

type Case = tuple[str, np.ndarray, dict[str, float]]
"""The kind of defect, the points, and the expected values. A ratio that is not listed is expected to be 0."""


def iter_cases(count: int) -> Iterator[Case]:
    for shape in surfaces.SHAPES:
        for pattern in surfaces.PATTERNS:
            sample = surfaces.sample_surface(shape, count, pattern)
            density = sample.pitch**-2
            yield "clean", sample.xyz, {"density": density}
            if shape in ("slab", "shell") or pattern not in ("random", "grid", "lines"):
                continue
            for pitches in 0.1, 0.5, 2:
                noisy = surfaces.add_noise(sample, pitches, is_isotropic=pattern != "grid")
                yield "noise", noisy.xyz, {"density": density, "noise": pitches * sample.pitch}
            yield from _iter_defects(surfaces.add_noise(sample, 0.1))
    for step in 0.5, 2, 8:
        sample = surfaces.scan_range_image(count, step)
        yield "terraces", sample.xyz, {"noise": step * sample.pitch / 12**0.5}


def _iter_defects(sample: surfaces.Sample) -> Iterator[Case]:
    for fraction, is_near in (0.02, False), (0.05, True):
        yield "outliers", surfaces.add_outliers(sample, fraction, is_near), {"outlier-ratio": fraction}
    for fraction, disc_count in (0.05, 10), (0.05, 1):
        mask = surfaces.select_discs(sample, fraction, disc_count)
        yield "holes", sample.xyz[~mask], {"hole-ratio": mask.mean()}
    for mask in surfaces.select_discs(sample, 0.1, 1, margin=1), np.ones(len(sample.xyz), bool):
        yield "ghosts", surfaces.add_ghost(sample, mask, 6, degrees=0.5), {"ghost-ratio": mask.mean()}


@click.command()
@click.option("--points", default=50_000, help="The number of points on each surface.")
def main(points: int) -> None:
    """Print, for each measurement and kind of defect, how many results are within the tolerance."""
    scorer, errors = pcqa.Scorer(list(TOLERANCES)), defaultdict(list)
    for defect, xyz, expected in iter_cases(points):
        for result in scorer(xyz):
            if value := expected.get(result.metric):
                errors[result.metric, defect, TOLERANCES[result.metric]].append(abs(result.score / value - 1))
            elif result.metric.endswith("ratio"):
                errors[result.metric, "without that defect", MAX_CLEAN_RATIO].append(result.score)
    print("| measurement | clouds | tolerance | within it | median error | largest |\n" + "| --- " * 6 + "|")
    for (name, defect, tolerance), values in sorted(errors.items()):
        passed = f"{np.count_nonzero(np.less(values, tolerance))} of {len(values)}"
        print(f"| `{name}` | {defect} | {tolerance} | {passed} | {np.median(values):.3f} | {np.max(values):.3f} |")


if __name__ == "__main__":
    main()
