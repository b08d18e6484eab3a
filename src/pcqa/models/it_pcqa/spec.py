"""IT-PCQA's entry point, and its inference."""

from pcqa.models.it_pcqa.config import PRESETS
from pcqa.models.it_pcqa.preprocessing import preprocess_cloud
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs, ModelSpec


def predict_score(model: Model, inputs: ModelInputs) -> float:
    return model.network(image=inputs["image"][None])["score"].item()


SPEC = ModelSpec(
    presets=PRESETS,
    preprocessors={1: preprocess_cloud},
    input_fields=("side",),
    predict=predict_score,
    task="pcqa.models.it_pcqa.task:ItPcqaTask",
)
