"""Gaussian splats in PLY: plain, or quantised in chunks by SuperSplat and PlayCanvas."""

from collections.abc import Iterable, Iterator

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.io import fields

_SPLATS_PER_CHUNK = 256
_BIT_FIELDS = {
    "x": ("packed_position", 21, 11),
    "y": ("packed_position", 11, 10),
    "z": ("packed_position", 0, 11),
    "r": ("packed_color", 24, 8),
    "g": ("packed_color", 16, 8),
    "b": ("packed_color", 8, 8),
    "opacity": ("packed_color", 0, 8),
}
"""For each component: its PLY property, bit offset and bit count."""


def is_compressed(vertex: np.dtype) -> bool:
    return {"packed_position", "packed_color"}.issubset(vertex.names or ())


def has_splats(vertex: np.dtype) -> bool:
    """An `opacity` alone can be an ordinary alpha channel."""
    names = set(vertex.names or ())
    return "f_dc_0" in names or {"opacity", "scale_0", "rot_0"} <= names


def decode_opacity(blocks: Iterable[np.ndarray | fields.Table], vertex: np.dtype) -> Iterator[fields.Table]:
    """Yield the attribute columns of uncompressed splats, and their opacity, which is stored as a logit."""
    names = fields.index_columns(vertex.names or ())
    for block in blocks:
        table = {name: block[name] for name in names}
        logits = block["opacity"] if "opacity" in (vertex.names or ()) else np.zeros(len(block[next(iter(names))]))
        yield table | {"opacity": 1 / (1 + np.exp(-logits.astype(np.float64)))}


def decode_splats(blocks: Iterable[np.ndarray], chunks: np.ndarray) -> Iterator[fields.Table]:
    """Dequantise splats by the minima and maxima in `chunks`. Older files have no bounds for colour."""
    bounded_names = [name for name in _BIT_FIELDS if {f"min_{name}", f"max_{name}"}.issubset(chunks.dtype.names or ())]
    start = 0
    for block in blocks:
        chunk_indices = np.arange(start, start + len(block)) // _SPLATS_PER_CHUNK
        start += len(block)
        if chunk_indices[-1] >= len(chunks) or not set(fields.XYZ).issubset(bounded_names):
            raise PcqaError("the chunk element lacks the bounds of some compressed splats")
        table = {}
        for name, (property_name, shift, bit_count) in _BIT_FIELDS.items():
            mask = (1 << bit_count) - 1
            values = (block[property_name].astype(np.uint32) >> shift & mask) / mask
            if name in bounded_names:
                low, high = chunks[f"min_{name}"][chunk_indices], chunks[f"max_{name}"][chunk_indices]
                values = low * (1 - values) + high * values
            table[name] = values if name in fields.XYZ else values.clip(0, 1)
        yield table
