"""Training IT-PCQA. `train` holds rated photographs, and `auxiliary` unlabelled clouds."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pcqa.models.it_pcqa.network import ItPcqaNetwork
from pcqa.models.spec import ModelInputs
from pcqa.models.split import Label
from pcqa.models.task import TrainingTask
from pcqa.stats.correlation import compute_srcc

_TID2013_MAX_RATING = 9
_MIN_SRCC_GAIN = 0.1


class ItPcqaTask(TrainingTask[ItPcqaNetwork]):
    def create_network(self, example: ModelInputs) -> ItPcqaNetwork:
        return ItPcqaNetwork(self.config.width)

    def on_train_start(self) -> None:
        super().on_train_start()
        if self.config.ratings == "ninths":  # or fractions of the maximum, on a larger scale than TID2013's
            self.network.rating_mean.fill_(0)
            self.network.rating_spread.fill_(max(_TID2013_MAX_RATING, *(abs(each.mos) for each in self.train.labels)))

    def compute_loss(self, inputs: Sequence[ModelInputs], labels: Sequence[Label], rng: np.random.Generator) -> Tensor:
        assert self.auxiliary is not None
        network, count = self.network, len(inputs)
        clouds = [self.auxiliary.inputs[index] for index in rng.integers(len(self.auxiliary.inputs), size=count)]
        features = network.encode_images(self.collate_inputs([*inputs, *clouds])["image"])
        mapped = network.mapper(features)
        scores = network.regress_features(mapped[:count])
        with torch.no_grad():
            candidates = torch.stack([scores, network.regress_features(features[:count])]).cpu().numpy()
        mapped_srcc, unmapped_srcc = (compute_srcc(each, [label.mos for label in labels]) for each in candidates)
        # BCE(|D - d|, 1) with d = 1 is BCE(D, 0): where the mapper helps, photographs take the clouds' label.
        domains = np.repeat(np.array([not mapped_srcc > unmapped_srcc + _MIN_SRCC_GAIN, 0], np.float32), count)
        if self.config.gradient_reversal:
            mapped = 2 * mapped.detach() - mapped
        logits = network.discriminator(mapped)[:, 0]
        domain_loss = functional.binary_cross_entropy_with_logits(logits, self.to_tensor(domains))
        return self.compute_errors(scores, labels).square().mean() + self.config.domain_loss * domain_loss
