import numpy as np
import pytest

import pcqa
from pcqa.render.camera import get_upright_rotation
from pcqa.render.picture import picture
from tests.render.ellipsoid import sample_ellipsoid


@pytest.mark.parametrize("up", "xz")
def test_picture_is_invariant_to_the_vertical_axis(up):
    xyz, _ = sample_ellipsoid(30_000)
    expected = picture(pcqa.PointCloud(xyz), 64)
    assert expected[expected < 250].std() > 5
    assert np.abs(picture(pcqa.PointCloud(xyz @ get_upright_rotation(up)), 64, up) - expected.astype(int)).mean() < 0.5
