"""Digests that decide whether a cached result is still valid."""

import hashlib
from functools import cache
from pathlib import Path

from pcqa.batch.plugin_transfer import get_plugin_digest
from pcqa.batch.task import Task
from pcqa.io.digest import compute_file_digest
from pcqa.scoring import registry


def compute_input_digest(task: Task) -> str:
    """Return a digest of pcqa's code, the metrics' versions and every cloud that `task` reads."""
    cloud = task.source.compute_digest() if task.source else compute_file_digest(task.path)
    reference, normals = map(compute_file_digest, (task.reference, task.options.normals))
    versions = [get_plugin_digest(name) if name in task.plugins else _get_version(name) for name in task.metrics]
    parts = _compute_code_digest(), *versions, cloud, reference, normals
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _get_version(name: str) -> str:
    return registry.get_metric_version(registry.get_metric(name))


@cache
def _compute_code_digest() -> str:
    """In an editable install the code changes while the package version does not."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
