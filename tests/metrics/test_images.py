import numpy as np
import pytest

from pcqa.metrics import images

Y, X = np.mgrid[:320, :352]
REFERENCE = 128 + 60 * np.sin(X * Y / 900) + 50 * np.sign(np.sin(X / 7 + Y / 13))
DISTORTED = 0.8 * REFERENCE + 20 + 20 * np.sin(X * X / 50 + Y**3 / 400)


def test_ssim_matches_scikit_image():
    metrics = pytest.importorskip("skimage.metrics")
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255}
    expected = metrics.structural_similarity(REFERENCE, DISTORTED, **options)
    assert images.compute_ssim(REFERENCE, DISTORTED) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("compute_metric", "expected", "tolerance"),
    [
        (images.compute_ms_ssim, 0.9534593315, 1e-9),
        (images.compute_iw_ssim, 0.9330406199, 5e-6),
        (images.compute_vifp, 0.3985382877, 1e-9),
    ],
)
def test_metric_matches_piq_0_8(compute_metric, expected, tolerance):
    assert compute_metric(REFERENCE, DISTORTED) == pytest.approx(expected, abs=tolerance)
