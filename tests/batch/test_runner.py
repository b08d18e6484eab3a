import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from pcqa.batch import local, score_files
from pcqa.batch.task import Task
from tests.batch.helpers import add_startup_code, wait_until, write_lattice


def get_scores(outcomes):
    return {outcome.path: outcome.results[0].score for outcome in outcomes}


def get_reuse_flags(paths="clouds", metrics="d1-mse", **options):
    return [outcome.reused for outcome in score_files(paths, metrics, "original.ply", **options)]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("signal_name", "status"), [("SIGKILL", -9), ("SIGTERM", 143), ("SIGINT", 130)])
def test_interrupted_batch_leaves_no_worker_and_loses_no_result(sweep, faults, signal_name, status):
    Path("clouds/4.ply.stall").touch()
    Path("scores.json").write_text("earlier")
    arguments = ["score", "clouds", "-r", "original.ply", "-m", "d1-mse", "-o", "scores.json"]
    with subprocess.Popen(
        [sys.executable, "-m", "pcqa", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as batch:
        try:
            wait_until(Path("clouds/4.ply.stalled").exists)
            worker = psutil.Process(int(Path("clouds/4.ply.stalled").read_text()))
            # Ctrl-C reaches the whole group, a kill only the parent.
            (os.killpg if signal_name == "SIGINT" else os.kill)(batch.pid, getattr(signal, signal_name))
            wait_until(lambda: has_exited(worker))
        finally:
            Path("clouds/4.ply.stall").unlink()
        assert "Traceback" not in batch.stderr.read()
    assert batch.returncode == status
    assert Path("scores.json").read_text() == "earlier"
    outcomes = list(score_files("clouds", "d1-mse", "original.ply"))
    assert get_scores(outcomes) == sweep
    assert [outcome.reused for outcome in outcomes] == [True] * 3 + [False] * 3


def test_cached_result_equals_the_computed_one(sweep):
    first, second = (
        [outcome.results for outcome in score_files(["original.ply", "clouds"], "d1-psnr", "original.ply")]
        for _ in range(2)
    )
    assert first == second
    assert second[0][0].score == float("inf")


def test_cache_hit_requires_the_same_content_and_request(sweep):
    assert get_reuse_flags() == [False] * 6
    before = os.stat("clouds/2.ply")
    write_lattice("clouds/2.ply", 3)
    os.utime("clouds/2.ply", ns=(before.st_atime_ns, before.st_mtime_ns))
    os.utime("clouds/3.ply")
    assert get_reuse_flags() == [True, False, True, True, True, True]
    assert get_reuse_flags("clouds/1.ply", resume=False) == get_reuse_flags("clouds/1.ply", peak=5) == [False]
    assert get_reuse_flags("clouds/1.ply", "d1-psnr") == [False]
    write_lattice("original.ply", 1)
    assert get_reuse_flags() == [False] * 6


def test_new_metric_version_invalidates_the_cache(sweep, monkeypatch, tmp_path):
    assert get_reuse_flags("clouds/1.ply") + get_reuse_flags("clouds/1.ply") == [False, True]
    code = "import pcqa.scoring.registry as registry; registry.get_metric_version = lambda metric: 'next'"
    add_startup_code(monkeypatch, tmp_path, code)
    assert get_reuse_flags("clouds/1.ply") == [False]


def test_corrupt_or_unwritable_cache_does_not_change_the_scores(sweep, monkeypatch, capsys):
    get_reuse_flags()
    for entry, content in zip(Path(".cache/results").rglob("*.json"), ["", "[]", "{", "{}", "\0", "1"], strict=True):
        entry.write_text(content)
    assert get_reuse_flags() == [False] * 6
    monkeypatch.setenv("PCQA_CACHE", "original.ply/cache")
    assert get_scores(score_files("clouds", "d1-mse", "original.ply")) == sweep
    assert capsys.readouterr().err.count("cannot be resumed") == 1


def test_several_workers_keep_the_order_and_exit_with_the_batch(sweep):
    before = set(psutil.Process().children())
    batch = score_files("clouds", "d1-mse", "original.ply", jobs=2)
    outcomes = [next(batch)]
    assert len(set(psutil.Process().children()) - before) == 2
    assert list(get_scores([*outcomes, *batch]).items()) == list(sweep.items())
    assert set(psutil.Process().children()) <= before


def test_worker_count_is_limited_by_file_count_and_memory(monkeypatch):
    monkeypatch.setenv("PCQA_THREADS", "8")
    monkeypatch.setattr(local, "get_memory_limit", lambda: 16e9)
    for name, size in ("small.ply", 1000), ("large.ply", 400_000_000):
        with open(name, "wb") as sparse:
            sparse.truncate(size)
    small, large = Task("small.ply"), Task("large.ply")
    batches = [small] * 5, [small] * 999, [large] * 999
    assert [local.LocalPool(tasks).worker_count for tasks in batches] == [1, 8, 1]
    mixed = local.LocalPool([small, large] * 500)
    assert mixed.has_capacity([large, small, small]) and not mixed.has_capacity([large, large])


def test_results_are_reused_from_another_directory(sweep, monkeypatch, tmp_path):
    assert get_reuse_flags("clouds/1.ply") == [False]
    monkeypatch.chdir("clouds")
    [outcome] = score_files(tmp_path / "clouds/1.ply", "d1-mse", tmp_path / "original.ply")
    assert (outcome.reused, outcome.results[0].reference) == (True, str(tmp_path / "original.ply"))
