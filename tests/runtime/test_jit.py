import os
import subprocess
import sys

import numpy as np
import pytest

import pcqa
from pcqa.runtime import standalone
from pcqa.runtime.jit import compile_kernel

CALLEE = """
from pcqa.runtime.jit import compile_kernel

FACTOR = {factor}

@compile_kernel(standalone=True)
def scale_value(x):
    return FACTOR * x
"""
CALLER = """
import sys
import numpy as np
from callee import scale_value
from pcqa.runtime.jit import compile_kernel
{setup}

@compile_kernel(standalone={standalone})
def scale_values(values, step):
    for index in range(0, len(values), step):
        values[index] = scale_value(values[index])

values = np.ones(3)
try:
    scale_values(values, 0)
except ValueError:
    scale_values(values, 2)
    print(values.sum(), *sorted({{"numba", "scipy.linalg"}} & set(sys.modules)))
"""


@pytest.fixture
def run_caller(tmp_path, monkeypatch):
    """Run a kernel that first raises. Return the printed words, and whether compilation was reported."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.delenv("PCQA_KERNELS", raising=False)
    monkeypatch.setenv("PCQA_CACHE", str(tmp_path / "cache"))

    def run_script(standalone, factor=2, setup=""):
        (tmp_path / "caller.py").write_text(CALLER.format(standalone=standalone, setup=setup))
        (tmp_path / "callee.py").write_text(CALLEE.format(factor=factor))
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        completed = subprocess.run(command, capture_output=True, text=True, check=True)
        return completed.stdout.split(), "compiling" in completed.stderr

    return run_script


@pytest.mark.parametrize(("is_standalone", "warm_imports"), [(False, ["numba"]), (True, [])])
def test_cached_code_is_reused_until_a_callee_changes(is_standalone, warm_imports, run_caller, tmp_path):
    (tmp_path / "__pycache__").touch()  # not writable as a directory, even by root
    assert run_caller(is_standalone) == (["5.0", "numba", "scipy.linalg"], True)
    assert run_caller(is_standalone) == (["5.0", *warm_imports], False)
    assert run_caller(is_standalone, factor=5) == (["11.0", "numba", "scipy.linalg"], True)


@pytest.mark.parametrize("is_standalone", [False, True])
def test_untested_numba_release_uses_its_own_cache(is_standalone, run_caller, tmp_path):
    output, _ = run_caller(is_standalone, setup="import numba; numba.__version__ = '9.0.0'")
    assert output[0] == "5.0"
    assert {path.suffix for path in (tmp_path / "__pycache__").iterdir()} == {".nbi", ".nbc"}


def fill_array(values, value):
    for index in range(len(values)):
        values[index] = value


def test_standalone_cache_key_includes_the_target_triple(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("PCQA_KERNELS", raising=False)
    triple, *processor = standalone._get_target()
    architecture, _, system = triple.split("-", 2)
    for vendor in "first", "second":
        target = f"{architecture}-{vendor}-{system}", *processor
        monkeypatch.setattr(standalone, "_get_target", lambda target=target: target)
        values = np.zeros(2)
        compile_kernel(standalone=True)(fill_array)(values, np.float32(1.5))
        assert values.tolist() == [1.5, 1.5]
    assert len(list((tmp_path / "pcqa").iterdir())) == 2


def test_classic_metrics_agree_on_both_loaders():
    source = "import numpy, pcqa; a, b = numpy.random.default_rng(0).random((2, 99, 3));"
    source += "import sys; print(pcqa.score(a, 'd1-mse', b).score, 'numba' in sys.modules)"
    a, b = np.random.default_rng(0).random((2, 99, 3))
    expected = pcqa.score(a, "d1-mse", b).score
    for loader, imports_numba in ("", False), ("numba", True):
        environment = os.environ | {"PCQA_KERNELS": loader}
        output = subprocess.check_output([sys.executable, "-c", source], text=True, env=environment)
        assert output.split() == [str(expected), str(imports_numba)]
