"""Grouping and merging the points that share a voxel."""

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import round_to_uint8
from pcqa.core.errors import PcqaError
from pcqa.geometry import morton
from pcqa.runtime.jit import compile_kernel


def group_by_voxel(xyz: np.ndarray, origin: np.ndarray, voxel_size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indices that sort `xyz` in Morton order, the sorted codes, and each voxel's start index."""
    max_side = 2**morton.AXIS_BITS  # the first comparison is a faster upper bound on the second
    if (xyz.max() - origin.min()) / voxel_size >= max_side and (xyz.max(0) - origin).max() / voxel_size >= max_side:
        raise PcqaError(f"spans more than {max_side:,} voxels of size {voxel_size:g}: remove its distant outliers")
    codes = morton.encode_points(xyz, origin, voxel_size)
    order = morton.sort_codes(codes)
    return order, codes, morton.find_run_starts(codes)


def merge_voxels(cloud: PointCloud, voxel_size: float, origin: np.ndarray) -> PointCloud:
    """Return one point per occupied voxel, with the mean position and colour, in Morton order."""
    order, _, starts = group_by_voxel(cloud.xyz, origin, voxel_size)
    rgb = None if cloud.rgb is None else round_to_uint8(average_groups(cloud.rgb, order, starts))
    return PointCloud(average_groups(cloud.xyz, order, starts), rgb)


def voxelise_cloud(cloud: PointCloud, voxel_size: float = 1) -> PointCloud:
    """Round the points to multiples of `voxel_size`, and merge duplicates to their mean colour, in Morton order."""
    snapped = PointCloud(np.floor(cloud.xyz / voxel_size + 0.5), cloud.rgb)
    merged = merge_voxels(snapped, 1.0, snapped.get_bounds()[0] - 0.5)
    merged.xyz *= voxel_size
    return merged


@compile_kernel
def average_groups(values: np.ndarray, order: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the mean of `values[order]` over each run from one of `starts` to the next."""
    means = np.zeros((len(starts) - 1, values.shape[1]))
    for run in range(len(means)):
        for column in range(values.shape[1]):
            total = 0.0
            for i in range(starts[run], starts[run + 1]):
                total += values[order[i], column]
            means[run, column] = total / (starts[run + 1] - starts[run])
    return means
