"""The configuration of an evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pcqa.core.context import Options


@dataclass(frozen=True)
class Plan:
    """The options of `pcqa evaluate`. Without `metrics`, `train` or `paper_table`, the source is a table of scores.

    Args:
        metrics: Metrics, shipped models and model files to score the clouds with, without training.
        train: Models to train in each fold, each as NAME or NAME:KEY=VALUE,KEY=VALUE.
        preset: The training preset of every network in `train`.
        epochs: The maximum number of epochs of every network in `train`.
        test: The path of a second database to test on, after training on the whole of the source.
        split: The part of a fixed split to evaluate: `test` (the default), `validation` or `all`.
        baseline: Add the point count as a method.
        allow_missing: Skip missing cloud files and list them in a note, instead of raising an error.
        timed: Measure each method's time per cloud.
        options: The options passed to the metrics.
        score_columns: The columns of a table of scores to evaluate; `score` by default.
        lower_is_better: Those of `score_columns` that decrease as quality increases.
        columns: The table's own names for the columns `mos`, `content` and `distortion`.
        where: Row filters, each as COLUMN=A,B or COLUMN!=A,B.
        group_by: A column. Each of its values gets a separate evaluation.
        folds: The number of folds by content, which replace the database's folds or fixed split.
        resamples: The number of bootstrap resamples; 0 omits the bootstrap intervals and tests.
        seed: The seed of the folds, the training and the bootstrap.
        device: Where the networks in `train` run: `cpu`, `cuda`, or `auto` for a CUDA device if there is one.
        settings: Settings of the networks in `train`, each as KEY=VALUE for all that have KEY, or as NAME:KEY=VALUE.
        images: The path of the rated images that `it-pcqa` learns from.
        paper_table: A table of the papers, such as `gc-pcqa:1`. It adds methods, and `preset` defaults to `paper`.
    """

    metrics: Sequence[str] = ()
    train: Sequence[str] = ()
    preset: str | None = None
    epochs: int | None = None
    test: str | None = None
    split: str | None = None
    baseline: bool = True
    allow_missing: bool = False
    timed: bool = False
    options: Options = field(default_factory=Options)
    score_columns: Sequence[str] = ()
    lower_is_better: Sequence[str] = ()
    columns: dict[str, str] = field(default_factory=dict)
    where: Sequence[str] = ()
    group_by: str | None = None
    folds: int | None = None
    resamples: int = 1000
    seed: int = 0
    device: str = "auto"
    settings: Sequence[str] = ()
    images: str | None = None
    paper_table: str | None = None

    @property
    def scores_clouds(self) -> bool:
        return bool(self.metrics or self.train or self.paper_table)
