"""The training loop that every network shares."""

import copy
import logging
import math
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pcqa.core.errors import PcqaError
from pcqa.models.device import CPU, Device, translate_device_errors
from pcqa.models.model import Model
from pcqa.models.split import DatasetSplit
from pcqa.models.task import TrainingTask
from pcqa.runtime.files import get_cache_path, write_atomically
from pcqa.runtime.progress import track_progress
from pcqa.runtime.resources import get_thread_count
from pcqa.training.loader import load_batches
from pcqa.training.optimisers import apply_step, compute_rate_factor, create_optimisers

logger = logging.getLogger(__name__)


@translate_device_errors()
def train_network(
    task: TrainingTask[Any],
    validation: DatasetSplit,
    seed: int,
    initial: Model | None,
    data_key: object,
    device: Device = CPU,
) -> dict[str, Any]:
    """Train `task.network` in place, and return the training record. Each epoch is checkpointed.

    Args:
        initial: A model to fine-tune.
        data_key: Identifies the training data, so that only the same run resumes from the checkpoint.
    """
    torch.set_num_threads(get_thread_count())
    if initial is not None:
        task.load_weights(initial)
    task.on_train_start()
    task.move_to_device(device)
    initial_version = initial and initial.version
    run_key = task.config, seed, initial_version, data_key, str(task.network), device
    checkpoints = [get_cache_path("runs", (run_key, stage), ".pt") for stage in range(len(task.get_stage_epochs()))]
    for task.stage, checkpoint in enumerate(checkpoints):
        errors = _train_stage(task, validation, seed, checkpoint)
    with torch.no_grad():
        task.network.eval()
        task.on_train_end(validation)
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)
    best_epoch = int(np.argmin(errors)) + 1
    record = {"seed": seed, "epoch": best_epoch, "validation_errors": errors, "started_from": initial_version}
    return record | {"device": device.name}


def _train_stage(task: TrainingTask[Any], validation: DatasetSplit, seed: int, checkpoint: Path) -> list[float]:
    """Leave the weights of the best epoch in the network, and return each epoch's validation error."""
    network, epoch_count = task.network, task.get_stage_epochs()[task.stage]
    optimisers = [optimiser for group in task.get_parameter_groups() for optimiser in create_optimisers(*group)]
    errors, best_weights = _restore_checkpoint(checkpoint, network, optimisers)
    while len(errors) < epoch_count and not _should_stop_early(errors, task.config.patience):
        loss = _train_epoch(task, optimisers, len(errors), seed)
        with torch.no_grad():
            network.eval()
            error = task.compute_validation_error(validation)
        if not math.isfinite(loss + error):
            raise PcqaError(f"training diverged in epoch {len(errors) + 1}: lower the setting learning_rate")
        if error < min(errors, default=math.inf):
            best_weights = copy.deepcopy(network.state_dict())
        errors.append(error)
        with write_atomically(checkpoint) as temporary, temporary.open("wb") as stream:
            torch.save((errors, best_weights, network.state_dict(), [o.state_dict() for o in optimisers]), stream)
        logger.info("epoch %d of %d: loss %.4f, validation error %.4g", len(errors), epoch_count, loss, error)
    network.load_state_dict(best_weights)
    return errors


def _train_epoch(task: TrainingTask[Any], optimisers: list[torch.optim.Optimizer], epoch: int, seed: int) -> float:
    # Each epoch has its own seed, so a resumed run ends exactly where an uninterrupted one does.
    stage_epochs = task.get_stage_epochs()
    rng = np.random.default_rng([seed, sum(stage_epochs[: task.stage]) + epoch])
    torch.manual_seed(int(rng.integers(2**63)))
    task.network.train()
    batches, losses, epoch_count = task.sample_batches(rng), [], stage_epochs[task.stage]
    loader = load_batches(task.train.inputs, batches, task.device)
    for step, inputs in enumerate(track_progress(loader, f"Epoch {epoch + 1} of {epoch_count}", len(batches))):
        task.network.zero_grad()
        loss = task.compute_loss(inputs, [task.train.labels[index] for index in batches[step]], rng)
        loss.backward()
        if task.config.clip:
            torch.nn.utils.clip_grad_norm_(task.network.parameters(), task.config.clip)
        schedule = task.get_stage_config().schedule
        apply_step(optimisers, compute_rate_factor(schedule, epoch + step / len(batches), epoch_count))
        losses.append(loss.detach())  # reading its value here would make each step wait for the GPU
    return torch.stack(losses).mean().item()


def _should_stop_early(errors: list[float], patience: int) -> bool:
    return bool(errors) and 0 < patience <= len(errors) - 1 - int(np.argmin(errors))


def _restore_checkpoint(
    path: Path, network: torch.nn.Module, optimisers: list[torch.optim.Optimizer]
) -> tuple[list[float], Any]:
    """Return the validation error of each finished epoch, and the best weights so far."""
    try:
        errors, best_weights, weights, states = torch.load(path, map_location="cpu", weights_only=True)
    except OSError, RuntimeError, EOFError, pickle.UnpicklingError:
        return [], None
    network.load_state_dict(weights)
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)
    logger.info("resuming after epoch %d", len(errors))
    return errors, best_weights
