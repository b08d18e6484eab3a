import numpy as np
import pytest

from pcqa.core.errors import PcqaError
from pcqa.evaluation.folds import assign_folds

CONTENTS = [f"c{index % 11}" for index in range(44)]


def test_folds_keep_contents_whole_in_any_row_order():
    assignments = set(zip(CONTENTS, assign_folds(CONTENTS, 4), strict=True))
    assert assignments == set(zip(CONTENTS[::-1], assign_folds(CONTENTS[::-1], 4), strict=True))
    assert sorted(np.unique([fold for _, fold in assignments], return_counts=True)[1]) == [2, 3, 3, 3]


def test_fold_count_cannot_exceed_the_content_count():
    with pytest.raises(PcqaError, match="too few contents for 12 folds: there are 11"):
        assign_folds(CONTENTS, 12)
