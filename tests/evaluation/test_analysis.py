import math

import numpy as np
import pytest
from scipy import stats

from pcqa.evaluation.analysis import analyse_study
from pcqa.evaluation.study import MethodScores, Study
from pcqa.stats.correlation import compute_srcc


def test_paired_tests_separate_a_better_method_from_an_equal_one():
    rng = np.random.default_rng(5)
    mos = rng.uniform(1, 5, 120)
    accurate, noisy = mos + rng.normal(0, 0.3, 120), mos + rng.normal(0, 2, 120)
    methods = [
        MethodScores("accurate", accurate),
        MethodScores("noisy", noisy),
        MethodScores("incomplete", -np.where(np.arange(120) < 45, math.nan, accurate), higher_is_better=False),
        MethodScores("constant", mos * 0),
    ]
    evaluation = analyse_study(Study("s", mos, methods, {"content": [str(i // 15) for i in range(120)]}), 100)
    tests = {test.second: test for test in evaluation.comparisons if (test.first, test.measure) == ("accurate", "srcc")}
    assert tests.keys() == {"noisy", "incomplete"}
    assert tests["noisy"].difference == pytest.approx(compute_srcc(accurate, mos) - compute_srcc(noisy, mos))
    assert tests["noisy"].p <= tests["noisy"].p_adjusted < 0.01
    assert (tests["incomplete"].difference, tests["incomplete"].p) == (0, 1)
    low, high = evaluation.statistics[0].intervals["srcc"]
    assert low < compute_srcc(accurate, mos) < high < 1
    assert "no score for 45 of 120" in evaluation.notes[0] and "constant has undefined measures" in evaluation.notes[1]


def test_fold_mean_comparison_matches_the_paired_t_test():
    mos, *noises = np.random.default_rng(6).normal(size=(3, 4, 10))
    methods = [MethodScores(str(index), (mos + noise).ravel()) for index, noise in enumerate(noises)]
    study = Study("s", mos.ravel(), methods, {"fold": list(np.repeat(list("1234"), 10))})
    [test] = [test for test in analyse_study(study, 0).comparisons if test.scope == "fold mean"]
    fold_srccs = [[stats.spearmanr(m + n, m)[0] for m, n in zip(mos, noise, strict=True)] for noise in noises]
    expected = stats.ttest_rel(*fold_srccs)
    assert (test.p, *test.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))
