"""From rated clouds to a trained model of any architecture."""

import math
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pcqa.core.causes import CAUSES, LOSS_PER_SEVERITY
from pcqa.core.context import UpAxis
from pcqa.core.errors import PcqaError, UsageError
from pcqa.datasets.derived import DerivedSample
from pcqa.datasets.sample import RatedImage, RatedSample
from pcqa.models.device import Device, resolve_device
from pcqa.models.model import Model
from pcqa.models.model_file import load_model
from pcqa.models.registry import get_architecture
from pcqa.models.spec import get_model_spec, get_preset, require_torch
from pcqa.models.split import DatasetSplit, DerivedLabel, Label
from pcqa.runtime.files import StrPath
from pcqa.training.calibration import FittedModel, calibrate_model
from pcqa.training.input_cache import CachedInputs, Preprocessing, fill_cache, load_inputs

_VALIDATION_FRACTION = 0.2
_FINE_TUNING_RATE_FACTOR = 0.25


def hold_out(samples: Sequence[RatedSample], seed: int = 0) -> tuple[list[RatedSample], list[RatedSample]]:
    """Split samples into training and validation lists that share no content. Test samples are in neither.

    Args:
        samples: If any has the split `validation`, those are the validation samples.
        seed: Otherwise it selects a fifth of the rated contents.

    Raises:
        PcqaError: A content is in two splits, or fewer than two contents are rated.
    """
    splits: dict[str, set[str]] = {}
    for sample in samples:
        splits.setdefault(sample.content, set()).add(sample.split or "train")
    if divided := sorted(content for content, names in splits.items() if len(names) > 1):
        raise PcqaError(f"each content must stay in one split, but these do not: {', '.join(divided)}")
    usable = [sample for sample in samples if sample.split != "test"]
    held_out = {sample.content for sample in usable if sample.split == "validation"}
    if not held_out:
        contents = sorted({sample.content for sample in usable if math.isfinite(sample.mos)})
        if len(contents) < 2:
            raise PcqaError(
                "training requires rated clouds of two or more contents, one of them for validation, and there "
                + (f"is only {contents[0]}" if contents else "are none outside the test split")
            )
        order = np.random.default_rng(seed).permutation(len(contents))
        held_out = {contents[index] for index in order[: max(1, round(_VALIDATION_FRACTION * len(contents)))]}
    return [s for s in usable if s.content not in held_out], [s for s in usable if s.content in held_out]


def fit(
    name: str,
    train: Sequence[RatedSample],
    validation: Sequence[RatedSample],
    *,
    preset: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    seed: int = 0,
    start: StrPath | None = None,
    up: UpAxis = "y",
    auxiliary: Sequence[RatedSample] = (),
    device: str | Device = "auto",
) -> FittedModel:
    """Train a model. An interrupted run resumes when it is repeated.

    Args:
        name: The architecture, such as `gc-pcqa`.
        train: The samples that fit the weights.
        validation: The samples that select the epoch and size the interval.
        preset: The name of the initial settings; `shipped` by default.
        overrides: Settings to change, by name.
        epochs: Short for the override `epochs`.
        seed: Seeds the initial weights and the batches.
        start: A shipped model's name or a model file, to fine-tune.
        up: The clouds' vertical axis.
        auxiliary: A second set of clouds, for an architecture that draws batches from one.
        device: `cpu`, `cuda`, or `auto` for a CUDA device if there is one.

    Raises:
        UsageError: The architecture, preset, a setting, the seed or the device is invalid.
        PcqaError: The splits overlap or lack ratings, a cloud cannot be used, or training diverges.
    """
    if not 0 <= seed < 2**63:
        raise UsageError(f"seed is {seed}; expected an integer from 0 to 2^63 - 1")
    spec, initial = get_model_spec(name), None if start is None else load_model(start)
    changes = dict(overrides or {}) | ({} if epochs is None else {"epochs": epochs})
    config = _get_initial_config(name, preset, initial).apply_overrides(changes)
    _validate_sample_kind(name, [*train, *validation], auxiliary)
    _validate_split(train, validation)
    if spec.solver and (initial or overrides):
        raise UsageError(f"{name} is fitted in one step: it has no settings and cannot be fine-tuned")

    if spec.task:
        require_torch()
    device = resolve_device(device, is_used=spec.task is not None)
    train = [sample for sample in train if _can_learn_from(name, sample)]
    validation = [sample for sample in validation if math.isfinite(sample.mos)]
    version = initial.input_version if initial else max(spec.preprocessors)
    if get_architecture(name).learns_from_images:
        from pcqa.training.images import fit_to_images

        preprocessing = Preprocessing(name, config, version)
        return fit_to_images(preprocessing, train, validation, auxiliary, seed, initial, up, device)
    input_config = config.get_accelerated_config() if device.is_accelerated else config
    for_training, for_scoring = (
        Preprocessing(name, c, version) for c in (input_config.get_training_config(), input_config)
    )
    # One pass, so that one error names the unusable clouds of both splits.
    requests = [(s, [for_training]) for s in train] + [(s, [for_scoring]) for s in validation]
    paths = [path for [path] in fill_cache(requests, up)]
    inputs = CachedInputs(paths[: len(train)])
    train_split = _create_split(train, inputs.load_into_memory())
    if spec.solver:
        model = Model(name, config, version, pkgutil.resolve_name(spec.solver)(train_split, config))
    else:
        import torch

        from pcqa.training.loop import train_network

        second = _create_split(auxiliary, load_inputs(auxiliary, for_training, up)) if auxiliary else None
        validation_split = _create_split(validation, CachedInputs(paths[len(train) :]))
        data_key = paths, [(s.mos, s.content) for s in (*train, *validation)], [s.compute_digest() for s in auxiliary]
        torch.manual_seed(seed)
        task = _load_task_class(name)(config, train_split, second)
        record = train_network(task, validation_split, seed, initial, data_key, device)
        model = replace(task.export_model(name, version), training_record=record)
    return calibrate_model(model, train, inputs, validation, up, device)


def cache_inputs(samples: Sequence[RatedSample], names: Sequence[str]) -> None:
    """Preprocess what the `shipped` preset of each architecture trains on, building each cloud once."""

    def list_preprocessings(sample: RatedSample) -> list[Preprocessing]:
        is_training = sample.split == "train"
        return [
            Preprocessing(name, c.get_training_config() if is_training else c, max(get_model_spec(name).preprocessors))
            for name, c in zip(names, map(get_preset, names), strict=True)
            if math.isfinite(sample.mos) or (is_training and _can_learn_from(name, sample))
        ]

    if any(get_model_spec(name).task for name in names):
        require_torch()
    fill_cache([(sample, list_preprocessings(sample)) for sample in samples])


def _load_task_class(name: str) -> Any:
    from pcqa.models.task import load_task_class

    return load_task_class(name)


def _can_learn_from(name: str, sample: RatedSample) -> bool:
    if math.isfinite(sample.mos):
        return True
    return get_model_spec(name).task is not None and _load_task_class(name).can_learn_from(_create_label(sample))


def _create_split(samples: Sequence[RatedSample], inputs: Sequence[Any]) -> DatasetSplit:
    return DatasetSplit([_create_label(sample) for sample in samples], inputs)


def _create_label(sample: RatedSample) -> Label:
    derived = None
    if isinstance(sample, DerivedSample):
        labels, is_padded = sample.compute_labels(), any("pad" in step for step in sample.steps)
        losses = *labels.losses[:-1], labels.losses[-1] + LOSS_PER_SEVERITY * labels.defect
        is_lower_bound = tuple(sample.is_floor or (c == "colour_compression" and sample.is_soft) for c in CAUSES)
        is_rated_kind = (
            not sample.model_label or sample.study is not None or sample.distortion in ("pristine", "sparse")
        )
        is_ordinary = is_rated_kind and not (is_padded or sample.is_procedural)
        derived = DerivedLabel(losses, is_lower_bound, sample.spread, is_ordinary)
    return Label(sample.mos, sample.content, sample.distortion, derived)


def _get_initial_config(name: str, preset: str | None, initial: Model | None) -> Any:
    config = get_preset(name, preset)
    if initial is None:
        return config
    if initial.architecture != name:
        raise UsageError(f"a {name} model cannot start from a {initial.architecture} model")
    if preset is not None:
        raise UsageError("a fine-tuned model keeps the settings of its initial model: omit the preset")
    # Relative to the preset's rate, so that repeated fine-tuning does not reduce it again.
    learning_rate = min(initial.config.learning_rate, _FINE_TUNING_RATE_FACTOR * config.learning_rate)
    return replace(initial.config, learning_rate=learning_rate)


def _validate_sample_kind(name: str, samples: Sequence[RatedSample], auxiliary: Sequence[RatedSample]) -> None:
    architecture, are_images = get_architecture(name), [isinstance(sample, RatedImage) for sample in samples]
    if architecture.learns_from_images and not (all(are_images) and auxiliary):
        raise UsageError(
            f"{name} learns from rated images and unlabelled clouds: train it with `{architecture.training_command}`"
        )
    if not architecture.learns_from_images and any(are_images):
        raise UsageError(f"{name} learns from rated clouds, not from images: omit --images")


def _validate_split(train: Sequence[RatedSample], validation: Sequence[RatedSample]) -> None:
    if shared := sorted({s.content for s in train} & {s.content for s in validation}):
        raise PcqaError(f"these contents are in both training and validation: {', '.join(shared)}")
    if len({sample.mos for sample in train if math.isfinite(sample.mos)}) < 2:
        raise PcqaError("the training clouds need at least two different ratings")
    if not any(math.isfinite(sample.mos) for sample in validation):
        raise PcqaError("no validation cloud has a rating, so no epoch can be selected")
