"""Morton codes. Sorting by them makes the points of every octree node contiguous."""

import numpy as np

from pcqa.runtime.jit import compile_kernel

AXIS_BITS = 21

_SPREAD_TABLE = (np.arange(2048)[:, None] >> np.arange(11) & 1) @ 8 ** np.arange(11)
"""Each 11-bit number, with two zeros between its bits."""


@compile_kernel
def _spread_bits(value: int) -> int:
    return _SPREAD_TABLE[value & 2047] | _SPREAD_TABLE[value >> 11 & 1023] << 33


@compile_kernel
def encode_voxel(x: int, y: int, z: int) -> int:
    """Return the Morton code of one voxel. Each index must be from 0 to 2^21 - 1."""
    return _spread_bits(x) << 2 | _spread_bits(y) << 1 | _spread_bits(z)


@compile_kernel
def encode_points(xyz: np.ndarray, origin: np.ndarray, voxel_size: float) -> np.ndarray:
    """Return the Morton code of each point's voxel, in a grid whose minimum corner is `origin`."""
    codes = np.empty(len(xyz), np.int64)
    scale = 1 / voxel_size
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - origin[0], xyz[i, 1] - origin[1], xyz[i, 2] - origin[2]
        codes[i] = encode_voxel(int(x * scale), int(y * scale), int(z * scale))
    return codes


def sort_codes(keys: np.ndarray) -> np.ndarray:
    """Sort non-negative int64 `keys` in place, stably, and return the original index of each."""
    index_bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + index_bits > 63:
        order = np.argsort(keys, kind="stable")
        keys[:] = keys[order]
        return order
    # Sorting keys with their index in the low bits is several times faster than argsort.
    keys <<= index_bits
    keys |= np.arange(len(keys))
    keys.sort()
    order = keys & ((1 << index_bits) - 1)
    keys >>= index_bits
    return order


def find_run_starts(sorted_keys: np.ndarray) -> np.ndarray:
    """Return the start index of each run of equal keys, followed by the number of keys."""
    return np.flatnonzero(np.concatenate(([True], sorted_keys[1:] != sorted_keys[:-1], [True])))


@compile_kernel
def hash_integer(value: int) -> int:
    """Return a non-negative pseudo-random integer that depends only on `value`."""
    value = (value ^ value >> 30) * 0x3F58476D1CE4E5B9 + 0x1E3779B97F4A7C15
    value = (value ^ value >> 27) * 0x14D049BB133111EB
    return (value ^ value >> 31) & 0x7FFFFFFFFFFFFFFF
