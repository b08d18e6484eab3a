"""Rebuild the shipped `native` model: its simulated captures, its weights and its model card's figures.

Run it again to resume. DIRECTORY gets the captures and `native.pcqa`.
"""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from pcqa import __version__
from pcqa.core.causes import PRISTINE_SCORE
from pcqa.datasets.derived.capture_building import SPLITS, CaptureSet
from pcqa.datasets.derived.model_labels import TEACHER
from pcqa.models.model import Model
from pcqa.models.model_file import load_model, save_model
from pcqa.models.native import losses
from pcqa.models.native.config import PRESETS, NativeConfig
from pcqa.models.native.spec import SPEC
from pcqa.models.spec import ModelInputs, require_torch
from pcqa.models.split import DatasetSplit, Label
from pcqa.runtime.progress import track_progress
from pcqa.stats.correlation import compute_srcc

_HELD_OUT_FRACTION, _WALL_FRACTION = 0.09, 0.2
_SIGMAS_IN_HALF_WIDTH = 1.645


def compute_label(inputs: ModelInputs) -> float:
    """Return the score that the true errors at a simulated capture's anchors give."""
    mean_rates = inputs["weights"] @ losses.convert_errors(inputs["errors"])
    return PRISTINE_SCORE * float(losses.compute_relative_score(losses.compute_losses(mean_rates)))


def load_split(captures: CaptureSet, directory: Path, count: int) -> DatasetSplit:
    """Return every version of `count` captures and a fifth as many walls, building those that `directory` lacks."""
    labels, inputs = [], []
    indices = range(-round(_WALL_FRACTION * count), count)
    for index in track_progress(indices, f"Simulating {captures.split} captures", len(indices)):
        for name, version in captures.load_capture(directory, index).items():
            labels.append(Label(compute_label(version), f"{captures.split}-{index}", name.split()[1]))
            inputs.append(version)
    return DatasetSplit(labels, inputs)


def train_model(config: NativeConfig, train: DatasetSplit, validation: DatasetSplit) -> Model:
    """Train a network, and size its interval on `validation`."""
    require_torch()
    import torch

    from pcqa.models.default.task import fit_half_widths
    from pcqa.models.native.task import NativeTask
    from pcqa.training.loop import train_network

    torch.manual_seed(0)
    task = NativeTask(config, train)
    record = train_network(task, validation, 0, None, [label.mos for label in train.labels])
    model, teacher = task.export_model("native", max(SPEC.preprocessors)), load_model(TEACHER)
    labels = np.array([label.mos for label in validation.labels])
    # The teacher's own error against people's ratings adds to the model's error against its labels.
    teacher_stds = np.interp(labels, *teacher.metadata["half_widths"]) / _SIGMAS_IN_HALF_WIDTH
    half_widths = fit_half_widths(predict_scores(model, validation), labels, teacher_stds)
    record |= {"pcqa": __version__, "clouds": len(train.labels)}
    return replace(model, metadata=model.metadata | {"half_widths": half_widths}, training_record=record)


def predict_scores(model: Model, split: DatasetSplit) -> np.ndarray:
    return np.array([SPEC.predict(model, inputs) for inputs in split.inputs])


def print_figures(model: Model, split: DatasetSplit) -> None:
    """Compare scores with labels: over all clouds, by sensor, and by added fault."""
    groups = defaultdict(list)
    for row, label in enumerate(split.labels):
        sensor, *faults = str(label.distortion).split("+")
        for name in "all", *([f"+{faults[0]}"] if len(faults) == 1 else [] if faults else [sensor]):
            groups[name].append(row)
    scores, labels = predict_scores(model, split), np.array([label.mos for label in split.labels])
    print(f"SRCC {compute_srcc(scores, labels):.3f}\ngroup, clouds, median label, median score, RMSE")
    for name, rows in sorted(groups.items()):
        rmse = np.sqrt(np.mean((scores - labels)[rows] ** 2))
        print(f"{name}, {len(rows)}, {np.median(labels[rows]):.1f}, {np.median(scores[rows]):.1f}, {rmse:.1f}")


@click.command(help=__doc__)
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.option("--together", default="", help="Name prefixes whose files count as one content.")
@click.option("--surveys", default="", help="Name prefixes of clean aerial surveys in CORPUS.")
@click.option("--captures", "count", type=click.IntRange(1), default=1600, help="The number of training captures.")
@click.option("--epochs", type=click.IntRange(1), default=PRESETS["shipped"].epochs)
def main(corpus: Path, directory: Path, together: str, surveys: str, count: int, epochs: int) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pcqa.training").setLevel(logging.INFO)
    content_prefixes, survey_prefixes = (list(filter(None, text.split(","))) for text in (together, surveys))
    train, validation, test = (
        load_split(
            CaptureSet.from_corpus(corpus, content_prefixes, survey_prefixes, split),
            directory,
            count if split == "train" else max(1, round(_HELD_OUT_FRACTION * count)),
        )
        for split in SPLITS
    )
    model = train_model(replace(PRESETS["shipped"], epochs=epochs), train, validation)
    save_model(model, directory / "native.pcqa")
    print_figures(model, test)


if __name__ == "__main__":
    main()
