import pytest

from pcqa.batch.frames import find_frames
from pcqa.batch.peaks import compute_shared_peaks


@pytest.mark.parametrize(
    ("names", "sides", "expected"),
    [
        ("a_1 a_2 a_3", [500, 600, 1100], [2047] * 3),
        ("frame_1 frame_2", [200, 1000], [1023] * 2),
        ("a_0001 a_0002", [1000, 2000], [1023, 2047]),
        ("frame_1 frame_2", [1000, 1_000_000], [1023, 2**20 - 1]),
        ("a_vox10_1 a_vox11_2", [1000, 1100], [1023, 2047]),
        ("Frog_00067_vox12 Frog_00067_vox13", [4000, 4100], [4095, 8191]),
    ],
)
def test_frames_share_a_peak_only_on_one_grid(names, sides, expected):
    sides = dict(zip([f"{name}.ply" for name in names.split()], sides, strict=True))
    measurements = {path: {"side": side, "peak": 2 ** side.bit_length() - 1} for path, side in sides.items()}
    assert compute_shared_peaks(find_frames(sides), measurements) == dict(zip(sides, expected, strict=True))
