import base64
import zlib

import numpy as np

from pcqa.batch import Outcome
from pcqa.batch.previews import create_cloud_preview
from pcqa.core.result import Result
from pcqa.scoring.registry import get_metric


def make_outcome(path, score, reference=None):
    details = {"losses": {"sparsity": 3, "colour_noise": 0.2, "holes_outliers": 21}}
    result = Result(score, details, ["unusual"], (40, 60), "7", metric="default", reference=reference)
    return Outcome(path, [result])


def make_sphere(point_count):
    """Return points that are spread evenly over the unit sphere."""
    indices = np.arange(point_count)
    y, angle = 1 - (2 * indices + 1) / point_count, indices * np.pi * (3 - 5**0.5)
    return np.c_[np.sqrt(1 - y**2) * np.cos(angle), y, np.sqrt(1 - y**2) * np.sin(angle)]


def make_preview(cloud, maps, max_points=2**17):
    """`maps` has a map or None for each metric's name."""
    results = [Result(0, metric=name, map=values) for name, values in maps.items()]
    return create_cloud_preview(cloud, list(map(get_metric, maps)), results, max_points, "y")


def decode_preview(preview, level_count=None):
    """Return the positions in file units, the colours and the maps' qualities, by the documented layout."""
    positions, colours, qualities = [], [], []
    colour_count = 3 * preview["has_colour"]
    for count, text in preview["levels"][:level_count]:
        planes = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).reshape(-1, count)
        zigzag = planes[:12].T.copy().view("<u4").astype(np.int64)
        positions.append(np.where(zigzag % 2, -(zigzag + 1) // 2, zigzag // 2).cumsum(axis=0))
        colours.append(planes[12 : 12 + colour_count].cumsum(axis=1).T % 64 * 4)
        qualities.append(planes[12 + colour_count :])
    return preview["origin"] + np.vstack(positions) * preview["steps"], np.vstack(colours), np.hstack(qualities)
