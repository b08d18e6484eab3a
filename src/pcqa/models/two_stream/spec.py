"""The two-stream network's entry point, and its inference."""

import numpy as np

from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs, ModelSpec
from pcqa.models.two_stream.config import PRESETS
from pcqa.models.two_stream.preprocessing import preprocess_cloud
from pcqa.runtime.threads import map_chunks

_POINTS_PER_CHUNK = 2048  # small enough to stay in the processor's cache


def predict_score(model: Model, inputs: ModelInputs) -> float:
    """Return the mean score of every draw of every slice."""
    xyz, rgb = (inputs[name].reshape(-1, *inputs[name].shape[2:]) for name in ("xyz", "rgb"))
    coloured, network = np.repeat(inputs["coloured"], len(xyz)), model.network

    def score_chunk(start: int, stop: int) -> np.ndarray:
        return network(xyz=xyz[start:stop], rgb=rgb[start:stop], coloured=coloured[start:stop])["score"]

    chunk_size = max(1, 3 * _POINTS_PER_CHUNK // xyz[0].size)
    return float(np.concatenate(map_chunks(score_chunk, len(xyz), chunk_size)).mean())


SPEC = ModelSpec(
    presets=PRESETS,
    preprocessors={1: preprocess_cloud},
    input_fields=("most_slices", "cut", "points", "patches", "draws", "spacings", "align"),
    predict=predict_score,
    task="pcqa.models.two_stream.task:TwoStreamTask",
)
