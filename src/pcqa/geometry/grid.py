"""Detecting points on an integer lattice, and sorting them quickly."""

from collections.abc import Sequence

import numpy as np

from pcqa.runtime.threads import SLICE_LENGTH


def is_integer(values: np.ndarray) -> bool:
    """Return whether all `values` are integers."""
    blocks = (values[start : start + SLICE_LENGTH] for start in range(0, len(values), SLICE_LENGTH))
    return all((np.floor(block) == block).all() for block in blocks)


def sort_lexically(keys: Sequence[np.ndarray]) -> np.ndarray:
    """Return the indices that sort by the first key, then the second, and so on. Much faster than `np.lexsort`."""
    packed, capacity = np.zeros(len(keys[0]), np.int64), 2.0**62
    for key in keys:
        level_count = float(key.max()) - float(key.min()) + 1
        capacity /= level_count
        if capacity < 1 or not is_integer(key):
            break
        packed = packed * int(level_count) + (key - key.min()).astype(np.int64)
    else:
        return np.argsort(packed)
    order = np.argsort(keys[0])
    equals_next = np.diff(keys[0][order]) == 0
    is_tied = np.append(equals_next, False) | np.append(False, equals_next)
    tied = order[is_tied]
    order[is_tied] = tied[np.lexsort([key[tied] for key in reversed(keys)])]
    return order


def find_lattice_indices(xyz: np.ndarray, max_side: int) -> np.ndarray | None:
    """Return each point's integer indices, or None unless all lie on a lattice of at most `max_side` steps."""
    coordinates = [np.unique(axis) for axis in xyz.T]
    low, side = [axis[0] for axis in coordinates], max(axis[-1] - axis[0] for axis in coordinates)
    step = min(np.diff(axis).min(initial=np.inf) for axis in coordinates)
    if not 0 < side < (max_side + 0.5) * step:
        return None
    step = side / round(side / step)  # the full side gives the step more precisely than one gap does
    indices = np.concatenate([(axis - axis[0]) / step for axis in coordinates])
    return np.rint((xyz - low) / step) if np.abs(indices - np.rint(indices)).max() < 0.05 else None
