"""Compare a derived set with the real WPC clouds, condition by condition, through their 3D-NSS features.

python -m benchmarks.audit SET FEATURES.csv, where FEATURES.csv is the 3D-NSS authors' table for WPC.
"""

import csv
import re
from pathlib import Path

import click
import numpy as np

from pcqa.datasets import derived
from pcqa.metrics.nss_features import NAMES, features

REPORTED_FEATURES = "curvature_mean", "linearity_mean", "planarity_mean", "l_std", "l_entropy"


@click.command(help=__doc__)
@click.argument("directory", type=Path)
@click.argument("table", type=Path)
@click.option("--contents", default=3)
def main(directory: Path, table: Path, contents: int) -> None:
    real_rows: dict[str, list[list[str]]] = {}
    with table.open(newline="", encoding="utf-8-sig") as stream:
        for row in csv.DictReader(stream):
            condition = re.search(r"(gQP|gsigma|level|pqs|tsl)_[^.]*", row["name"])[0]
            real_rows.setdefault(condition, []).append([row[name] for name in NAMES])
    samples = [s for s in derived.load_derived_set(directory) if s.split == "test" and s.study == "WPC"]
    sources = sorted({sample.source for sample in samples})
    sources = sources[:: max(1, len(sources) // contents)][:contents]
    columns = [NAMES.index(name) for name in REPORTED_FEATURES]
    print(f"Medians as real / derived. `in range` is the fraction of the 64 features in the real range. {sources}\n")
    print(
        f"| condition | in range | {' | '.join(REPORTED_FEATURES)} |\n| --- |{' ---: |' * (len(REPORTED_FEATURES) + 1)}"
    )
    for condition in sorted(real_rows.keys() & {sample.condition for sample in samples}):
        real_features = np.array(real_rows[condition], float)
        clouds = (s.load_cloud() for s in samples if s.condition == condition and s.source in sources)
        derived_features = np.median([features(cloud) for cloud in clouds], axis=0)
        in_range = np.mean(
            (derived_features >= real_features.min(axis=0)) & (derived_features <= real_features.max(axis=0))
        )
        cells = (f"{np.median(real_features[:, index]):.3g} / {derived_features[index]:.3g}" for index in columns)
        print(f"| {condition} | {in_range:.2f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
