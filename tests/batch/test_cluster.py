import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from pcqa.batch import score_files
from tests.batch.helpers import wait_until

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(faults, tmp_path):
    """A scheduler and two workers on loopback, with another working directory than the client's."""
    cluster_directory = tmp_path / ".cluster"
    cluster_directory.mkdir()
    processes = []

    def start_process(role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, "--no-dashboard"]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--scheduler-file=scheduler.json"]
        processes.append(subprocess.Popen(command, cwd=cluster_directory, stderr=subprocess.DEVNULL))

    try:
        start_process("scheduler", "--port=0")
        for _ in range(2):
            start_process("worker", "--nthreads=1", "--no-nanny", f"--local-directory={cluster_directory}")
        scheduler_file = cluster_directory / "scheduler.json"
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        yield json.loads(scheduler_file.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_batch_survives_a_lost_worker_and_reports_a_lost_scheduler(cluster, sweep, run, tmp_path):
    address, (scheduler, *workers) = cluster
    paths = ["clouds", f"file://{tmp_path}/clouds/[12].ply"]
    Path("clouds/6.ply.crash").touch()
    local = [outcome.to_records() for outcome in score_files(paths, "d1-mse", "original.ply", resume=False)]
    assert [rows[0].get("score") for rows in local] == [*list(sweep.values())[:5], None, 1 / 16, 1 / 4]

    def run_and_kill(select_process, *options):
        Path("clouds/3.ply.stall").touch()
        command = "score", *paths, "-r", "original.ply", "-m", "d1-mse", "--format", "json", *options
        with ThreadPoolExecutor() as background:
            running = background.submit(run, *command, "--scheduler", address, timeout=120)
            try:
                wait_until(lambda: Path("clouds/3.ply.stalled").exists() or running.done())
                select_process(psutil.Process(int(Path("clouds/3.ply.stalled").read_text()))).kill()
                Path("clouds/3.ply.stalled").unlink()
            finally:
                Path("clouds/3.ply.stall").unlink()
        return running.result()

    completed = run_and_kill(lambda stalled: next(worker for worker in workers if worker.pid == stalled.ppid()))
    assert json.loads(completed.stdout) == [row for rows in local for row in rows]
    assert sum(worker.poll() is None for worker in workers) == 1
    Path("clouds/3.ply.stalled").unlink(missing_ok=True)

    completed = run_and_kill(lambda _: scheduler, "--no-resume")
    assert completed.returncode == 1 and f"the cluster at {address} failed" in completed.stderr


def test_invalid_scheduler_address_is_an_error_without_a_traceback(run_score, sweep):
    status, rows, errors = run_score("clouds", "-r", "original.ply", "-m", "d1-mse", "--scheduler", "nonsense://")
    assert (status, rows) == (1, None) and "cannot reach" in errors
