import numpy as np
import pytest
from PIL import Image

from pcqa.io import mesh
from pcqa.io.digest import compute_file_digest

QUAD = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nvn 0 0 1\n"
TEXTURED_QUAD = f"mtllib a.mtl b.mtl\n{QUAD}usemtl m\nf 1/1 2/2 3/3 4/4\n"


@pytest.fixture(autouse=True)
def reduce_sample_count(monkeypatch):
    monkeypatch.setattr(mesh, "_SAMPLES_PER_SIDE", 100)


@pytest.mark.parametrize(
    "faces",
    [
        "f 1 2 3 4",
        "f\t1//1 2//1 \\\r\n3//1 4//1 # a comment",
        "f -4/-4 -3/-3 -2/-2 -1/-1\nv 9 9 9",
        "f 1 2 3\nf 1/1/1 3/3/1 4/4/1",
        "f 1/1 2/2 3/3\nf 1//1 3//1 4//1",
    ],
)
def test_face_syntaxes_cover_the_quad(faces, read_content):
    cloud = read_content("a.obj", f"\ufeff{QUAD}{faces}")
    np.testing.assert_allclose(np.histogram2d(*cloud.xyz.T[:2], bins=2)[0], 2500, rtol=0.05)
    assert (cloud.xyz.max(), cloud.rgb) == (1, None)


@pytest.mark.parametrize("faces", ["", "f 1 2 3"])
@pytest.mark.parametrize("colour", ["0.2 0.4 1", "51 102 255", "51.0 102.0 255.0 255"])
def test_vertex_colours_in_either_range(colour, faces, read_content):
    text = "".join(f"v {position} {colour}\n" for position in ("0 0 0", "1 0 0", "0 1 0"))
    assert (read_content("a.obj", text + faces).rgb == [51, 102, 255]).all()


def test_free_vertices_beside_a_marker_are_the_cloud(read_content):
    cloud = read_content("a.obj", QUAD + "f 1 2 3 4\n" + "".join(f"v {x} 0 5\n" for x in range(200)))
    assert cloud.xyz[:, 0].tolist() == list(range(200))


@pytest.mark.parametrize(
    ("statement", "expected"),
    [("2 a.png", 100), ("-bm 1 -s 0.2 1 1 2 a.png", 0), (r"-clamp on -o 2 0 C:\maps\2 a.png", 200)],
)
def test_texture_options_and_foreign_paths(statement, expected, tmp_path, read_content):
    Image.fromarray(np.array([[0, 200]], "u1")).save(tmp_path / "2 a.png")
    (tmp_path / "a.mtl").write_text("newmtl unused\nmap_Kd absent.png\n")
    (tmp_path / "b.mtl").write_text(f"newmtl m\nKd 0.5 0.5 0.5\nmap_Kd {statement}\n")
    assert read_content("a.obj", TEXTURED_QUAD).rgb.mean() == pytest.approx(expected, abs=1)


def test_missing_texture_is_an_error_and_changes_the_digest(tmp_path, get_read_error):
    (tmp_path / "a.mtl").write_text("newmtl m\nmap_Kd t.png\n")
    assert "the texture 't.png' is missing" in get_read_error("a.obj", TEXTURED_QUAD)
    digest = compute_file_digest(str(tmp_path / "a.obj"))
    Image.new("RGB", (1, 1)).save(tmp_path / "t.png")
    assert compute_file_digest(str(tmp_path / "a.obj")) != digest


@pytest.mark.parametrize(
    ("text", "message"),
    [(QUAD + "f 1 2 5", "index outside"), (QUAD + "f 0 1 2", "index outside"), ("v 1 2", "'v'"), ("# a", "no points")],
)
def test_invalid_file_names_the_cause(text, message, get_read_error):
    assert message in get_read_error("a.obj", text)
