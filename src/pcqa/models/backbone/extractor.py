"""A backbone that turns images into feature maps through ONNX Runtime, in training and scoring alike."""

import threading
from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.models.backbone.hub import WeightsSource, fetch_weights
from pcqa.models.model import Model
from pcqa.models.onnx_graph import OnnxGraph
from pcqa.models.spec import require_torch

IMAGE_SIZE = 224
TUNED_PREFIX = "features."
"""Starts the name of each tensor of a fine-tuned backbone in a model file."""
_FLOAT16_MAX = float(np.finfo(np.float16).max)
_LOAD_LOCK = threading.Lock()


class FeatureExtractor:
    def __init__(self, serialised_graph: bytes, tensors: Mapping[str, np.ndarray], source: WeightsSource | None = None):
        """`source` is None if the tensors are fine-tuned."""
        self.serialised_graph, self.source = serialised_graph, source
        self._graph = OnnxGraph(serialised_graph, tensors)

    def __call__(self, image: np.ndarray) -> dict[str, np.ndarray]:
        """Map uint8 (IMAGE_SIZE, IMAGE_SIZE, 3) to float16 (channels, height, width) for each level."""
        levels = self._graph(pictures=image[None])  # the input's name in released model files
        return {name: maps[0].clip(-_FLOAT16_MAX, _FLOAT16_MAX).astype(np.float16) for name, maps in levels.items()}


def has_tuned_backbone(model: Model) -> bool:
    return any(name.startswith(TUNED_PREFIX) for name in model.tensors)


def get_stored_extractor(model: Model) -> FeatureExtractor:
    """Return the extractor that `model` was trained on. It needs no PyTorch."""
    try:
        serialised_graph = model.graphs["backbone"]
        source = None if has_tuned_backbone(model) else WeightsSource(**model.metadata["backbone"])
    except (KeyError, TypeError) as error:
        raise PcqaError("the model file does not name its backbone") from error
    with _LOAD_LOCK:
        return _load_extractor(source, serialised_graph) if source else _load_tuned_extractor(model)


def get_timm_extractor(name: str, strides: tuple[int, ...], pool_stride: int) -> FeatureExtractor:
    """Return an extractor for training. `backbone.network.FeatureNetwork` describes the arguments."""
    with _LOAD_LOCK:
        return _export_extractor(name, strides, pool_stride)


@lru_cache(maxsize=4)
def _load_extractor(source: WeightsSource, serialised_graph: bytes) -> FeatureExtractor:
    source, _, tensors = fetch_weights(source)
    return FeatureExtractor(serialised_graph, tensors, source)


@lru_cache(maxsize=4)
def _load_tuned_extractor(model: Model) -> FeatureExtractor:
    return FeatureExtractor(model.graphs["backbone"], model.tensors)


@cache
def _export_extractor(name: str, strides: tuple[int, ...], pool_stride: int) -> FeatureExtractor:
    require_torch()
    from pcqa.models.backbone.network import create_feature_network

    network = create_feature_network(name, strides, pool_stride, IMAGE_SIZE)
    return _load_extractor(network.source, network.export_graph(network.pretrained_tensors, IMAGE_SIZE))
