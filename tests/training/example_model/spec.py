"""An architecture that uses every extension point: a reference, a trainable backbone, stages and a second set."""

import numpy as np
import torch

from pcqa.models.backbone.network import FeatureNetwork
from pcqa.models.config import TrainingConfig
from pcqa.models.layers import ScoringNetwork
from pcqa.models.spec import ModelSpec
from pcqa.models.task import TrainingTask
from tests.training.settings import BACKBONE


def preprocess_cloud(context, _config, _model):
    errors = np.abs(context.distorted.cloud.rgb.astype(int) - context.reference.cloud.rgb)
    return {"image": errors[:1024].reshape(32, 32, 3).astype(np.uint8)}


class ExampleNetwork(ScoringNetwork):
    def __init__(self):
        super().__init__()
        self.features = FeatureNetwork(BACKBONE, (2,), 0)
        self.head = torch.nn.Linear(self.features.backbone.feature_info.channels()[0], 1)

    def forward(self, image):
        self.features.eval()  # fixed batch-norm statistics
        return self.to_rating_scale(self.head(self.features(image)[0].mean((2, 3)))[:, 0])


class ExampleTask(TrainingTask):
    def create_network(self, example):
        return ExampleNetwork()

    def get_stage_epochs(self):
        return [2, self.config.epochs]

    def get_trained_parameters(self):
        return (self.network if self.stage else self.network.head).parameters()

    def compute_loss(self, inputs, labels, rng):
        self.metadata.setdefault("stem_sums", {})[str(self.stage)] = (
            self.network.features.backbone.conv_stem.weight.sum().item()
        )
        unlabelled = self.auxiliary.inputs[rng.integers(len(self.auxiliary.inputs))]
        overshoot = (self.predict_scores([unlabelled]) - 5).relu().mean()
        return self.compute_errors(self.predict_scores(inputs), labels).square().mean() + overshoot


SPEC = ModelSpec(
    presets={"shipped": TrainingConfig(epochs=60, batch=5, learning_rate=0.02)},
    preprocessors={1: preprocess_cloud},
    predict=lambda model, inputs: model.network(image=inputs["image"][None])["score"].item(),
    task=f"{__name__}:ExampleTask",
)
