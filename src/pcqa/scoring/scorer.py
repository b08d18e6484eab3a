"""Scoring one cloud at a time, in the calling process."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pcqa import io
from pcqa.core.cloud import PointCloud
from pcqa.core.context import CloudContext, MetricContext, Options
from pcqa.core.errors import PcqaError, UsageError
from pcqa.core.metric_spec import MetricSpec
from pcqa.core.result import Result
from pcqa.io.units import match_reference_units
from pcqa.scoring import registry
from pcqa.scoring.defaults import INSPECTION_METRICS, is_feature_file, select_default_metric


class Scorer:
    """Scores any number of clouds with the same metrics. The reference is prepared only once.

    Args:
        metrics: Metric names or model files. By default `default`, or `fusion` with a reference cloud,
            or `pcm-rr` with its features.
        reference: The original cloud, in any form that `score` accepts, or a JSON file of its saved features.
        **options: `peak`, `threshold`, `normals`, `columns`, `up`, `seed` and `map`: the fields of
            `pcqa.core.context.Options`.

    Raises:
        UsageError: A metric is unknown, an option is invalid, or a required reference is missing.
        PcqaError: The reference cannot be read.
    """

    def __init__(self, metrics: str | Sequence[str] | None = None, reference: Any = None, **options: Any):
        metrics = select_default_metric(reference) if metrics is None else metrics
        names = [metrics] if isinstance(metrics, str | os.PathLike) else metrics
        self.metrics = [registry.get_metric(os.fspath(name)) for name in names]
        self.options = Options(**options)
        uses_reference = registry.validate_reference(self.metrics, reference)
        self.reference = self._load_reference(reference) if uses_reference else None

    def _create_cloud_context(self, source: Any) -> CloudContext:
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        return CloudContext(io.as_cloud(source, self.options.columns), path)

    def _load_reference(self, reference: Any) -> CloudContext:
        if not is_feature_file(reference):
            return self._create_cloud_context(reference)
        from pcqa.metrics import pcm_rr

        path = os.fspath(reference)
        if names := [metric.name for metric in self.metrics if metric.kind == "full-reference"]:
            raise UsageError(f"{names[0]} needs the original cloud, and {path} holds only features for pcm-rr")
        placeholder = CloudContext(PointCloud(np.empty((0, 3))), path)
        return placeholder.set_value(pcm_rr.compute_signature, pcm_rr.load_features(path), self.options.normals)

    def __call__(self, cloud: Any) -> list[Result]:
        """Return one result for each metric, in order.

        Args:
            cloud: A path, a `PointCloud`, an array or another library's cloud.

        Raises:
            PcqaError: The cloud cannot be read or scored.
        """
        distorted = self._create_cloud_context(cloud)
        if self.reference and len(self.reference.cloud):
            distorted.cloud = match_reference_units(distorted.cloud, self.reference.cloud)
        context = MetricContext(distorted, self.reference, self.options)
        try:
            return [self._compute_result(metric, context) for metric in self.metrics]
        except PcqaError as error:
            if distorted.path is None:
                raise
            raise type(error)(f"{distorted.path}: {error}") from error

    def _compute_result(self, metric: MetricSpec, context: MetricContext) -> Result:
        result = metric.compute_result(context)
        warnings = result.warnings + _list_reader_warnings(context.distorted.cloud)
        if metric.requires_reference:
            warnings += [f"reference: {text}" for text in _list_reader_warnings(context.reference.cloud)]
        return replace(
            result,
            details=result.details | {"question": metric.description} if metric.is_learned else result.details,
            metric=metric.name,
            higher_is_better=metric.higher_is_better,
            path=context.distorted.path,
            reference=context.reference.path if metric.requires_reference else None,
            warnings=warnings,
        )


def score(cloud: Any, metric: str | None = None, reference: Any = None, **options: Any) -> Result:
    """Score one cloud with one metric.

    Args:
        cloud: A path, a `PointCloud`, an array or another library's cloud.
        metric: A metric name or a model file. The default is that of `Scorer`.
        reference: The original cloud, if `metric` requires one.
        **options: `peak`, `threshold`, `normals`, `columns`, `up`, `seed` and `map`.

    Raises:
        UsageError: `metric` is unknown, an option is invalid, or a required reference is missing.
        PcqaError: A cloud cannot be read or scored.
    """
    return Scorer(metric, reference, **options)(cloud)[0]


def inspect(cloud: Any, **options: Any) -> dict[str, Result]:
    """Return the `native` score and every measurement of one cloud, by name. The arguments are those of `score`."""
    return {result.metric: result for result in Scorer(INSPECTION_METRICS, **options)(cloud)}


def describe_dropped_points(count: int) -> list[str]:
    """Return the warning for `count` non-finite points, if there are any."""
    return [f"left out {count:,} points that are not finite"] if count else []


def _list_reader_warnings(cloud: PointCloud) -> list[str]:
    return describe_dropped_points(cloud.dropped) + cloud.warnings
