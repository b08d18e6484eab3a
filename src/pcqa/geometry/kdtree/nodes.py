"""The layout of a k-d tree in memory, shared by `geometry.neighbours` and the kernels."""

from typing import NamedTuple

import numpy as np

LEAF_SIZE = 24
"""The maximum number of points in a leaf, unless they are all identical."""
MAX_NEIGHBOURS = 64
MAX_DEPTH = 8192
"""Each level halves one of three sides, and a float64 can be halved about 2,100 times."""

LOW, HIGH, SPLIT = 0, 3, 6
START, STOP, CHILD, AXIS = range(4)


class Nodes(NamedTuple):
    """The arrays of a k-d tree. Node 0 is the root."""

    xyz: np.ndarray
    """float64 (3, n + padding): the points, contiguous within each node."""
    boxes: np.ndarray
    """float64 (nodes, 7): the LOW and HIGH corner of a node's points, and its SPLIT coordinate."""
    links: np.ndarray
    """int32 (nodes, 4): a node's rows from START to STOP, its first CHILD (0 in a leaf), the split's AXIS."""
