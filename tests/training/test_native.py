import numpy as np
import pytest
import torch

from pcqa.datasets.derived.capture_building import CaptureSet
from pcqa.models.native.config import PRESETS
from pcqa.models.native.task import NativeTask
from pcqa.training import native
from pcqa.training.fitting import fit, hold_out
from pcqa.training.loop import train_network

SMALL = {"anchors": 64, "width": 16, "depth": 1, "batch": 4, "epochs": 6, "learning_rate": 0.02}


def test_rebuild_stores_its_captures_and_learns_their_labels(tmp_path):
    split = native.load_split(CaptureSet([], [], "train"), tmp_path, 2)
    modified = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.safetensors")}
    assert native.load_split(CaptureSet([], [], "train"), tmp_path, 2).labels == split.labels
    assert len(modified) == 2 and all(path.stat().st_mtime_ns == time for path, time in modified.items())
    torch.manual_seed(0)
    task = NativeTask(PRESETS["shipped"].apply_overrides(SMALL | {"epochs": 40}), split)
    train_network(task, split, 0, None, str(tmp_path))
    labels = np.array([label.mos for label in split.labels])
    assert np.corrcoef(task.predict_scores(split.inputs).detach(), labels)[0, 1] > 0.8


def test_model_learns_peoples_ratings_on_their_scale(samples):
    fitted = fit("native", *hold_out(samples[5:]), overrides=SMALL)
    scores = fitted.predict_scores(samples[:5])
    assert np.corrcoef(scores, [5, 4, 3, 2, 1])[0, 1] > 0.8 and scores.mean() == pytest.approx(3, abs=1)
    assert not fitted.model.metadata["knows_causes"]
