"""The storage layer of glTF 2.0: the JSON or GLB container, buffers and accessors."""

import base64
import json
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.io import limits
from pcqa.io.external_files import list_candidate_paths, read_external_file
from pcqa.io.source import Source

type Json = dict[str, Any]

_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_GLB_HEADER_BYTES, _CHUNK_HEADER_BYTES = 12, 8
_DRACO = "KHR_draco_mesh_compression"


class Document:
    """A glTF file. Its buffers are read on first use."""

    def __init__(self, source: Source):
        self._source = source
        self._buffers: dict[int, bytes] = {}
        self._decoded_accessors: dict[int, np.ndarray] = {}
        self._binary_chunk_offset: int | None = None
        is_binary = source.stream.read(4) == b"glTF"
        if is_binary:
            version, declared_size = source.read_integers(4, "<II")
            _require_version(str(version))
            if declared_size > source.size:
                raise PcqaError(f"the file is truncated: it has {source.size:,} of {declared_size:,} bytes")
            text = self._read_chunk(_GLB_HEADER_BYTES).rstrip(b"\0")
            self._binary_chunk_offset = source.stream.tell()
        else:
            source.stream.seek(0)
            text = source.stream.read()
        self.root: Json = json.loads(text.decode("utf-8-sig", "replace"))
        _require_version(str(self.root.get("asset", {}).get("version", "2.0")))

    def get_item(self, collection: str, index: int) -> Json:
        items = self.root.get(collection, [])
        if not 0 <= index < len(items):
            raise PcqaError(f"the file refers to {collection}[{index}], and has {len(items)} {collection}")
        return items[index]

    def read_uri(self, uri: str, role: str) -> bytes:
        if not uri.startswith("data:"):
            return read_external_file(self._source.original_path, unquote(uri), role)
        media_type, _, data = uri.partition(",")
        return base64.b64decode(data + "==") if media_type.endswith(";base64") else unquote_to_bytes(data)

    def read_view(self, index: int) -> memoryview:
        view = self.get_item("bufferViews", index)
        start, length = view.get("byteOffset", 0), view["byteLength"]
        data = memoryview(self._read_buffer(view["buffer"]))[start : start + length]
        if len(data) != length:
            raise PcqaError(f"buffer {view['buffer']} is truncated: it ends within bufferViews[{index}]")
        return data

    def read_stored_values(self, index: int) -> np.ndarray:
        """Return an accessor's elements as (count, components), in their stored type."""
        if index in self._decoded_accessors:
            return self._decoded_accessors[index]
        accessor = self.get_item("accessors", index)
        limits.check_count(accessor["count"])
        dtype, width = _COMPONENT_TYPES[accessor["componentType"]], _COMPONENT_COUNTS[accessor["type"]]
        if "bufferView" in accessor:
            values = self._read_array(accessor, dtype, accessor["count"], width)
        else:
            values = np.zeros((accessor["count"], width), dtype)
        if sparse := accessor.get("sparse"):
            index_dtype = _COMPONENT_TYPES[sparse["indices"]["componentType"]]
            rows = self._read_array(sparse["indices"], index_dtype, sparse["count"], 1)[:, 0]
            values = values.copy()
            values[rows] = self._read_array(sparse["values"], dtype, sparse["count"], width)
        return values

    def read_floats(self, index: int) -> np.ndarray:
        """Return an accessor's elements as float64, with `normalized` integers mapped to 0..1 or -1..1."""
        values = self.read_stored_values(index)
        if self.get_item("accessors", index).get("normalized") and values.dtype.kind != "f":
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values.astype(np.float64)

    def decompress_primitive(self, primitive: Json) -> None:
        """Fill the accessors of a Draco-compressed primitive."""
        if not (extension := primitive.get("extensions", {}).get(_DRACO)):
            return
        try:
            import DracoPy
        except ModuleNotFoundError as error:
            raise PcqaError(f"{_DRACO} requires the package DracoPy, which is not installed") from error
        decoded = DracoPy.decode(bytes(self.read_view(extension["bufferView"])))
        arrays = {attribute["unique_id"]: attribute["data"] for attribute in decoded.attributes}
        for name, unique_id in extension["attributes"].items():
            self._decoded_accessors[primitive["attributes"][name]] = arrays[unique_id]
        if "indices" in primitive:
            self._decoded_accessors[primitive["indices"]] = np.reshape(decoded.faces, (-1, 1))

    def _read_array(self, location: Json, dtype: str, count: int, width: int) -> np.ndarray:
        data, component_size = self.read_view(location["bufferView"]), np.dtype(dtype).itemsize
        stride = self.get_item("bufferViews", location["bufferView"]).get("byteStride") or width * component_size
        return np.ndarray((count, width), dtype, data, location.get("byteOffset", 0), (stride, component_size))

    def _read_buffer(self, index: int) -> bytes:
        if index not in self._buffers:
            if uri := self.get_item("buffers", index).get("uri"):
                self._buffers[index] = self.read_uri(uri, "buffer")
            elif index == 0 and self._binary_chunk_offset is not None:
                self._buffers[index] = self._read_chunk(self._binary_chunk_offset)
            else:
                raise PcqaError(f"buffer {index} has no data")
        return self._buffers[index]

    def _read_chunk(self, offset: int) -> bytes:
        length, _ = self._source.read_integers(offset, "<II")
        if offset + _CHUNK_HEADER_BYTES + length > self._source.size:
            raise PcqaError(f"the file is truncated: it ends within the chunk at byte {offset:,}")
        return self._source.stream.read(length)


def list_external_files(source: Source) -> list[str]:
    root = Document(source).root
    uris = (item.get("uri", "data:") for item in (*root.get("buffers", ()), *root.get("images", ())))
    names = (unquote(uri) for uri in uris if not uri.startswith("data:"))
    return [path for name in names for path in list_candidate_paths(source.original_path, name)]


def _require_version(version: str) -> None:
    if version.partition(".")[0] != "2":
        raise PcqaError(f"the glTF version is {version}; expected 2. Convert the file with gltf-pipeline")
