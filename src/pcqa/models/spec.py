"""What each architecture's package supplies."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from pcqa.core.context import MetricContext
from pcqa.core.errors import PcqaError, UsageError
from pcqa.core.result import Result
from pcqa.models.config import TrainingConfig
from pcqa.models.registry import get_architecture

if TYPE_CHECKING:
    from pcqa.models.model import Model

ModelInputs = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class ModelSpec[Config: TrainingConfig]:
    presets: Mapping[str, Config]
    """`shipped` is the default."""
    preprocessors: Mapping[int, Callable[[MetricContext, Config, Model | None], ModelInputs]]
    """By input version. Training passes no model, and uses the highest version unless it fine-tunes.

    A change in preprocessing is a new entry. The old entries stay, because stored models name them.
    """
    input_fields: tuple[str, ...] = ()
    """The config fields that preprocessing reads. Changing any other reuses the cached inputs."""
    predict: Callable[[Model, ModelInputs], float]
    """Computes the score without PyTorch."""
    explain: Callable[[Model, MetricContext, ModelInputs], Result] | None = None
    """Replaces `predict` in scoring, to add details, warnings or a map."""
    task: str | None = None
    """`module:class` of the `TrainingTask` that the shared loop trains."""
    solver: str | None = None
    """In place of a task: `module:function` of `function(split, config) -> tensors`, which fits in one step."""


def get_model_spec(architecture: str) -> ModelSpec[Any]:
    return pkgutil.resolve_name(f"{get_architecture(architecture).package}.spec:SPEC")


def get_preset(architecture: str, preset: str | None = None) -> Any:
    """Return the config of an architecture's preset, or raise `UsageError`."""
    presets = get_model_spec(architecture).presets
    if preset is not None and preset not in presets:
        raise UsageError(f"{architecture} has no preset {preset}; expected one of {', '.join(presets)}")
    return presets[preset or "shipped"]


def require_torch() -> None:
    if missing := [name for name in ("torch", "timm", "onnx", "onnxscript") if find_spec(name) is None]:
        raise PcqaError(f"training a network requires {', '.join(missing)}: install pcqa with its extra `train`")
