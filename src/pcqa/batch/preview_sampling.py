"""The choice of the points that a report shows for a cloud."""

import numpy as np

from pcqa.geometry.inliers import Bounds
from pcqa.geometry.morton import encode_points, find_run_starts, sort_codes

FLAGGED_QUALITY = 50
"""A map flags the points whose quality is lower: the worse half of its colour scale."""
_FLAGGED_FRACTION = 1 / 4
"""The largest part of a sample that is chosen for being flagged."""
_OCTREE_DEPTH = 10
_GOLDEN_RATIO_32 = np.uint32(2654435769)
_INDEX_BITS = 32


def sample_points(xyz: np.ndarray, qualities: np.ndarray, bounds: Bounds, max_count: int) -> tuple[np.ndarray, ...]:
    """Return the Morton order of `xyz`, and at most `max_count` indices into that order, most important first.

    Every prefix is an even sample of the cloud, plus flagged points from each map and from each region that has some.
    `qualities` is uint8 (maps, points), and `bounds` enclose all points except far outliers.
    """
    low, high = bounds
    codes = encode_points(xyz.clip(low, high), low, (float((high - low).max()) or 1) / (2**_OCTREE_DEPTH - 1))
    order = sort_codes(codes)
    # Along a space-filling curve, the golden-ratio sequence spreads every prefix evenly.
    hashes = np.arange(len(xyz), dtype=np.uint32) * _GOLDEN_RATIO_32
    even = _find_smallest(hashes, max_count)
    queues = [queue for quality in qualities if len(queue := _rank_flagged(codes, quality[order], hashes)[:max_count])]
    # The queues are merged at fixed rates, and one that is exhausted leaves its share to the others.
    interval = len(queues) * (1 - _FLAGGED_FRACTION) / _FLAGGED_FRACTION
    times = np.concatenate([np.arange(len(even)), *(np.arange(len(queue)) * interval for queue in queues)])
    merged = np.concatenate([even, *queues])[np.argsort(times, kind="stable")]
    return order, merged[np.sort(np.unique(merged, return_index=True)[1])][:max_count]


def _find_smallest(keys: np.ndarray, count: int) -> np.ndarray:
    smallest = np.argpartition(keys, count)[:count] if count < len(keys) else np.arange(len(keys))
    return smallest[np.argsort(keys[smallest])]


def _rank_flagged(codes: np.ndarray, quality: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Return the flagged indices: the worst of each octree node, from the root down, and then the others.

    So a small fault gets a point before a large one gets its second in a region of that size.
    """
    indices = np.flatnonzero(quality < FLAGGED_QUALITY)
    if not len(indices):
        return indices
    # One key sorts by octree level, then by quality, then at random; its low bits are the index.
    keys = (quality[indices].astype(np.int64) << 16 | hashes[indices] >> 16) << _INDEX_BITS | indices
    levels = np.full(len(codes), _OCTREE_DEPTH + 1, np.uint8)
    worst, nodes = keys, codes[indices]
    for level in range(_OCTREE_DEPTH, -1, -1):
        starts = find_run_starts(nodes)[:-1]
        worst, nodes = np.minimum.reduceat(worst, starts), nodes[starts] >> 3
        levels[worst & 2**_INDEX_BITS - 1] = level
    return np.sort(levels[indices].astype(np.int64) << 24 + _INDEX_BITS | keys) & 2**_INDEX_BITS - 1
