import json

import pytest

from tests.batch.helpers import FAULT_INJECTION, add_startup_code, write_sweep


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PCQA_CACHE", str(tmp_path / ".cache"))


@pytest.fixture
def faults(tmp_path, monkeypatch):
    """Opening NAME.ply crashes while NAME.ply.crash exists, and blocks while NAME.ply.stall does."""
    add_startup_code(monkeypatch, tmp_path, FAULT_INJECTION)


@pytest.fixture
def sweep():
    return write_sweep()


@pytest.fixture
def run_score(run):
    """Run `pcqa score`, and return the exit status, the JSON rows and standard error."""

    def run_command(*arguments):
        completed = run("score", *arguments, "--format", "json")
        rows = json.loads(completed.stdout or "null", parse_constant=pytest.fail)
        return completed.returncode, rows, completed.stderr

    return run_command
