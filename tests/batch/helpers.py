"""Helpers for tests that start worker processes."""

import os
import time

import numpy as np

import pcqa

# It makes opening a file fail as a native reader or a slow disk would.
FAULT_INJECTION = """
import os, sys, time

def on_event(event, arguments):
    path = arguments[0] if event == "open" else None
    if not isinstance(path, str) or not path.endswith(".ply"):
        return
    if os.path.exists(path + ".crash"):
        import ctypes, resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    if os.path.exists(path + ".stall"):
        with open(path + ".pid", "w") as marker:
            marker.write(str(os.getpid()))
        os.replace(path + ".pid", path + ".stalled")
        while os.path.exists(path + ".stall"):
            time.sleep(0.02)

sys.addaudithook(on_event)
"""


def add_startup_code(monkeypatch, directory, code):
    """Run `code` at the start of every Python process that the test starts from now on, workers included."""
    startup_directory = directory / ".startup"
    if not startup_directory.exists():
        startup_directory.mkdir()
        monkeypatch.setenv("PYTHONPATH", str(startup_directory), prepend=os.pathsep)
    with (startup_directory / "sitecustomize.py").open("a") as stream:
        stream.write(code + "\n")


def write_lattice(path, shift=0.0, side=6, colour=True):
    """Write a lattice of step 10, shifted along x. Against the unshifted one, D1's MSE is `shift` squared."""
    xyz = np.indices((side,) * 3).reshape(3, -1).T * 10.0
    rgb = xyz.astype(np.uint8) if colour else None
    pcqa.write(path, pcqa.PointCloud(xyz + np.array([shift, 0, 0]), rgb))
    return str(path)


def write_sweep():
    """Write `original.ply` and six clouds in `clouds/`. Return the MSE of each."""
    write_lattice("original.ply")
    return {write_lattice(f"clouds/{n}.ply", n / 4): (n / 4) ** 2 for n in range(1, 7)}


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
