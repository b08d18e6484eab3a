import pytest


@pytest.mark.parametrize(("name", "key"), [("mean", "Mean"), ("rms", "RMS"), ("mse", "MS")])
def test_angular_similarity_matches_the_original(golden, name, key):
    for record in golden.select_records("classic", "angular", "by PCA"):
        expected = record["values"][f"{key}_sym"]
        assert golden.score_record(record, f"angular-{name}").score == pytest.approx(expected, abs=1e-12)
