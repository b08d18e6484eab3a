"""Building a derived set from a directory of meshes and clouds. Every stage skips outputs that already exist."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from pcqa.core.errors import PcqaError
from pcqa.datasets.derived import recipes, samples
from pcqa.datasets.derived.sources import (
    ProceduralContent,
    Source,
    list_content_files,
    list_procedural_contents,
    prepare_file_source,
    select_held_out_contents,
)
from pcqa.runtime.threads import map_with_progress

logger = logging.getLogger(__name__)
type _Entry = dict[str, Any]
"""A source and its recipes, as the manifest stores them."""

_MAX_THREADS = 4  # sampling a large mesh takes about 3 GB
_PROCEDURAL_PER_REAL_CONTENT = 8
_PROCEDURAL_PLANNERS = {
    "": recipes.plan_procedural_recipes,
    "low-poly+": recipes.plan_low_poly_recipes,
    "box+": recipes.plan_box_recipes,
}


def build_dataset(
    corpus: Path,
    output_directory: Path,
    together: Sequence[str] = (),
    has_tmc3: bool = False,
    seed: int = 0,
    invented_count: int | None = None,
    is_rated_only: bool = False,
    max_point_count: int | None = None,
) -> list[samples.DerivedSample]:
    """Write the references, recipes and codec outputs of a derived set, and return its samples.

    Args:
        corpus: A directory of textured meshes and coloured clouds.
        output_directory: Where to write the set, or to resume it.
        together: File name prefixes. Files with the same prefix are one content, and so in one split.
        has_tmc3: Whether recipes may run the real G-PCC codec.
        seed: Determines the references, splits and recipes.
        invented_count: The number of procedural contents; by default, 8 per real training content.
        is_rated_only: Whether to omit the clouds that have no derived rating.
        max_point_count: Larger references are omitted, except in the test split. Neither filter changes the split.

    Raises:
        UsageError: PyAV is not installed, or two files have the same stem.
        PcqaError: `corpus` has fewer than 3 pristine contents, or a file cannot be written.
    """
    paths = list_content_files(corpus)
    prepare_source = partial(prepare_file_source, directory=output_directory, prefixes=together, seed=seed)
    sources = list(filter(None, map_with_progress(prepare_source, paths, "Sampling contents", _MAX_THREADS)))
    held_out_splits = select_held_out_contents(sources, seed)
    entries = []
    for source in sources:
        split = held_out_splits.get(source.content, "train")
        planned = recipes.plan_recipes(source.points, source.is_solid, split, has_tmc3, source.seed)
        entries.append(_make_entry(source, split, planned))
    training = [source for source in sources if source.content not in held_out_splits]
    count = _PROCEDURAL_PER_REAL_CONTENT * len(training) if invented_count is None else invented_count

    def build_entry(content: ProceduralContent) -> _Entry | None:
        source = content.prepare_source(output_directory)
        if source is None:
            return None
        return _make_entry(source, "train", _PROCEDURAL_PLANNERS[content.kind](source.points, source.seed))

    contents = list_procedural_contents(paths, training, count, seed)
    entries += filter(None, map_with_progress(build_entry, contents, "Generating contents", _MAX_THREADS))
    entries = [e for e in entries if e["split"] == "test" or e["points"] <= (max_point_count or math.inf)]
    for entry in entries:
        entry["recipes"] = [recipe for recipe in entry["recipes"] if recipe["mos"] is not None or not is_rated_only]
    planned_samples = samples.parse_manifest_entries(output_directory, entries)
    successes = iter(map_with_progress(_try_codecs, planned_samples, "Running codecs", _MAX_THREADS))
    for entry in entries:
        entry["recipes"] = [recipe for recipe in entry["recipes"] if next(successes)]
    samples.write_manifest(output_directory, entries)
    return samples.load_derived_set(output_directory)


def _make_entry(source: Source, split: str, planned: list[recipes.Recipe]) -> _Entry:
    return asdict(source) | {"split": split, "recipes": list(map(asdict, planned))}


def _try_codecs(sample: samples.DerivedSample) -> bool:
    """Store the sample's codec outputs, and return whether that succeeded."""
    try:
        sample.store_slow_steps()
    except PcqaError as error:
        if isinstance(error.__cause__, OSError):  # a full disk or a missing program would fail every sample
            raise
        logger.warning("skipped %s: %s", sample.path, error)
        return False
    return True
