import json
import tracemalloc
from tempfile import TemporaryFile
from types import SimpleNamespace

import laspy
import numpy as np
import plyfile
import pytest

from pcqa import PcqaError, PointCloud, Result, Scorer, io
from pcqa.batch import score_files, tile_store
from pcqa.batch.maps import compute_quality_colours
from pcqa.batch.tiles import score_tiles
from pcqa.core.errors import UsageError
from pcqa.core.metric_spec import MapScale, TilePooling
from pcqa.io import las


class RedLevelScorer:
    """A scorer whose expected results are simple: each point's quality is its red level."""

    metrics = (
        SimpleNamespace(name="redness", map_scale=MapScale(100, 0), tile_pooling=TilePooling(), is_learned=False),
    )

    def __init__(self, maps=True):
        self.maps = maps

    def __call__(self, cloud):
        red = cloud.rgb[:, 0].astype(float)
        if not red.any():
            raise PcqaError("nothing is red")
        details, interval = {"losses": {"sparsity": 100 - red.mean()}}, (red.mean() - 5, red.mean() + 5)
        return [Result(red.mean(), details, ["odd"], interval, "1", red if self.maps else None, "redness")]


def make_scene(*tiles):
    """Shuffled squares of side 10 in a row, each given as its points per side and its red level."""
    parts = []
    for index, (side, red) in enumerate(tiles):
        x, y = np.meshgrid(*[np.linspace(0, 9.9, side).round(3)] * 2)
        reds = red + (np.arange(x.size) % 2 * 2 - 1) * bool(red)
        parts.append(np.column_stack([x.ravel() + 10.02 * index, y.ravel(), x.ravel() * 0, reds]))
    rows = np.random.default_rng(0).permutation(np.vstack(parts))
    return PointCloud(rows[:, :3] + [5e5, 4e6, 0], rows[:, [3, 3, 3]].astype(np.uint8))


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(io, "_CHUNK", 2000)
    monkeypatch.setattr(las, "_BLOCK_BYTES", 2000 * 36)


@pytest.mark.parametrize("name", ["a.laz", "a.ply"])
@pytest.mark.parametrize("maps", [True, False])
def test_tiles_give_a_pooled_score_and_a_map(name, maps, tmp_path):
    cloud = make_scene((60, 80), (20, 20), (4, 50), (20, 0))
    io.write(tmp_path / name, cloud)
    (result,) = score_tiles(tmp_path / name, 10, RedLevelScorer(maps), tmp_path / "map.ply")
    assert result.score == pytest.approx(50)  # the dense tile counts no more than the sparse one
    assert (result.interval, result.details["losses"]) == ((45, 55), {"sparsity": 50})
    tiles, skipped = result.details["tiles"], result.details["skipped_tiles"]
    assert [(t["index"], t["points"], t["score"]) for t in tiles] == [([0, 0], 3600, 80), ([1, 0], 400, 20)]
    assert [tile["reason"] for tile in skipped] == ["fewer than 100 points", "nothing is red"]
    assert result.warnings[0] == "2 of 2 tiles: odd"
    assert "2 of 4 tiles, with 416 of 4,416 points" in result.warnings[1]
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["path"] == str(tmp_path / name)

    vertex = plyfile.PlyData.read(tmp_path / "map.ply")["vertex"]
    red = cloud.rgb[:, 0].astype(float)
    expected = np.where(cloud.xyz[:, 0] < 5e5 + 20, red if maps else red.round(-1), np.nan)
    np.testing.assert_allclose(np.column_stack([vertex[axis] for axis in "xyz"]), cloud.xyz, rtol=0, atol=1e-8)
    np.testing.assert_array_equal(vertex["quality"], expected)
    np.testing.assert_array_equal(vertex["blue"], compute_quality_colours(expected)[:, 2])


def test_scene_with_y_up_is_tiled_along_x_and_z(tmp_path):
    cloud = make_scene((20, 80), (20, 20))
    io.write(tmp_path / "a.ply", PointCloud(cloud.xyz[:, [0, 2, 1]], cloud.rgb))
    details = score_tiles(tmp_path / "a.ply", 10, RedLevelScorer())[0].details
    assert (details["tile_axes"], [tile["score"] for tile in details["tiles"]]) == (["x", "z"], [80, 20])


def test_peak_memory_depends_on_the_tile_size(tmp_path):
    cloud = make_scene(*[(50, 50)] * 60)
    io.write(tmp_path / "a.las", cloud[np.argsort(cloud.xyz[:, 0])])
    tracemalloc.start()
    score_tiles(tmp_path / "a.las", 10, RedLevelScorer(), tmp_path / "map.las")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cloud.xyz.nbytes / 2


def test_invalid_tile_requests_are_rejected(tmp_path, monkeypatch):
    path = tmp_path / "a.ply"
    io.write(path, make_scene((20, 0)))
    monkeypatch.setattr(tile_store, "MAX_TILES", 300)
    for size, cause in (
        (10, "nothing is red"),
        (2, "has 100 points"),
        (0.1, "than 300 tiles"),
        (1e-300, "than 300"),
    ):
        with pytest.raises(PcqaError, match=rf"a\.ply: .*{cause}"):
            score_tiles(path, size, RedLevelScorer())
    for arguments in (
        {"tile": 0},
        {"tile": 10, "metrics": "d1-psnr", "reference": path},
        {"tile": 10, "map_to": path},
        {"tile": 10, "map_to": tmp_path / "a.png"},
    ):
        with pytest.raises(UsageError):
            score_files(path, **arguments)


def test_far_outlier_does_not_change_the_axis_of_the_columns():
    scene = make_scene((30, 80), (30, 40))
    xyz = np.vstack([scene.xyz, scene.xyz[0] + (0, 0, 1e4)])
    with TemporaryFile() as file:
        assert tile_store.TileStore([PointCloud(xyz)], 10, file).axes == [0, 1]


def test_measurements_pool_to_the_values_of_the_whole_scene(tmp_path):
    """A dense tile with a hole, noise and duplicates, beside a sparse, clean one, and 30 distant outliers."""
    rng = np.random.default_rng(0)
    dense, sparse = ((np.indices((side, side)).reshape(2, -1).T + 0.5) * 10 / side for side in (200, 100))
    dense = dense[np.hypot(*(dense - 5).T) > 1.5]
    dense = np.column_stack([dense, rng.normal(0, 0.01, len(dense))])
    sparse = np.column_stack([sparse + np.array([10, 0]), np.zeros(len(sparse))])
    xyz = np.vstack([dense, dense[:5000], sparse, rng.uniform([40, 0, -25], [90, 50, 25], (30, 3))])
    io.write(tmp_path / "a.ply", PointCloud(xyz))
    hole_area, surface_count = np.pi * 1.5**2, len(dense) + len(sparse)
    expected = {
        "spacing": pytest.approx(0.05, rel=0.05),
        "density": pytest.approx(surface_count / (200 - hole_area), rel=0.1),
        "noise": pytest.approx(0.01 * np.sqrt(len(dense) / surface_count), rel=0.1),
        "outlier-ratio": pytest.approx(30 / len(xyz), rel=0.2),
        "duplicate-ratio": pytest.approx(5000 / len(xyz)),
        "hole-ratio": pytest.approx(hole_area / 200, rel=0.2),
        "ghost-ratio": pytest.approx(0, abs=0.005),
    }
    results = score_tiles(tmp_path / "a.ply", 10, Scorer(list(expected)))
    assert {result.metric: result.score for result in results} == expected


def test_native_of_a_partly_noisy_scene_is_the_same_in_tiles(tmp_path):
    xy = np.indices((200, 100)).reshape(2, -1).T + 0.5
    cloud = PointCloud(np.column_stack([xy, np.random.default_rng(0).normal(0, 3, len(xy)) * (xy[:, 0] > 100)]))
    io.write(tmp_path / "a.ply", cloud)
    (whole,), (tiled,) = Scorer("native")(cloud), score_tiles(tmp_path / "a.ply", 100, Scorer("native"))
    assert tiled.score == pytest.approx(whole.score, abs=3)
    assert tiled.score + sum(tiled.details["losses"].values()) == pytest.approx(
        whole.details["pristine_score"], abs=0.1
    )


def test_points_of_a_small_tile_count_in_a_measurement(tmp_path):
    xyz = make_scene((30, 80), (30, 40)).xyz
    io.write(tmp_path / "a.ply", PointCloud(np.vstack([xyz, *[xyz[0] + (100, 0, 0)] * 11])))
    (result,) = score_tiles(tmp_path / "a.ply", 10, Scorer("duplicate-ratio"))
    assert result.score == pytest.approx(10 / 1811)
    assert [tile["points"] for tile in result.details["tiles"]] == [900, 911]


def test_pulse_density_counts_first_returns_in_vertical_tiles(tmp_path):
    """A strip of forest that is taller than it is wide, with 4 pulses per square metre and two returns of each."""
    x, y = np.tile(np.indices((200, 20)).reshape(2, -1) / 2, 2)
    survey = laspy.LasData(laspy.LasHeader(version="1.4", point_format=6))
    survey.x, survey.y, survey.z = x, y, np.random.default_rng(0).uniform(0, 60, len(x))
    survey.return_number, survey.number_of_returns = np.repeat([1, 2], len(x) // 2), np.full(len(x), 2)
    survey.write(tmp_path / "a.las")
    (result,) = score_tiles(tmp_path / "a.las", 25, Scorer("pulse-density"))
    assert result.score == pytest.approx(4, rel=0.1)
    assert (result.details["first_returns"], result.details["quality_level"]) == (4000, "QL2")
