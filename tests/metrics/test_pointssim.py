import pytest


def test_pointssim_matches_the_original(golden):
    for record in golden.select_records("classic", "pointssim", "colour; k"):
        result = golden.score_record(record, "pointssim")
        assert result.score == pytest.approx(record["values"]["color_VAR_Mean_sym"], abs=1e-12)
    for record in golden.select_records("classic", "pointssim", "geometry; k"):
        actual = golden.score_record(record, "pointssim").details["geometry"]
        assert actual == pytest.approx(record["values"]["geom_VAR_Mean_sym"], abs=1e-12)
