"""Training on rated images, with adaptation to unlabelled clouds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from pcqa import __version__
from pcqa.core.context import UpAxis
from pcqa.datasets.images import read_image
from pcqa.datasets.sample import RatedSample
from pcqa.models.device import Device
from pcqa.models.it_pcqa.preprocessing import preprocess_image
from pcqa.models.it_pcqa.task import ItPcqaTask
from pcqa.models.model import Model
from pcqa.models.split import DatasetSplit, Label
from pcqa.runtime.threads import map_with_progress
from pcqa.training.calibration import FittedModel, compute_half_width
from pcqa.training.input_cache import Preprocessing, load_inputs
from pcqa.training.loop import train_network


def fit_to_images(
    preprocessing: Preprocessing,
    train: Sequence[RatedSample],
    validation: Sequence[RatedSample],
    clouds: Sequence[RatedSample],
    seed: int,
    initial: Model | None,
    up: UpAxis,
    device: Device,
) -> FittedModel:
    """Train IT-PCQA on the images of `train`. Those of `validation` select the epoch and size the interval."""
    config = preprocessing.config

    def load_split(images: Sequence[RatedSample]) -> DatasetSplit:
        inputs = map_with_progress(lambda s: preprocess_image(read_image(s.path), config), images, "Reading images", 8)
        return DatasetSplit([Label(image.mos, image.content) for image in images], inputs)

    train_split, validation_split = load_split(train), load_split(validation)
    cloud_inputs = load_inputs(clouds, preprocessing, up)
    unlabelled = DatasetSplit([Label(math.nan, cloud.content) for cloud in clouds], cloud_inputs.load_into_memory())
    data_key = cloud_inputs.paths, [(s.compute_digest(), s.mos, s.content) for s in (*train, *validation)]
    torch.manual_seed(seed)
    task = ItPcqaTask(config, train_split, unlabelled)
    record = train_network(task, validation_split, seed, initial, data_key, device)
    model = task.export_model(preprocessing.architecture, preprocessing.input_version)
    scores = [model.spec.predict(model, inputs) for inputs in validation_split.inputs]
    errors, ratings = np.subtract(scores, [image.mos for image in validation]), [float(image.mos) for image in train]
    split = {
        name: {unit: len(samples), "contents": sorted({sample.content for sample in samples})}
        for name, unit, samples in (
            ("train", "images", train),
            ("validation", "images", validation),
            ("unlabelled", "clouds", clouds),
        )
    }
    record |= {"pcqa": __version__, "up": up, "validation_rmse": math.sqrt(np.mean(errors**2)), "split": split}
    calibrated = replace(
        model,
        rating_range=(min(ratings), max(ratings)),
        half_width=compute_half_width(errors),
        trait_ranges=cloud_inputs.compute_trait_ranges(),
        training_record=record,
    )
    return FittedModel(calibrated, up)
