"""Eight float64 lanes as one value, so that a kernel processes eight points in each instruction.

Arithmetic and comparison operators work lane by lane, and a scalar is broadcast. The functions without
a body exist only inside kernels: `simd_lowering` implements them, so importing this does not import Numba.
"""

from typing import Any

import numpy as np

from pcqa.runtime.jit import compile_kernel

LANE_COUNT = 8

Lanes = Any
"""For annotations: eight numbers, or a mask of eight truth values."""


def broadcast_scalar(number: float) -> Lanes:
    """Return `number` in every lane."""


def select_min(left: Lanes, right: Lanes) -> Lanes:
    """Return the smaller value of each lane; `right` where either is NaN."""


def select_max(left: Lanes, right: Lanes) -> Lanes:
    """Return the larger value of each lane; `right` where either is NaN."""


def select_lanes(mask: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Select lane by lane, as `np.where` does."""


def compute_sqrt(lanes: Lanes) -> Lanes:
    """Return the square root of each lane."""


def compute_abs(lanes: Lanes) -> Lanes:
    """Return the absolute value of each lane."""


def to_bitmask(mask: Lanes) -> Any:
    """Return the integer whose bit i is lane i of `mask`."""


def count_bits(number: int) -> Any:
    """Return the number of set bits."""


def load_lanes(array: np.ndarray, index: int) -> Lanes:
    """Load eight values of a flattened float64 array, from `index` on."""


def store_lanes(array: np.ndarray, index: int, lanes: Lanes) -> None:
    """Store eight values where `load_lanes` loads them."""


def extract_lane(lanes: Lanes, lane: int) -> Any:
    """Return the value of one lane."""


def insert_lane(lanes: Lanes, lane: int, number: float) -> Lanes:
    """Return `lanes` with one value replaced."""


@compile_kernel(standalone=True)
def find_lowest_bit(number: int) -> int:
    return count_bits((number & -number) - 1)


@compile_kernel(standalone=True)
def load_slot(array: np.ndarray, slot: int) -> Lanes:
    """Load the group of eight values with index `slot`."""
    return load_lanes(array, slot * LANE_COUNT)


@compile_kernel(standalone=True)
def store_slot(array: np.ndarray, slot: int, lanes: Lanes) -> None:
    store_lanes(array, slot * LANE_COUNT, lanes)


@compile_kernel(standalone=True)
def load_points(columns: np.ndarray, index: int) -> tuple[Lanes, Lanes, Lanes]:
    """Load eight points of a (3, n) array."""
    n = columns.shape[1]
    return load_lanes(columns, index), load_lanes(columns, n + index), load_lanes(columns, 2 * n + index)


@compile_kernel(standalone=True)
def compute_dot(left: Any, right: Any) -> Lanes:
    return left[0] * right[0] + left[1] * right[1] + left[2] * right[2]


@compile_kernel(standalone=True)
def compute_offsets(columns: np.ndarray, row: Any, origin: Any) -> tuple[Lanes, Lanes, Lanes]:
    """Return the vectors from the eight points `origin` to one point of a (3, n) array."""
    return columns[0, row] - origin[0], columns[1, row] - origin[1], columns[2, row] - origin[2]
