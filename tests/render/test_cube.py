import numpy as np

from pcqa.render.cube import render_cube_faces


def test_cube_faces_show_the_nearest_voxel_unmirrored():
    rng = np.random.default_rng(0)
    volume = rng.integers(0, 250, (8, 8, 8, 3), np.uint8)
    occupied = rng.random((8, 8, 8)) < 0.2
    xyz, offset = np.argwhere(occupied), np.array([5e5, 4e6, 100])
    colour, depth = render_cube_faces(xyz * 0.01 + offset, volume[occupied], offset, 0.08, size=8)

    # Each face as (to the eye, up); right is then up x eye.
    x, y, z = np.eye(3, dtype=int)
    for face, (eye, top) in enumerate([(x, y), (-x, y), (y, -z), (-y, z), (z, y), (-z, y)]):
        expected, expected_depth = np.full((8, 8, 3), 255), np.full((8, 8), np.inf)
        for point in xyz[np.argsort(xyz @ eye)]:
            pixel = int(3.5 - (point - 3.5) @ top), int(3.5 + (point - 3.5) @ np.cross(top, eye))
            expected[pixel], expected_depth[pixel] = volume[tuple(point)], (4 - (point - 4) @ eye) * 0.01
        np.testing.assert_array_equal(colour[face], expected)
        np.testing.assert_allclose(depth[face], expected_depth, atol=1e-6)


def test_cube_faces_ignore_point_order_and_keep_the_far_corner():
    xyz = np.array([(1, 1, 1), (1, 1, 1), (0.9, 0.9, -3), (0.9, 0.9, -2), (7, 7, 7)])
    rgb = np.arange(15, dtype=np.uint8).reshape(5, 3)
    forward, backward = (render_cube_faces(xyz[::s], rgb[::s], (0, 0, 0), 1, size=4) for s in (1, -1))
    np.testing.assert_array_equal(forward[0], backward[0])
    assert forward[1][4, 0, 3] == 0 and forward[1][5, 0, 0] == -3
    assert np.isfinite(forward[1][4]).sum() == 1
