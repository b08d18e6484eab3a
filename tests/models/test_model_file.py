import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import pcqa
from pcqa.core.context import CloudContext, MetricContext, Options
from pcqa.core.errors import PcqaError, UsageError
from pcqa.degrade.sample import vase
from pcqa.models import model_file, spec
from pcqa.models.model import Model
from pcqa.models.onnx_graph import OnnxGraph
from pcqa.models.registry import find_pretrained

onnx = pytest.importorskip("onnx")
helper = onnx.helper
WEIGHTS = {"w": np.arange(600, dtype=np.float32).reshape(3, 200)}


def build_graph(*extra_nodes, initializer=()):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"]), *extra_nodes]
    body = helper.make_graph(nodes, "g", [x], [y], initializer)
    return helper.make_model(body, ir_version=8, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()


def create_external_tensor():
    tensor = onnx.TensorProto(name="w", data_type=1, dims=[3, 200], data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="other.bin")
    return tensor


@pytest.fixture
def model():
    trait_ranges = {"points": (500, 2000), "colour": (1, 1), "thickness": (0.2, 1)}
    config = spec.get_preset("two-stream")
    return Model("two-stream", config, 1, WEIGHTS, {"network": build_graph()}, {"a": [1]}, (1, 5), 4.0, trait_ranges)


def test_saved_model_round_trips(model, tmp_path):
    model_file.save_model(model, tmp_path / "m")
    loaded = model_file.load_model(tmp_path / "m")
    assert (loaded.config, loaded.version, loaded.trait_ranges) == (model.config, model.version, model.trait_ranges)
    np.testing.assert_array_equal(loaded.network(x=np.ones((1, 3), np.float32))["y"][0], WEIGHTS["w"].sum(0))
    model_file.save_model(replace(model, tensors={"w": WEIGHTS["w"] + 1}), tmp_path / "m")
    assert model_file.load_model(tmp_path / "m").version != model.version


@pytest.mark.parametrize(
    "unsafe_graph",
    [
        build_graph(initializer=[create_external_tensor()]),
        build_graph(helper.make_node("Constant", [], ["c"], value=create_external_tensor())),
        build_graph(helper.make_node("If", ["x"], ["c"], then_branch=helper.make_graph([], "inner", [], []))),
        build_graph(helper.make_node("EPContext", [], ["c"], domain="com.microsoft")),
        build_graph()[:-20],
    ],
    ids=["external tensor", "external constant", "subgraph", "other domain", "truncated"],
)
def test_graph_outside_the_permitted_subset_is_rejected(unsafe_graph, model, tmp_path):
    with pytest.raises(PcqaError, match="self-contained"):
        OnnxGraph(unsafe_graph, {})
    model_file.save_model(replace(model, graphs={"network": unsafe_graph}), tmp_path / "m")
    with pytest.raises(PcqaError, match="self-contained"):
        model_file.load_model(tmp_path / "m")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "newer pcqa"),
        ({"design": "os"}, "newer pcqa"),
        ({"input_version": 99}, "input_version is 99"),
        ({"settings": {"points": 10**9}}, "points cannot be"),
        ({"scale": "x"}, "corrupt"),
        ({"seen": {"points": [1, 2]}}, "corrupt"),
    ],
)
def test_invalid_manifest_is_explained(change, message, model, tmp_path):
    model_file.save_model(model, tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        for name in good.namelist():
            data = good.read(name)
            bad.writestr(name, json.dumps(json.loads(data) | change) if name == "model.json" else data)
    with pytest.raises(PcqaError, match=message):
        model_file.load_model(tmp_path / "bad")


def test_corruption_gives_an_error_or_the_same_model(model, tmp_path):
    model_file.save_model(model, tmp_path / "good")
    data, rng = (tmp_path / "good").read_bytes(), np.random.default_rng(0)
    for case, offset in enumerate(rng.integers(len(data), size=200)):
        path = tmp_path / str(case)
        path.write_bytes(data[:offset] if case % 4 == 0 else data[:offset] + rng.bytes(1) + data[offset + 1 :])
        try:
            loaded = model_file.load_model(path)
            assert loaded.network and loaded.version == model.version
        except PcqaError as error:
            assert str(path) in str(error) or "no network" in str(error)


def test_result_is_clipped_if_shipped_and_widened_if_out_of_distribution(model):
    rng = np.random.default_rng(0)
    xyz, rgb = rng.random((1000, 3)), rng.random((1000, 3))
    typical, colourless, sparse, flat = (
        MetricContext(CloudContext(pcqa.PointCloud(*arrays)), None, Options())
        for arrays in [(xyz, rgb), (xyz,), (xyz[:50], rgb[:50]), (xyz * (1, 1, 0), rgb)]
    )
    assert model.create_result(typical, 103).interval == (99, 107) and not model.create_result(typical, 103).warnings
    shipped = replace(model, pretrained=find_pretrained("two-stream")[1]).create_result(typical, 103)
    assert (shipped.score, shipped.interval) == (100, (96, 100))
    for context, word in (colourless, "without colour"), (sparse, "50 points"), (flat, "flatter"):
        result = model.create_result(context, 50)
        assert result.interval == (42, 58) and word in result.warnings[0]


def test_tagged_name_selects_the_weights():
    assert pcqa.Scorer("Default.V1").metrics[0].name == "default.v1"
    assert model_file.load_model("default.v1").version == "default-e08f063f7c18"
    with pytest.raises(UsageError, match="neither a metric"):
        pcqa.Scorer("default.v0")


def test_stored_model_keeps_its_preprocessor_when_a_newer_one_exists(tmp_path, monkeypatch):
    stored, cloud = model_file.load_model("3d-nss"), vase(40)
    model_file.save_model(stored, tmp_path / "old.pcqa")
    expected = pcqa.score(cloud, tmp_path / "old.pcqa")
    monkeypatch.setitem(stored.spec.preprocessors, 2, lambda *_: {"features": np.zeros(64)})
    model_file.save_model(stored, tmp_path / "copy.pcqa")
    model_file.save_model(replace(stored, input_version=2), tmp_path / "new.pcqa")
    old, new = pcqa.Scorer([tmp_path / "copy.pcqa", tmp_path / "new.pcqa"])(cloud)
    assert (old.score, old.model_version) == (expected.score, expected.model_version)
    assert new.score != old.score and new.model_version != old.model_version
