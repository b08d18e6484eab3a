"""Running one case in fresh processes."""

import compileall
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pcqa
from benchmarks.cases import Case
from benchmarks.inputs import Inputs

# A process inherits its parent's peak memory figure, so a small intermediate process launches it.
_LAUNCHER_SCRIPT = """
import json, os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print("\\n" + json.dumps([usage.ru_utime + usage.ru_stime, time.perf_counter() - start, megabytes]))
sys.exit(status != 0)
"""
_LIBRARY_SCRIPT = """
import time, pcqa
{setup}
path = "noisy-1.ply"; {call}
first = time.process_time()
path = "noisy-2.ply"; {call}
print(first, time.process_time() - first)
"""


class CaseError(Exception):
    """A case's process exited with an error."""


class Cost(NamedTuple):
    cpu_seconds: float
    """The total of all threads and worker processes."""
    wall_seconds: float
    megabytes: float
    """The peak of the largest process."""


class CaseRunner:
    """Times a private copy of the package, so that deleting its compiled code leaves the installation intact."""

    def __init__(self, directory: Path):
        self._package = directory / "site" / "pcqa"
        shutil.copytree(Path(pcqa.__file__).parent, self._package)
        compileall.compile_dir(self._package, quiet=1)  # as pip does
        self._environment = os.environ | {"PYTHONPATH": str(self._package.parent), "NUMBA_CACHE_DIR": ""}

    def delete_compiled_code(self) -> None:
        for pattern in "*.kernel", "*.nb[ci]":  # pcqa's cache files, and those of Numba's own cache
            for path in self._package.rglob(pattern):
                path.unlink()

    def measure_command(self, case: Case, inputs: Inputs) -> Cost:
        for argument in case.command.split():
            inputs.ensure_input(argument)
        return self._run_python(["-m", "pcqa", *case.command.split()], inputs.directory)[0]

    def measure_library(self, case: Case, inputs: Inputs) -> tuple[float, float, float]:
        """Return the CPU seconds of the first call with its imports, those of the second, and peak megabytes."""
        if re.search(r"\bpath\b", str(case.call)):
            inputs.ensure_input("noisy-2.ply")
        cost, output = self._run_python(
            ["-c", _LIBRARY_SCRIPT.format(setup=case.setup, call=case.call)], inputs.directory
        )
        first, second = map(float, output.split()[-2:])
        return first, second, cost.megabytes

    def _run_python(self, arguments: list[str], directory: Path) -> tuple[Cost, str]:
        shutil.rmtree(directory / "out", ignore_errors=True)
        command = [sys.executable, "-c", _LAUNCHER_SCRIPT, sys.executable, *arguments]
        completed = subprocess.run(command, cwd=directory, env=self._environment, capture_output=True, text=True)
        if completed.returncode:
            raise CaseError(completed.stderr.strip().rpartition("\n")[2] or "the process exited without a message")
        output, _, cost = completed.stdout.strip().rpartition("\n")
        return Cost(*json.loads(cost)), output
