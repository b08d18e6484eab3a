"""Building a study from rated clouds: the training and test splits, and every method's scores."""

import math
import os
from dataclasses import dataclass

import numpy as np

from pcqa.core.errors import PcqaError, UsageError
from pcqa.datasets.ratings_set import RatedSet
from pcqa.datasets.sample import RatedSample
from pcqa.evaluation import leaks, scores
from pcqa.evaluation.folds import assign_folds
from pcqa.evaluation.paper_plan import expand_plan
from pcqa.evaluation.plan import Plan
from pcqa.evaluation.study import Study, compute_mos_variance
from pcqa.evaluation.variants import TrainingSplit, Variant, reject_unused_options
from pcqa.models.registry import get_architecture
from pcqa.runtime.progress import print_note
from pcqa.scoring.registry import get_metric

_MIN_TRAINING_CONTENT_COUNT = 2  # one for training, and one for the validation that selects the epoch


@dataclass
class SplitPlan:
    """The samples to test, and the splits whose models predict them."""

    description: str
    test_samples: list[RatedSample]
    splits: list[TrainingSplit]
    notes: list[str]
    fold_labels: list[str] | None = None


def build_paper_study(ratings: RatedSet, plan: Plan, test_set: RatedSet | None = None) -> Study:
    """Like `build_study`, with the methods of `plan.paper_table`."""
    plan, rows, notes = expand_plan(plan, ratings, test_set)
    for note in notes:  # also before the run, which may take hours
        print_note(note)
    study = build_study(ratings, plan, test_set)
    study.paper_table, study.paper_rows, study.notes = plan.paper_table, rows, study.notes + notes
    published_names = {row.method: row.published_name for row in rows}
    for method in study.methods:
        method.published_name = published_names.get(method.name, method.published_name)
    return study


def build_study(ratings: RatedSet, plan: Plan, test_set: RatedSet | None = None) -> Study:
    """Score and train the plan's methods. Test on `test_set` if given, else on the fixed split, else in folds."""
    metrics = list(dict.fromkeys(get_metric(name) for name in plan.metrics if name != scores.POINTS))
    variants = [Variant.from_text(text, plan) for text in dict.fromkeys(plan.train)]
    reject_unused_options(variants, plan)
    split_plan = _plan_cross_database(ratings, test_set, plan) if test_set else _plan_single_database(ratings, plan)
    samples = split_plan.test_samples
    if not plan.group_by:  # one group may lack the references that the others have
        scores.require_references(metrics, samples)
    for split in split_plan.splits if variants else []:
        _require_training_contents(split, ratings.name)
        _require_training_references(variants, [*split.train, *(split.validation or []), *samples])

    study = _create_empty_study(test_set or ratings, split_plan)
    if test_set:
        study.trained_on = ratings.name
        study.notes += ratings.notes
    models = {metric.name: metric.name for metric in metrics if metric.is_learned}
    models |= {variant.label: variant.start for variant in variants if variant.start}
    leak_notes = {
        model: leaks.describe_rating_leak(model, study.name)
        + leaks.describe_content_leak(model, samples, study.derived)
        for model in models.values()
    }
    study.notes += [note for notes in leak_notes.values() for note in notes]
    if test_set and variants:
        study.notes += leaks.describe_shared_contents(ratings.samples, samples)

    untrained = scores.score_samples(metrics, samples, plan.options, plan.baseline or scores.POINTS in plan.metrics)
    if plan.timed:
        for metric, method in zip(metrics, untrained, strict=False):  # the baseline is last, and not timed
            method.seconds = scores.measure_seconds(metric, samples, plan.options)
    study.methods = [variant.predict_held_out(split_plan.splits, samples, plan) for variant in variants] + untrained
    for method in study.methods:
        method.is_held_out = method.name not in models or not leak_notes[models[method.name]]
    return study


def _create_empty_study(ratings: RatedSet, split_plan: SplitPlan) -> Study:
    samples = split_plan.test_samples
    subsets = {"content": [sample.content for sample in samples]}
    for kind in "distortion", "study":
        if any(labels := [getattr(sample, kind, None) for sample in samples]):
            subsets[kind] = [label or "none" for label in labels]
    if split_plan.fold_labels:
        subsets["fold"] = split_plan.fold_labels
    return Study(
        ratings.name,
        np.array([sample.mos for sample in samples]),
        subsets=subsets,
        mos_variance=compute_mos_variance((sample.std, sample.viewers) for sample in samples),
        paths=[sample.path for sample in samples],
        derived=ratings.derived,
        protocol=split_plan.description,
        notes=[*ratings.notes, *split_plan.notes],
    )


def _plan_cross_database(training_set: RatedSet, test_set: RatedSet, plan: Plan) -> SplitPlan:
    if plan.folds or plan.split:
        raise UsageError("--test cannot be combined with --folds or --split: it uses the whole of both databases")
    samples, notes = _select_labelled(test_set.samples, test_set.name)
    split = TrainingSplit(training_set.samples, None, list(range(len(samples))))
    return SplitPlan(f"trained on {training_set.name}", samples, [split], notes)


def _plan_single_database(ratings: RatedSet, plan: Plan) -> SplitPlan:
    has_split = any(sample.split for sample in ratings.samples)
    if has_split and not plan.folds and plan.split != "all":
        return _plan_fixed_split(ratings, plan)
    if plan.split not in (None, "all"):
        cause = "cannot be combined with --folds" if has_split else f"requires a fixed split; {ratings.name} has none"
        raise UsageError(f"--split {plan.split} {cause}")
    samples, notes = _select_labelled(ratings.samples, ratings.name)
    labels = assign_folds([sample.content for sample in samples], plan.folds, ratings.folds, plan.seed)
    splits = []
    for fold in sorted(set(labels)):
        test_indices = [index for index, label in enumerate(labels) if label == fold]
        test_contents = {samples[index].content for index in test_indices}
        train = [sample for sample in ratings.samples if sample.content not in test_contents]
        splits.append(TrainingSplit(train, None, test_indices))
    if len(splits) == 1:
        return SplitPlan("all clouds", samples, splits, notes)
    prefix = "the papers' " if ratings.folds and not plan.folds else ""
    return SplitPlan(f"{prefix}{len(splits)} folds by content", samples, splits, notes, labels)


def _plan_fixed_split(ratings: RatedSet, plan: Plan) -> SplitPlan:
    def select_split(name: str) -> list[RatedSample]:
        return [sample for sample in ratings.samples if sample.split == name]

    name = plan.split or "test"
    samples, notes = _select_labelled(select_split(name), f"the {name} split of {ratings.name}")
    if plan.train and name == "validation":
        notes.append("Not held out: the validation contents also select the epoch.")
    split = TrainingSplit(select_split("train"), select_split("validation") or None, list(range(len(samples))))
    return SplitPlan(f"its own {name} split", samples, [split], notes)


def _select_labelled(samples: list[RatedSample], set_name: str) -> tuple[list[RatedSample], list[str]]:
    """Return the samples that have a `mos`, and a note that counts the others."""
    labelled = [sample for sample in samples if not math.isnan(sample.mos)]
    if not labelled:
        raise PcqaError(f"{set_name} has no rated clouds")
    excluded_count = len(samples) - len(labelled)
    return labelled, [f"{excluded_count} clouds have a rank but no label, and are excluded."] if excluded_count else []


def _require_training_contents(split: TrainingSplit, set_name: str) -> None:
    content_count = len({sample.content for sample in [*split.train, *(split.validation or [])]})
    if content_count < _MIN_TRAINING_CONTENT_COUNT or not split.train:
        raise PcqaError(
            f"{set_name}: too few contents to train: {content_count} outside the test set; "
            "expected at least one for training and another for validation"
        )


def _require_training_references(variants: list[Variant], samples: list[RatedSample]) -> None:
    """Unlike a metric, a model in training cannot skip a sample that has no reference."""
    names = [variant.name for variant in variants if get_architecture(variant.name).kind != "no-reference"]
    for sample in samples if names else []:
        if not (sample.reference and os.path.isfile(sample.reference)):
            cause = f"its reference {sample.reference} is missing" if sample.reference else "it has no reference"
            raise PcqaError(f"--train {names[0]} requires a reference for {sample.path}, but {cause}")
