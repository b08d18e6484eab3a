import numpy as np
import pytest
import trimesh
from PIL import Image

from pcqa import io
from pcqa.io.surface import WHITE, Surface, sample_surface

SQUARE = np.array([[[0, 0, 0], [1, 0, 0], [1, 1, 0]], [[0, 0, 0], [1, 1, 0], [0, 1, 0]]], float)


def test_sample_surface_maps_texture_with_v_up_and_skips_transparent_texels():
    texture = np.full((64, 64, 4), 255, np.uint8)
    texture[:32, :, 0] = 0
    texture[:, :16, 3] = 0
    cloud = sample_surface([Surface(SQUARE, SQUARE[..., :2] + 3, np.ones((2, 3, 3), np.float32), texture)], 0.01)
    assert len(cloud) == pytest.approx(7500, rel=0.02)
    assert cloud.xyz[:, 0].min() == pytest.approx(0.25, abs=0.01)
    assert (cloud.rgb[cloud.xyz[:, 1] > 0.52, 0] == 0).all()
    assert (cloud.rgb[cloud.xyz[:, 1] < 0.48, 0] == 255).all()


def test_sample_surface_samples_small_triangles_in_proportion_to_area():
    sphere = trimesh.creation.icosphere(5)
    corners = sphere.triangles.copy()
    surface = Surface(corners, np.zeros((len(corners), 3, 2)), np.ones(corners.shape, np.float32), WHITE)
    assert len(sample_surface([surface], 0.05)) == pytest.approx(4 * np.pi / 0.05**2, rel=0.03)


def test_mesh_with_missing_material_has_no_colour(tmp_path):
    path = tmp_path / "strip.obj"
    path.write_text("mtllib m.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 .01 0\nvt 0 0\nf 1/1 2/1 3/1\n")
    assert io.read(path).rgb is None
    (tmp_path / "m.mtl").write_text("newmtl m\nmap_Kd t.png\n")
    Image.new("RGB", (4, 4), (9, 99, 199)).save(tmp_path / "t.png")
    assert (io.read(path).rgb == [9, 99, 199]).all()


def test_sampled_mesh_preserves_bounding_box(shared):
    low, high = io.read(shared / "formats" / "fuze.obj").get_bounds()
    np.testing.assert_allclose([low, high], [[-0.036391, -0.036711, 0.004016], [0.036221, 0.036803, 0.219144]])
