import laspy
import numpy as np
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr

import pcqa
from pcqa.metrics.measurements.pulse_density import find_quality_level

FOOT = 0.3048


def write_survey(path, xy, metres_per_unit):
    """Write a first return at each of `xy`, in metres, and a second return for every other pulse."""
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales, header.offsets = [0.001] * 3, [6e5, 5e6, 0]
    if metres_per_unit:
        header.vlrs.append(WktCoordinateSystemVlr(f'PROJCS["p",UNIT["u",{metres_per_unit}]]'))
    survey, positions = laspy.LasData(header), np.vstack([xy, xy[::2]]) / (metres_per_unit or 1)
    is_first = np.arange(len(positions)) < len(xy)
    survey.x, survey.y, survey.z = positions[:, 0] + 6e5, positions[:, 1] + 5e6, 5.0 * is_first
    survey.return_number, survey.number_of_returns = 2 - is_first, np.full(len(positions), 2)
    survey.write(path)
    return path


def generate_pulses(density):
    return np.random.default_rng(0).uniform(-40, 40, (round(density * 6400), 2))


@pytest.mark.parametrize("metres_per_unit", [1, FOOT, None])
@pytest.mark.parametrize(("density", "level"), [(0.3, None), (1, "QL3"), (3, "QL2"), (10, "QL1")])
def test_first_returns_are_counted_for_each_square_metre(tmp_path, density, level, metres_per_unit):
    path = write_survey(tmp_path / "survey.las", generate_pulses(density), metres_per_unit)
    result = pcqa.score(path, "pulse-density", map=True)
    assert result.score == pytest.approx(density, rel=0.05)
    assert result.details["quality_level"] == level
    assert np.median(result.map) == pytest.approx(density, rel=0.1)
    assert any("assumes metres" in warning for warning in result.warnings) == (metres_per_unit is None)


def test_ground_excludes_a_lake_and_the_corners_of_the_bounding_box(tmp_path):
    xy = generate_pulses(4)
    is_kept = (np.abs(xy).sum(axis=1) < 40) & (np.hypot(*xy.T) > 12)
    result = pcqa.score(write_survey(tmp_path / "survey.las", xy[is_kept], 1), "pulse-density")
    assert result.details["area"] == pytest.approx(3200 - np.pi * 144, rel=0.05)


def test_uneven_density_is_averaged_over_the_ground(tmp_path):
    xy = generate_pulses(6)
    path = write_survey(tmp_path / "survey.las", xy[(xy[:, 0] > 0) | (np.arange(len(xy)) % 6 == 0)], 1)
    assert pcqa.score(path, "pulse-density").score == pytest.approx(3.5, rel=0.05)


def test_quality_levels_start_at_their_limits():
    assert list(map(find_quality_level, (0.49, 0.5, 1.99, 2, 7.99, 8))) == [None, "QL3", "QL3", "QL2", "QL2", "QL1"]


def test_returns_and_unit_survive_chunks_and_selection(tmp_path):
    path = write_survey(tmp_path / "survey.laz", generate_pulses(1), FOOT)
    for cloud in pcqa.read(path)[:], next(pcqa.io.read_chunks(path))[:], pcqa.io.as_cloud(laspy.read(path)):
        assert cloud.returns.tolist() == [[1, 2]] * 6400 + [[2, 2]] * 3200
        assert cloud.metres_per_unit == FOOT


def test_other_input_is_undefined(tmp_path):
    result = pcqa.score(np.random.default_rng(0).random((100, 3)), "pulse-density")
    assert np.isnan(result.score)
    assert result.details["applicable"] is False
    for xy, reason in (np.eye(2), "2 distinct first returns"), (np.arange(200.0).reshape(-1, 2), "on a line"):
        assert reason in pcqa.score(write_survey(tmp_path / "survey.las", xy, 1), "pulse-density").details["reason"]
