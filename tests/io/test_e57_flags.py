"""Invalid-state flags, colour limits and intensity in E57 files."""

import numpy as np
import pytest

from pcqa import PcqaError, io

libe57 = pytest.importorskip("pye57.libe57")

POSITION = {f"cartesian{axis}": np.arange(10) for axis in "XYZ"}
COLOUR = {"colorRed": [51] * 10, "colorGreen": [1023] * 10, "colorBlue": [120] * 10}
LIMITS = {"colorRed": (0, 255), "colorGreen": (0, 1023), "colorBlue": (100, 200)}


@pytest.fixture
def read_scan(tmp_path):
    def read_scan(columns, limits=LIMITS):
        file = libe57.ImageFile(str(tmp_path / "a.e57"), "w")
        file.extensionsAdd("", libe57.E57_V1_0_URI)
        scan, prototype, colour_limits = (libe57.StructureNode(file) for _ in range(3))
        arrays = {name: np.array(values, float) for name, values in (POSITION | COLOUR | columns).items()}
        for name in arrays:
            prototype.set(name, libe57.IntegerNode(file, 0, 0, 4095))
        for name, bounds in limits.items():
            for suffix, bound in zip(("Minimum", "Maximum"), bounds, strict=True):
                colour_limits.set(name + suffix, libe57.IntegerNode(file, bound))
        scan.set("colorLimits", colour_limits)
        scan.set("points", points := libe57.CompressedVectorNode(file, prototype, libe57.VectorNode(file, True)))
        file.root().set("data3D", scans := libe57.VectorNode(file, True))
        scans.append(scan)
        buffers = libe57.VectorSourceDestBuffer()
        for name, array in arrays.items():
            buffers.append(libe57.SourceDestBuffer(file, name, array, 10, True, True))
        writer = points.writer(buffers)
        writer.write(10)
        writer.close()
        file.close()
        return io.read(tmp_path / "a.e57")

    return read_scan


def test_each_channel_is_scaled_by_its_own_limits(read_scan):
    assert (read_scan({}).rgb == [51, 255, 51]).all()
    assert (read_scan({name: [1] * 10 for name in COLOUR}, dict.fromkeys(COLOUR, (0, 255))).rgb == 1).all()


def test_invalid_points_are_omitted_and_counted(read_scan):
    flags = {"cartesianInvalidState": [1, 2] + [0] * 8, "isColorInvalid": [1, 0, 1, 1, 1] + [0] * 5}
    cloud = read_scan(flags | {"intensity": np.arange(10) * 400, "isIntensityInvalid": [0] * 9 + [1]})
    assert cloud.xyz[:, 0].tolist() == [5, 6, 7, 8, 9]
    assert cloud.reflectance.tolist() == [2000, 2400, 2800, 3200, 0]
    assert cloud.warnings == [
        "omitted 2 points whose position is invalid",
        "omitted 3 points whose colour is invalid",
    ]


def test_mostly_invalid_colour_is_ignored(read_scan):
    cloud = read_scan({"isColorInvalid": [1] * 9 + [0]})
    assert (len(cloud), cloud.rgb) == (10, None)
    assert cloud.warnings == ["ignored the colour, which is invalid for 9 points"]


def test_file_of_only_invalid_points_is_rejected(read_scan):
    with pytest.raises(PcqaError, match="all 10 points are flagged as invalid"):
        read_scan({"cartesianInvalidState": [2] * 10})
