import numpy as np

from pcqa.geometry import voxels
from tests.geometry.distributions import sample_box


def test_voxelise_cloud_averages_the_colours_of_each_voxel():
    cloud = sample_box((9, 9, 9), 2000)
    merged = voxels.voxelise_cloud(cloud)
    assert len(merged) == len(np.unique(np.rint(cloud.xyz), axis=0))
    for xyz, rgb in zip(merged.xyz[::25], merged.rgb[::25], strict=True):
        assert np.abs(cloud.rgb[(np.rint(cloud.xyz) == xyz).all(axis=1)].mean(axis=0) - rgb).max() <= 0.5
