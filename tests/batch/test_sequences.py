import math

import pytest

from pcqa.batch import Outcome, pooled
from pcqa.core.errors import UsageError
from pcqa.core.result import Result


def test_sequences_pool_separately_and_report_the_mean_of_finite_scores():
    scores = {"r1/f1.ply": 30, "r1/f2.ply": 50, "r2/f1.ply": 20, "r2/f2.ply": math.inf}
    lossy, mixed = pooled([Outcome(path, [Result(score)]) for path, score in scores.items()])
    assert (lossy.path, lossy.results[0].score, mixed.results[0].score) == ("r1/f*.ply", 40, math.inf)
    assert mixed.results[0].details["mean_of_finite"] == mixed.results[0].details["min"] == 20


def pool_names(names, reference=None, frame_number=None):
    """Return each sequence's mean, where a file's score is its index."""
    outcomes = [
        Outcome(f"{name}.ply", [Result(index, reference=reference)]) for index, name in enumerate(names.split())
    ]
    return {outcome.path: outcome.results[0].score for outcome in pooled(outcomes, frame_number)}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("longdress_vox10_1051 longdress_vox10_1052", {"longdress_vox10_*.ply": 0.5}),
        ("f1_qp22 f2_qp22 f1_qp27 f2_qp27", {"f*_qp22.ply": 0.5, "f*_qp27.ply": 2.5}),
        ("a_1_500kbps a_2_500kbps a_1_1000kbps a_2_1000kbps", {"a_*_500kbps.ply": 0.5, "a_*_1000kbps.ply": 2.5}),
        ("a_0.5_1 a_0.5_2 a_0.25_1 a_0.25_2", {"a_0.5_*.ply": 0.5, "a_0.25_*.ply": 2.5}),
        ("cam1_0001 cam1_0002 cam2_0001 cam2_0002", {"cam1_*.ply": 0.5, "cam2_*.ply": 2.5}),
        ("depth_0001 depth_0002", {"depth_*.ply": 0.5}),
        ("1617181723.456789 1617181724.056789", {"*.ply": 0.5}),
        ("mask house", {"*": 0.5}),
        ("mask_vox12 house_vox12 frog_vox20", {"* (vox12)": 0.5, "* (vox20)": 2}),
    ],
)
def test_only_frames_are_pooled(names, expected):
    assert pool_names(names) == expected


@pytest.mark.parametrize(
    ("names", "reference"),
    [
        ("loot_r01 loot_r02", None),
        ("lootR01 lootR02", None),
        ("f1_qp22 f1_qp23", None),
        ("Frog_00067_vox12 Frog_00067_vox20", None),
        ("loot_10bit loot_11bit", None),
        ("loot_22 loot_27", None),
        ("loot_1200_1 loot_1200_2", None),
        ("a_1_1 a_1_2 a_2_1 a_2_2", None),
        ("gpcc_1 gpcc_2", "loot.ply"),
        ("loot_low loot_high", "loot.ply"),
    ],
)
def test_names_that_may_be_rates_are_rejected(names, reference):
    with pytest.raises(UsageError, match="cannot pool"):
        pool_names(names, reference)


def test_frame_number_selects_the_reading():
    names = "a_1_1 a_1_2 a_2_1 a_2_2"
    assert pool_names(names, frame_number=1) == {"a_*_1.ply": 1, "a_*_2.ply": 2}
    assert pool_names(names, frame_number=-1) == {"a_1_*.ply": 0.5, "a_2_*.ply": 2.5}


def test_frames_with_different_peaks_pool_separately():
    outcomes = [Outcome(f"f{index}.ply", [Result(index, {"peak": peak})]) for index, peak in enumerate([63, 63, 4095])]
    assert [outcome.results[0].score for outcome in pooled(outcomes)] == [0.5, 2]
