import struct

from pcqa.io import colmap

POINTS = [(7 * index, index + 0.5, 2, -3, index, 1, 0, 0.25, *range(2 * (index % 4))) for index in range(20)]


def assert_points_equal(cloud):
    assert cloud.xyz.tolist() == [list(point[1:4]) for point in POINTS]
    assert cloud.rgb.tolist() == [list(point[4:7]) for point in POINTS]


def test_binary_tracks_are_skipped(read_content, get_read_error, monkeypatch):
    monkeypatch.setattr(colmap, "_BLOCK_BYTES", 200)
    body = b"".join(struct.pack(f"<Q3d3BdQ{len(p) - 8}I", *p[:8], len(p[8:]) // 2, *p[8:]) for p in POINTS)
    assert_points_equal(read_content("points3D.bin", struct.pack("<Q", 20) + body))
    assert "truncated" in get_read_error("points3D.bin", struct.pack("<Q", 20) + body[:-1])
    assert "longer than the header" in get_read_error("points3D.bin", struct.pack("<Q", 19) + body)


def test_text_is_recognised_by_comment_or_by_name_and_rows(read_content, get_read_error):
    comment = "#   POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n"
    body = "".join(" ".join(map(str, point)) + "\n" for point in POINTS)
    assert_points_equal(read_content("a.txt", comment + body))
    assert_points_equal(read_content("points3D.txt", body))
    assert "declares 21 points" in get_read_error("a.txt", f"{comment}# Number of points: 21\n{body}")
    assert read_content("points3D.txt", "1 2 3\n").xyz.tolist() == [[1, 2, 3]]
