import numpy as np

from pcqa.batch import Gate, Outcome
from pcqa.core.result import Result
from pcqa.report import budget
from pcqa.report.page import write_report

LEVEL = "A" * 24_000
GATE = Gate(["default", "d1-mse"], over=["d1-mse=0.99"])


def make_batch(file_count):
    """Return outcomes with independent scores from two metrics, previews of 8,192 points and long details."""
    scores = np.random.default_rng(0).uniform(0, (100, 1), (file_count, 2))
    details = {"values": "x" * 400}
    preview = {"origin": [0.0] * 3, "steps": [1.0] * 3, "extent": [1.0] * 3, "up": "y", "limits": [None, None]}
    outcomes = [
        Outcome(
            f"scans/site/{index}.laz",
            [Result(first, details, metric="default"), Result(second, metric="d1-mse", higher_is_better=False)],
            preview=preview | {"levels": [(2048, LEVEL), (2048, LEVEL), (4096, 2 * LEVEL)]},
        )
        for index, (first, second) in enumerate(scores.tolist())
    ]
    return outcomes, scores


def test_ten_thousand_files_fit_the_bound_and_the_worst_get_the_points(tmp_path):
    outcomes, scores = make_batch(10_000)
    write_report(tmp_path / "page.html", outcomes, gate=GATE)
    assert 32e6 < (tmp_path / "page.html").stat().st_size < 37e6 + 250 * len(outcomes)
    level_counts = np.array(budget.allocate_levels(outcomes, budget.rank_outcomes(outcomes, GATE)))
    assert (level_counts[scores[:, 1] > 0.99] == 3).all()
    assert level_counts[np.argsort(-scores[:, 1])[:300]].all() and level_counts[np.argsort(scores[:, 0])[:100]].all()
    assert not level_counts[(scores[:, 0] > 10) & (scores[:, 1] < 0.9)].any()


def test_trimming_during_a_batch_keeps_the_levels_of_the_failures():
    outcomes, scores = make_batch(3000)
    for count in 1000, 2000, 3000:
        budget.trim_previews(outcomes[:count], GATE)
    assert sum(len(data) for outcome in outcomes for _, data in outcome.preview["levels"]) < budget.MAX_PREVIEW_BYTES
    assert all(len(outcomes[index].preview["levels"]) == 3 for index in np.flatnonzero(scores[:, 1] > 0.99))
