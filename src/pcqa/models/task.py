"""What the training loop asks of an architecture."""

import math
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pcqa.core.errors import UsageError
from pcqa.models.config import TrainingConfig
from pcqa.models.device import CPU, Device
from pcqa.models.export import export_graph
from pcqa.models.layers import ScoringNetwork
from pcqa.models.model import Model
from pcqa.models.spec import ModelInputs, get_model_spec
from pcqa.models.split import DatasetSplit, Label


class TrainingTask[Network: ScoringNetwork]:
    """Owns a network's batches, loss and export. A subclass defines `create_network` and `compute_loss`."""

    output_names: tuple[str, ...] = ("score",)
    can_score_on_device = False
    """Whether `predict_final_score` equals the exported model's score, so that a GPU may compute it."""
    device: Device = CPU

    def __init__(self, config: Any, train: DatasetSplit, auxiliary: DatasetSplit | None = None):
        """`auxiliary` is a second set to draw batches from, such as the unlabelled clouds of another domain."""
        self.config, self.train, self.auxiliary = config, train, auxiliary
        self.network = self.create_network(train.inputs[0])
        self.stage = 0
        """The index of the current stage, which the loop sets."""
        self.graphs: dict[str, bytes] = {}
        self.metadata: dict[str, Any] = {}
        """With `graphs`, what the model file stores besides the network."""

    def create_network(self, example: ModelInputs) -> Network:
        """Build the network, which may take its sizes from one cloud's inputs."""
        raise NotImplementedError

    def compute_loss(self, inputs: Sequence[ModelInputs], labels: Sequence[Label], rng: np.random.Generator) -> Tensor:
        raise NotImplementedError

    def collate_inputs(self, inputs: Sequence[ModelInputs]) -> dict[str, Tensor]:
        """Return the arguments of the network's `forward`, in order and without augmentation."""
        return {name: self.to_tensor(np.stack([cloud[name] for cloud in inputs])) for name in sorted(inputs[0])}

    def predict_scores(self, inputs: Sequence[ModelInputs]) -> Tensor:
        """Return one score for each cloud, on the scale of the ratings."""
        return self.network(*self.collate_inputs(inputs).values())

    def predict_final_score(self, cloud: ModelInputs) -> Tensor:
        """Return the score of one cloud from all of its inputs, where `predict_scores` takes only a sample."""
        return self.predict_scores([cloud])

    def load_weights(self, model: Model) -> None:
        try:
            self.network.load_state_dict({name: torch.tensor(array) for name, array in model.tensors.items()})
        except RuntimeError as error:
            raise UsageError("these settings change the network's shape, so it cannot start from that model") from error

    def move_to_device(self, device: Device) -> None:
        """A task that owns other modules or tensors moves them too."""
        self.device = device
        self.network.to(device.name)

    @staticmethod
    def can_learn_from(label: Label) -> bool:
        return math.isfinite(label.mos)

    def on_train_start(self) -> None:
        """Called before the first epoch, after any weights to fine-tune are loaded."""
        ratings = np.array([label.mos for label in self.train.labels])
        self.network.rating_mean.fill_(np.nanmean(ratings))
        self.network.rating_spread.fill_(np.nanstd(ratings))

    def get_stage_epochs(self) -> list[int]:
        """Return the epochs of each stage. A stage has new optimisers, and ends on its best epoch's weights."""
        return [self.config.epochs]

    def get_stage_config(self) -> Any:
        """Return the config whose optimiser, learning rate and schedule the current stage uses."""
        return self.config

    def get_trained_parameters(self) -> Iterable[nn.Parameter]:
        """Return the parameters that the current stage updates."""
        return self.network.parameters()

    def get_parameter_groups(self) -> list[tuple[Iterable[nn.Parameter], TrainingConfig]]:
        """Return each group of trained parameters, with the config of its optimiser."""
        return [(self.get_trained_parameters(), self.get_stage_config())]

    def sample_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Return the indices into `train` of each step of an epoch."""
        return self.shuffle_into_batches(np.arange(len(self.train.labels)), rng)

    def compute_validation_error(self, validation: DatasetSplit) -> float:
        """Return the error that selects the epoch: by default the RMSE."""
        scores = torch.stack([self.predict_scores([cloud]).reshape(()) for cloud in validation.inputs]).tolist()
        return math.sqrt(np.mean(np.subtract(scores, [label.mos for label in validation.labels]) ** 2))

    def on_train_end(self, validation: DatasetSplit) -> None:
        """Called with the selected weights, before the export."""

    def get_dynamic_axes(self, input_names: Iterable[str]) -> Mapping[str, Sequence[int]]:
        """Return the axes of each input whose length varies in the export."""
        return dict.fromkeys(input_names, (0,))

    def export_model(self, architecture: str, input_version: int) -> Model:
        self.move_to_device(CPU)
        self.network.eval()
        tensors = {name: tensor.numpy().copy() for name, tensor in self.network.state_dict().items()}
        example = self.collate_inputs([self.train.inputs[0]] * 2)  # tracing would fix an axis of length 1
        graph = export_graph(self.network, example, self.output_names, tensors, self.get_dynamic_axes(example))
        return Model(
            architecture, self.config, input_version, tensors, {"network": graph, **self.graphs}, self.metadata
        )

    def shuffle_into_batches(self, indices: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        return np.array_split(rng.permutation(indices), math.ceil(len(indices) / self.config.batch))

    def oversample_coded_clouds(self, repeat_count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return batches with `repeat_count` copies of a derived set's coded clouds, which hold most of the error."""
        labels = self.train.labels
        coded = [i for i, label in enumerate(labels) if label.derived and label.distortion in ("trisoup", "vpcc")]
        return self.shuffle_into_batches(np.array([*range(len(labels)), *coded * (repeat_count - 1)]), rng)

    def to_tensor(self, array: np.ndarray) -> Tensor:
        # A blocking copy would wait for the GPU's queue. CUDA stages pageable memory, so `array` may be reused.
        return torch.from_numpy(array).to(self.network.rating_mean.device, non_blocking=True)

    def compute_errors(self, scores: Tensor, labels: Sequence[Label]) -> Tensor:
        """Return errors in standard deviations of the ratings, so that one learning rate suits every scale."""
        ratings = self.to_tensor(np.array([label.mos for label in labels], np.float32))
        return (scores - ratings) / self.network.rating_spread


def load_task_class(architecture: str) -> type[TrainingTask[Any]]:
    return pkgutil.resolve_name(str(get_model_spec(architecture).task))
