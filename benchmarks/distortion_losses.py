"""Measure how much of a learned score is lost for distortions that nobody rated.

python -m benchmarks.distortion_losses CLOUD... --metric NAME
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import pcqa
from benchmarks.distortions import DEVELOPMENT_LADDERS, HELD_OUT_LADDERS
from pcqa import PointCloud
from pcqa.geometry.voxels import voxelise_cloud

LADDERS = DEVELOPMENT_LADDERS | HELD_OUT_LADDERS


def measure_losses(path: Path, metric: str) -> Iterator[list[float]]:
    """Yield the loss of score at each level of each ladder, on a 10-bit version of the cloud."""
    cloud = pcqa.read(path)
    low, high = cloud.get_bounds()
    reference = voxelise_cloud(PointCloud((cloud.xyz - low) * 1023 / (high - low).max(), cloud.rgb))
    scorer = pcqa.Scorer(metric, reference)
    top = scorer(reference)[0].score
    for distort_cloud, levels in LADDERS.values():
        yield [top - scorer(distort_cloud(reference, level))[0].score for level in levels]


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--metric", default="fusion")
def main(paths: tuple[Path, ...], metric: str) -> None:
    losses = np.array([list(measure_losses(path, metric)) for path in paths]).swapaxes(0, 1)
    print("| distortion | held out | mean loss at each level | lowest severe loss | rising ladders |")
    print("| --- | --- | --- | --- | --- |")
    for name, by_cloud in zip(LADDERS, losses, strict=True):
        means = ", ".join(f"{loss:.0f}" for loss in by_cloud.mean(axis=0))
        rising_count = (np.diff(by_cloud) > 0).all(axis=1).sum()
        held_out = "yes" if name in HELD_OUT_LADDERS else "no"
        print(f"| {name} | {held_out} | {means} | {by_cloud[:, -1].min():.0f} | {rising_count} of {len(paths)} |")


if __name__ == "__main__":
    main()
