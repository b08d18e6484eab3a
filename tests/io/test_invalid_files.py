"""Size limits and seeded corruption of every format: the result is a cloud or a `PcqaError` with the path."""

import gzip
import json
import re
import struct
import tracemalloc

import DracoPy
import numpy as np
import pye57
import pypcd4
import pytest

from pcqa import PcqaError, io
from pcqa.io import limits

FILE_NAMES = (
    *("binary.ply", "ascii.ply", "faces.ply", "ascii.pcd", "binary.pcd", "binary_compressed.pcd", "a.ply.gz"),
    *("a.las", "a.laz", "a.e57", "a.drc", "a.csv", "a.xyz", "a.pts", "a.ptx", "a.npy", "a.npz"),
)
INVALID_TOKENS = (
    b"",
    b"-1",
    b"0",
    b"4000000000",
    b"9" * 40,
    b"1e999",
    b"nan",
    b'"',
    b",",
    b"\n",
    b"#",
    b"\xff",
    b"x",
)


@pytest.fixture(scope="module")
def valid_files(sample_cloud, tmp_path_factory):
    directory = tmp_path_factory.mktemp("valid")
    for name in "binary.ply", "ascii.ply", "a.ply.gz", "a.las", "a.laz", "a.csv", "a.xyz":
        io.write(directory / name, sample_cloud, ascii=name == "ascii.ply")
    faces = b"element face 2\nproperty list uchar int corners\nelement vertex"
    with_faces = (directory / "binary.ply").read_bytes().replace(b"element vertex", faces)
    (directory / "faces.ply").write_bytes(
        with_faces.replace(b"end_header\n", b"end_header\n" + (b"\3" + bytes(12)) * 2)
    )
    for encoding in "ascii", "binary", "binary_compressed":
        pypcd4.PointCloud.from_xyz_points(sample_cloud.xyz.round()).save(
            directory / f"{encoding}.pcd", pypcd4.Encoding(encoding)
        )
    with pye57.E57(str(directory / "a.e57"), "w") as file:
        file.write_scan_raw({f"cartesian{axis}": sample_cloud.xyz[:, i].copy() for i, axis in enumerate("XYZ")})
    (directory / "a.drc").write_bytes(DracoPy.encode(sample_cloud.xyz, colors=sample_cloud.rgb, create_metadata=True))
    rows = np.column_stack([sample_cloud.xyz, np.full(60, 0.5), sample_cloud.rgb])
    np.savetxt(directory / "a.pts", rows, "%g", header="60", comments="")
    pose = "1\n60\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1"
    np.savetxt(directory / "a.ptx", rows, "%g", header=pose, comments="")
    np.save(directory / "a.npy", rows)
    np.savez_compressed(directory / "a.npz", points=sample_cloud.xyz, colors=sample_cloud.rgb)
    assert all(len(io.read(directory / name)) == 60 for name in FILE_NAMES)
    return {name: (directory / name).read_bytes() for name in FILE_NAMES}


def apply_random_corruption(data, rng):
    for _ in range(rng.integers(1, 4)):
        offset = int(rng.random() ** 3 * len(data))  # mostly in the header
        tokens = list(re.finditer(rb"[\w.]+", data[:600])) or [re.match(b"", data)]
        token = tokens[rng.integers(len(tokens))]
        data = [
            data[:offset] + rng.bytes(1) + data[offset + 1 :],
            data[:offset] + b"\xff" * 4 + data[offset + 4 :],
            data[:offset] + data[offset + rng.integers(1, 30) :],
            data[: token.start()] + INVALID_TOKENS[rng.integers(len(INVALID_TOKENS))] + data[token.end() :],
        ][rng.integers(4)]
    return data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILE_NAMES)
def test_read_returns_cloud_or_error_for_fuzzed_file(name, valid_files, read_content):
    for seed in range(60):
        try:
            cloud = read_content(name, apply_random_corruption(valid_files[name], np.random.default_rng(seed)))
        except PcqaError as error:
            assert name in str(error)
        else:
            assert len(cloud) and np.isfinite(cloud.xyz).all()


@pytest.mark.parametrize("name", [name for name in FILE_NAMES if name not in ("a.csv", "a.xyz")])
def test_read_rejects_truncated_file(name, valid_files, get_read_error):
    assert get_read_error(name, b"") == "the file is empty"
    for fraction in 0.01, 0.1, 0.3, 0.5, 0.7, 0.9:
        message = get_read_error(name, valid_files[name][: int(fraction * len(valid_files[name]))])
        assert fraction < 0.5 or "truncated" in message


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("name", [n for n in FILE_NAMES if n.endswith(("ply", "pcd", "pts", "ptx", "npy"))])
def test_read_rejects_overstated_count_before_allocating(name, gzipped, valid_files, get_read_error):
    data = re.sub(rb"(vertex |POINTS |^|^1\n|\()60\b", rb"\g<1>400000000", valid_files[name], count=1)
    data = data.replace(b"}" + b" " * 7, b"}", name == "a.npy")
    tracemalloc.start()
    message = get_read_error(f"{name}.gz" if gzipped else name, gzip.compress(data) if gzipped else data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "declares 400,000,000 points" in message
    assert peak < 20e6


def test_read_rejects_overstated_las_vlr_count(valid_files, get_read_error):
    assert "invalid header" in get_read_error(
        "a.las", valid_files["a.las"][:100] + struct.pack("<I", 2**32 - 1) + valid_files["a.las"][104:]
    )


@pytest.mark.parametrize("name", FILE_NAMES)
def test_read_enforces_point_limit(name, valid_files, get_read_error, monkeypatch):
    monkeypatch.setattr(limits, "MAX_POINTS", 59)
    assert "exceed the limit of 59" in get_read_error(name, valid_files[name])


def test_read_enforces_decompressed_size_limit(valid_files, get_read_error, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", 1000)
    assert "decompressed size exceeds" in get_read_error("a.las.gz", gzip.compress(valid_files["a.las"]))


def test_read_verifies_gzip_checksum(valid_files, get_read_error):
    data = valid_files["a.ply.gz"]
    assert "corrupt" in get_read_error("a.ply.gz", data[:-8] + bytes(4) + data[-4:])


def test_info_reports_each_failure_and_continues(valid_files, tmp_path, run):
    (tmp_path / "scans").mkdir()
    for name, data in (
        ("scans/1.ply", valid_files["binary.ply"][:-1]),
        ("scans/2.las", valid_files["a.las"]),
        ("a.doc", b"?"),
    ):
        (tmp_path / name).write_bytes(data)
    completed = run("info", "scans", "a.doc", "absent.ply", "*.e57", "--format", "json", cwd=tmp_path)
    truncated, valid, unknown, missing, pattern = json.loads(completed.stdout)
    assert completed.returncode == 1
    assert (valid["path"], valid["points"], valid["has_normals"]) == ("scans/2.las", 60, True)
    assert list(truncated) == ["path", "error"]
    for record, message in (
        (truncated, "truncated"),
        (unknown, "unknown format"),
        (missing, "no such"),
        (pattern, "pattern"),
    ):
        assert message in record["error"] and record["error"] in completed.stderr
    table = run("info", "scans/2.las", cwd=tmp_path)
    assert (table.returncode, table.stdout.splitlines()[1].split()[:3]) == (0, ["scans/2.las", "las", "60"])


@pytest.mark.parametrize("name", [n for n in FILE_NAMES if n.endswith(("ply", "pcd", "pts", "npy"))])
def test_read_rejects_understated_count(name, valid_files, get_read_error):
    data = re.sub(rb"(vertex |POINTS |^|\()60\b", rb"\g<1>59", valid_files[name], count=1)
    assert "longer than the header declares" in get_read_error(name, data)


@pytest.mark.parametrize("line", [b"\n", b"# remark\n"])
@pytest.mark.parametrize("name", ["ascii.ply", "ascii.pcd", "a.xyz", "a.ptx"])
def test_read_enforces_skipped_line_limit(name, line, valid_files, read_content, get_read_error, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SKIPPED_LINES", 1000)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 4096)
    assert len(read_content(name, valid_files[name] + line * 1000)) == 60
    assert "comment lines exceed the limit" in get_read_error(name, valid_files[name] + line * 10_000)
