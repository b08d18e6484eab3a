"""Building a model-labelled set, one excerpt in each process. A finished excerpt is never redone."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from pcqa.datasets.derived import samples
from pcqa.datasets.derived.bank_recipes import Chain, plan_chains
from pcqa.datasets.derived.model_labels import TEACHER, label_chains
from pcqa.datasets.derived.recipes import Recipe
from pcqa.datasets.derived.samples import DerivedSample
from pcqa.datasets.derived.sources import (
    ProceduralContent,
    Source,
    list_content_files,
    list_procedural_contents,
    prepare_file_source,
    select_held_out_contents,
)
from pcqa.models.model_file import load_model
from pcqa.runtime.files import write_atomically
from pcqa.runtime.progress import track_progress
from pcqa.runtime.resources import get_memory_limit, get_thread_count

_BYTES_PER_PROCESS = 5e9  # sampling a large mesh takes about 3 GB, and the training meshes stay loaded


def build_labelled_set(
    corpus: Path,
    directory: Path,
    together: Sequence[str],
    has_tmc3: bool,
    procedural_count: int,
    excerpt_count: int,
    on_sample: Callable[[DerivedSample], object],
) -> list[DerivedSample]:
    """Write a set of distortions from the bank, labelled by `fusion`, and return its samples.

    Args:
        excerpt_count: The number of excerpts of each training content in `corpus`. Other contents get one.
        on_sample: A picklable function, called in a worker process while the sample's cloud is still in memory.
    """
    paths = list_content_files(corpus)
    process_count = max(1, min(get_thread_count(), int(get_memory_limit() / _BYTES_PER_PROCESS)))
    labeller = _Labeller(directory, has_tmc3, on_sample)
    with ProcessPoolExecutor(process_count, get_context("spawn"), _set_single_thread) as pool:
        prepared = pool.map(partial(prepare_file_source, directory=directory, prefixes=together, seed=0), paths)
        # A scan with gaps is not pristine, so it cannot be the teacher's reference.
        sources = [s for s in track_progress(prepared, "Sampling contents", len(paths)) if s and s.is_solid]
        splits = select_held_out_contents(sources, seed=0)
        training = [source for source in sources if source.content not in splits]
        procedural = list_procedural_contents(paths, training, procedural_count, seed=0)
        jobs: list[tuple[Source | ProceduralContent, str, int]] = [
            *((source, splits.get(source.content, "train"), 0) for source in sources),
            *((source, "train", index) for index in range(1, excerpt_count) for source in training),
            *((content, "train", 0) for content in procedural),
        ]
        labelled = pool.map(labeller.label_content, *zip(*jobs, strict=True))
        entries = list(filter(None, track_progress(labelled, "Labelling excerpts", len(jobs))))
    samples.write_manifest(directory, entries, samples.FORMAT_VERSION)
    return samples.load_derived_set(directory)


def _set_single_thread() -> None:
    os.environ["PCQA_THREADS"] = "1"


@dataclass(frozen=True)
class _Labeller:
    directory: Path
    has_tmc3: bool
    on_sample: Callable[[DerivedSample], object]

    def label_content(self, content: Source | ProceduralContent, split: str, index: int) -> dict[str, Any] | None:
        """Return the manifest entry of excerpt `index`, or None if the reference cannot be generated."""
        source = content.prepare_source(self.directory) if isinstance(content, ProceduralContent) else content
        if source is None:
            return None
        path = self.directory / "labels" / load_model(TEACHER).version / f"{source.digest}-{split}-{index}.json"
        if not path.exists():
            with write_atomically(path) as temporary:
                temporary.write_text(
                    json.dumps(self._create_entry(replace(source, seed=source.seed + index), split, index))
                )
        return json.loads(path.read_bytes())

    def _create_entry(self, source: Source, split: str, index: int) -> dict[str, Any]:
        entry = asdict(source) | {"split": split}
        [template] = samples.parse_manifest_entries(
            self.directory, [entry | {"recipes": [asdict(Recipe((), "", source.seed))]}]
        )
        chains = plan_chains(source.points, split, self.has_tmc3, source.seed)
        if index == 0 and not template.is_procedural:  # whole clouds set the range of point counts that is typical
            chains.append(Chain(("snap",), ()))
        recipes = []
        for sample in label_chains(template, chains):
            self.on_sample(sample)
            recipe = Recipe(
                sample.steps, str(sample.distortion), sample.seed, sample.mos, None, sample.study, sample.condition
            )
            recipes.append(asdict(recipe) | {"model_label": sample.model_label})
        return entry | {"recipes": recipes}
