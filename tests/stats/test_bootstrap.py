import numpy as np
import pytest
from scipy import stats

from pcqa.stats.bootstrap import Bootstrap


def test_paired_test_of_means_matches_the_t_test_over_clusters():
    first, second = np.random.default_rng(3).normal(size=(2, 6, 1)) + np.random.default_rng(4).normal(size=(2, 6, 9))
    bootstrap = Bootstrap(np.repeat(list("abcdef"), 9), resample_count=4000, seed=0)

    def resample_mean(values):
        return bootstrap.compute_replicates(lambda indices: [values.ravel()[indices].mean()], np.ones(54, bool))

    _, interval, p_value = resample_mean(first).compute_paired_test(resample_mean(second), 0)
    expected = stats.ttest_rel(first.mean(axis=1), second.mean(axis=1))
    assert interval == pytest.approx(tuple(expected.confidence_interval()), abs=0.03 * np.ptp(interval))
    assert p_value == pytest.approx(expected.pvalue, abs=0.02)
