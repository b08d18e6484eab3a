"""Gaussian splats in PLY, `.splat` and SPZ, packed here according to their specifications."""

import gzip
import struct
from compression import zstd

import numpy as np
import pytest

from pcqa import io

XYZ = [[1.5, -2.25, 3], [9, 9, 9], [-100, 0.5, 7]]
"""The second splat is invisible."""


def make_ply(encoding):
    names = "x", "y", "z", "f_dc_0", "f_dc_1", "f_dc_2", "opacity"
    header = f"ply\nformat {encoding} 1.0\nelement vertex 3\n{''.join(f'property float {name}\n' for name in names)}"
    rows = np.column_stack([XYZ, [[-9, 0.3268, 9]] * 3, [3, -5.6, -5.5]]).astype("<f4")
    body = "\n".join(" ".join(map(str, row)) for row in rows).encode() if encoding == "ascii" else rows.tobytes()
    return f"{header}end_header\n".encode() + body


def make_splat():
    rows = zip(XYZ, (255, 0, 1), strict=True)
    return b"".join(struct.pack("<6f8B", *xyz, 1, 1, 1, 0, 151, 255, alpha, 255, 128, 128, 128) for xyz, alpha in rows)


def make_spz(version, count=3):
    fixed_point = b"".join(int(value * 4096).to_bytes(3, "little", signed=True) for value in np.ravel(XYZ))
    positions = np.array(XYZ, "<f2").tobytes() if version == 1 else fixed_point
    rotations = bytes(12 if version > 2 else 9)
    streams = [positions, bytes([255, 0, 1]), bytes([0, 140, 255] * 3), bytes(9), rotations, bytes(27)]
    header = struct.pack("<4sII3B", b"NGSP", version, count, 1, 12, 0)
    if version < 4:
        return gzip.compress(header + b"\0" + b"".join(streams))
    table = b"".join(struct.pack("<QQ", len(zstd.compress(stream)), len(stream)) for stream in streams)
    return header + struct.pack("<BI12x", 6, 32) + table + b"".join(map(zstd.compress, streams))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ply", make_ply("ascii")),
        ("a.ply", make_ply("binary_little_endian")),
        ("a.splat", make_splat()),
        *(("a.spz", make_spz(version)) for version in (1, 2, 3, 4)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_visible_centres_are_read(name, content, read_content, tmp_path):
    cloud = read_content(name, content)
    assert (cloud.xyz.tolist(), cloud.rgb.tolist()) == (XYZ[::2], [[0, 151, 255]] * 2)
    assert "only the centres" in cloud.warnings[0]
    assert "omitted 1 invisible" in cloud.warnings[1]
    assert [chunk.warnings for chunk in io.read_chunks(tmp_path / name)] == [cloud.warnings]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.splat", make_splat()[:-1], "not a multiple of 32"),
        ("a.splat", make_splat()[32:64], "are invisible"),
        ("a.splat", np.random.default_rng(0).bytes(3200), "not .splat"),
        ("a.spz", make_spz(2, count=2), "longer than the header"),
        ("a.spz", make_spz(2, count=400_000_000), "truncated"),
        ("a.spz", make_spz(2)[:-4], "truncated"),
        ("a.spz", make_spz(4, count=2), "disagrees"),
        ("a.spz", make_spz(4)[:-1], "truncated"),
        ("a.spz", make_spz(5), "version is 5"),
        ("a.spz", bytes(99), "not a valid SPZ"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_splats_are_rejected(name, content, message, get_read_error):
    assert message in get_read_error(name, content)
