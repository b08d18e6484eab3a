"""`pcqa info`."""

import sys
from typing import Any

from click import command

from pcqa.cli.options import columns_option, format_option, paths_argument
from pcqa.runtime.progress import print_note, track_progress


@command("info")
@paths_argument
@columns_option
@format_option
def describe_files(paths: tuple[str, ...], columns: str | None, output_format: str) -> None:
    """Show each file's point count, bounding box, colour and normals."""
    import json

    from pcqa.batch.inputs import expand_paths
    from pcqa.cli.output import write_output
    from pcqa.report.table import align_columns

    files = expand_paths(paths)
    tracked = track_progress(files, "Reading", len(files)) if len(files) > 1 else files
    records = [_describe_file(path, columns) for path in tracked]
    errors = [record["error"] for record in records if "error" in record]
    if output_format == "json":
        print(json.dumps(records, indent=2, allow_nan=False))
    elif rows := [_format_row(record) for record in records if "error" not in record]:
        header = "file", "format", "points", "minimum corner", "size", "mean colour", "normals", "notes"
        write_output(align_columns(header, rows, right={"points"}))
    for error in errors:
        print_note(error)
    if errors:
        sys.exit(1)


def _describe_file(path: str, columns: str | None) -> dict[str, Any]:
    import numpy as np

    from pcqa import io
    from pcqa.batch.inputs import describe_empty_input
    from pcqa.core.errors import PcqaError

    if message := describe_empty_input(path):
        return {"path": path, "error": message}
    point_count = dropped_count = 0
    corners: list[np.ndarray] = []
    colour_sums = []
    warnings: list[str] = []
    try:
        for chunk in io.read_chunks(path, columns):
            warnings += chunk.warnings
            point_count, dropped_count = point_count + len(chunk), dropped_count + chunk.dropped
            corners += chunk.get_bounds() if len(chunk) else ()
            if chunk.rgb is not None:
                colour_sums.append([channel.sum(dtype=np.int64) for channel in chunk.rgb.T])
    except PcqaError as error:
        return {"path": path, "error": str(error)}
    return {
        "path": path,
        "format": io.get_format_name(path),
        "points": point_count,
        "bbox_min": np.min(corners, axis=0).tolist(),
        "bbox_max": np.max(corners, axis=0).tolist(),
        "mean_rgb": (np.sum(colour_sums, axis=0) / point_count).tolist() if colour_sums else None,
        "has_normals": chunk.normals is not None,
        "points_not_finite": dropped_count,
        "warnings": list(dict.fromkeys(warnings)),
    }


def _format_row(record: dict[str, Any]) -> tuple[str, ...]:
    bbox_min, bbox_max, dropped_count = record["bbox_min"], record["bbox_max"], record["points_not_finite"]
    dropped = [f"dropped {dropped_count:,} points that are not finite"] if dropped_count else []
    return (
        record["path"],
        record["format"],
        f"{record['points']:,}",
        " ".join(f"{value:.{10 if abs(value) >= 1e4 else 6}g}" for value in bbox_min),
        " x ".join(f"{upper - lower:.6g}" for lower, upper in zip(bbox_min, bbox_max, strict=True)),
        " ".join(f"{level:.0f}" for level in record["mean_rgb"] or ()) or "none",
        "yes" if record["has_normals"] else "no",
        "; ".join(dropped + record["warnings"]),
    )
