"""Measure each metric's CPU time on awkward point layouts, as a multiple of its time on a plain pair.

python -m benchmarks.layouts CLOUD --points 40000 --metrics pcqm,graphsim
"""

import time
from collections.abc import Callable

import click
import numpy as np

import pcqa
from pcqa import PointCloud
from pcqa.scoring.registry import METRICS


def replace_points(xyz: np.ndarray, count: int, position: np.ndarray, jitter: float = 0) -> np.ndarray:
    """Return `xyz` with its first `count` points at `position`, plus Gaussian `jitter`."""
    return np.vstack([position + np.random.default_rng(2).normal(0, jitter, (count, 3)), xyz[count:]])


def separate_halves(xyz: np.ndarray, offset: list[float]) -> np.ndarray:
    """Return `xyz`, which is sorted by height, with its upper half translated by `offset`."""
    return np.vstack([xyz[: len(xyz) // 2], xyz[len(xyz) // 2 :] + offset])


FAR_POINT, NEAR_POINT = np.array([0.0, 0, 10_000]), np.array([200.0, 500, 200])
LAYOUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plain": lambda xyz: xyz,
    "outlier": lambda xyz: replace_points(xyz, 1, FAR_POINT),
    "far repeats": lambda xyz: replace_points(xyz, len(xyz) // 2, FAR_POINT),
    "repeats": lambda xyz: replace_points(xyz, len(xyz) // 2, NEAR_POINT),
    "cluster": lambda xyz: replace_points(xyz, len(xyz) // 2, NEAR_POINT, 1e-3),
    "wide cluster": lambda xyz: replace_points(xyz, len(xyz) // 2, NEAR_POINT, 3),
    "far cluster": lambda xyz: replace_points(xyz, len(xyz) // 2, FAR_POINT, 0.1),
    "near halves": lambda xyz: separate_halves(xyz, [1500, 1500, 1500]),
    "halves": lambda xyz: separate_halves(xyz, [2e4, 2e4, 2e4]),
    "far halves": lambda xyz: separate_halves(xyz, [1e7, 0, 0]),
}


@click.command(help=__doc__)
@click.argument("path")
@click.option("--points", "point_count", default=40_000, help="The size of the random subset of CLOUD to use.")
@click.option("--metrics", default=",".join(METRICS), help="Comma-separated names.")
@click.option("--scores", "shows_scores", is_flag=True, help="Print each score too.")
def measure_layouts(path: str, point_count: int, metrics: str, shows_scores: bool) -> None:
    rng, cloud = np.random.default_rng(0), pcqa.read(path)
    cloud = cloud[rng.permutation(len(cloud))[:point_count]]
    cloud = cloud[np.argsort(cloud.xyz[:, 1])]
    low, high = cloud.get_bounds()
    xyz = (cloud.xyz - low) / (high - low).max() * 1000
    noisy_xyz = xyz + rng.normal(0, 0.6, xyz.shape)
    noisy_rgb = None if cloud.rgb is None else (cloud.rgb + rng.normal(0, 8, xyz.shape)).clip(0, 255).astype(np.uint8)
    click.echo(f"| metric | plain, seconds | {' | '.join(list(LAYOUTS)[1:])} |\n{'| --- ' * (len(LAYOUTS) + 1)}|")
    for name in metrics.split(","):
        pcqa.score(PointCloud(noisy_xyz, noisy_rgb)[::20], name, reference=PointCloud(xyz, cloud.rgb)[::20])  # warm-up
        cells, plain_seconds = [], 0.0
        for arrange in LAYOUTS.values():
            distorted, reference = PointCloud(arrange(noisy_xyz), noisy_rgb), PointCloud(arrange(xyz), cloud.rgb)
            start = time.process_time()
            try:
                note = f" ({pcqa.score(distorted, name, reference=reference).score:.3g})" * shows_scores
            except pcqa.PcqaError:
                note = " (refused)"
            seconds = time.process_time() - start
            cells.append((f"{seconds / plain_seconds:.1f}" if plain_seconds else f"{seconds:.2f}") + note)
            plain_seconds = plain_seconds or seconds
        click.echo(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    measure_layouts()
