"""Exporting a PyTorch module to an ONNX graph without its weights."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import torch


def export_graph(
    module: torch.nn.Module,
    example: Mapping[str, torch.Tensor],
    output_names: Sequence[str],
    stored: Mapping[str, np.ndarray],
    dynamic_axes: Mapping[str, Sequence[int]],
) -> bytes:
    """Return the graph of `module(*example.values())`, which refers by name to the tensors in `stored`.

    Args:
        dynamic_axes: For each input, the axes whose length may vary.
    """
    shapes = torch.export.ShapesCollection()
    for input_name, axes in dynamic_axes.items():
        shapes[example[input_name]] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    arguments = tuple(example.values())
    # The optimiser would fold weights into new constants, which a model file would then store twice.
    program = torch.onnx.export(
        module.eval(),
        arguments,
        input_names=list(example),
        output_names=list(output_names),
        dynamic_shapes=shapes.dynamic_shapes(module, arguments),
        opset_version=18,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    # timm renames the layers of some backbones when it taps their features, so those are matched by value.
    names_by_value = {_hash_array(array): name for name, array in sorted(stored.items())}
    new_names = {}
    for tensor in list(model.graph.initializer):
        name = (
            tensor.name
            if tensor.name in stored
            else names_by_value.get(_hash_array(onnx.numpy_helper.to_array(tensor)))
        )
        if name:
            new_names[tensor.name] = name
            model.graph.initializer.remove(tensor)
    for node in model.graph.node:
        node.input[:] = [new_names.get(name, name) for name in node.input]
    model.graph.ClearField("value_info")
    _strip_metadata(model)
    return model.SerializeToString()


def _strip_metadata(message: Any) -> None:
    """Remove stack traces, which hold this machine's paths, and empty fields that the loader would reject."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props") or (field.name in ("domain", "overload") and not value):
            message.ClearField(field.name)
        elif field.message_type:
            for child in value if field.is_repeated else [value]:
                _strip_metadata(child)


def _hash_array(array: np.ndarray) -> tuple[object, ...]:
    return array.shape, array.dtype.str, hashlib.sha1(array.tobytes()).digest()
