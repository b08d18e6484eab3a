"""What the Gaussian-splat formats share: a cloud is the centres and base colours of the visible splats."""

from collections.abc import Iterable, Iterator

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io import fields

_MIN_OPACITY = 1 / 255
"""The rasteriser of 3D Gaussian Splatting skips contributions below this."""


def build_cloud(tables: Iterable[fields.Table], capacity: int = 0) -> PointCloud:
    """Concatenate tables as `fields.build_cloud` does. Each has a column `opacity`, in 0..1."""
    invisible_count = 0

    def iter_visible() -> Iterator[fields.Table]:
        nonlocal invisible_count
        for table in tables:
            is_invisible = table.pop("opacity") < _MIN_OPACITY
            invisible_count += int(np.count_nonzero(is_invisible))
            yield {name: column[~is_invisible] for name, column in table.items()} if is_invisible.any() else table

    cloud = fields.build_cloud(iter_visible(), capacity)
    if invisible_count and not len(cloud) + cloud.dropped:
        raise PcqaError(f"all {invisible_count:,} Gaussian splats are invisible: their opacity is below 1/255")
    cloud.warnings.append(
        "read only the centres and base colours of the Gaussian splats, not their rendered appearance"
    )
    if invisible_count:
        cloud.warnings.append(f"omitted {invisible_count:,} invisible splats, whose opacity is below 1/255")
    return cloud
