"""The report: one HTML file that is self-contained and opens offline."""

import base64
import hashlib
from collections.abc import Iterable

import jinja2

from pcqa import __version__
from pcqa.batch.gate import Gate
from pcqa.batch.outcome import Outcome
from pcqa.batch.outputs import reject_cloud_overwrite
from pcqa.report.budget import allocate_levels, rank_outcomes
from pcqa.report.curves import build_curves
from pcqa.report.page_data import build_page_data
from pcqa.report.scripts import ASSETS, join_modules
from pcqa.runtime.files import StrPath, reject_input_overwrite, write_atomically


def write_report(
    path: StrPath,
    outcomes: Iterable[Outcome],
    *,
    gate: Gate | None = None,
    pool: bool = False,
    frame_number: int | None = None,
    force: bool = False,
) -> None:
    """Write the HTML report.

    Args:
        path: The output file.
        outcomes: From `score_files`. With `pictures=True` they have 3D views.
        gate: The thresholds that decide which files fail.
        pool: Numbered files are the frames of sequences, even if their names do not say so.
        frame_number: As for `score_files`.
        force: Replace `path` even if it is a point cloud.

    Raises:
        UsageError: `path` is one of the scored files, or another point cloud.
        PcqaError: `path` cannot be written.
    """
    outcomes, gate = list(outcomes), gate or Gate([])
    reject_input_overwrite([path], (outcome.path for outcome in outcomes))
    reject_cloud_overwrite([path], force)
    ranking = rank_outcomes(outcomes, gate)
    level_counts = allocate_levels(outcomes, ranking)
    previews = {
        index: outcome.preview | {"levels": outcome.preview["levels"][:level_count]}
        for index, (outcome, level_count) in enumerate(zip(outcomes, level_counts, strict=True))
        if outcome.preview and level_count
    }
    data = build_page_data(outcomes, gate, ranking) | {"curves": build_curves(outcomes, frame_number, pool)}
    script, style = join_modules(), "".join((ASSETS / name).read_text("utf-8") for name in ("base.css", "page.css"))
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(ASSETS), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["csp_hash"] = _compute_csp_hash
    page = environment.get_template("page.html").stream(
        data=data, previews=previews, script=script, style=style, version=__version__
    )
    with write_atomically(path) as temporary:
        page.dump(str(temporary), "utf-8")


def _compute_csp_hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
