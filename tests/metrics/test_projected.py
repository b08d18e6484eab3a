import math

import numpy as np
import pytest

import pcqa
from pcqa import PointCloud
from pcqa.core.context import CloudContext
from pcqa.metrics import projected

NAMES = "ssim", "ms-ssim", "iw-ssim", "vifp"


@pytest.fixture
def small_views(monkeypatch):
    monkeypatch.setattr(projected, "VIEW_SIZE", 288)


def test_scores_decrease_from_one_with_noise(make_sphere, small_views):
    scorer = pcqa.Scorer(NAMES, make_sphere())
    for identical, mild, severe in zip(*map(scorer, (make_sphere(), make_sphere(0.3), make_sphere(3))), strict=True):
        assert identical.score == pytest.approx(1)
        assert identical.score > mild.score > severe.score


def test_score_is_invariant_to_unit_offset_and_a_distant_outlier(make_sphere, small_views):
    def score_transformed(transform):
        reference, distorted = (
            PointCloud(transform(cloud.xyz), cloud.rgb) for cloud in (make_sphere(), make_sphere(1))
        )
        return pcqa.score(distorted, "ssim", reference=reference).score

    expected = score_transformed(lambda xyz: xyz)
    assert score_transformed(lambda xyz: xyz * 0.01 + 5e6) == pytest.approx(expected, abs=1e-3)
    assert score_transformed(lambda xyz: np.vstack([xyz[:-1], [1e5] * 3])) == pytest.approx(expected, abs=0.01)


def test_voxel_surface_is_rendered_without_gaps():
    square = np.mgrid[:100, :100, :1].reshape(3, -1).T
    cloud_context = CloudContext(PointCloud(square, np.zeros(square.shape, np.uint8)))
    views = projected.render_grey_views(cloud_context, projected.fit_view_cube(cloud_context), True)
    assert np.count_nonzero(views.grey[4] == 0) == np.count_nonzero(views.is_occupied[4]) == 1000**2


def test_colourless_clouds_are_compared_as_shaded_geometry(make_sphere, small_views):
    result = pcqa.score(make_sphere(1).xyz, "ssim", reference=make_sphere())
    assert result.score == pcqa.score(make_sphere(1).xyz, "ssim", reference=make_sphere().xyz).score < 1
    assert "shaded geometry" in result.warnings[0]


def test_blank_views_and_a_single_point_give_a_reason(make_sphere, small_views):
    white = PointCloud(np.mgrid[:20, :20, :20].reshape(3, -1).T * 0.3, np.full((8000, 3), 255))  # fills each view
    for cloud, reason in (white, "views are blank"), (make_sphere()[:1], "is a single point"):
        result = pcqa.score(cloud, "vifp", reference=cloud)
        assert math.isnan(result.score)
        assert reason in result.details["reason"]


def make_plane(step=1, grey=None):
    """Return a smoothly textured square of 200 voxels, with a point at every `step` voxels."""
    xyz = np.mgrid[:200:step, :200:step, :1].reshape(3, -1).T
    texture = (
        150 + 50 * np.sin(xyz[:, :1] / 9) * np.cos(xyz[:, 1:2] / 7) if grey is None else np.full((len(xyz), 1), grey)
    )
    return PointCloud(xyz, texture.repeat(3, axis=1).astype(np.uint8))


def test_scores_decrease_with_the_point_count(small_views):
    scorer = pcqa.Scorer(NAMES, make_plane())
    scores = np.array([[result.score for result in scorer(make_plane(step))] for step in (2, 4, 16)])
    assert (np.diff(scores, axis=0) < 0).all()


@pytest.mark.parametrize("fraction", [0.5, 0.1, 0.02])
def test_random_subset_is_rendered_as_a_closed_surface(small_views, fraction):
    plane = make_plane()
    subset = CloudContext(plane[np.random.default_rng(0).random(len(plane)) < fraction])
    views = projected.render_grey_views(subset, projected.fit_view_cube(CloudContext(plane)), True)
    assert views.is_occupied[4, 60:228, 60:228].mean() > 0.99


def test_empty_background_leaves_the_score_unchanged(monkeypatch):
    noisy = make_plane()
    noisy.rgb += np.random.default_rng(0).integers(0, 30, (len(noisy), 1), np.uint8)
    scores = []
    for view_size in 288, 384:  # both have one pixel for each voxel
        monkeypatch.setattr(projected, "VIEW_SIZE", view_size)
        scores.append(pcqa.score(noisy, "ssim", reference=make_plane()).score)
    assert scores[0] == pytest.approx(scores[1], abs=1e-9)


def test_hole_costs_as_much_in_a_white_object_as_in_a_black_one(small_views):
    is_kept = np.abs(make_plane().xyz[:, :2] - 100).max(axis=1) > 30
    black, white = (
        pcqa.score(make_plane(1, g)[is_kept], "ms-ssim", reference=make_plane(1, g)).score for g in (0, 255)
    )
    assert white == pytest.approx(black, abs=0.05)
    assert white < 0.95
