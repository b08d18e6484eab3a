import math

import numpy as np
import pytest
from PIL import Image

from pcqa.render.rings import compute_centroid, create_ring_cameras, render_cropped_view
from pcqa.render.splats import pack_colours, render_view
from tests.render.ellipsoid import sample_ellipsoid


def test_ring_cameras_match_the_gc_pcqa_authors():
    cameras = create_ring_cameras(1000)
    assert len(cameras) == 20
    y, start = np.array([0, 1, 0]), np.array([math.sin(math.radians(12)), 0, math.cos(math.radians(12))])
    for k in range(10):
        azimuth, elevation = math.radians(12 + 36 * k), math.radians(24 + 36 * k)
        np.testing.assert_allclose(-cameras[k].axes[1:], [y, (-math.sin(azimuth), 0, math.cos(azimuth))], atol=1e-9)
        expected = (
            y * math.cos(elevation) - start * math.sin(elevation),
            start * math.cos(elevation) + y * math.sin(elevation),
        )
        np.testing.assert_allclose(-cameras[10 + k].axes[1:], expected, atol=1e-9)
        assert np.linalg.det(cameras[10 + k].axes) == pytest.approx(1)
    assert 1000 * cameras[0].focal_length / cameras[0].distance == pytest.approx(771.4, abs=0.1)
    assert [len(create_ring_cameras(1, stride)) for stride in (24, 48, 60)] == [30, 14, 12]


def test_centre_crop_equals_cropping_the_full_window():
    xyz, _ = sample_ellipsoid(150_000)
    colours, camera = pack_colours((xyz / 5 + 120).astype(np.uint8), len(xyz)), create_ring_cameras(1000)[3]
    window, depth = render_view(xyz, colours, True, camera, (-960, -540, 960, 540), 5)
    rows, columns = np.nonzero(np.isfinite(depth))
    occupied = Image.fromarray(window[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1])
    expected = np.asarray(occupied.resize((448, 448), Image.Resampling.BILINEAR))[112:336, 112:336]
    actual = render_cropped_view(xyz, colours, True, camera, 5, "centre", 224, compute_centroid(xyz))
    assert np.abs(actual - expected.astype(int)).mean() < 0.3


def test_unresized_crop_equals_the_window_around_the_centroid():
    xyz = sample_ellipsoid(150_000)[0] / 2 + np.float32([150, -90, 40])
    colours, camera = pack_colours((xyz / 5 + 120).astype(np.uint8), len(xyz)), create_ring_cameras(1000)[3]
    window, _ = render_view(xyz, colours, True, camera, (-960, -540, 960, 540), 2)
    right, down, forward = camera.axes @ xyz.mean(axis=0, dtype=float)
    x, y = (round(offset * camera.focal_length / (forward + camera.distance)) for offset in (right, down))
    expected = window[540 + y - 112 :, 960 + x - 112 :][:224, :224]
    actual = render_cropped_view(xyz, colours, True, camera, 2, "unresized", 224, compute_centroid(xyz))
    assert (actual != expected).mean() < 1e-3
