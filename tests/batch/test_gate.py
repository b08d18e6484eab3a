import math
from dataclasses import replace

from pcqa.batch.gate import Gate
from pcqa.batch.outcome import Outcome
from pcqa.core.result import Result, make_undefined_result


def test_named_threshold_takes_precedence_and_an_undefined_score_fails():
    gate = Gate(["d1-psnr", "default"], under=["d1-psnr=70", "50"])
    cases = [("d1-psnr", 69), ("d1-psnr", 70), ("d1-psnr", math.inf), ("default", 60), ("default", math.nan)]
    failed = [gate.describe_breach(Result(score, metric=metric)) is not None for metric, score in cases]
    assert failed == [True, False, False, False, True]


def test_metric_that_does_not_apply_is_skipped_with_a_note_and_other_undefined_scores_fail():
    def create_outcome(path, result):
        return Outcome(path, [replace(result, metric="default")])

    outcomes = [
        create_outcome("a.ply", make_undefined_result("not LAS", is_applicable=False)),
        create_outcome("b.las", make_undefined_result("no surface")),
        create_outcome("c.las", Result(50)),
    ]
    assert Gate(["default"], under="default=50").describe_batch(outcomes) == [
        "the threshold of default does not apply to 1 file: not LAS",
        "b.las: default is undefined, so it cannot pass (no surface)",
        "1 of 3 files failed a threshold",
    ]
