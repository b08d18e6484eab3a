"""GC-PCQA's entry point, and its inference."""

from pcqa.models.backbone.extractor import get_stored_extractor
from pcqa.models.gc_pcqa.config import PRESETS
from pcqa.models.gc_pcqa.preprocessing import VIEWS, preprocess_cloud, stack_views
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs, ModelSpec


def predict_score(model: Model, inputs: ModelInputs) -> float:
    if VIEWS in inputs:
        extractor, views = get_stored_extractor(model), inputs[VIEWS]
        inputs = stack_views(lambda index: extractor(views[index]), len(views))
    return model.network(**{level: maps[None] for level, maps in inputs.items()})["score"].item()


SPEC = ModelSpec(
    presets=PRESETS,
    preprocessors={1: preprocess_cloud},
    input_fields=("stride", "splat", "crop", "cached_backbone"),
    predict=predict_score,
    task="pcqa.models.gc_pcqa.task:GcPcqaTask",
)
