"""From a pair of clouds to `fusion`'s input. The reference is prepared once for a whole sweep."""

from typing import Any

from pcqa.core.context import CloudContext, MetricContext
from pcqa.models.fusion.comparison import PreparedReference, measure_pair
from pcqa.models.fusion.surface import Surface
from pcqa.models.spec import ModelInputs


def preprocess_pair(context: MetricContext, _config: Any, _model: Any) -> ModelInputs:
    """Return the fields of `Measurements`."""
    reference = context.reference.get_or_compute(prepare_reference)
    return measure_pair(context.get_or_compute(prepare_distorted), reference)._asdict()


def prepare_reference(context: CloudContext) -> PreparedReference:
    return PreparedReference.from_cloud(context.cloud)


def prepare_distorted(context: MetricContext) -> Surface:
    return Surface.from_cloud(context.distorted.cloud, context.reference.get_or_compute(prepare_reference).grid)
