"""A trained model in memory, and the results that it gives."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pcqa.core.context import CloudContext, MetricContext
from pcqa.core.errors import PcqaError
from pcqa.core.result import Result, make_undefined_result
from pcqa.geometry.normalisation import get_normalised_cloud
from pcqa.models.onnx_graph import OnnxGraph
from pcqa.models.registry import PretrainedWeights, get_architecture
from pcqa.models.spec import ModelInputs, ModelSpec, get_model_spec

TRAITS = "points", "colour", "thickness"
_OOD_INTERVAL_FACTOR = 2


@dataclass(frozen=True, eq=False)
class Model:
    architecture: str
    config: Any
    input_version: int
    tensors: dict[str, np.ndarray]
    """The weights, stored once: they fill the graphs, and fine-tuning starts from them."""
    graphs: dict[str, bytes] = field(default_factory=dict)
    """ONNX, without the weights."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """Whatever else the architecture needs for scoring, as JSON."""
    rating_range: tuple[float, float] = (0, 100)
    half_width: float = 0.0
    """The 90% bound of the validation errors."""
    trait_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The range of each of `TRAITS` over the training clouds."""
    training_record: dict[str, Any] = field(default_factory=dict)
    """The split, seed and epochs. It has no effect on scores."""
    pretrained: PretrainedWeights | None = None
    """Set if the model ships with pcqa."""

    @property
    def spec(self) -> ModelSpec[Any]:
        return get_model_spec(self.architecture)

    @cached_property
    def version(self) -> str:
        identity: list[object] = [self.architecture, self.config.to_dict(), self.metadata]
        if self.input_version > min(self.spec.preprocessors):  # the first one is implied by the architecture
            identity.append(self.input_version)
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode())
        for name in sorted(self.tensors):
            digest.update(name.encode() + self.tensors[name].tobytes())
        for name in sorted(self.graphs):
            digest.update(self.graphs[name])
        return f"{self.architecture}-{digest.hexdigest()[:12]}"

    @cached_property
    def network(self) -> OnnxGraph:
        if "network" not in self.graphs:
            raise PcqaError("the model file holds no network")
        return OnnxGraph(self.graphs["network"], self.tensors)

    def preprocess_cloud(self, context: MetricContext) -> ModelInputs:
        return self.spec.preprocessors[self.input_version](context, self.config, self)

    def compute_result(self, context: MetricContext) -> Result:
        inputs = self.preprocess_cloud(context)
        if self.spec.explain:
            return self.spec.explain(self, context, inputs)
        return self.create_result(context, self.spec.predict(self, inputs))

    def create_result(self, context: MetricContext, score: float, ood_warnings: Sequence[str] = ()) -> Result:
        """Add the interval, the scale and the out-of-distribution warnings, the architecture's included."""
        if not math.isfinite(score):
            return replace(make_undefined_result("the model gave no finite score"), model_version=self.version)
        warnings = [*self._check_traits(context.distorted), *ood_warnings]
        # Ratings scatter most in the middle of the scale, so a model may hold a width for each score.
        curve = self.metadata.get("half_widths")
        half_width = self.half_width if curve is None else float(np.interp(score, *curve))
        half_width *= _OOD_INTERVAL_FACTOR if warnings else 1
        low, high = (0.0, 100.0) if self.pretrained else (-math.inf, math.inf)
        score = min(max(float(score), low), high)
        scale = "that of its training ratings, which ran from {:.4g} to {:.4g}".format(*self.rating_range)
        details = {"scale": f"{'0 to 100' if self.pretrained else scale}; higher is better"}
        if condition := get_architecture(self.architecture).condition:
            details["viewing"] = condition
        return Result(
            score,
            details,
            [f"{warning}, so the interval is wider" for warning in warnings] + self._describe_omitted_points(context),
            (max(score - half_width, low), min(score + half_width, high)),
            self.version,
        )

    def _describe_omitted_points(self, context: MetricContext) -> list[str]:
        """Return warnings that count the points that normalisation removed. They do not widen the interval."""
        if not self.trait_ranges:  # a model with a reference need not normalise the cloud
            return []
        cloud = context.distorted.get_or_compute(get_normalised_cloud)
        counts = {"merged {:,} repeated point{}": cloud.repeat_count, "omitted {:,} far outlier{}": cloud.outlier_count}
        return [text.format(count, "s" * (count > 1)) for text, count in counts.items() if count]

    def _check_traits(self, cloud_context: CloudContext) -> list[str]:
        if not self.trait_ranges:
            return []
        traits, warnings = compute_traits(cloud_context), []
        min_points, max_points = self.trait_ranges["points"]
        if not min_points / 2 <= traits["points"] <= max_points * 2:
            warnings.append(
                f"the cloud shows {traits['points']:,.0f} points and the model learned from {min_points:,.0f} "
                f"to {max_points:,.0f}"
            )
        if traits["colour"] not in self.trait_ranges["colour"]:
            warnings.append(f"the model learned from no cloud {'with' if traits['colour'] else 'without'} colour")
        if traits["thickness"] < self.trait_ranges["thickness"][0] / 4:
            warnings.append("the cloud is much flatter than any that the model learned from")
        return warnings


def compute_traits(cloud_context: CloudContext) -> dict[str, float]:
    """Return the statistics by which a cloud is compared with a no-reference model's training clouds."""
    cloud = cloud_context.get_or_compute(get_normalised_cloud)
    thickness = float(cloud.extent.min() / cloud.extent.max())
    return {"points": len(cloud.xyz), "colour": float(cloud.rgb is not None), "thickness": thickness}
