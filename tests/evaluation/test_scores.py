"""`score_samples` on the batch runner: the score cache, its invalidation, and crash isolation."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pcqa
from pcqa.batch.score_cache import ScoreCache
from pcqa.core.context import Options
from pcqa.datasets.sample import RatedSample
from pcqa.evaluation.scores import score_samples
from pcqa.scoring.registry import METRICS
from tests.batch.helpers import FAULT_INJECTION, add_startup_code, write_lattice, write_sweep

# Logs each cloud that a worker decodes, and each metric that it computes.
CALL_LOGGING = """
from pcqa import io
from pcqa.core.metric_spec import MetricSpec

def wrap_function(function, log_path, get_label):
    def call_function(first, *arguments, **options):
        with open(log_path, "a") as log:
            print(get_label(first), file=log)
        return function(first, *arguments, **options)
    return call_function

io.read = wrap_function(io.read, "reads.log", str)
MetricSpec.compute_result = wrap_function(MetricSpec.compute_result, "metrics.log", lambda metric: metric.name)
"""


@dataclass(frozen=True)
class GeneratedSample(RatedSample):
    """Like a sample of a derived set, it is not a file."""

    point_count: int = 0

    def load_cloud(self):
        with open("reads.log", "a") as log:
            print(self.point_count, file=log)
        return pcqa.PointCloud(np.zeros((self.point_count, 3)))

    def compute_digest(self):
        return str(self.point_count)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PCQA_CACHE", str(tmp_path / ".cache"))


@pytest.fixture
def samples():
    """Each `mos` is the sample's D1 MSE."""
    return [RatedSample(path, mse, "lattice", reference="original.ply") for path, mse in write_sweep().items()]


def compute_scores(samples, *names, baseline=True):
    methods = score_samples([METRICS[name] for name in names], samples, Options(), baseline)
    return {method.name: method.scores.tolist() for method in methods}


def pop_log(name):
    """Return the lines logged since the last call, except reads of a reference."""
    path = Path(f"{name}.log")
    lines = path.read_text().splitlines() if path.exists() else []
    path.unlink(missing_ok=True)
    return [line for line in lines if not line.startswith("original")]


def test_interrupted_run_resumes_and_a_changed_sample_is_scored_again(samples, monkeypatch, tmp_path):
    add_startup_code(monkeypatch, tmp_path, CALL_LOGGING)
    write_reply = ScoreCache.write_reply

    def write_then_interrupt(cache, task, reply):
        write_reply(cache, task, reply)
        if task.path == samples[2].path:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ScoreCache, "write_reply", write_then_interrupt)
        compute_scores(samples, "d1-mse")
    assert compute_scores(samples, "d1-mse") == {"d1-mse": [sample.mos for sample in samples], "points": [216] * 6}
    assert sorted(pop_log("reads")) == [sample.path for sample in samples]
    samples[0] = replace(samples[0], reference=write_lattice("original2.ply", 1))
    compute_scores(samples, "d1-mse")
    assert pop_log("reads") == [samples[0].path]
    write_lattice(samples[3].path, 3)
    assert compute_scores(samples, "d1-mse")["d1-mse"][3] == 9
    assert pop_log("reads") == [samples[3].path]


def test_adding_a_metric_computes_only_that_metric(samples, monkeypatch, tmp_path):
    add_startup_code(monkeypatch, tmp_path, CALL_LOGGING)
    first = compute_scores(samples[:1], "d1-mse")
    assert compute_scores(samples[:1], "y-mse", "d1-mse") == first | {"y-mse": [0]}
    compute_scores(samples[:1], "y-mse", baseline=False)
    assert pop_log("metrics") == ["d1-mse", "y-mse"]


def test_changed_metric_code_invalidates_the_scores(samples, monkeypatch, tmp_path):
    package = tmp_path / "source" / "pcqa"
    shutil.copytree(Path(pcqa.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__", "weights"))
    monkeypatch.syspath_prepend(package.parent)  # workers inherit sys.path
    module, function = METRICS["pointssim"].function.split(":")
    for score in 0.25, 0.125:
        code = f"from pcqa import Result\ndef {function}(context, name): return Result({score})"
        (package.parent / f"{module.replace('.', '/')}.py").write_text(code)
        assert compute_scores(samples[:1], "pointssim")["pointssim"] == [score]


def test_changed_mesh_texture_invalidates_the_scores():
    Path("mesh.mtl").write_text("newmtl surface\nKd 1 1 1\nmap_Kd texture.png\n")
    lines = "mtllib mesh.mtl", "v 0 0 0", "v 50 0 0", "v 0 1 0", "vt 0 0", "vt 1 0", "vt 0 1", "usemtl surface"
    Path("mesh.obj").write_text("\n".join([*lines, "f 1/1 2/2 3/3\n"]))
    pcqa.write("original.ply", pcqa.PointCloud(np.eye(3), np.zeros((3, 3), np.uint8)))
    samples = [RatedSample("mesh.obj", 1, "mesh", reference="original.ply")]
    for level in 51, 102:
        Image.new("RGB", (4, 4), (level,) * 3).save("texture.png")
        assert compute_scores(samples, "y-mse")["y-mse"] == pytest.approx([(level / 255) ** 2], rel=1e-4)


def test_samples_that_are_not_files_are_cached_by_digest(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])  # so that workers can unpickle the samples
    samples = [GeneratedSample("same name", 1, "zeros", point_count=count) for count in (3, 5)]
    assert compute_scores(samples) == compute_scores(samples) == {"points": [3, 5]}
    assert pop_log("reads") == ["3", "5"]


def test_crash_names_its_file_and_the_other_scores_are_cached(samples, monkeypatch, tmp_path):
    add_startup_code(monkeypatch, tmp_path, FAULT_INJECTION + CALL_LOGGING)
    Path("clouds/2.ply.crash").touch()
    with pytest.raises(pcqa.PcqaError, match=r"clouds/2\.ply: .*crashed.*1 of 6 clouds"):
        compute_scores(samples)
    pop_log("reads")
    Path("clouds/2.ply.crash").unlink()
    assert compute_scores(samples) == {"points": [216] * 6}
    assert pop_log("reads") == ["clouds/2.ply"]


def test_corrupt_entries_are_recomputed(samples):
    expected = compute_scores(samples[:3])
    answers = [], {"points": 1}, {"points": {}}
    for path, answer in zip(Path(".cache/results").rglob("*.json"), answers, strict=True):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"answer": answer}))
    assert compute_scores(samples[:3]) == expected
