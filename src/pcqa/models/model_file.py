"""The model file: a zip of JSON, safetensors and ONNX. Reading it runs no code from it."""

import json
import os
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path

import safetensors.numpy

from pcqa.core.context import MetricContext
from pcqa.core.errors import PcqaError
from pcqa.core.result import Result
from pcqa.models.model import TRAITS, Model
from pcqa.models.onnx_graph import parse_graph
from pcqa.models.registry import ARCHITECTURES, MANIFEST_NAME, WEIGHTS_DIRECTORY, PretrainedWeights, find_pretrained
from pcqa.models.spec import get_model_spec, get_preset
from pcqa.runtime.files import StrPath, write_atomically

FORMAT_VERSION = 1
_MAX_UNPACKED_BYTES = 2**31
_PARSE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, safetensors.SafetensorError),
    *(KeyError, ValueError, TypeError, AttributeError, OverflowError),
)


def compute_result(context: MetricContext, name: str) -> Result:
    """The metric function of every learned model."""
    return load_model(name).compute_result(context)


def load_model(name_or_path: StrPath) -> Model:
    """Return the shipped model of this name, or the model in this file. It is cached until the file changes."""
    path, weights = Path(name_or_path), None
    if pretrained := find_pretrained(os.fspath(name_or_path)):
        architecture, weights = pretrained
        path = WEIGHTS_DIRECTORY / f"{architecture.name}.{weights.tag}.pcqa"
    try:
        stat = path.stat()
        return _read_model(path.resolve(), weights, (stat.st_ino, stat.st_mtime_ns, stat.st_size))
    except OSError as error:
        raise PcqaError(f"{path}: cannot read the model: {error.strerror or error}") from error
    except PcqaError as error:
        raise PcqaError(f"{path}: {error}") from error
    except _PARSE_ERRORS as error:
        raise PcqaError(f"{path}: not a pcqa model, or a corrupt one ({error})") from error


def save_model(model: Model, path: StrPath) -> None:
    manifest = {
        "format": FORMAT_VERSION,
        "design": model.architecture,
        "input_version": model.input_version,
        "settings": model.config.to_dict(),
        "facts": model.metadata,
        "scale": model.rating_range,
        "half_width": model.half_width,
        "seen": model.trait_ranges,
        "record": model.training_record,
    }
    members = {
        MANIFEST_NAME: json.dumps(manifest, indent=1).encode(),
        "weights.safetensors": safetensors.numpy.save({k: v.copy("C") for k, v in model.tensors.items()}),
        **{f"{name}.onnx": graph for name, graph in model.graphs.items()},
    }
    with write_atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, data in members.items():
            # A bare ZipInfo has a fixed date, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


@lru_cache(maxsize=8)
def _read_model(path: Path, pretrained: PretrainedWeights | None, _file_identity: tuple[int, ...]) -> Model:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise ValueError("it unpacks to more than 2 GB")
        manifest = json.loads(archive.read(MANIFEST_NAME))
        architecture, input_version = manifest["design"], manifest.get("input_version", 1)
        if manifest["format"] > FORMAT_VERSION or architecture not in ARCHITECTURES:
            raise PcqaError(f"this {architecture} model of format {manifest['format']} needs a newer pcqa")
        if input_version not in (supported := list(get_model_spec(architecture).preprocessors)):
            raise PcqaError(f"model input_version is {input_version}; expected one of {supported}: use a newer pcqa")
        tensors = safetensors.numpy.load(archive.read("weights.safetensors"))
        graphs = {Path(name).stem: archive.read(name) for name in archive.namelist() if name.endswith(".onnx")}
    for graph in graphs.values():
        parse_graph(graph)
    return Model(
        architecture,
        type(get_preset(architecture))().apply_overrides(manifest["settings"]),
        input_version,
        tensors,
        graphs,
        metadata=dict(manifest["facts"]),
        rating_range=_parse_range(manifest["scale"]),
        half_width=float(manifest["half_width"]),
        trait_ranges={trait: _parse_range(manifest["seen"][trait]) for trait in TRAITS if manifest["seen"]},
        training_record=dict(manifest["record"]),
        pretrained=pretrained,
    )


def _parse_range(bounds: list[float]) -> tuple[float, float]:
    low, high = bounds
    return float(low), float(high)
