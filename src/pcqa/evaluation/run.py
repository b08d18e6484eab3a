"""The entry point of evaluation: from a table or a database, and a plan, to evaluations."""

from pathlib import Path

from pcqa.batch.outputs import reject_cloud_overwrite
from pcqa.core.errors import UsageError
from pcqa.datasets.ratings import assign_columns, load_set, validate_rated_set
from pcqa.datasets.ratings_table import COLUMNS, build_rated_set, drop_unrated_references, list_studies
from pcqa.evaluation import score_table
from pcqa.evaluation.analysis import Evaluation, analyse_study
from pcqa.evaluation.plan import Plan
from pcqa.evaluation.published import get_paper_table
from pcqa.evaluation.study import Study
from pcqa.io.sheet import ColumnNames, Sheet
from pcqa.models.device import resolve_device
from pcqa.runtime.files import StrPath, reject_input_overwrite, require_writable


def evaluate(
    source: StrPath, plan: Plan | None = None, outputs: tuple[StrPath | None, ...] = (), force: bool = False
) -> list[Evaluation]:
    """Evaluate scores, metrics or models against ratings.

    Args:
        source: A table of scores. If `plan` has clouds to score: a ratings table, a database directory or
            a derived set.
        plan: The methods and the protocol; `Plan()` by default.
        outputs: The paths that the caller will write. They are checked before anything is computed.
        force: Let one of `outputs` be a point cloud that is not an input.

    Returns:
        One evaluation, or with `plan.group_by` one for each group.

    Raises:
        UsageError: The fields of `plan` conflict with each other or with `source`, or an output is an input.
        PcqaError: The ratings or a cloud cannot be read or scored, or there are too few rows or contents.
    """
    plan = plan or Plan()
    path = Path(source)
    _validate_plan(path, plan)
    resolve_device(plan.device, is_used=False)  # fails before any cloud is scored
    reject_input_overwrite(outputs, [path, plan.images, *plan.metrics])
    for output in filter(None, outputs):
        require_writable(output)
    if plan.scores_clouds:
        studies = _build_cloud_studies(path, plan, outputs, force)
    else:
        reject_cloud_overwrite(outputs, force)
        groups = _read_groups(path, plan, mos_names=(*COLUMNS["mos"], score_table.DERIVED_COLUMN))
        studies = [score_table.build_study(sheet, name, plan) for name, sheet in groups.items()]
    return [analyse_study(study, plan.resamples, plan.seed) for study in studies]


def _build_cloud_studies(path: Path, plan: Plan, outputs: tuple[StrPath | None, ...], force: bool) -> list[Study]:
    from pcqa.evaluation import protocol

    if path.is_dir():
        rated_sets = [load_set(path, allow_missing=plan.allow_missing)]
    else:
        groups = _read_groups(path, plan, COLUMNS["path"], mos_names=COLUMNS["mos"]).items()
        rated_sets = [validate_rated_set(build_rated_set(sheet, name), plan.allow_missing) for name, sheet in groups]
    test_set = load_set(plan.test, allow_missing=plan.allow_missing) if plan.test else None
    for ratings in filter(None, [*rated_sets, test_set]):
        ratings.samples = assign_columns(ratings.samples, plan.options.columns)
        cloud_paths = [name for sample in ratings.samples for name in (sample.path, sample.reference)]
        reject_input_overwrite(outputs, [*ratings.sources, *cloud_paths])
    if plan.images:
        from pcqa.datasets.images import load_rated_images

        reject_input_overwrite(outputs, [image.path for image in load_rated_images(plan.images)])
    reject_cloud_overwrite(outputs, force)
    build_study = protocol.build_paper_study if plan.paper_table else protocol.build_study
    return [build_study(ratings, plan, test_set) for ratings in rated_sets]


def _read_groups(path: Path, plan: Plan, *required_columns: ColumnNames, mos_names: ColumnNames) -> dict[str, Sheet]:
    """Return the filtered rows by group name, under the standard column names. Without `group_by` there is one."""
    sheet = Sheet.read(path, [*required_columns, plan.columns.get("mos", mos_names)]).add_aliases(plan.columns)
    sheet = drop_unrated_references(sheet)
    for condition in plan.where:
        sheet = sheet.filter_rows(condition)
    if plan.group_by:
        return sheet.group_rows(plan.group_by)
    names = list_studies(sheet)
    return {names[0] if len(names) == 1 else path.stem: sheet}


def _validate_plan(path: Path, plan: Plan) -> None:
    if plan.paper_table is not None:
        get_paper_table(plan.paper_table)
    training_options = {
        "--preset": plan.preset,
        "--epochs": plan.epochs,
        "--set": plan.settings,
        "--images": plan.images,
    }
    cloud_options = {"--test": plan.test, "--split": plan.split}
    cloud_options |= {f"--{name}": getattr(plan.options, name) for name in ("peak", "threshold", "columns")}
    score_options = {"--score-column": plan.score_columns, "--lower-is-better": plan.lower_is_better}
    table_options = {"--where": plan.where, "--group-by": plan.group_by}
    column_options = {f"--{name}-column": column for name, column in plan.columns.items()}
    for options, is_allowed, message in (
        ({f"the directory {path}": path.is_dir()} | cloud_options, plan.scores_clouds, "requires -m or --train"),
        (training_options, bool(plan.train or plan.paper_table), "requires --train"),
        (score_options, not plan.scores_clouds, "is for a table of scores; it cannot be combined with -m or --train"),
        (table_options | column_options, not path.is_dir(), f"requires a table, but {path} is a directory"),
        ({"--group-by": plan.group_by}, not plan.test, "cannot be combined with --test"),
    ):
        for option, value in options.items():
            if value and not is_allowed:
                raise UsageError(f"{option} {message}")
