"""Scoring rated clouds with metrics that need no training, on the batch runner."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict

import numpy as np

from pcqa.batch.local import LocalPool
from pcqa.batch.runner import run_tasks
from pcqa.batch.score_cache import ScoreCache
from pcqa.batch.task import POINT_COUNT, Task
from pcqa.core.context import Options
from pcqa.core.errors import PcqaError
from pcqa.core.metric_spec import MetricSpec
from pcqa.datasets.sample import RatedSample
from pcqa.evaluation.study import MethodScores
from pcqa.scoring.scorer import Scorer

POINTS = POINT_COUNT
"""The baseline that any metric should beat: the point count as a quality score."""
_TIMED_CLOUD_COUNT = 3


def require_references(metrics: Sequence[MetricSpec], samples: Sequence[RatedSample]) -> None:
    """Raise `PcqaError` if a metric requires references, and none is listed or a listed one is missing."""
    if names := [metric.name for metric in metrics if metric.requires_reference]:
        references = {sample.reference for sample in samples if sample.reference}
        if not references:
            raise PcqaError(f"{names[0]} requires the original clouds, and no reference was found")
        if missing := sorted(path for path in references if not os.path.isfile(path)):
            raise PcqaError(f"{names[0]} needs references that are missing: {', '.join(missing)}")


def score_samples(
    metrics: Sequence[MetricSpec], samples: Sequence[RatedSample], options: Options, baseline: bool
) -> list[MethodScores]:
    """Return each metric's scores, then the baseline's. A sample that lacks a required reference scores NaN.

    Raises:
        PcqaError: A sample cannot be scored. The others are scored and cached first.
    """
    directions = {metric.name: metric.higher_is_better for metric in metrics} | ({POINTS: True} if baseline else {})
    scores = {name: np.full(len(samples), math.nan) for name in directions}
    tasks = {}
    # In order of reference, so that a worker prepares each reference once.
    for index, sample in sorted(enumerate(samples), key=lambda item: item[1].reference or ""):
        unusable = {metric.name for metric in metrics if metric.requires_reference and not sample.reference}
        # A plain sample is a file, whose fingerprint also covers a mesh's textures.
        source = None if type(sample) is RatedSample else sample
        if names := tuple(name for name in scores if name not in unusable):
            tasks[index] = Task(sample.path, "evaluate", names, sample.reference or None, options, source=source)
    errors = []
    with closing(LocalPool(list(tasks.values()))) as pool:
        for index, reply in zip(tasks, run_tasks(list(tasks.values()), pool, ScoreCache(), "scoring"), strict=True):
            if reply.error is not None:
                errors.append(reply.error)
                continue
            for name in tasks[index].metrics:
                scores[name][index] = reply.answer[name]["score"]
    if errors:
        raise PcqaError(f"{errors[0]} ({len(errors):,} of {len(tasks):,} clouds failed)")
    return [MethodScores(name, values, directions[name]) for name, values in scores.items()]


def measure_seconds(metric: MetricSpec, samples: Sequence[RatedSample], options: Options) -> float | None:
    """Return the median time of `metric` alone on a cloud in memory, once its code and reference are loaded."""
    if metric.requires_reference:
        reference = next((sample.reference for sample in samples if sample.reference), None)
        samples = [sample for sample in samples if reference and sample.reference == reference]
    if not samples:
        return None
    scorer = Scorer([metric.name], samples[0].reference, **asdict(options))
    durations = []
    for index in np.linspace(0, len(samples) - 1, _TIMED_CLOUD_COUNT + 1).astype(int):
        cloud = samples[index].load_cloud()
        start = time.perf_counter()
        scorer(cloud)
        durations.append(time.perf_counter() - start)
    return float(np.median(durations[1:]))
