import itertools
import math

import numpy as np
import pytest
from scipy import stats

from pcqa.stats.correlation import compute_krcc, compute_plcc, compute_srcc


@pytest.mark.parametrize("seed", range(3))
def test_correlations_handle_ties(seed):
    a, b = np.random.default_rng(seed).integers(6, size=(2, 40))
    assert compute_srcc(a, b) == pytest.approx(stats.spearmanr(a, b).statistic)
    assert compute_plcc(a, b) == pytest.approx(stats.pearsonr(a, b).statistic)
    signs = np.sign([(a[i] - a[j], b[i] - b[j]) for i, j in itertools.combinations(range(40), 2)]).T
    assert compute_krcc(a, b) == pytest.approx(signs[0] @ signs[1] / math.sqrt(np.abs(signs).sum(axis=1).prod()))


@pytest.mark.parametrize("compute_correlation", [compute_srcc, compute_krcc, compute_plcc])
def test_undefined_correlations_are_nan(compute_correlation):
    for a, b in ([0.1] * 3, [1, 2, 3]), ([1, 2, 3], [5, 5, 5]), ([1], [2]), ([], []), ([1, math.nan], [1, 2]):
        assert math.isnan(compute_correlation(a, b))
