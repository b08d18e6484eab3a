import pytest

import pcqa
from pcqa import PointCloud


@pytest.mark.parametrize("name", ["pcqm", "pointssim", "graphsim", "pcm-rr"])
@pytest.mark.parametrize(("scale", "offset"), [(0.01, 0), (1000, 0), (1, 5e6)])
def test_out_of_range_coordinates_are_rescaled_to_ten_bits(make_sphere, name, scale, offset):
    low, high = make_sphere().get_bounds()

    def score_transformed(transform):
        reference, distorted = (
            PointCloud(transform(cloud.xyz), cloud.rgb) for cloud in (make_sphere(), make_sphere(1))
        )
        return pcqa.score(distorted, name, reference=reference)

    result, expected = (
        score_transformed(lambda xyz: xyz * scale + offset),
        score_transformed(lambda xyz: (xyz - low) / (high - low).max() * 1023),
    )
    assert result.score == pytest.approx(expected.score, rel=1e-5)
    assert "rescaled" in result.details
