"""Every `sh` and `python` example in the manual runs, and every link resolves."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pcqa
from pcqa.degrade.sample import vase
from pcqa.degrade.steps import degrade

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def find_examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def to_python_arguments(language, text):
    """Return the interpreter's arguments for each process that the example starts."""
    if language == "python":
        return [["-c", text]]
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
    return [["-m", *line] for line in lines if line]


@pytest.fixture
def example_directory(tmp_path):
    """A directory with the files that the examples read."""
    original = vase(90)
    for name in "original.ply", "originals/frame_0001.ply", "originals/frame_0002.ply", "scans/a.ply":
        pcqa.write(tmp_path / name, original)
    for name in "decoded.ply", "decoded/frame_0001.ply", "decoded/frame_0002.ply", "scans/b.ply", "cloud.ply":
        pcqa.write(tmp_path / name, degrade(original, ["geometry-noise=4", "colour-noise=9"]))
    pcqa.write(tmp_path / "scan.laz", pcqa.PointCloud(original.xyz * 10, original.rgb))
    np.savetxt(tmp_path / "survey.csv", np.c_[np.arange(len(original)), original.xyz, original.rgb], "%g", ",")
    scores, ratings, rng = ["score,mos,content"], ["path,mos,content,reference"], np.random.default_rng(0)
    for content in range(6):
        reference = vase(30 + 2 * content)
        pcqa.write(tmp_path / f"rated/{content}.ply", reference)
        for level in range(1, 6):
            name = f"rated/{content}-{level}.ply"
            pcqa.write(tmp_path / name, degrade(reference, [f"geometry-noise={level}", f"colour-noise={5 * level}"]))
            scores.append(f"{rng.normal(-level):.3f},{6 - level},{content}")
            ratings.append(f"{name},{6 - level},{content},rated/{content}.ply")
    sweep = [
        f"rated/0-{level}.ply,rated/0.ply,{codec},{bits // level}"
        for codec, bits in (("octree", 9000), ("trisoup", 6000))
        for level in (1, 3, 5)
    ]
    (tmp_path / "sweep.csv").write_text("\n".join(["path,reference,codec,bits", *sweep]))
    (tmp_path / "scores.csv").write_text("\n".join(scores))
    (tmp_path / "ratings.csv").write_text("\n".join(ratings))
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if find_examples(page)], ids=lambda page: page.name)
def test_examples_run(page, example_directory):
    for language, text in find_examples(page):
        for arguments in to_python_arguments(language, text):
            completed = subprocess.run(
                [sys.executable, *arguments], cwd=example_directory, capture_output=True, text=True
            )
            assert completed.returncode == 0, f"{arguments}\n{completed.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked_page = page.parent / target if target else page
        assert linked_page.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked_page.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
