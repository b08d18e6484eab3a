import numpy as np
import pytest

from pcqa import PointCloud
from pcqa.degrade.sensors import cameras, lidar
from pcqa.degrade.sensors.scan import Status
from pcqa.degrade.sensors.scene import Scene, splat_cloud
from pcqa.io.surface import WHITE, Surface

CAMERA = cameras.Camera(np.zeros(3), np.array([1.0, 0, 0]), 200, (80, 100))


def create_surface(corners):
    return Surface(corners, np.zeros((len(corners), 3, 2)), np.ones(corners.shape, np.float32), WHITE)


def create_wall(x, half_width, slope=0.0):
    """A rectangle that faces the origin along the x axis."""
    yz = np.array([[-1, -9], [1, -9], [1, 8], [-1, 8]]) * [half_width, 1]
    return create_surface(np.column_stack([x + slope * yz[:, 0], yz])[[[0, 1, 2], [0, 2, 3]]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_cast_rays_matches_brute_force_in_every_direction(rng):
    corners, directions, origin = rng.normal(size=(40, 3, 3)), rng.normal(size=(500, 3)), np.array([0.1, 0.2, 0.3])
    scan, rays = Scene([create_surface(corners[:15]), create_surface(corners[15:])]).cast_rays(origin, directions)
    edges = np.broadcast_to((corners[:, :1] - corners[:, 1:]).swapaxes(1, 2), (500, 40, 3, 2))
    systems = np.concatenate([np.broadcast_to(directions[:, None, :, None], (500, 40, 3, 1)), edges], axis=-1)
    t, u, v = np.moveaxis(np.linalg.solve(systems, (corners[:, 0] - origin)[..., None])[..., 0], -1, 0)
    expected = np.where((t > 0) & (u >= 0) & (v >= 0) & (u + v <= 1), t, np.inf).min(axis=1)
    np.testing.assert_array_equal(rays, np.flatnonzero(np.isfinite(expected)))
    np.testing.assert_allclose(scan.xyz, origin + directions[rays] * expected[rays, None], atol=1e-9)


def test_sample_points_is_uniform_by_area_and_gives_foliage_no_normal(rng):
    scan = Scene([create_wall(1, 1), create_wall(2, 3)], foliage_count=1).sample_points(20000, rng)
    is_foliage = scan.xyz[:, 0] == 1
    assert is_foliage.mean() == pytest.approx(0.25, abs=0.01)
    assert scan.xyz[~is_foliage, 1].std() == pytest.approx(6 / np.sqrt(12), rel=0.02)
    np.testing.assert_array_equal(np.abs(scan.normals[:, 0]), ~is_foliage)


def test_splat_cloud_closes_the_gaps_and_keeps_the_colours():
    yz = np.indices((30, 30)).reshape(2, -1).T / 10 - 1.45
    rgb = np.where(yz[:, :1] > 0, [200, 0, 0], [0, 0, 200]).astype(np.uint8)
    scan, rays = splat_cloud(PointCloud(np.insert(yz, 0, 4, axis=1), rgb)).cast_rays(np.zeros(3), CAMERA.compute_rays())
    assert len(rays) == 8000 and np.allclose(scan.xyz[:, 0], 4)
    is_clear = np.abs(scan.xyz[:, 1]) > 0.25
    np.testing.assert_array_equal(scan.rgb[is_clear, 0], 200 * (scan.xyz[is_clear, 1] > 0))


def test_depth_terraces_are_the_given_number_of_pitches_apart(rng):
    scan = cameras.simulate_depth_camera(Scene([create_wall(4, 9, 0.2)]), CAMERA, rng, terrace=3)
    assert np.median(np.diff(np.unique(scan.xyz[:, 0].round(4)))) == pytest.approx(3 * 4 / 200, rel=0.05)
    assert (scan.status == Status.VALID).all()


def test_shadow_width_is_the_baseline_times_the_disparity_step():
    image = cameras.DepthImage(Scene([create_wall(4, 9), create_wall(2, 0.1)]), CAMERA)
    expected = 0.05 * 4 * 200 * (1 / 2 - 1 / 4)
    assert image.find_shadows(0.05).sum(axis=1).mean() == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(
    ("simulate", "faults"), [(cameras.simulate_depth_camera, {"flying": 1}), (cameras.simulate_stereo, {"smear": 2})]
)
def test_mixed_pixels_lie_between_the_surfaces_at_their_boundary(rng, simulate, faults):
    scan = simulate(Scene([create_wall(4, 9), create_wall(2, 0.1)]), CAMERA, rng, **faults)
    x, y, _ = scan.xyz[scan.status == Status.SPURIOUS].T
    assert len(x) > 80 and (x > 2).all() and (x < 4).all()
    assert np.abs(np.abs(y / x) - 0.05).max() < 6 / 200


def test_stereo_has_the_given_fractions_of_shreds_and_dropouts(rng):
    scene = Scene([create_wall(4, 9)])
    shredded = cameras.simulate_stereo(scene, CAMERA, rng, shreds=0.1)
    assert (np.abs(shredded.xyz[:, 0] - 4) > 1e-9).mean() == pytest.approx(0.1, abs=0.01)
    assert len(cameras.simulate_stereo(scene, CAMERA, rng, dropout=0.3).to_cloud()) == pytest.approx(5600, abs=20)


def test_lidar_noise_lies_along_the_rays(rng):
    rays = lidar.create_polar_rays(np.linspace(-0.5, 0.5, 300), np.linspace(-0.3, 0.3, 16))
    scan = lidar.simulate_lidar(Scene([create_wall(4, 9)]), np.zeros(3), rays, rng, noise=0.02)
    assert np.linalg.norm(scan.xyz - scan.true_xyz, axis=1).mean() == pytest.approx(0.02 * np.sqrt(2 / np.pi), rel=0.05)
    np.testing.assert_allclose(np.cross(scan.xyz, rays), 0, atol=1e-9)
