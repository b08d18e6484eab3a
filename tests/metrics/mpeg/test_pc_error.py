import re

import numpy as np
import pytest

import pcqa
from pcqa.metrics.mpeg.pc_error import Request, generate_report
from tests.metrics.mpeg import generated_clouds


def parse_values(lines):
    """Return the value of each result line, keyed by its label without spaces."""
    pairs = (line.split(": ") for line in lines if line.startswith(" "))
    return {label.replace(" ", ""): float(value) for label, value in pairs}


@pytest.mark.parametrize("number", "12345")
def test_output_matches_the_original(golden, run, number):
    [path] = golden.directory.glob(f"pc_error_stdout/{number}_*")
    command, *expected = path.read_text().splitlines()
    lines = run("pc-error", *command.split()[1:], cwd=golden.directory).stdout.splitlines()
    assert lines[:-1] == expected[:-1]
    assert re.sub(r"[\d.]+ ", "", lines[-1]) == re.sub(r"[\d.]+ ", "", expected[-1])


def test_every_option_gives_the_recorded_values(golden):
    for record in golden.select_records("mpeg", "pc_error"):
        options = {name: int(value) for name, value in re.findall(r"--(\w+)=(\d+)", record["options"])}
        paths = (str(golden.directory / record[role]) for role in ("reference", "distorted"))
        actual = parse_values(generate_report(Request(*paths, **options)))
        channels = {0: ("r", "g", "b"), 1: ("y", "cb", "cr"), 8: ("y", "co", "cg")}[options.get("mseSpace", 1)]
        for direction, block in ("ab", "1"), ("ba", "2"), ("sym", "F"):
            labels = {"d1_mse": f"mse{block}(p2point)", "d2_mse": f"mse{block}(p2plane)"}
            labels["d1_psnr"] = f"mse{block},PSNR(p2point)"
            for index, channel in enumerate(channels):
                labels |= {
                    f"{channel}_mse": f"c[{index}],{block}",
                    f"{channel}_psnr": f"c[{index}],PSNR{block}",
                }
                labels[f"{'rgb'[index]}_hausdorff_psnr"] = f"h.c[{index}],PSNR{block}"
            for key, label in labels.items():
                expected = record["values"].get(f"{key}_{direction}", np.inf)
                assert actual[label] == pytest.approx(expected, rel=1e-6), (record["options"], label)


@pytest.mark.parametrize("kind", generated_clouds.KINDS)
def test_ties_and_nan_normals_give_the_recorded_values(tmp_path, kind):
    paths = generated_clouds.write_pair(tmp_path, kind)
    for options, expected in generated_clouds.read_records(kind):
        actual = parse_values(generate_report(Request(*paths, color=1, lidar=1, **options)))
        assert {label: actual[label] for label in expected} == pytest.approx(expected, rel=1e-6, abs=0), options


def test_float_reflectance_of_duplicate_points_is_not_truncated(tmp_path):
    paths, xyz = [str(tmp_path / name) for name in ("a.ply", "b.ply")], np.eye(3).repeat(2, axis=0)
    pcqa.write(paths[0], pcqa.PointCloud(xyz, reflectance=[0.2, 0.4] * 3))
    pcqa.write(paths[1], pcqa.PointCloud(xyz[::2], reflectance=[0.35] * 3))
    assert parse_values(generate_report(Request(*paths, lidar=1)))["r,F"] == pytest.approx(0.0025)


def test_negative_d2_from_nan_normals_has_a_nan_psnr(tmp_path):
    paths, xyz = [str(tmp_path / name) for name in ("a.ply", "b.ply")], np.eye(3) * 9
    pcqa.write(paths[0], pcqa.PointCloud(xyz, normals=np.full((3, 3), np.nan)))
    pcqa.write(paths[1], pcqa.PointCloud(xyz + 1))
    actual = parse_values(generate_report(Request(*paths)))
    assert (actual["mse1(p2plane)"], actual["mse2(p2plane)"]) == (-3, 3)
    assert np.isnan(actual["mse1,PSNR(p2plane)"])


@pytest.fixture
def ply_paths(tmp_path):
    """Two files with reflectance. The point of the first is midway between the two points of the second."""
    paths = [str(tmp_path / name) for name in ("a.ply", "b.ply")]
    header = "ply\nformat ascii 1.0\nelement vertex {}\n" + "".join(
        f"property {entry}\n"
        for entry in (
            "float x",
            "float y",
            "float z",
            "uchar red",
            "uchar green",
            "uchar blue",
            "uint16 reflectance",
        )
    )
    for path, rows in zip(paths, (["1 0 0 10 0 0 7"], ["0 0 0 13 0 0 9", "2 0 0 20 0 0 9"]), strict=True):
        with open(path, "w") as stream:
            print(header.format(len(rows)) + "end_header", *rows, sep="\n", file=stream)
    return paths


@pytest.mark.parametrize(("rule", "error"), [(1, 7**2), (3, 3**2), (4, 10**2)])
def test_neighbors_proc_selects_among_tied_colours(ply_paths, rule, error):
    actual = parse_values(
        generate_report(Request(*ply_paths, color=1, lidar=1, mseSpace=0, resolution=1, neighborsProc=rule))
    )
    assert (actual["c[0],1"], actual["r,F"]) == (error, 4)


def test_short_and_valueless_options_are_accepted(ply_paths, run):
    completed = run("pc-error", "-a", ply_paths[0], "-b", ply_paths[1], "--color", "-s", 1, "-r", 7)
    assert "Peak distance for PSNR: 7\n" in completed.stdout
    assert "c[0],PSNR1" in completed.stdout
    assert "Final" not in completed.stdout


@pytest.mark.parametrize("option", ["--colour=1", "--mseSpace=2", "--resolution=nan", "positional", "-r"])
def test_invalid_option_exits_with_2(ply_paths, run, option):
    assert run("pc-error", "-a", ply_paths[0], "-b", ply_paths[1], option).returncode == 2


def test_unreadable_file_exits_with_255(ply_paths, run):
    completed = run("pc-error", "-a", ply_paths[0], "-b", "absent.ply")
    assert (completed.returncode, "absent.ply" in completed.stderr) == (255, True)


def test_cloud_at_a_survey_offset_keeps_float64(make_sphere, tmp_path):
    paths = [str(tmp_path / name) for name in ("a.ply", "b.ply")]
    for path, shift in zip(paths, (0, 0.001), strict=True):
        pcqa.write(path, pcqa.PointCloud(make_sphere().xyz + 5e6 + shift))
    assert parse_values(generate_report(Request(*paths)))["mseF(p2point)"] == pytest.approx(3e-6, rel=1e-4)
