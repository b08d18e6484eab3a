"""Sending plug-ins to worker processes, and the digest that identifies their code in the score cache."""

import hashlib
import os
import pickle
import site
import sys
import sysconfig
from dataclasses import replace
from functools import cache
from pathlib import Path

from pcqa.batch.task import Task
from pcqa.core.errors import UsageError
from pcqa.core.metric_spec import MetricSpec
from pcqa.scoring import registry
from pcqa.scoring.plugin_function import describe_exception, get_definition

_installed: dict[str, tuple[bytes, str]] = {}
"""In a worker: each plug-in's serialised form and digest."""


def attach_plugins(tasks: list[Task]) -> list[Task]:
    """Return `tasks` with the current state of the plug-ins that they name."""
    names = {name for task in tasks for name in task.metrics} & registry.METRICS.keys()
    payloads = {name: _serialise_plugin(registry.METRICS[name]) for name in names if registry.METRICS[name].is_plugin}
    if not payloads:
        return tasks
    return [
        replace(task, plugins={name: payloads[name] for name in task.metrics if name in payloads}) for task in tasks
    ]


def install_plugins(task: Task) -> None:
    """Register the plug-ins of `task` in this worker process, unless an earlier task did."""
    for name, payload in task.plugins.items():
        if name not in _installed or _installed[name][0] != payload:
            try:
                registry.METRICS[name] = metric = pickle.loads(payload)
            except (Exception, SystemExit) as error:
                raise UsageError(
                    f"a worker cannot load the plug-in {name}: {describe_exception(error)}. "
                    "The modules that it uses must be importable in every worker"
                ) from error
            _installed[name] = payload, _compute_digest(metric.function.function, metric.function.version, payload)


def get_plugin_digest(name: str) -> str:
    return _installed[name][1]


def _serialise_plugin(metric: MetricSpec) -> bytes:
    import cloudpickle  # unlike pickle, it serialises closures and the functions of a script or notebook

    try:
        return cloudpickle.dumps(metric)
    except Exception as error:
        raise UsageError(
            f"cannot send the plug-in {metric.name} to worker processes: {error}. Define it in an importable module"
        ) from error


def _compute_digest(function: object, version: str | None, payload: bytes) -> str:
    """Return a digest of `payload`, which includes `version`, and of the source files that it refers to by name."""
    if version is None:  # the function may read any file or variable, so no earlier score is known to be valid
        return os.urandom(16).hex()
    package = sys.modules.get(str(get_definition(function).__module__).partition(".")[0])
    paths = {path for directory in getattr(package, "__path__", ()) for path in Path(directory).rglob("*.py")}
    for module in list(sys.modules.values()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(path, str) and (module is package or not path.startswith(_get_library_directories())):
            paths.add(Path(path))
    digest = hashlib.sha256(payload)
    for path in sorted(filter(Path.is_file, paths)):
        digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def _get_library_directories() -> tuple[str, ...]:
    directories = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    return tuple(os.path.join(directory, "") for directory in (*directories, str(Path(__file__).parents[1])))
