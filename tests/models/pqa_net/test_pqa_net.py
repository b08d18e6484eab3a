import numpy as np
import pytest
import torch

from pcqa import PointCloud
from pcqa.core.context import CloudContext, MetricContext, Options
from pcqa.core.errors import UsageError
from pcqa.models.pqa_net.config import PRESETS
from pcqa.models.pqa_net.network import Gdn, PqaNetwork
from pcqa.models.pqa_net.preprocessing import preprocess_cloud
from pcqa.models.pqa_net.task import PqaNetTask
from pcqa.models.split import DatasetSplit, Label
from pcqa.stats.correlation import compute_srcc
from pcqa.training.loop import train_network


def test_paper_preset_has_the_authors_parameter_count():
    assert sum(parameter.numel() for parameter in PqaNetwork(PRESETS["paper"]).parameters()) == 219_728


def test_gdn_matches_its_definition_after_the_projection():
    gdn = Gdn(2, is_input_normalised=False)
    gdn.gamma.data = torch.tensor([[1.0, -3], [4, 2]])
    gdn.project_parameters()
    expected = [3 / (0.01 + 1 * 9 + 2 * 16) ** 0.5, -4 / (0.01 + 2 * 9 + 2 * 16) ** 0.5]
    assert gdn(torch.tensor([3.0, -4])).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("preset", PRESETS)
def test_views_show_the_colours_on_grey(preset):
    xy = np.indices((1001, 101)).reshape(2, -1).T
    cloud = PointCloud(np.c_[xy, 0 * xy[:, 0]], np.where(xy[:, :1] < 500, [200, 0, 9], [0, 90, 9]).astype(np.uint8))
    config = PRESETS[preset].apply_overrides({"view_sets": 2})
    views = preprocess_cloud(MetricContext(CloudContext(cloud), None, Options()), config, None)["views"]
    assert views.shape == (2, 6, config.side, config.side, 4)
    assert set(map(tuple, views[0, ..., :3][views[0, ..., 3] > 0].tolist())) == {(200, 0, 9), (0, 90, 9)}
    assert (views[..., :3][views[..., 3] == 0] == 127).all()


@pytest.mark.parametrize("overrides", [{"side": 64}, {"widths": "8,8"}, {"view_loss": 1}])
def test_inconsistent_settings_are_rejected(overrides):
    with pytest.raises(UsageError, match=next(iter(overrides))):
        PRESETS["paper"].apply_overrides(overrides)


@pytest.mark.parametrize("preset", PRESETS)
def test_score_rises_with_the_rating_and_the_export_matches_pytorch(preset, monkeypatch):
    monkeypatch.setenv("PCQA_THREADS", "1")
    overrides = {"side": 33, "strides": "1,1,1", "widths": "4,4,4,8", "epochs": 8, "type_epochs": 1, "batch": 6}
    config, rng = PRESETS[preset].apply_overrides(overrides | {"dropout": 0}), np.random.default_rng(0)
    levels = np.arange(24) % 4

    def create_split():
        inputs = [{"views": rng.integers(128 - 30 * n, 130 + 30 * n, (2, 6, 33, 33, 4), np.uint8)} for n in levels]
        return DatasetSplit([Label(80.0 - 20 * n, "a", "noise" if n else "pristine") for n in levels], inputs)

    torch.manual_seed(0)
    task, validation = PqaNetTask(config, create_split()), create_split()
    train_network(task, validation, 0, None, preset)
    model = task.export_model("pqa-net", 1)
    scores = [model.spec.predict(model, inputs) for inputs in validation.inputs]
    assert scores == pytest.approx(task.predict_scores(validation.inputs).tolist(), abs=1e-4 * 100)
    assert compute_srcc(scores, -levels) > 0.8 and np.mean(scores) == pytest.approx(50, abs=10)
