"""Cross-validation folds, grouped by content."""

from collections.abc import Sequence

import numpy as np

from pcqa.core.errors import PcqaError

_DEFAULT_FOLD_COUNT = 5


def assign_folds(
    contents: Sequence[str], fold_count: int | None = None, fixed_folds: list[list[str]] | None = None, seed: int = 0
) -> list[str]:
    """Return each cloud's fold label, given its content.

    Without `fold_count`, use `fixed_folds` if given, or else 5 random folds, or one for each content if fewer.
    """
    distinct, folds = sorted(set(contents)), fixed_folds
    if fold_count is not None and fold_count > len(distinct):
        raise PcqaError(f"too few contents for {fold_count} folds: there are {len(distinct)}")
    if fold_count is not None or folds is None:
        fold_count = fold_count or min(_DEFAULT_FOLD_COUNT, len(distinct))
        shuffled = [distinct[index] for index in np.random.default_rng(seed).permutation(len(distinct))]
        folds = [shuffled[start::fold_count] for start in range(fold_count)]
    label_by_content = {content: str(number) for number, fold in enumerate(folds, 1) for content in fold}
    if unknown := [content for content in distinct if content not in label_by_content]:
        raise PcqaError(f"the database's folds do not include the contents {', '.join(unknown)}; pass --folds")
    return [label_by_content[content] for content in contents]
