"""`pcqa dataset`."""

import os
from collections import Counter
from pathlib import Path

from click import IntRange, argument, command, option, types

from pcqa.cli.options import DIRECTORY, split_names


@command("dataset")
@argument(
    "corpus",
    type=types.Path(exists=True, file_okay=False, path_type=Path),
    help="A directory of textured meshes and coloured clouds.",
)
@option("--output", "-o", type=DIRECTORY, required=True, help="The output directory.")
@option("--together", default="", help="Name prefixes, such as valid_,autzen_, whose files count as one content.")
@option("--tmc3", type=types.Path(exists=True, dir_okay=False), help="MPEG's G-PCC program, for real codec output.")
@option("--inputs", default="", metavar="NAME,NAME", help="Also cache the inputs of these networks, in one pass.")
@option("--invented", type=IntRange(0, 100_000), help="Procedural training contents.  [default: 8 for each real one]")
@option("--rated-only", flag_value=True, default=None, help="Omit the clouds that match no study's condition.")
@option("--max-points", type=IntRange(1), help="Omit larger contents, except those of the test split.")
@option("--seed", type=IntRange(0), default=0, help="The random seed.")
def create_dataset(
    corpus: Path,
    output: Path,
    together: str,
    tmc3: str | None,
    inputs: str,
    invented: int | None,
    rated_only: bool | None,
    max_points: int | None,
    seed: int,
) -> None:
    """Build a training set with derived labels. Run it again to resume."""
    from pcqa.datasets.derived.building import build_dataset
    from pcqa.degrade.tmc3 import PROGRAM_VARIABLE
    from pcqa.models.registry import get_architecture
    from pcqa.training.fitting import cache_inputs

    model_names = [get_architecture(name).name for name in split_names(inputs)]
    if tmc3:
        os.environ[PROGRAM_VARIABLE] = os.path.realpath(tmc3)
    prefixes = [prefix for prefix in together.split(",") if prefix]
    samples = build_dataset(corpus, output, prefixes, tmc3 is not None, seed, invented, bool(rated_only), max_points)
    if model_names:
        cache_inputs(samples, model_names)
    for split, count in Counter(sample.split for sample in samples).items():
        contents = {sample.source for sample in samples if sample.split == split}
        print(f"{split}: {count:,} clouds of {len(contents)} contents")
    print("The labels are derived: people rated these conditions on other clouds.")
