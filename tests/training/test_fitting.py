import json
import math
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import pcqa
from pcqa import PcqaError, UsageError
from pcqa.core.context import CloudContext, MetricContext, Options
from pcqa.datasets.sample import RatedSample
from pcqa.geometry.normalisation import get_normalised_cloud, normalise_cloud
from pcqa.models.backbone.extractor import get_timm_extractor
from pcqa.models.model_file import load_model
from pcqa.models.spec import get_model_spec, get_preset
from pcqa.models.split import DatasetSplit
from pcqa.training import fitting, loop
from pcqa.training.calibration import FittedModel, compute_half_width
from pcqa.training.fitting import fit, hold_out
from pcqa.training.input_cache import Preprocessing, fill_cache, load_inputs
from tests.training.settings import BACKBONE, SMALL


@pytest.fixture(scope="module", params=list(SMALL))
def fitted(request, samples):
    return fit(request.param, *hold_out(samples[5:]), overrides=SMALL[request.param])


def test_model_learns_to_rate_an_unseen_content(fitted, samples):
    scores = fitted.predict_scores(samples[:5])
    assert np.corrcoef(scores, [sample.mos for sample in samples[:5]])[0, 1] > 0.8
    record = fitted.model.training_record
    if fitted.model.architecture != "default":  # which selects its epoch on a quarter of the anchors
        assert record["validation_rmse"] == pytest.approx(min(record["validation_errors"]), abs=1e-3)
    assert fitted.model.rating_range == (1, 5) and len(record["split"]["train"]["contents"]) == 4


def test_export_equals_pytorch(fitted, samples):
    model = fitted.model
    inputs = list(load_inputs(samples[:5], Preprocessing(model.architecture, model.config, model.input_version)))
    task = fitting._load_task_class(model.architecture)(model.config, DatasetSplit([], inputs))
    task.network.eval().load_state_dict({name: torch.tensor(array) for name, array in model.tensors.items()})
    # 0.01 of 100 points, on this scale of 1 to 5.
    np.testing.assert_allclose(fitted.predict_scores(samples[:5]), task.predict_scores(inputs).detach(), atol=4e-4)
    assert b"/pcqa/" not in model.graphs["network"]


def test_saved_model_scores_without_pytorch_on_any_thread_count(fitted, samples, tmp_path):
    fitted.save(tmp_path / "m.pcqa")
    script = (
        "import sys, json; sys.modules.update(dict.fromkeys(['torch', 'timm', 'onnx', 'huggingface_hub']));"
        "import pcqa; print(json.dumps(pcqa.score(*sys.argv[1:]).to_dict()))"
    )
    command = [sys.executable, "-c", script, samples[1].path, tmp_path / "m.pcqa"]
    result = json.loads(subprocess.check_output(command, env=os.environ | {"PCQA_THREADS": "3"}))
    assert result["score"] == pytest.approx(fitted.predict_scores(samples[1:2])[0], abs=1e-6)
    assert result["interval"][0] < result["score"] < result["interval"][1]
    assert result["model_version"] == fitted.model.version


def test_score_is_invariant_to_unit_offset_order_duplicates_and_far_outliers(fitted, samples, tmp_path):
    fitted.save(path := str(tmp_path / "m.pcqa"))
    cloud, rng = samples[2].load_cloud(), np.random.default_rng(0)
    expected, shuffled = pcqa.score(cloud, path).score, cloud[np.tile(rng.permutation(len(cloud)), 2)]
    xyz = np.vstack([shuffled.xyz, rng.normal(0, 40, (12, 3))]) * 37.1 + (5e5, 4e6, 90)
    moved = pcqa.PointCloud(xyz, np.vstack([shuffled.rgb, shuffled.rgb[:12]]))
    assert pcqa.score(moved, path).score == pytest.approx(expected, abs=0.02)
    colourless = pcqa.score(pcqa.PointCloud(cloud.xyz), path)
    assert math.isfinite(colourless.score) and "without colour" in colourless.warnings[0]


def test_fine_tuning_starts_from_the_model_and_takes_the_new_scale(fitted, samples, tmp_path):
    fitted.save(start := tmp_path / "start.pcqa")
    train, validation = hold_out([replace(sample, mos=20 * sample.mos) for sample in samples[5:]])
    name = fitted.model.architecture
    tuned = fit(name, train, validation, start=start, epochs=1, overrides={"learning_rate": "1e-6"})
    # Batch norms adapt to the new clouds at any learning rate, so the initial statistics are restored.
    statistics = {key: value for key, value in fitted.model.tensors.items() if ".running_" in key}
    restored = FittedModel(replace(tuned.model, tensors=tuned.model.tensors | statistics))
    np.testing.assert_allclose(restored.predict_scores(samples[:5]), 20 * fitted.predict_scores(samples[:5]), atol=2)
    assert tuned.model.training_record["started_from"] == fitted.model.version
    reshaping = {"gc-pcqa": {"rings": "vertical"}, "two-stream": {"widths": "8"}, "default": {"depth": "2"}}[name]
    with pytest.raises(UsageError, match="shape"):
        fit(name, train, validation, start=start, overrides=reshaping)


@pytest.mark.parametrize("name", ["gc-pcqa", "two-stream"])
def test_z_up_cloud_gives_the_inputs_of_the_y_up_one(name, samples):
    cloud, config = samples[2].load_cloud(), get_preset(name).apply_overrides(SMALL[name])
    y_up, preprocess = normalise_cloud(cloud), get_model_spec(name).preprocessors[1]
    z_up = replace(y_up, xyz=y_up.xyz[:, [0, 2, 1]] * np.float32([1, -1, 1]), extent=y_up.extent[[0, 2, 1]])
    expected = preprocess(MetricContext(CloudContext(cloud), None, Options()), config, None)
    context = MetricContext(CloudContext(cloud).set_value(get_normalised_cloud, z_up), None, Options(up="z"))
    for key, actual in preprocess(context, config, None).items():
        assert np.isclose(actual, expected[key], atol=0.05).mean() > 0.99


def test_backbone_graph_has_no_weights_and_equals_timm(local_backbone):
    image = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    extractor, config = get_timm_extractor(BACKBONE, (4, 32), 16), local_backbone.pretrained_cfg
    normalised = torch.tensor((image / 255 - config["mean"]) / config["std"]).float().permute(2, 0, 1)[None]
    maps = local_backbone.forward_intermediates(normalised, intermediates_only=True)
    blocks = maps[1][0].detach().numpy().reshape(-1, 14, 4, 14, 4)
    actual, expected = extractor(image), np.concatenate([blocks.mean(axis=(2, 4)), blocks.std(axis=(2, 4))])
    np.testing.assert_allclose(actual["level0"], expected, atol=0.01, rtol=0.01)
    np.testing.assert_allclose(actual["level1"], maps[-1][0].detach(), atol=0.01, rtol=0.01)
    assert len(extractor.serialised_graph) < sum(p.numel() for p in local_backbone.parameters()) / 5


def test_interrupted_run_resumes_and_equals_an_uninterrupted_one(samples, monkeypatch):
    def train_model():
        return fit("two-stream", *hold_out(samples[:15]), overrides=SMALL["two-stream"], epochs=3, seed=4)

    uninterrupted, epochs, train_epoch = train_model(), [], loop._train_epoch

    def interrupt_third_epoch(task, optimisers, epoch, seed):
        epochs.append(epoch)
        if len(epochs) == 3:
            raise KeyboardInterrupt
        return train_epoch(task, optimisers, epoch, seed)

    monkeypatch.setattr(loop, "_train_epoch", interrupt_third_epoch)
    with pytest.raises(KeyboardInterrupt):
        train_model()
    assert train_model().model.version == uninterrupted.model.version
    assert epochs == [0, 1, 2, 2]


def test_input_cache_loads_a_cloud_once_and_only_when_needed(samples, monkeypatch, tmp_path):
    monkeypatch.setenv("PCQA_CACHE", str(tmp_path))
    loaded, load_cloud = [], RatedSample.load_cloud
    monkeypatch.setattr(RatedSample, "load_cloud", lambda self: loaded.append(self) or load_cloud(self))
    views, patches = (Preprocessing(n, get_preset(n).apply_overrides(SMALL[n]), 1) for n in ("gc-pcqa", "two-stream"))
    fill_cache([(sample, [views, patches]) for sample in samples[:2]])
    cached = load_inputs(samples[:2], patches)
    load_inputs(samples[:2], replace(views, config=replace(views.config, graph="fc", rings="vertical", epochs=1)))
    assert loaded == samples[:2]
    cached.paths[1].write_bytes(cached.paths[1].read_bytes()[:-9])
    load_inputs(samples[:2], patches)
    load_inputs(samples[:1], replace(views, config=replace(views.config, splat=3)))
    assert loaded[2:] == [samples[1], samples[0]]
    context = MetricContext(CloudContext(load_cloud(samples[1])), None, Options())
    expected = get_model_spec("two-stream").preprocessors[1](context, patches.config, None)
    np.testing.assert_array_equal(cached[1]["xyz"], expected["xyz"])


def test_error_names_the_unusable_clouds_of_both_splits(samples, tmp_path):
    pcqa.write(tmp_path / "tiny.ply", pcqa.PointCloud(np.eye(3)))
    missing, tiny = (RatedSample(str(tmp_path / name), 1, name) for name in ("absent.ply", "tiny.ply"))
    with pytest.raises(PcqaError, match=r"(?s)2 of the clouds(?=.*absent.ply)(?=.*tiny.ply)"):
        fit("two-stream", [missing, replace(samples[0], mos=3)], [tiny])


def test_hold_out_splits_by_content_and_omits_the_test_split():
    rated = [RatedSample(f"{i}", i, f"c{i % 12}", split="test" if i % 12 < 2 else None) for i in range(36)]
    selected = set()
    for seed in range(5):
        train, validation = ({sample.content for sample in split} for split in hold_out(rated, seed))
        assert (len(train), len(validation)) == (8, 2) and train | validation == {f"c{i}" for i in range(2, 12)}
        selected |= validation
    assert len(selected) > 2
    marked = [replace(sample, split="validation") if sample.content == "c7" else sample for sample in rated]
    assert hold_out(marked)[1] == marked[7::12]
    with pytest.raises(PcqaError, match="do not: c0"):
        hold_out([*rated, RatedSample("x", 1, "c0", split="train")])
    with pytest.raises(PcqaError, match="only c2"):
        hold_out(rated[:3])
    with pytest.raises(PcqaError, match="two different ratings"):
        fit("gc-pcqa", *hold_out([replace(sample, mos=3) for sample in rated]))


def test_half_width_covers_nine_new_errors_in_ten():
    errors = np.random.default_rng(0).standard_t(3, (3000, 20))
    assert np.mean([abs(row[0]) <= compute_half_width(row[1:]) for row in errors]) == pytest.approx(0.9, abs=0.02)


def test_command_trains_on_a_table_without_contents(run, samples, tmp_path):
    table = tmp_path / "ratings.csv"
    table.write_text("path,mos\n" + "".join(f"{sample.path},{sample.mos}\n" for sample in samples))
    overrides = [f"--set={key}={value}" for key, value in SMALL["default"].items()]
    completed = run("train", table, "--epochs", 1, *overrides, "-o", tmp_path / "m.pcqa")
    assert completed.returncode == 0 and "epoch 1 of 1" in completed.stderr
    assert all(line.startswith(("default:", "epoch", "pcqa:")) for line in completed.stderr.splitlines())
    assert load_model(tmp_path / "m.pcqa").version in completed.stdout
    for arguments in ("-m", "two-stream", "-o", table), ("-m", "pcqm", "-o", tmp_path / "x"):
        assert run("train", table, *arguments).returncode == 2


@pytest.mark.parametrize("start", ["default", "default.v1"])
def test_shipped_default_is_fine_tuned_to_the_new_scale(start, samples):
    fitted = fit("default", *hold_out(samples), start=start, overrides={"anchors": 48, "batch": 256}, epochs=2)
    scores = fitted.predict_scores(samples[:5])
    assert fitted.model.config.has_prior == (start == "default")
    assert 0.5 < scores[-1] < scores[0] < 5.1
