"""Running ONNX graphs whose tensors are stored apart from them. A graph is untrusted, as its model file is."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.runtime.telemetry import import_onnxruntime

# The subset of onnx.proto that a graph may use, as number:name:type, with * for a repeated field. It has no
# external data, subgraphs, functions, operator domains or runtime options. Messages that need no inspection
# are `bytes`. Parsing with this schema also spares scoring the `onnx` package.
_SCHEMA = {
    "Model": "1:ir_version:int64 2:producer_name:bytes 3:producer_version:bytes 7:graph:Graph 8:opset_import:bytes*",
    "Graph": "1:node:Node* 2:name:bytes 5:initializer:Tensor* 11:input:bytes* 12:output:bytes* 13:value_info:bytes*",
    "Node": "1:input:bytes* 2:output:bytes* 3:name:bytes 4:op_type:bytes 5:attribute:Attribute*",
    "Attribute": "1:name:bytes 2:f:float 3:i:int64 4:s:bytes 5:t:Tensor 7:floats:float* 8:ints:int64* 20:type:int32",
    "Tensor": "1:dims:int64* 2:data_type:int32 4:float_data:float* 5:int32_data:int32* 7:int64_data:int64* "
    "8:name:bytes 9:raw_data:bytes",
}
_DATA_TYPES = {"float32": 1, "uint8": 2, "int32": 6, "int64": 7, "bool": 9, "float16": 10, "float64": 11}


class OnnxGraph:
    """Runs on the calling thread only, so no result depends on a thread count. Threads may share it."""

    def __init__(self, serialised: bytes, tensors: Mapping[str, np.ndarray]):
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            filled = _add_initialisers(parse_graph(serialised), tensors)
            self._session = onnxruntime.InferenceSession(filled, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise PcqaError(f"the model's network cannot be loaded: {error}") from error
        self._output_names = [output.name for output in self._session.get_outputs()]

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        try:
            return dict(zip(self._output_names, self._session.run(None, inputs), strict=True))
        except Exception as error:
            raise PcqaError(f"the model's network cannot be run: {error}") from error


def parse_graph(serialised: bytes) -> Any:
    """Return the ONNX model message. Raise `PcqaError` if it has a field outside the permitted subset."""
    from google.protobuf.message import DecodeError

    try:
        model = _create_model_class().FromString(serialised)
    except DecodeError as error:
        raise PcqaError(f"the network is not a self-contained ONNX graph: {error}") from error
    size = model.ByteSize()
    model.DiscardUnknownFields()
    if model.ByteSize() != size:
        raise PcqaError("the network is not a self-contained ONNX graph of standard operators without subgraphs")
    return model


def _add_initialisers(model: Any, tensors: Mapping[str, np.ndarray]) -> bytes:
    for name in sorted({name.decode() for node in model.graph.node for name in node.input} & tensors.keys()):
        array, data_type = tensors[name], _DATA_TYPES[tensors[name].dtype.name]
        model.graph.initializer.add(name=name.encode(), dims=array.shape, data_type=data_type, raw_data=array.tobytes())
    return model.SerializeToString()


@cache
def _create_model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="onnx_subset.proto")
    for message_name, declarations in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, name, kind in (declaration.split(":") for declaration in declarations.split()):
            label, kind = "LABEL_REPEATED" if kind.endswith("*") else "LABEL_OPTIONAL", kind.rstrip("*")
            typing = {"type_name": kind} if kind in _SCHEMA else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=name, number=int(number), label=label, **typing)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
