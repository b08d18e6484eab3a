import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

import pcqa
from pcqa.cli.train import train_model
from pcqa.core.errors import UsageError
from pcqa.datasets.images import load_rated_images, read_image
from pcqa.datasets.sample import RatedSample
from pcqa.models.it_pcqa.config import PRESETS
from pcqa.models.it_pcqa.network import ItPcqaNetwork
from pcqa.models.it_pcqa.preprocessing import preprocess_image, render_projections
from pcqa.models.it_pcqa.task import ItPcqaTask
from pcqa.models.model_file import load_model
from pcqa.models.split import DatasetSplit, Label
from pcqa.stats.correlation import compute_srcc
from pcqa.training.fitting import fit


def write_database(directory, seeds):
    """Colour ramps under five levels of noise, in TID2013's layout."""
    (directory / "distorted_images").mkdir(parents=True)
    lines = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        ramp = 128 + (np.indices((32, 32)).T - 16) @ rng.normal(size=(2, 3))
        for level in range(5):
            pixels = np.clip(ramp + rng.normal(0, 12 * level, ramp.shape), 0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(directory / "distorted_images" / f"i{seed:02}_01_{level}.bmp")
            lines.append(f"{7 - level} I{seed:02}_01_{level}.BMP")
    (directory / "mos_with_names.txt").write_text("\r\n".join(lines))
    return directory


def test_paper_preset_has_the_authors_parameter_counts():
    network = ItPcqaNetwork(PRESETS["paper"].width)
    total, discriminator = (sum(p.numel() for p in module.parameters()) for module in (network, network.discriminator))
    assert (total - discriminator, discriminator) == (595_585, 16_513)


def test_projections_match_a_brute_force_z_buffer():
    rng = np.random.default_rng(0)
    xyz = np.unique(rng.integers(-9, 4, (400, 3)), axis=0) * [1, 2, 15]
    rgb, expected = rng.integers(1, 256, xyz.shape, np.uint8), np.zeros((3, 2, 302, 302, 3), np.uint8)
    for views, (depth, column, row) in zip(expected, ((2, 0, 1), (0, 1, 2), (1, 2, 0)), strict=True):
        for view, sign in zip(views, (-1, 1), strict=True):
            for point in np.argsort(sign * xyz[:, depth]):
                view[xyz[point, row] + 151, xyz[point, column] + 151] = rgb[point]
    assert np.array_equal(render_projections(xyz, rgb), expected.reshape(6, 302, 302, 3))


def test_gradient_reversal_negates_the_encoders_gradient_from_the_discriminator_only():
    images = [{"image": image} for image in np.random.default_rng(0).integers(0, 256, (8, 32, 32, 3), np.uint8)]
    train, clouds = DatasetSplit([Label(n, "a") for n in range(4)], images[:4]), DatasetSplit([], images[4:])

    def compute_gradients(**overrides):
        torch.manual_seed(0)
        task = ItPcqaTask(PRESETS["paper"].apply_overrides({"width": 4} | overrides), train, clouds)
        task.compute_loss(train.inputs, train.labels, np.random.default_rng(0)).backward()
        return task.network.mapper[2].weight.grad, task.network.discriminator[0].weight.grad

    without, plain, reversed_ = (compute_gradients(**o) for o in ({"domain_loss": 0}, {}, {"gradient_reversal": True}))
    assert (plain[0] - without[0]).abs().max() > 1e-4
    torch.testing.assert_close((reversed_[0] - without[0], reversed_[1]), (without[0] - plain[0], plain[1]))


def test_train_command_learns_from_images_and_unrated_clouds(tmp_path, monkeypatch):
    monkeypatch.setenv("PCQA_THREADS", "1")
    rng, output = np.random.default_rng(0), tmp_path / "model.pcqa"
    for index in range(2):
        pcqa.write(tmp_path / f"clouds/{index}.ply", pcqa.PointCloud(rng.random((900, 3)), rng.random((900, 3))))
    arguments = [tmp_path / "clouds", "-m", "it-pcqa", "--images", write_database(tmp_path / "tid", range(10))]
    settings = [f"--set={each}" for each in ("side=32", "width=6", "batch=5", "learning_rate=0.01", "epochs=10")]
    CliRunner().invoke(train_model, [*map(str, [*arguments, "-o", output]), *settings], catch_exceptions=False)

    model, unseen = load_model(output), load_rated_images(write_database(tmp_path / "unseen", range(20, 24)))
    inputs = [preprocess_image(read_image(image.path), model.config) for image in unseen]
    scores = [model.spec.predict(model, each) for each in inputs]
    assert compute_srcc(scores, [image.mos for image in unseen]) > 0.8
    network = ItPcqaNetwork(6).eval()
    network.load_state_dict({name: torch.tensor(array) for name, array in model.tensors.items()})
    assert scores == pytest.approx(network(torch.tensor(np.stack([i["image"] for i in inputs]))).tolist(), abs=1e-4)
    assert np.isfinite(pcqa.score(tmp_path / "clouds/0.ply", str(output)).score)


def test_errors_say_how_to_train_it():
    with pytest.raises(UsageError, match=r"ships no weights.*--images"):
        pcqa.Scorer("IT-PCQA")
    with pytest.raises(UsageError, match="--images"):
        fit("it-pcqa", [RatedSample("a.ply", 1, "a")], [])
    for arguments in ["-m", "it-pcqa"], ["-m", "resscnn", "--images", "tid"]:
        assert "--images" in str(CliRunner().invoke(train_model, ["clouds", "-o", "x", *arguments]).exception)
