import zipfile
from pathlib import Path

import pytest

from pcqa.batch.inputs import expand_paths


def create_files(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_directories_and_patterns_expand_to_clouds_in_natural_order():
    create_files("a/f10.ply", "a/f9.PLY", "a/b/x.laz", "a/notes.md", "a/.partial-f1.ply", "a/.git/y.ply", "odd[1].ply")
    Path("a/b/loop").symlink_to("..")
    assert expand_paths(["a"]) == ["a/b/x.laz", "a/f9.PLY", "a/f10.ply"]
    assert expand_paths(["a/f*", "odd[1].ply", "gone.ply", "a/notes.md"]) == [
        *("a/f9.PLY", "a/f10.ply"),
        *("odd[1].ply", "gone.ply", "a/notes.md"),
    ]


def test_urls_expand_to_readable_urls(tmp_path):
    fsspec = pytest.importorskip("fsspec")
    with zipfile.ZipFile("set.zip", "w") as archive:
        for name in "in/f10.ply", "in/f2.ply", "in/readme.md":
            create_files(name)
            Path(name).write_text(name)
            archive.write(name)

    def read_url(url):
        with fsspec.open(url) as stream:
            return stream.read()

    for url in f"file://{tmp_path}/in", f"file://{tmp_path}/i?/f*", "zip://in/*::set.zip", "zip://::set.zip":
        assert [read_url(expanded) for expanded in expand_paths([url])] == [b"in/f2.ply", b"in/f10.ply"], url
