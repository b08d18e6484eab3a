import gc
import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import pcqa
from pcqa.core.context import CloudContext, MetricContext, Options

SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"

# Compiling kernels and exporting networks create millions of objects, which the collector would scan many times.
gc.set_threshold(200_000)


@pytest.fixture(scope="session")
def shared():
    """The directory of external test data. Without it a test skips, or fails if `CI` is set."""
    if not SHARED_DIRECTORY.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the test data directory {SHARED_DIRECTORY} is missing")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["PCQA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def run():
    """Run `pcqa` in a subprocess, and assert that it prints no traceback."""

    def run_command(*arguments, **options):
        command = [sys.executable, "-m", "pcqa", *map(str, arguments)]
        completed = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in completed.stderr, completed.stderr
        return completed

    return run_command


class GoldenData:
    """Test clouds, and records of the values that the original programs compute for them."""

    def __init__(self, directory):
        self.directory = directory
        self.read_cloud = cache(lambda name: pcqa.read(directory / name))

    def select_records(self, group, tool, options=""):
        records = json.loads((self.directory / f"values_{group}.json").read_text())
        selected = [record for record in records if tool in record["tool"] and options in record["options"]]
        assert selected
        return selected

    def create_context(self, record):
        distorted, reference = (CloudContext(self.read_cloud(record[role])) for role in ("distorted", "reference"))
        return MetricContext(distorted, reference, Options())

    def score_record(self, record, metric):
        return pcqa.score(self.read_cloud(record["distorted"]), metric, reference=self.read_cloud(record["reference"]))


@pytest.fixture(scope="session")
def golden(shared):
    return GoldenData(shared / "golden")


@pytest.fixture(scope="session")
def make_sphere():
    """A factory of coloured spheres in 0..200: with exact normals, or with Gaussian `noise` and no normals."""

    def generate_sphere(noise=0.0, count=3000):
        directions = np.random.default_rng(0).normal(size=(count, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        jitter = np.random.default_rng(1).normal(size=(2, count, 3)) * noise
        rgb = np.clip(128 + 100 * np.sin(9 * directions) + 8 * jitter[1], 0, 255).astype(np.uint8)
        return pcqa.PointCloud(100 + 100 * directions + jitter[0], rgb, None if noise else directions)

    return generate_sphere
