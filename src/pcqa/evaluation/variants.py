"""Models that are trained afresh for each fold."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pcqa import __version__
from pcqa.core.errors import UsageError
from pcqa.datasets.sample import RatedSample
from pcqa.evaluation.plan import Plan
from pcqa.evaluation.scores import measure_seconds
from pcqa.evaluation.study import MethodScores
from pcqa.models.device import Device, resolve_device
from pcqa.models.model_file import load_model
from pcqa.models.registry import get_architecture
from pcqa.models.spec import get_model_spec, get_preset, require_torch
from pcqa.runtime.files import get_cache_path
from pcqa.scoring.registry import get_metric
from pcqa.training import fitting
from pcqa.training.calibration import FittedModel
from pcqa.training.input_cache import compute_digests

_ABLATED_SETTINGS = {"backbone": "resnet101", "graph": "gcn", "rings": "both", "stride": "36"}
"""The settings that GC-PCQA's paper varies, with the values of its full model."""


@dataclass(frozen=True)
class TrainingSplit:
    """The samples of one training run, and the indices of those that its model then scores."""

    train: list[RatedSample]
    validation: list[RatedSample] | None
    """None to take it from the training contents."""
    test_indices: list[int]


@dataclass(frozen=True)
class Variant:
    label: str
    name: str
    preset: str | None
    start: str | None
    overrides: dict[str, str]

    @classmethod
    def from_text(cls, text: str, plan: Plan) -> Self:
        """Parse NAME:KEY=VALUE,KEY=VALUE. The keys are settings, `preset`, and `from` to fine-tune."""
        name, _, assignments = text.partition(":")
        name = name.strip().lower()
        # A value may itself hold commas, as in levels=4,32.
        pairs = [pair.split("=", 1) for pair in re.split(r",(?=[\w\s-]+=)", assignments) if pair]
        if any(len(pair) != 2 for pair in pairs):
            raise UsageError(f"--train is {text}; expected NAME or NAME:KEY=VALUE,KEY=VALUE")
        overrides = {key.strip().replace("-", "_"): value.strip() for key, value in pairs}
        start, is_network = overrides.pop("from", None), get_model_spec(name).task is not None
        preset = overrides.pop("preset", plan.preset if is_network and not start else None)
        if plan.epochs and is_network:
            overrides.setdefault("epochs", str(plan.epochs))
        for setting in plan.settings:
            if pair := _match_setting(setting, name):
                overrides.setdefault(*pair)
        if get_architecture(name).learns_from_images and not plan.images:
            raise UsageError(f"{name} learns from rated images: pass --images")
        # Validate now, so that an error in the last variant does not wait for the first to train.
        get_preset(name, preset).apply_overrides(overrides)
        if is_network:
            require_torch()
        if start:
            load_model(start)
        return cls(f"{text} (trained)", name, preset, start, overrides)

    @property
    def config(self) -> Any:
        """The settings that it trains with, unless it is fine-tuned."""
        return get_preset(self.name, self.preset).apply_overrides(self.overrides)

    @property
    def published_name(self) -> str:
        """Its name among the papers' figures, where a backbone goes by its architecture."""
        values = {key: self.overrides.get(key, full).split(".")[0].lower() for key, full in _ABLATED_SETTINGS.items()}
        changes = ",".join(f"{key}={value}" for key, value in values.items() if value != _ABLATED_SETTINGS[key])
        return f"{self.name}:{changes}" if changes else self.name

    def predict_held_out(
        self, splits: Sequence[TrainingSplit], samples: Sequence[RatedSample], plan: Plan
    ) -> MethodScores:
        """Score each sample with the one model that was not trained on it."""
        method = MethodScores(self.label, np.full(len(samples), math.nan), published_name=self.published_name)
        device = resolve_device(plan.device, is_used=get_model_spec(self.name).task is not None)
        for number, split in enumerate(splits, 1):
            logging.getLogger("pcqa.training").info("%s: model %d of %d", self.label, number, len(splits))
            path = self._train_cached(split, plan, device)
            fitted = FittedModel(load_model(path), plan.options.up, device)
            method.scores[split.test_indices] = fitted.predict_scores([samples[index] for index in split.test_indices])
        if plan.timed:
            method.seconds = measure_seconds(get_metric(str(path)), samples, plan.options)
        return method

    def _train_cached(self, split: TrainingSplit, plan: Plan, device: Device) -> Path:
        """Return the split's model file, which an interrupted or repeated run does not train again."""
        train, validation, unlabelled = split.train, split.validation, []
        if plan.images and get_architecture(self.name).learns_from_images:
            from pcqa.datasets.images import load_rated_images

            train, validation, unlabelled = list(load_rated_images(plan.images)), None, split.train
        if validation is None:
            train, validation = fitting.hold_out([replace(sample, split=None) for sample in train], plan.seed)
        recipe = self.name, get_preset(self.name, self.preset), self.overrides, plan.seed, plan.options.up
        code = __version__, max(get_model_spec(self.name).preprocessors), self.start and load_model(self.start).version
        uses_reference = get_architecture(self.name).kind != "no-reference"
        data = [
            [(*compute_digests(s, uses_reference), s.mos, s.content) for s in samples]
            for samples in (train, validation, unlabelled)
        ]
        path = get_cache_path("models", (recipe, code, data, device), ".pcqa")
        if not path.is_file():
            fitting.fit(
                self.name,
                train,
                validation,
                preset=self.preset,
                overrides=self.overrides,
                seed=plan.seed,
                start=self.start,
                up=plan.options.up,
                auxiliary=unlabelled,
                device=device,
            ).save(path)
        return path


def reject_unused_options(variants: Sequence[Variant], plan: Plan) -> None:
    """Raise `UsageError` if a setting or the images of `plan` apply to none of `variants`."""
    for setting in plan.settings:
        if not any(_match_setting(setting, variant.name) for variant in variants):
            raise UsageError(f"--set {setting} is not a setting of any network that is trained")
    if plan.images and not any(get_architecture(variant.name).learns_from_images for variant in variants):
        raise UsageError("--images is given, but no model that is trained learns from images")


def _match_setting(text: str, architecture: str) -> tuple[str, str] | None:
    """Return the key and the value of [NAME:]KEY=VALUE, or None if it does not apply to `architecture`."""
    target, has_value, value = text.partition("=")
    if not has_value:
        raise UsageError(f"--set is {text!r}; expected KEY=VALUE or NAME:KEY=VALUE")
    name, _, key = target.strip().rpartition(":")
    key = key.replace("-", "_")
    has_key = get_model_spec(architecture).task and key in {item.name for item in fields(get_preset(architecture))}
    return (key, value.strip()) if has_key and name.lower() in ("", architecture) else None
