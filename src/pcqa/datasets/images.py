"""Rated image databases: a directory in TID2013's layout, or a table."""

import math
from pathlib import Path

from PIL import Image

from pcqa.core.errors import PcqaError
from pcqa.datasets.ratings import require_spread
from pcqa.datasets.ratings_table import COLUMNS, build_rated_set
from pcqa.datasets.sample import RatedImage
from pcqa.io.sheet import Sheet
from pcqa.runtime.files import StrPath
from pcqa.runtime.progress import print_note

_TID_RATINGS_NAME = "mos_with_names.txt"
_MAX_LISTED_NAMES = 10


def load_rated_images(path: StrPath) -> list[RatedImage]:
    """Return the samples of an image database. Each `path` is an image's, and a higher `mos` is better.

    Args:
        path: A directory in the layout of TID2013 or TID2008, or a table with the columns of a ratings table.

    Raises:
        PcqaError: The ratings are unreadable, invalid or constant, or an image is missing.
    """
    location = Path(path)
    if location.is_dir():
        samples, missing = _load_tid(location)
    else:
        table = build_rated_set(Sheet.read(location, [COLUMNS["path"], COLUMNS["mos"]]))
        samples, missing = [RatedImage(**vars(sample)) for sample in table.samples], table.missing
        for note in table.notes:
            print_note(note.replace("cloud", "image"))
    if missing:
        names = ", ".join(missing[:_MAX_LISTED_NAMES])
        raise PcqaError(f"{path}: {len(missing)} of {len(missing) + len(samples)} rated images are missing: {names}")
    require_spread([sample.mos for sample in samples], f"{path}: the ratings")
    return samples


def read_image(path: StrPath) -> Image.Image:
    """Return the file as 8-bit RGB, or raise `PcqaError`."""
    try:
        with Image.open(path) as image:
            # Pillow's conversion would clip 16-bit grey at 255.
            return (image.point(lambda value: value / 257) if image.mode.startswith("I;16") else image).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise PcqaError(f"{path}: cannot read the image: {error}") from error


def _load_tid(directory: Path) -> tuple[list[RatedImage], list[str]]:
    """Return the samples, and the names of missing images. A line is a rating and `iCONTENT_TYPE_LEVEL.bmp`."""
    # The database's file names and its list differ in letter case.
    files = {path.name.lower(): path for path in sorted(directory.rglob("*")) if path.is_file()}
    if (ratings_path := files.get(_TID_RATINGS_NAME)) is None:
        raise PcqaError(
            f"{directory} contains no {_TID_RATINGS_NAME}; expected TID2013's layout, or a table with the columns "
            "path and mos"
        )
    samples, missing = [], []
    for number, line in enumerate(ratings_path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        try:
            text, name = line.strip().split(maxsplit=1)
            mos = float(text)
        except ValueError:
            mos = math.nan
        if not math.isfinite(mos):
            raise PcqaError(f"{ratings_path}: line {number} is {line[:80]!r}; expected a rating and a file name")
        if image_path := files.get(name.lower()):
            samples.append(RatedImage(str(image_path), mos, name.lower().partition("_")[0]))
        else:
            missing.append(name)
    return samples, missing
