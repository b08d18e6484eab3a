"""`pcqa train`."""

from pathlib import Path
from typing import TYPE_CHECKING

from click import Choice, IntRange, argument, command, option

from pcqa.cli.options import PATH, columns_option, force_option, up_option
from pcqa.core.context import UpAxis
from pcqa.core.errors import PcqaError, UsageError
from pcqa.models.device import DEVICE_NAMES, resolve_device
from pcqa.models.registry import ARCHITECTURES

if TYPE_CHECKING:
    from pcqa.datasets.sample import RatedSample

device_option = option(
    "--device",
    type=Choice(DEVICE_NAMES),
    help="Where networks train; auto takes a GPU if there is one.  [default: auto]",
)


@command("train")
@argument("ratings", type=PATH, help="A table with the columns path, mos and content, or a database's directory.")
@option("--output", "-o", type=PATH, required=True, help="The model file to write.")
@option("--model", "-m", help=f"The architecture: {', '.join(ARCHITECTURES)}.")
@option("--epochs", type=IntRange(1), help="Override the preset's number of epochs.")
@option("--preset", help="shipped, paper for the paper's settings, or another of the model's presets.")
@option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a setting. Repeatable.")
@option("--from", "start", metavar="MODEL", help="Fine-tune a shipped model (NAME or NAME.TAG) or a model file.")
@option(
    "--images",
    type=PATH,
    help="For it-pcqa: rated images, in TID2013's layout or a table. RATINGS may then be unrated clouds.",
)
@option("--seed", type=IntRange(0), default=0, help="The seed of the split, the weights and the batches.")
@device_option
@columns_option
@up_option
@force_option
def train_model(
    ratings: Path,
    output: Path,
    model: str | None,
    epochs: int | None,
    preset: str | None,
    settings: tuple[str, ...],
    start: str | None,
    images: Path | None,
    seed: int,
    device: str | None,
    columns: str | None,
    up: UpAxis,
    force: bool,
) -> None:
    """Train a model on rated clouds. Run it again to resume."""
    import logging

    from pcqa import datasets
    from pcqa.batch.outputs import reject_cloud_overwrite
    from pcqa.datasets.images import load_rated_images
    from pcqa.datasets.ratings import assign_columns
    from pcqa.models import model_file, spec
    from pcqa.runtime.files import reject_input_overwrite, require_writable
    from pcqa.training.fitting import fit, hold_out

    name = model.lower() if model else model_file.load_model(start).architecture if start else "default"
    overrides = dict(map(_parse_setting, settings))
    spec.get_preset(name, preset)
    if (images is not None) != (architecture := ARCHITECTURES[name]).learns_from_images:
        kind = "images and unlabelled clouds" if architecture.learns_from_images else "clouds, without --images"
        raise UsageError(f"{name} learns from rated {kind}: `{architecture.training_command}`")
    resolved = resolve_device(device or "auto", is_used=spec.get_model_spec(name).task is not None)
    try:
        require_writable(output)
    except PcqaError as error:  # exit status 2, as for any other invalid option
        raise UsageError(str(error)) from error
    clouds = assign_columns(_load_unlabelled_clouds(ratings) if images else datasets.load_ratings(ratings), columns)
    samples, unlabelled = (load_rated_images(images), clouds) if images else (clouds, [])
    reject_input_overwrite([output], [ratings, images, start, *(sample.path for sample in (*samples, *unlabelled))])
    reject_cloud_overwrite([output], force)
    train, validation = hold_out(samples, seed)

    logger = logging.getLogger("pcqa.training")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    unit = "images" if images else "clouds"
    logger.info(
        "%s: %d %s for training, %d for validation, on %s", name, len(train), unit, len(validation), resolved.name
    )
    fitted = fit(
        name,
        train,
        validation,
        preset=preset,
        overrides=overrides,
        epochs=epochs,
        seed=seed,
        start=start,
        up=up,
        auxiliary=unlabelled,
        device=resolved,
    )
    fitted.save(output)
    trained = fitted.model
    epoch = f"epoch {trained.training_record['epoch']}, " if "epoch" in trained.training_record else ""
    print(
        f"{output}: {trained.version}, {epoch}validation RMSE {trained.training_record['validation_rmse']:.4g}, "
        f"90% of errors within {trained.half_width:.4g}"
    )


def _load_unlabelled_clouds(path: Path) -> list[RatedSample]:
    """Return the clouds of a table or a derived set, except its test split, or else all that `path` denotes."""
    import math

    from pcqa import datasets
    from pcqa.batch.inputs import describe_empty_input, expand_paths
    from pcqa.datasets.sample import RatedSample

    if path.suffix.lower() in (".csv", ".xlsx") or (path / "dataset.json").is_file():
        return [sample for sample in datasets.load_ratings(path) if sample.split != "test"]
    paths = expand_paths([path])
    if problem := describe_empty_input(paths[0]):
        raise PcqaError(problem)
    return [RatedSample(each, math.nan, each) for each in paths]


def _parse_setting(text: str) -> tuple[str, str]:
    key, separator, value = text.partition("=")
    if not separator:
        raise UsageError(f"--set is {text!r}; expected KEY=VALUE")
    return key.strip(), value
