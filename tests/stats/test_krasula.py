import itertools
import math

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pcqa.stats.krasula import analyse_pairs


def test_analyse_pairs_matches_a_brute_force_loop():
    rng = np.random.default_rng(2)
    mos, variance = rng.uniform(1, 5, 25), rng.uniform(0.02, 0.1, 25)
    scores = np.round(mos + rng.normal(0, 0.8, 25))
    pairs = [
        (scores[i] - scores[j], (mos[i] - mos[j]) / math.sqrt(variance[i] + variance[j]))
        for i, j in itertools.permutations(range(25), 2)
    ]
    differences, z = np.array(pairs).T
    is_different = abs(z) > 2
    result = analyse_pairs(scores, mos, variance)
    assert result.different_pairs == is_different.sum() / 2
    assert result.different_similar_auc == pytest.approx(roc_auc_score(is_different, abs(differences)))
    assert result.better_worse_auc == pytest.approx(roc_auc_score(z[is_different] > 0, differences[is_different]))
    assert result.correct_order == pytest.approx(np.mean(differences[z > 2] > 0))
