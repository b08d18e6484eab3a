import numpy as np
from PIL import Image

import pcqa
from tests.render.ellipsoid import sample_ellipsoid


def test_render_command_writes_views_and_a_contact_sheet(run, tmp_path):
    pcqa.write(tmp_path / "ball.ply", pcqa.PointCloud(*sample_ellipsoid()))
    assert run("render", "ball.ply", "--stride", 120, "--size", 64, cwd=tmp_path).returncode == 0
    names = sorted(path.stem for path in (tmp_path / "ball-views").iterdir())
    assert names == [*(f"horizontal-0{i}" for i in range(3)), "sheet", *(f"vertical-0{i}" for i in range(3))]
    assert np.asarray(Image.open(tmp_path / "ball-views/vertical-01.png"))[32, 32].min() < 250
    completed = run("render", "ball.ply", "--views", "cube", "--depth", "--size", 64, "-o", "d.png", cwd=tmp_path)
    assert completed.returncode == 0 and (tmp_path / "d.png").is_file()
    assert run("render", "ball.ply", "--stride", 0, cwd=tmp_path).returncode == 2
