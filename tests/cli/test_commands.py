"""What the commands do besides calling the library, whose tests also run them."""

import pytest

import pcqa
from pcqa.cli.demo import run_demo
from pcqa.cli.train import train_model
from pcqa.degrade.sample import vase
from pcqa.models.registry import ARCHITECTURES


@pytest.mark.parametrize(
    ("details", "legend"), [({}, ""), ({"scale": "0-100", "viewing": "any"}, "Scale: 0-100. Viewing: any.")]
)
def test_demo_prints_only_the_details_that_the_metric_has(monkeypatch, capsys, details, legend):
    monkeypatch.setattr("pcqa.scoring.scorer.Scorer", lambda *_: lambda cloud: [pcqa.Result(50, details)])
    monkeypatch.setattr("pcqa.degrade.sample.vase", lambda: vase(10))
    monkeypatch.setattr("pcqa.degrade.steps.degrade", lambda cloud, steps: cloud)
    run_demo.callback("mock", None)
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[-1] for line in lines[1:7]] == ["50.0"] * 6
    assert lines[-2] == legend


def test_dataset_rejects_an_unknown_model_before_building(run, tmp_path):
    completed = run("dataset", tmp_path, "-o", tmp_path / "set", "--inputs", "default,unknown")
    assert completed.returncode == 2 and "unknown" in completed.stderr
    assert not (tmp_path / "set").exists()


def test_train_help_lists_the_architectures():
    [option] = [parameter for parameter in train_model.params if parameter.name == "model"]
    assert all(name in option.help for name in ARCHITECTURES)


@pytest.mark.parametrize("output", [".", "file/model.pcqa"])
def test_train_rejects_an_unwritable_output_before_reading_the_ratings(run, tmp_path, output):
    (tmp_path / "file").touch()
    completed = run("train", "missing.csv", "-m", "3d-nss", "-o", tmp_path / output)
    assert completed.returncode == 2 and str(tmp_path / output) in completed.stderr
