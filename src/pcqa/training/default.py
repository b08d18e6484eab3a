"""Rebuild the shipped `default` model: its model-labelled set, its weights and its model card's figures.

Run it again to resume. DIRECTORY gets the set, a model for each fold of families, and `default.pcqa`.
"""

import json
import logging
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np

from pcqa.datasets.derived import DerivedSample, load_derived_set
from pcqa.datasets.derived.bank_building import build_labelled_set
from pcqa.datasets.derived.bank_recipes import FAMILIES, SEVERE
from pcqa.datasets.derived.model_labels import TEACHER
from pcqa.datasets.derived.studies import CONDITIONS
from pcqa.degrade.tmc3 import PROGRAM_VARIABLE
from pcqa.models.model import Model
from pcqa.models.model_file import load_model, save_model
from pcqa.runtime.resources import get_thread_count
from pcqa.stats.correlation import compute_srcc
from pcqa.training.calibration import FittedModel
from pcqa.training.fitting import cache_inputs, fit, hold_out
from pcqa.training.input_cache import Preprocessing, load_inputs

_FOLDS = frozenset(FAMILIES[::2]), frozenset(FAMILIES[1::2])
_PRIOR, _FOLD_PRIOR = "default.v2", "default.v1"
"""The first has seen every family, so a model that leaves families out is blended with the second."""
_WHOLE_CLOUD_STEPS = ("snap",)
_SIGMAS_IN_HALF_WIDTH = 1.645


def cache_sample_inputs(sample: DerivedSample) -> None:
    cache_inputs([sample], ["default"])


def train_fold(directory: Path, left_out: frozenset[str]) -> tuple[Model, np.ndarray]:
    """Return a model that has not seen the families `left_out`, with the prior, and its held-out scores."""
    from pcqa.models.default.task import attach_prior

    logging.basicConfig(format="%(message)s")
    logging.getLogger("pcqa.training").setLevel(logging.WARNING if left_out else logging.INFO)
    samples = load_derived_set(directory)
    path = directory / "models" / f"without-{'+'.join(sorted(left_out)) or 'nothing'}.pcqa"
    if not path.exists():
        fit("default", *hold_out([s for s in samples if left_out.isdisjoint(_get_families(s))])).save(path)
    model, held_out = load_model(path), [sample for sample in samples if sample.split != "train"]
    [example] = load_inputs(held_out[:1], Preprocessing("default", model.config, model.input_version))
    model = attach_prior(model, load_model(_FOLD_PRIOR if left_out else _PRIOR), example)
    # `default.v1` takes the border of an excerpt for holes, so that output is disabled for excerpts.
    holes_bias = "prior." * (1 + model.config.is_prior_blended) + "defects.head.2.bias"
    for_excerpts = replace(model, tensors=model.tensors | {holes_bias: np.full(1, -100, np.float32)})
    scores = FittedModel(for_excerpts).predict_scores(held_out)
    whole = [index for index, sample in enumerate(held_out) if sample.steps == _WHOLE_CLOUD_STEPS]
    scores[whole] = FittedModel(model).predict_scores([held_out[index] for index in whole])
    return replace(model), scores  # the copy has no inference session, which cannot be pickled


def compute_figures(
    samples: Sequence[DerivedSample], scores: np.ndarray, unseen_scores: np.ndarray
) -> dict[str, float]:
    """Compare a split's labels with the full model's `scores`, and with those from before a family was seen."""
    labels = np.array([sample.mos for sample in samples])
    is_unseen = np.isfinite(unseen_scores)
    is_severe = np.array([bool(s.model_label and (s.model_label.severity or 0) >= SEVERE) for s in samples])
    is_severe &= labels < 66  # where the teacher itself loses 25 or more
    scores_by_recipe = {(s.source, s.steps): score for s, score in zip(samples, scores, strict=True)}
    # A held-out recipe starts with its excerpt and voxelisation. A whole cloud has only the latter.
    baseline = np.array([scores_by_recipe[sample.source, sample.steps[:2]] for sample in samples])
    pristine = [score for (_, steps), score in scores_by_recipe.items() if steps == _WHOLE_CLOUD_STEPS]
    ratings = {condition.name: condition.mos for condition in CONDITIONS if condition.study == "WPC"}
    wpc = [index for index, sample in enumerate(samples) if sample.study == "WPC"]
    return {
        "clouds": len(samples),
        "SRCC with fusion": compute_srcc(scores, labels),
        "RMSE": np.sqrt(np.mean((scores - labels) ** 2)),
        "clouds of a left-out family": is_unseen.sum(),
        "SRCC with fusion, family left out": compute_srcc(unseen_scores[is_unseen], labels[is_unseen]),
        "severe clouds": is_severe.sum(),
        "severe clouds that lose 20": np.mean((baseline - scores)[is_severe] >= 20),
        "severe clouds that lose 20, family left out": np.mean((baseline - unseen_scores)[is_severe & is_unseen] >= 20),
        "clouds of WPC's conditions": len(wpc),
        "SRCC with WPC's derived labels": compute_srcc(
            scores[wpc], np.array([ratings[str(samples[i].condition)] for i in wpc])
        ),
        "whole pristine clouds": len(pristine),
        "whole pristine clouds below 82": sum(score < 82 for score in pristine),
        "lowest pristine score": min(pristine),
        "median pristine score": np.median(pristine),
    }


def rebuild_model(directory: Path) -> None:
    """Train on the set in `directory`, calibrate the interval, and print the figures."""
    from pcqa.models.default.task import fit_half_widths

    held_out = [sample for sample in load_derived_set(directory) if sample.split != "train"]
    process_count = min(len(_FOLDS) + 1, get_thread_count())
    os.environ["PCQA_THREADS"] = str(get_thread_count() // process_count)
    with ProcessPoolExecutor(process_count, get_context("spawn")) as pool:
        (model, scores), *folds = pool.map(partial(train_fold, directory), [frozenset(), *_FOLDS])
    unseen_scores = np.full(len(held_out), np.nan)
    for families, (_, predictions) in zip(_FOLDS, folds, strict=True):
        is_left_out = [bool(own := _get_families(sample)) and own <= families for sample in held_out]
        unseen_scores[is_left_out] = predictions[is_left_out]

    splits, teacher = np.array([sample.split for sample in held_out]), load_model(TEACHER)
    labels = np.array([sample.mos for sample in held_out if sample.split == "validation"])
    # The teacher's own error against people's ratings adds to the model's error against the teacher.
    teacher_stds = np.interp(labels, *teacher.metadata["half_widths"]) / _SIGMAS_IN_HALF_WIDTH
    half_widths = fit_half_widths(scores[splits == "validation"], labels, teacher_stds)
    record = model.training_record | {"teacher": teacher.version, "prior": load_model(_PRIOR).version}
    metadata = model.metadata | {"half_widths": half_widths}
    save_model(replace(model, metadata=metadata, training_record=record), directory / "default.pcqa")

    predictions_by_path = {s.path: pair for s, *pair in zip(held_out, scores, unseen_scores, strict=True)}
    (directory / "predictions.json").write_text(json.dumps(predictions_by_path))
    for split in "validation", "test":
        rows = np.flatnonzero(splits == split)
        for name, value in compute_figures([held_out[row] for row in rows], scores[rows], unseen_scores[rows]).items():
            print(f"{split}: {name}: {value:.4g}")


def _get_families(sample: DerivedSample) -> frozenset[str]:
    return frozenset(sample.model_label.families if sample.model_label else ())


@click.command(help=__doc__)
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.option("--together", default="", help="Name prefixes whose files count as one content.")
@click.option("--tmc3", type=click.Path(exists=True, dir_okay=False), help="MPEG's G-PCC program.")
@click.option("--invented", type=click.IntRange(0), default=50, help="The number of general procedural contents.")
@click.option("--excerpts", type=click.IntRange(1), default=2, help="The excerpts of each training content in CORPUS.")
def main(corpus: Path, directory: Path, together: str, tmc3: str | None, invented: int, excerpts: int) -> None:
    if tmc3:
        os.environ[PROGRAM_VARIABLE] = os.path.realpath(tmc3)
    prefixes = list(filter(None, together.split(",")))
    build_labelled_set(corpus, directory, prefixes, tmc3 is not None, invented, excerpts, cache_sample_inputs)
    rebuild_model(directory)


if __name__ == "__main__":
    main()
