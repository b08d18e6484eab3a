import random

import pytest

from pcqa.batch import pairing


@pytest.mark.parametrize(
    ("path", "references", "expected"),
    [
        ("d/f_1.drc", ["o/f_1.ply.gz", "o/f_10.ply"], ["o/f_1.ply.gz"]),
        ("d/loot_vox10_r3.ply", ["o/loot.ply", "o/loot_vox10.ply", "o/lo.ply"], ["o/loot_vox10.ply"]),
        ("d/loot/r1/f1.ply", ["o/loot/f1.ply", "o/queen/f1.ply"], ["o/loot/f1.ply"]),
        ("d/f1.ply", ["o/loot/f1.ply", "o/queen/f1.ply"], ["o/loot/f1.ply", "o/queen/f1.ply"]),
        ("d/rec7.ply", ["o/f_0007.ply", "o/f_0008.ply"], ["o/f_0007.ply"]),
        ("d/rec_0008_r7.ply", ["o/f_0007.ply", "o/f_0008.ply"], ["o/f_0008.ply"]),
        ("d/rec_8_r7.ply", ["o/f_7.ply", "o/f_8.ply"], ["o/f_8.ply", "o/f_7.ply"]),
        ("d/rec_1.ply", ["o/a_1.ply", "o/a_2.ply", "o/b_3.ply", "o/b_4.ply"], []),
        ("d/rec1_rate_2.ply", ["o/1.ply", "o/2.ply"], ["o/1.ply"]),
        ("d/rec3_rate_2.ply", ["o/1.ply", "o/2.ply"], []),
        ("d/rec1_x_2.ply", ["o/1.ply", "o/2.ply"], ["o/1.ply", "o/2.ply"]),
        ("d/rec_qp22.ply", ["o/21.ply", "o/22.ply"], []),
        ("d/f1_qp22.ply", ["o/1.ply", "o/22.ply"], ["o/1.ply"]),
        ("d/loot/rec_1.ply", ["o/loot/1.ply", "o/queen/1.ply"], ["o/loot/1.ply"]),
        ("d/rec_0020.ply", ["o/a_10.ply", "o/a_20.ply"], ["o/a_20.ply"]),
        ("d/tmc3_rec_1.ply", ["o/f_1.ply", "o/f_3.ply"], ["o/f_1.ply"]),
        ("d/rec_12.ply", ["o/frog_vox12.ply", "o/frog_vox20.ply"], []),
        ("d/other.ply", ["o/f_1.ply", "o/f_2.ply"], []),
    ],
)
def test_match_references_by_name_or_frame_number(path, references, expected):
    assert pairing.match_references([path], references) == {path: expected}


@pytest.mark.parametrize("seed", range(30))
def test_frames_pair_by_number_and_missing_frames_are_reported(seed):
    rng = random.Random(seed)
    first = rng.choice([0, 1, 8, 1051])
    originals = {frame: f"o/loot_vox10_{frame:04}.ply" for frame in range(first, first + rng.randint(4, 12))}
    style = rng.choice(["d/r{1}/S26C03_{0:04}.ply", "d/rec_{0:04}_r{1}.drc", "d/loot_vox10_{0:04}_r{1}.ply"])
    pairs = {style.format(frame, rate): name for frame, name in originals.items() for rate in range(1, 6)}
    missing = pairs.pop(rng.choice(list(pairs)))
    paths, references = rng.sample(list(pairs), len(pairs)), list(originals.values())
    assert pairing.match_references(paths, references) == {path: [name] for path, name in pairs.items()}
    assert list(pairing.find_missing_frames(pairs, references)) == [missing]


def test_rates_that_cover_the_references_are_not_taken_for_frames():
    references = [f"o/{frame}.ply" for frame in (1, 2, 3)]
    frames = {f"d/rec_{frame}_{rate}.ply": frame for frame in (1, 2) for rate in (1, 2, 3)}
    inferred = pairing.match_references(list(frames), references)
    assert [path for path in frames if len(inferred[path]) == 1] == ["d/rec_1_1.ply", "d/rec_2_2.ply"]
    for position in 1, -2:
        matches = pairing.match_references(list(frames), references, position)
        assert matches == {path: [f"o/{frame}.ply"] for path, frame in frames.items()}
