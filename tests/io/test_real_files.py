"""Files from other tools, compared with independently parsed expected values."""

import csv
import gzip
import json

import numpy as np
import pytest

from pcqa import PcqaError, io

READABLE_INPUTS = (
    *("pycolmap_points3D.txt", "colmap_points3D.txt", "ros_topic.csv", "timestamp_first.csv"),
    *("splat_unit_colour_overshoot.ply", "duplicate_property.ply", "colour_10_bit.ply", "float_colour_256.ply"),
    *("transparent_splats.ply", "scaniverse_v2.spz", "antimatter.splat", "kitti.bin", "nuscenes.pcd.bin"),
)


@pytest.fixture(scope="module")
def manifest(shared):
    with open(shared / "formats" / "manifest.csv") as stream:
        rows = list(csv.DictReader(stream))
    sampled = [row for row in rows if row["format"] in ("obj", "glb") and row["special"].startswith("mesh")]
    return [row | {"path": shared / "formats" / row["file"]} for row in rows if row not in sampled]


@pytest.fixture(scope="module")
def input_manifest(shared):
    with open(shared / "inputs" / "manifest.csv") as stream:
        return {row["file"]: row | {"path": shared / "inputs" / row["file"]} for row in csv.DictReader(stream)}


@pytest.mark.parametrize(
    ("name", "message", "columns"),
    [
        *((name, None, None) for name in READABLE_INPUTS),
        ("survey_pnezd_from_1001.csv", "--columns _,x,y,z,_;", "id,x,y,z,description"),
        ("ids_with_gaps.csv", "--columns _,x,y,z,_,_,_;", "id,x,y,z,red,green,blue"),
        ("waymo_intensity_elongation_time.npy", "--columns x,y,z,_,_,_;", "x,y,z,intensity,_,_"),
        ("assimp_uchar_header_float_data.ply", "body is longer than the header declares", None),
    ],
)
def test_read_agrees_with_the_input_manifest(name, message, columns, input_manifest):
    row = input_manifest[name]
    if message:
        assert row["error_allowed"]
        with pytest.raises(PcqaError, match=message):
            io.read(row["path"])
    if row["error_allowed"] != "required":
        cloud = io.read(row["path"], columns)
        assert len(cloud) == int(row["points"])
        expected_bounds = parse_numbers(row["bbox_min"]), parse_numbers(row["bbox_max"])
        np.testing.assert_allclose(cloud.get_bounds(), expected_bounds, rtol=0, atol=3e-4)
        expected = pytest.approx(parse_numbers(row["mean_rgb"]), abs=0.2) if row["mean_rgb"] else None
        assert (None if cloud.rgb is None else cloud.rgb.mean(axis=0)) == expected


def parse_numbers(text):
    return np.array(text.split(), float)


def test_info_agrees_with_the_manifest(manifest, run):
    completed = run("info", *(row["path"] for row in manifest), "--format", "json")
    assert completed.returncode == 0, completed.stderr
    assert len(manifest) > 50
    for row, record in zip(manifest, json.loads(completed.stdout), strict=True):
        low, high = parse_numbers(row["bbox_min"]), parse_numbers(row["bbox_max"])
        assert (record["format"], record["points"]) == (row["format"], int(row["points"])), row["file"]
        error = np.abs(np.array([record["bbox_min"], record["bbox_max"]]) - [low, high]).max()
        assert error <= 2e-6 * (high - low).max(), row["file"]
        expected = pytest.approx(parse_numbers(row["mean_rgb"]), abs=1) if row["mean_rgb"] else None
        assert record["mean_rgb"] == expected, row["file"]


def test_read_accepts_gzip_and_upper_case_extensions(manifest, read_content, assert_clouds_equal):
    for row in manifest:
        if row["path"].stat().st_size < 300_000:
            compressed = gzip.compress(row["path"].read_bytes(), 1)
            assert_clouds_equal(read_content(f"{row['file']}.gz".upper(), compressed), io.read(row["path"]))
