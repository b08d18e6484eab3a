"""Model configs: frozen dataclasses that are set from text and read from JSON.

Field names are keys of model files and of `--set`, so a released one never changes.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self, get_args, get_origin, get_type_hints

from pcqa.core.errors import UsageError

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def define_bounded[T](default: T, low: float, high: float = math.inf) -> T:
    """Declare a field whose number, or each of whose numbers, lies between `low` and `high`."""
    return field(default=default, metadata={"bounds": (low, high)})


def define_added[T](default: T, *bounds: float) -> T:
    """Declare a field that released models lack. `default` gives their behaviour, and is never stored."""
    return field(default=default, metadata={"is_added": True, "bounds": bounds or None})


@dataclass(frozen=True)
class TrainingConfig:
    """The fields that the training loop reads. Each architecture adds its own."""

    epochs: int = define_bounded(30, 1)
    batch: int = define_bounded(32, 1)
    optimiser: Literal["adamw", "muon", "sgd"] = "adamw"
    momentum: float = define_added(0.9, 0, 1)
    """Of `sgd`."""
    learning_rate: float = define_bounded(1e-3, 0, 1)
    schedule: Literal["cosine", "halving", "exponential", "step", "constant"] = "cosine"
    """`halving` halves the learning rate every 10 epochs, `exponential` multiplies it by 0.99 every epoch, and
    `step` by 0.1 halfway."""
    weight_decay: float = define_bounded(0.0, 0)
    clip: float = define_bounded(0.0, 0)
    """The maximum gradient norm; 0 disables clipping."""
    patience: int = define_bounded(0, 0)
    """Stop after this many epochs without a lower validation error; 0 disables early stopping."""

    def get_training_config(self) -> Self:
        """Return the config that preprocesses a training cloud, which may need less input than a scored one."""
        return self

    def get_accelerated_config(self) -> Self:
        """Return the config that preprocesses a cloud for a GPU, which may take over a part of that work."""
        return self

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that a model file stores, and that its version depends on."""
        values = ((item, getattr(self, item.name)) for item in fields(self))
        return {
            item.name: value for item, value in values if not item.metadata.get("is_added") or value != item.default
        }

    def apply_overrides(self, overrides: Mapping[str, Any]) -> Self:
        """Return a copy with some fields replaced. Values may be text, as typed after `--set`."""
        types = get_type_hints(type(self))
        bounds = {item.name: item.metadata.get("bounds") for item in fields(self)}
        parsed = {}
        for key, value in overrides.items():
            name = key.replace("-", "_")
            if name not in bounds:
                raise UsageError(f"there is no setting {key}; expected one of {', '.join(bounds)}")
            try:
                parsed[name] = _parse_value(types[name], value, bounds[name])
            except ValueError as expected:
                raise UsageError(f"the setting {name} cannot be {value}; expected {expected}") from None
        return replace(self, **parsed)


def _parse_value(annotation: Any, value: Any, bounds: tuple[float, float] | None) -> Any:
    """Convert `value`, or raise a `ValueError` that describes the valid values."""
    text = str(value).strip()
    if get_origin(annotation) is tuple:
        items = value if isinstance(value, list | tuple) and value else text.split(",")
        return tuple(_parse_value(get_args(annotation)[0], item, bounds) for item in items)
    if annotation is bool or get_origin(annotation) is Literal:
        choices = _BOOLEANS if annotation is bool else {str(choice): choice for choice in get_args(annotation)}
        if text.lower() not in choices:
            raise ValueError("true or false" if annotation is bool else f"one of {', '.join(choices)}")
        return choices[text.lower()]
    if annotation is str:
        return text
    low, high = bounds or (-math.inf, math.inf)
    with suppress(ValueError, OverflowError):
        if low <= (number := annotation(text)) <= high and math.isfinite(number):
            return number
    noun = "an integer" if annotation is int else "a number"
    raise ValueError(f"{noun} from {low:g} to {high:g}" if bounds else noun)
