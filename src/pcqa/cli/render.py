"""`pcqa render`."""

from pathlib import Path
from typing import Literal

from click import Choice, IntRange, argument, command, option

from pcqa.cli.options import PATH, columns_option, force_option, up_option
from pcqa.core.errors import PcqaError, UsageError

_DEFAULT_SIZES = {"rings": 1080, "crops": 224, "cube": 1024}


@command("render")
@argument("path", type=PATH, help="The input cloud.")
@option("--output", "-o", type=PATH, help="A directory, or a .png or .jpg for the sheet alone.  [default: NAME-views]")
@option(
    "--views",
    type=Choice(list(_DEFAULT_SIZES)),
    default="rings",
    help="GC-PCQA's two camera rings, the crops of them that it scores, or six cube faces.",
)
@option("--stride", type=float, default=36, help="The angle between the views of a ring, in degrees.")
@option("--size", type=IntRange(16, 4096), help="The side of a view, in pixels.")
@option("--splat", type=IntRange(1, 64), default=2, help="The side of a point, in pixels.")
@option("--depth", is_flag=True, help="Show depth instead of colour.")
@columns_option
@up_option
@force_option
def render_cloud(
    path: Path,
    output: Path | None,
    views: Literal["rings", "crops", "cube"],
    stride: float,
    size: int | None,
    splat: int,
    depth: bool,
    columns: str | None,
    up: str,
    force: bool,
) -> None:
    """Write views of a cloud and a contact sheet of them."""
    from PIL import Image

    from pcqa import io
    from pcqa.batch.outputs import reject_cloud_overwrite, select_format
    from pcqa.render.sheet import compose_contact_sheet, render_views
    from pcqa.runtime.files import reject_input_overwrite, write_atomically

    if depth and views == "crops":
        raise UsageError("--views is crops; --depth requires rings or cube")
    reject_input_overwrite([output], [path])
    reject_cloud_overwrite([output], force)
    formats = dict.fromkeys((".png", ".jpg", ".jpeg"), "sheet")
    is_sheet = output and not output.is_dir() and select_format(output, formats, "directory") == "sheet"
    cloud = io.as_cloud(path, columns)
    try:
        images = render_views(cloud, views, size or _DEFAULT_SIZES[views], splat, stride, up, depth)
    except PcqaError as error:
        raise type(error)(f"{path}: {error}") from error
    output = output or Path(f"{path.stem}-views")
    if is_sheet:
        sheet_path, files = output, {}
    else:
        sheet_path = output / "sheet.png"
        files = {output / f"{name}.png": Image.fromarray(pixels) for name, pixels in images.items()}
    files[sheet_path] = compose_contact_sheet(images)
    reject_input_overwrite(files, [path])
    for target, image in files.items():
        with write_atomically(target) as temporary:
            image.save(temporary)
    print(sheet_path)
