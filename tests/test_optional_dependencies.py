"""A missing optional package gives an error that names it, and breaks nothing else."""

import sys

import numpy as np
import pytest

import pcqa
from pcqa.degrade.sample import vase
from pcqa.degrade.steps import degrade


@pytest.mark.parametrize(
    ("extension", "module", "package"),
    [("e57", "e57", "pye57"), ("drc", "draco", "DracoPy"), ("pcd", "pcd", "pypcd4")],
)
def test_missing_reader_is_named(extension, module, package, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"pcqa.io.{module}", raising=False)
    (tmp_path / f"scan.{extension}").write_bytes(b"content")
    with pytest.raises(pcqa.PcqaError, match=f"scan.{extension}: .*{package}, which is not installed"):
        pcqa.read(tmp_path / f"scan.{extension}")
    pcqa.write(tmp_path / "scan.ply", pcqa.PointCloud(np.eye(3)))
    assert len(pcqa.read(tmp_path / "scan.ply")) == 3


def test_missing_video_codec_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(pcqa.PcqaError, match="extra `codecs`"):
        degrade(vase(30), ["vpcc=30,30"])
