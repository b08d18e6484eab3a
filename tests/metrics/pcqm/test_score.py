import pytest

from pcqa.metrics.pcqm.score import compare_clouds


def test_pcqm_matches_the_original(golden):
    for record in golden.select_records("mpeg", "PCQM"):
        result = compare_clouds(golden.create_context(record), float(record["options"].split()[1]))
        actual = result.details | {"pcqm": result.score}
        is_on_grid = record["reference"] == "ref.ply" and "noise" not in record["distorted"]
        # With ties, the 20 points of a projection can differ from the original's.
        tolerance = 1e-2 if is_on_grid or record["distorted"] == "duplicates.ply" else 6e-6
        expected = {key: record["values"][key] for key in actual}
        assert actual == pytest.approx(expected, rel=tolerance, abs=1e-9), record["distorted"]
