import json

import numpy as np
import pytest

import pcqa
from pcqa import PointCloud
from pcqa.metrics import pcm_rr


def append_far_point(cloud, count=1):
    xyz = np.vstack([cloud.xyz, np.tile([0, 0, 1e5], (count, 1))])
    return PointCloud(xyz, np.vstack([cloud.rgb, cloud.rgb[:1].repeat(count, axis=0)]))


@pytest.mark.parametrize("name", ["pcqm", "pointssim", "graphsim", "pcm-rr"])
@pytest.mark.parametrize(("count", "scale"), [(1, 1), (5000, 0.01)])
def test_far_point_leaves_the_score_unchanged(make_sphere, name, count, scale):
    reference, distorted = (PointCloud(cloud.xyz * scale, cloud.rgb) for cloud in (make_sphere(), make_sphere(1)))
    expected = pcqa.score(distorted, name, reference=reference)
    for cloud in distorted, append_far_point(distorted, count):
        result = pcqa.score(cloud, name, reference=append_far_point(reference, count))
        assert result.score == expected.score
        assert f"omitted {count:,} far outlier" in result.warnings[0]
    assert not expected.warnings


def test_map_is_undefined_at_an_omitted_point(make_sphere):
    expected = pcqa.score(make_sphere(1), "pcqm", reference=make_sphere(), map=True).map
    actual = pcqa.score(append_far_point(make_sphere(1)), "pcqm", reference=append_far_point(make_sphere()), map=True)
    np.testing.assert_array_equal(actual.map, np.append(expected, np.nan))


def test_far_point_leaves_a_voxel_cloud_on_its_grid_for_3d_nss(make_sphere):
    cloud = PointCloud(np.rint(make_sphere().xyz), make_sphere().rgb)
    expected, actual = (pcqa.score(c, "3d-nss").details["features"] for c in (cloud, append_far_point(cloud, 100)))
    assert actual == expected


@pytest.mark.parametrize("name", ["pcqm", "graphsim", "pointssim"])
def test_distance_between_distant_halves_leaves_the_score_unchanged(make_sphere, name):
    def score_halves(distance):
        offsets = (make_sphere().xyz[:, :1] > 100) * [distance, 0, 0]
        reference, distorted = (PointCloud(c.xyz + offsets, c.rgb) for c in (make_sphere(), make_sphere(1)))
        return pcqa.score(distorted, name, reference=reference).score

    assert score_halves(1e7) == pytest.approx(score_halves(1e5), rel=1e-6)


def test_feature_file_matches_with_or_without_the_outlier(make_sphere, tmp_path, monkeypatch):
    cloud, path = append_far_point(make_sphere()), tmp_path / "features.json"
    pcm_rr.save_features(cloud, path)
    assert pcqa.score(cloud, "pcm-rr", reference=path).score == 0
    content = json.loads(path.read_text())
    with monkeypatch.context() as patch:  # as earlier releases wrote it
        patch.setattr(pcm_rr, "get_inlier_context", lambda cloud_context: cloud_context)
        pcm_rr.save_features(cloud, path)
    assert json.loads(path.read_text()) != content
    assert pcqa.score(cloud, "pcm-rr", reference=path).score == 0
