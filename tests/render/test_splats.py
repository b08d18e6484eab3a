import numpy as np
import pytest

from pcqa.render.rings import create_ring_cameras
from pcqa.render.splats import pack_colours, render_view
from tests.render.ellipsoid import sample_ellipsoid


@pytest.mark.parametrize("splat", [1, 2, 5])
def test_render_view_equals_the_painters_algorithm(splat):
    xyz, rgb = sample_ellipsoid(1500, splat)
    camera = create_ring_cameras(6000)[13]
    colour, depth = render_view(xyz, pack_colours(rgb, len(xyz)), True, camera, (-30, -40, 50, 20), splat)

    camera_xyz = xyz @ camera.axes.T + (0, 0, camera.distance)
    expected, expected_depth = np.full((60, 80, 3), 255), np.full((60, 80), np.inf)
    rows, columns = np.mgrid[-40:20, -30:50] + 0.5
    for i in np.argsort(-camera_xyz[:, 2]):
        x, y = camera_xyz[i, :2] * camera.focal_length / camera_xyz[i, 2]
        covered = (abs(columns - x) < splat / 2) & (abs(rows - y) < splat / 2)
        expected[covered], expected_depth[covered] = rgb[i], camera_xyz[i, 2]
    assert np.isfinite(depth).sum() > 300
    mismatched = (colour != expected).any(axis=2) | ~np.isclose(depth, expected_depth)
    assert mismatched.sum() <= 2  # float32 may resolve a near tie differently
