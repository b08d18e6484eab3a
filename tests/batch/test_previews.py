import math

import numpy as np
import pytest
from scipy.spatial import cKDTree

import pcqa
from pcqa.batch import previews, tiles
from pcqa.core.result import Result
from pcqa.scoring.registry import get_metric
from tests.batch.helpers import write_lattice
from tests.report.helpers import decode_preview, make_preview, make_sphere

SURVEY_OFFSET = np.array([6e5, 5.4e6, 300])


def test_points_colours_and_maps_survive_a_survey_offset_and_a_far_outlier():
    xyz = np.vstack([make_sphere(5000), [3000, 0, 0]]) + SURVEY_OFFSET
    rng = np.random.default_rng(0)
    rgb, quality = rng.integers(0, 256, xyz.shape, np.uint8), rng.uniform(0, 100, len(xyz))
    preview = make_preview(pcqa.PointCloud(xyz, rgb), {"graphsim": None, "default": quality})
    positions, colours, (qualities,) = decode_preview(preview)
    distances, indices = cKDTree(xyz).query(positions)
    assert sorted(indices) == list(range(len(xyz)))
    assert distances.max() < 2 / 2**16
    assert np.array_equal(colours, rgb[indices] // 4 * 4)
    assert np.array_equal(qualities, quality[indices] // 2 * 2)
    assert preview["limits"] == [None, (0, 100)]


@pytest.mark.parametrize("chunk_points", [2**20, 30_000])
def test_first_level_is_even_and_shows_small_faults_beside_a_large_one(monkeypatch, chunk_points):
    monkeypatch.setattr(previews, "_CHUNK_POINTS", chunk_points)
    xyz = make_sphere(100_000)
    large_and_small = np.where(xyz[:, 0] > 0.3, 0.0, 90)
    large_and_small[xyz[:, 0].argmin()] = 40
    single = np.ones(len(xyz))
    single[777] = 0
    preview = make_preview(pcqa.PointCloud(xyz), {"default": large_and_small, "pointssim": single}, 8192)
    assert [count for count, _ in preview["levels"]] == [2048, 2048, 4096]
    positions, _, (first, second) = decode_preview(preview, 1)
    assert positions[first == 40] == pytest.approx(np.array([[-1, 0, 0]]), abs=0.01)
    assert positions[second == 0] == pytest.approx(xyz[[777]], abs=1e-4)
    # 1536 points that were spread perfectly would leave no point farther than 0.056 from one of them.
    assert cKDTree(positions).query(xyz[::20])[0].max() < 0.16
    assert (first == 0).mean() < 0.25 + 0.75 * 0.35 + 0.02


@pytest.mark.parametrize(("error", "quality"), [(0, 100), (1e6, 0), (math.inf, 0), (math.nan, 255)])
def test_uniform_map_keeps_its_position_on_the_scale(error, quality):
    preview = make_preview(pcqa.PointCloud(make_sphere(100)), {"d1-psnr": np.full(100, error)})
    assert set(decode_preview(preview)[2][0]) == {quality}


@pytest.mark.parametrize("point_count", [1, 50])
def test_coincident_points_have_a_preview(point_count):
    preview = make_preview(pcqa.PointCloud(np.full((point_count, 3), 7.0)), {})
    assert np.array_equal(decode_preview(preview)[0], np.full((point_count, 3), 7))


@pytest.mark.parametrize(
    ("scale", "offset", "up"), [((1, 1, 1), 0, "y"), ((50, 50, 2), SURVEY_OFFSET, "z"), ((1, 1, 1), (0, 0, 3), "-y")]
)
def test_initial_view_is_upright_for_objects_terrain_and_depth_frames(scale, offset, up):
    assert make_preview(pcqa.PointCloud(make_sphere(500) * scale + offset), {})["up"] == up


def test_scene_preview_shows_the_tile_scores():
    class TileScorer:
        metrics = (get_metric("default"),)

        def __call__(self, cloud):
            return [Result(cloud.xyz[:, 0].min() + 10, metric="default")]

    def sample_scene(store):
        decoded.extend(decode_preview(previews.create_scene_preview(store, TileScorer.metrics, 2048, "y")))

    decoded = []
    tiles.score_tiles(write_lattice("scene.ply", side=10), 50, TileScorer(), read_maps=sample_scene)
    positions, colours, (qualities,) = decoded
    assert len(positions) == 1000
    assert np.array_equal(qualities, np.where(positions[:, 0] < 45, 10, 60))
    assert np.array_equal(colours, positions.round() // 4 * 4)
