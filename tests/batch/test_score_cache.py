"""Stored results of format 1. Release 9641415 wrote `released_results/` from the requests in `REQUESTS`."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from pcqa.batch import score_cache, score_files
from pcqa.batch.task import Task
from pcqa.core.context import Options
from pcqa.core.result import Result

REQUESTS = [
    Task("clouds/2.ply", metrics=("d1-mse", "d1-psnr", "y-psnr"), reference="original.ply"),
    Task("original.ply", metrics=("d1-psnr",), reference="original.ply", options=Options(peak=1023.0)),
    Task("clouds/4.ply", metrics=("d1-mse",), reference="original.ply", options=Options(map=True), picture_size=256),
]


def score_request(task):
    pictures = task.picture_size is not None
    [outcome] = score_files(task.path, task.metrics, task.reference, pictures=pictures, peak=task.options.peak)
    return outcome


@pytest.mark.parametrize("task", REQUESTS, ids=lambda task: task.path)
def test_released_entry_opens_and_holds_the_current_scores(sweep, monkeypatch, task):
    shutil.copytree(Path(__file__).with_name("released_results"), ".cache/results")
    # An entry's name depends on the working directory.
    monkeypatch.setattr(score_cache, "os", SimpleNamespace(getcwd=lambda: "/data"))
    answer = score_cache.ScoreCache().read_reply(task).answer
    outcome = score_request(task)
    assert not outcome.reused  # the fingerprint covers the code
    assert bool(answer["pictures"]) == bool(outcome.preview)
    for fields, result in zip(answer["results"], outcome.results, strict=True):
        stored = Result(**fields)
        assert (stored.metric, stored.score) == (result.metric, pytest.approx(result.score, rel=1e-12))
        assert stored.details.keys() == result.details.keys()
    assert len(list(Path(".cache/results").rglob("*.json"))) == len(REQUESTS)


def test_entry_of_a_newer_format_is_recomputed(sweep):
    task = REQUESTS[0]
    expected = score_request(task).results
    path = score_cache.ScoreCache().get_entry_path(task)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    outcome = score_request(task)
    assert (outcome.reused, outcome.results) == (False, expected)
    assert json.loads(path.read_text())["format"] == 1
