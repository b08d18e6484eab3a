import numpy as np
import pytest

from pcqa import PcqaError, PointCloud
from pcqa.degrade.steps import apply_step, parse_step


@pytest.fixture(scope="module")
def wide_plane(plane):
    return PointCloud(plane.xyz * 6, np.full_like(plane.rgb, 100))


def test_patches_cover_the_fraction_and_are_shared_between_steps(wide_plane):
    brightness = apply_step(wide_plane, "brightness=100@0.3", 1).rgb[:, 0]
    is_moved = (apply_step(wide_plane, "geometry-noise=2@0.3", 1).xyz != wide_plane.xyz).any(axis=1)
    assert is_moved.mean() == pytest.approx(0.3, abs=0.02)
    assert (brightness[~is_moved] == 100).all()
    assert (brightness == 200).mean() == pytest.approx(0.75 * 0.3, abs=0.02)


@pytest.mark.parametrize(("step", "ratio"), [("keep=0.5@0.4", 0.8), ("pad=3@0.25", 1.5), ("holes=1@0.2", 0.8)])
def test_patches_confine_steps_that_change_the_point_count(wide_plane, step, ratio):
    assert len(apply_step(wide_plane, step, 0)) / len(wide_plane) == pytest.approx(ratio, abs=0.03)


def test_fraction_of_one_is_the_whole_cloud(plane):
    assert parse_step("holes=0.1@0.5") == ("holes", [0.1, 50])
    np.testing.assert_array_equal(apply_step(plane, "jitter@1", 0).xyz, apply_step(plane, "jitter", 0).xyz)


@pytest.mark.parametrize("step", ["snap@", "snap@0", "snap@30", "snap@nan", "snap@0.1@0.2", "no-colour@0.5"])
def test_parse_step_rejects_an_invalid_patch_fraction(step):
    with pytest.raises(PcqaError, match="@"):
        parse_step(step)
