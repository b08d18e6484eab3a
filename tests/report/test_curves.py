import pytest

from pcqa.batch import Outcome
from pcqa.report.curves import build_curves
from tests.report.helpers import make_outcome


def test_each_rate_of_a_sequence_is_a_curve_over_its_frames_with_the_failed_ones():
    outcomes = [
        make_outcome(f"d/r{rate}/f{frame}.ply", 0, f"o/f{frame}.ply") for rate in (1, 2) for frame in (10, 8, 9)
    ]
    outcomes[5] = Outcome("d/r2/f9.ply", error="empty")
    curves = {name: [tuple(point.values()) for point in points] for name, points in build_curves(outcomes).items()}
    assert curves == {"d/r1/f*.ply": [(8, 1), (9, 2), (10, 0)], "d/r2/f*.ply": [(8, 4), (9, 5), (10, 3)]}


@pytest.mark.parametrize(
    ("path", "reference"),
    [("scan_{:04}.laz", None), ("{}.ply", None), ("out/chair{}.ply", "in/chair{}.ply"), ("vase_r{}.ply", "vase.ply")],
)
def test_numbered_scans_and_rates_are_not_joined(path, reference):
    assert not build_curves([make_outcome(path.format(n), 0, reference and reference.format(n)) for n in range(1, 6)])


@pytest.mark.parametrize(
    ("reference", "options"), [(None, {"pool": True}), (None, {"frame_number": -1}), ("dancer_vox10_{:04}.ply", {})]
)
def test_caller_or_reference_declares_the_frames(reference, options):
    outcomes = [make_outcome(f"take_{n:04}.ply", 0, reference and reference.format(n)) for n in range(3)]
    assert list(build_curves(outcomes, **options)) == ["take_*.ply"]
