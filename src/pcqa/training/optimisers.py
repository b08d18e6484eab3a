"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Iterable

import torch

from pcqa.models.config import TrainingConfig

_MUON_MIN_WIDTH = 24
_MUON_MOMENTUM = 0.95
_MUON_RATE_FACTOR = 3


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al.) in float32. PyTorch's uses bfloat16, which many processors emulate 20 times more slowly."""

    def __init__(self, parameters: list[torch.Tensor], rate: float, decay: float):
        super().__init__(parameters, {"lr": rate, "weight_decay": decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in (parameter for parameter in group["params"] if parameter.grad is not None):
                momentum = self.state[parameter].setdefault("momentum", torch.zeros_like(parameter))
                momentum.lerp_(parameter.grad, 1 - _MUON_MOMENTUM)
                update = _orthogonalise_matrix(parameter.grad.lerp(momentum, _MUON_MOMENTUM).flatten(1))
                scale = 0.2 * math.sqrt(max(update.shape))  # gives the RMS of an AdamW update
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(update.reshape(parameter.shape), alpha=group["lr"] * scale)


def _orthogonalise_matrix(matrix: torch.Tensor) -> torch.Tensor:
    """Move the singular values close to 1, with five Newton-Schulz iterations."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise_matrix(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def create_optimisers(parameters: Iterable[torch.Tensor], config: TrainingConfig) -> list[torch.optim.Optimizer]:
    """Muon, where selected, takes the wide matrices and convolutions. AdamW takes the rest."""
    if config.optimiser == "sgd":
        return [torch.optim.SGD(parameters, config.learning_rate, config.momentum, weight_decay=config.weight_decay)]
    matrices: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for parameter in parameters:
        is_wide = parameter.ndim > 1 and min(parameter.flatten(1).shape) >= _MUON_MIN_WIDTH
        (matrices if is_wide and config.optimiser == "muon" else others).append(parameter)
    rate, decay = config.learning_rate, config.weight_decay
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(others, rate, weight_decay=decay, fused=True)]
    if matrices:
        optimisers.append(Muon(matrices, _MUON_RATE_FACTOR * rate, decay))
    return optimisers


def apply_step(optimisers: list[torch.optim.Optimizer], rate_factor: float) -> None:
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = optimiser.defaults["lr"] * rate_factor
        optimiser.step()


def compute_rate_factor(schedule: str, elapsed_epochs: float, epoch_count: int) -> float:
    """Return the fraction of the full learning rate at this point of a stage."""
    if schedule == "cosine":
        progress = elapsed_epochs / epoch_count
        return min(1, 0.1 + progress / 0.03) * (1 + math.cos(math.pi * progress)) / 2
    decays = {"halving": (0.5, 10), "exponential": (0.99, 1), "step": (0.1, epoch_count / 2), "constant": (1.0, 1)}
    factor, interval = decays[schedule]
    return factor ** (elapsed_epochs // interval)
