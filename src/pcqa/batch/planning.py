"""Validating a request, and turning it into one task for each file."""

import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pcqa.batch import pairing
from pcqa.batch.frames import get_stem
from pcqa.batch.inputs import describe_empty_input, expand_paths
from pcqa.batch.outcome import Outcome
from pcqa.batch.outputs import is_text_document, reject_cloud_overwrite
from pcqa.batch.task import Task
from pcqa.core.errors import UsageError
from pcqa.runtime.files import StrPath, is_url, reject_input_overwrite, require_writable
from pcqa.runtime.progress import print_note
from pcqa.scoring import registry

_MAX_NAME_BYTES = 255


def plan_tasks(
    names: Sequence[str],
    template: Task,
    outputs: Sequence[StrPath],
    frame_number: int | None = None,
    force: bool = False,
) -> list[Task | Outcome]:
    """Return `template` completed for each file, or the file's error if it is known without reading it.

    The reference, normals and map path of `template` may be directories.
    """
    _validate_request(template)
    paths = _list_clouds(names)
    steps: list[Task | Outcome] = [
        Outcome(path, error=error) if (error := describe_empty_input(path)) else replace(template, path=path)
        for path in paths
    ]
    references = expand_paths([template.reference]) if template.reference else []
    normals = expand_paths([template.options.normals]) if template.options.normals else []
    if len(references) > 1 and normals == [template.options.normals]:
        raise UsageError(f"normals is one file for {len(references)} references; expected a directory or a pattern")
    if references and references != [template.reference]:
        # A single frame that is named explicitly is not a sequence whose other frames are missing.
        steps = _assign_references(steps, references, frame_number, require_all=len(names) > 1 or paths != list(names))
    if normals and normals != [template.options.normals]:
        steps = _assign_normals(steps, normals)
    map_paths = _derive_map_paths(paths, names, template.map_path) if template.map_path else {}
    model_files = [name for name in template.metrics if name not in registry.METRICS]
    validate_outputs([*outputs, *map_paths.values()], [*paths, *references, *normals, *model_files], force)
    return [replace(step, map_path=map_paths.get(step.path)) if isinstance(step, Task) else step for step in steps]


def _validate_request(task: Task) -> None:
    metrics = [registry.get_metric(name) for name in task.metrics]
    if not metrics:
        raise UsageError("metrics is empty; expected at least one metric")
    if task.tile is None:
        if task.map_path and not any(metric.map_scale for metric in metrics):
            raise UsageError(f"there is no per-point map in {', '.join(task.metrics)}: add default or d1-mse")
    elif not 0 < task.tile < math.inf:
        raise UsageError(f"tile size is {task.tile:g}; expected a positive number")
    elif names := [metric.name for metric in metrics if metric.requires_reference]:
        raise UsageError(f"{names[0]} requires a reference, and tiles are scored without one")


def validate_outputs(outputs: Sequence[StrPath], inputs: list[str], force: bool | None = False) -> None:
    """Raise unless each output is writable, distinct, and neither an input nor, without `force`, a point cloud."""
    reject_input_overwrite(outputs, [path.removeprefix("file://") for path in inputs])
    for real_path, count in Counter(map(os.path.realpath, outputs)).items():
        if count > 1:
            raise UsageError(f"{real_path} is named for two outputs")
    for path in outputs:
        require_writable(path)
    reject_cloud_overwrite(outputs, force)


def _list_clouds(names: Sequence[str]) -> list[str]:
    """Expand `names`. Text is also a cloud format, so omit the notes and tables that lie among the matched clouds."""
    paths, explicit_names = expand_paths(names), set(names)
    documents = [path for path in paths if path not in explicit_names and is_text_document(path)]
    if not 0 < len(documents) < len(paths):
        return paths
    others = f" and {len(documents) - 1:,} more" if len(documents) > 1 else ""
    print_note(f"skipped text without coordinates: {documents[0]}{others}")
    omitted = set(documents)
    return [path for path in paths if path not in omitted]


def _assign_references(
    steps: list[Task | Outcome], references: list[str], frame_number: int | None, require_all: bool
) -> list[Task | Outcome]:
    matches = pairing.match_references(
        [step.path for step in steps if isinstance(step, Task)], references, frame_number
    )

    def pair_task(task: Task) -> Task | Outcome:
        error = pairing.describe_mismatch(task.path, matches[task.path], "reference", str(task.reference))
        return Outcome(task.path, error=error) if error else replace(task, reference=matches[task.path][0])

    steps = [pair_task(step) if isinstance(step, Task) else step for step in steps]
    pairs = {path: candidates[0] for path, candidates in matches.items() if len(candidates) == 1}
    errors = pairing.find_missing_frames(pairs, references, frame_number) if require_all else {}
    return steps + [Outcome(reference, error=error) for reference, error in errors.items()]


def _assign_normals(steps: list[Task | Outcome], normals: list[str]) -> list[Task | Outcome]:
    matches = pairing.match_references([str(step.reference) for step in steps if isinstance(step, Task)], normals)

    def pair_task(task: Task) -> Task | Outcome:
        reference = str(task.reference)
        if error := pairing.describe_mismatch(reference, matches[reference], "normals file", str(task.options.normals)):
            return Outcome(task.path, error=f"{task.path}: {error}")
        return replace(task, options=replace(task.options, normals=matches[reference][0]))

    return [pair_task(step) if isinstance(step, Task) else step for step in steps]


def _derive_map_paths(paths: list[str], names: Sequence[str], map_to: str) -> dict[str, str]:
    """Return `map_to` itself if it is a PLY file. In a directory, the maps mirror the layout of the inputs."""
    if map_to.lower().endswith((".ply", ".ply.gz")):
        if len(set(paths)) > 1:
            raise UsageError(f"{map_to} can hold one map; expected a directory for the maps of {len(paths)} clouds")
        return dict.fromkeys(paths, map_to)
    if os.path.isfile(map_to) or (os.path.splitext(map_to)[1][1:].isalpha() and not os.path.isdir(map_to)):
        raise UsageError(f"the map path is {map_to}; expected a .ply file or a directory")
    for directory in filter(os.path.isdir, names):
        if os.path.join(os.path.realpath(map_to), "").startswith(os.path.join(os.path.realpath(directory), "")):
            raise UsageError(f"the next run would score the maps in {map_to}: keep them outside {directory}")
    absolute = {path: os.path.abspath(os.sep + _strip_secrets(path) if is_url(path) else path) for path in paths}
    root = os.path.commonpath([os.path.dirname(name) for name in absolute.values()] or [os.sep])
    full = {path: os.path.join(map_to, os.path.relpath(name, root)) for path, name in absolute.items()}
    stems = {path: os.path.join(os.path.dirname(name), get_stem(name)) for path, name in full.items()}
    counts = Counter(stems.values())  # scan.laz and scan.e57 keep their extensions
    return {path: _add_map_extension(stems[path] if counts[stems[path]] == 1 else full[path]) for path in paths}


def _strip_secrets(url: str) -> str:
    """Remove the user and password, and the query of an HTTP URL, which must not become part of a file name."""
    return re.sub(r"(?<=://)[^/]*@", "", re.sub(r"(https?://[^?#]*).*", r"\1", url))


def _add_map_extension(stem: str) -> str:
    """If the name would be too long for a file system, replace its end with a digest."""
    directory, name = os.path.split(stem)
    if len(encoded := os.fsencode(f"{name}.ply")) > _MAX_NAME_BYTES:
        name = f"{encoded[:200].decode(errors='ignore')}-{hashlib.sha256(encoded).hexdigest()[:16]}"
    return os.path.join(directory, f"{name}.ply")
