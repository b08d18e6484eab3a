"""Withheld points, intensity, stale VLRs and coordinate systems in LAS files."""

import struct

import laspy
import numpy as np
import pytest

from pcqa import PcqaError, PointCloud, io
from pcqa.io import crs, las
from pcqa.io.units import AxisUnits, convert_to_uniform_units, match_reference_units

XYZ = np.random.default_rng(0).uniform(0, 30, (100, 3)).round(2)
METRE, FOOT = 'UNIT["metre",1]', 'UNIT["foot",0.3048,AUTHORITY["EPSG","9002"]]'
GEOGRAPHIC_WKT = 'GEOGCS["WGS 84",DATUM["d",SPHEROID["s",6378137,298.25]],UNIT["degree",0.01745]]'
MIXED_WKT = f'COMPD_CS["a [b]",PROJCS["p",{GEOGRAPHIC_WKT},{METRE}],VERT_CS["v",{FOOT}]]'


def create_las(point_format=3, xyz=XYZ, scale=0.01):
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.scales = np.array([scale, scale, 0.01])
    file = laspy.LasData(header)
    file.x, file.y, file.z = xyz.T
    return file


def pack_keys(keys):
    entries = (struct.pack("<4H", key, 0, 1, value) for key, value in keys.items())
    return struct.pack("<4H", 1, 1, 0, len(keys)) + b"".join(entries)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("point_format", range(11))
def test_withheld_points_are_omitted_and_counted(name, point_format, tmp_path, monkeypatch):
    file = create_las(point_format)
    file.withheld = is_withheld = (np.arange(100) % 10 == 0) | (np.arange(100) >= 80)
    file.synthetic, file.intensity = np.ones(100, bool), np.arange(100) * 600
    if has_colour := "red" in file.point_format.dimension_names:
        file.red = file.green = file.blue = np.where(is_withheld, 65535, 200)
    file.write(tmp_path / name)
    monkeypatch.setattr(las, "_BLOCK_BYTES", file.point_format.size * 40)
    readings = [io.read(tmp_path / name)], [io.as_cloud(file)], [io.as_cloud(file.points)]
    for chunks in *readings, list(io.read_chunks(tmp_path / name)):
        assert [text for chunk in chunks for text in chunk.warnings] == ["omitted 28 withheld points"]
        chunks = [chunk for chunk in chunks if len(chunk)]
        np.testing.assert_allclose(np.concatenate([chunk.xyz for chunk in chunks]), XYZ[~is_withheld])
        reflectance = np.concatenate([chunk.reflectance for chunk in chunks])
        np.testing.assert_array_equal(reflectance, np.flatnonzero(~is_withheld) * 600)
        assert not has_colour or all((chunk.rgb == 200).all() for chunk in chunks)


def test_file_of_only_withheld_points_is_rejected(tmp_path):
    file = create_las()
    file.withheld = np.ones(100, bool)
    file.write(tmp_path / "a.las")
    for read in io.read, lambda path: list(io.read_chunks(path)):
        with pytest.raises(PcqaError, match="all 100 points are withheld"):
            read(tmp_path / "a.las")


def test_reflectance_field_takes_precedence_and_unset_intensity_is_none():
    file = create_las()
    assert las.from_laspy(file).reflectance is None
    file.add_extra_dim(laspy.ExtraBytesParams("Reflectance", "f4"))
    file.intensity, file["Reflectance"] = np.full(100, 7), np.full(100, -3.5)
    assert (las.from_laspy(file).reflectance == -3.5).all()


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_extra_bytes_vlr_that_exceeds_the_record_is_ignored(name, tmp_path, read_content):
    file = create_las(7)
    file.add_extra_dim(laspy.ExtraBytesParams("height", "u2"))
    file.write(tmp_path / name)
    data = bytearray((tmp_path / name).read_bytes())
    data[data.index(b"height") - 2] = 10  # the data type: double
    np.testing.assert_allclose(read_content(name, data).xyz, XYZ)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({1024: 1, 3076: 9001, 4099: 9002}, AxisUnits(z_scale=0.3048)),
        ({1024: 1, 3072: 26910, 4096: 6360}, AxisUnits(z_scale=0.3048)),
        ({3072: 2994, 4099: 9001}, AxisUnits(z_scale=1 / 0.3048)),
        ({3072: 2994, 4096: 5703, 4099: 9003}, AxisUnits()),
        ({3072: 2994, 4096: 5103}, AxisUnits()),
        ({1024: 1, 2048: 4269, 3076: 9002}, AxisUnits()),
        ({1024: 2, 2048: 4326}, AxisUnits(is_geographic=True)),
        ({2048: 4326}, AxisUnits(is_geographic=True)),
        ({1024: 3, 2048: 4326}, None),
        ({3072: 32767, 4099: 9002}, None),
    ],
)
def test_parse_geotiff_units(keys, expected):
    assert crs.parse_geotiff_units(pack_keys(keys), b"") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MIXED_WKT, AxisUnits(z_scale=0.3048)),
        (MIXED_WKT.replace("[", " (").replace("]", ")\n").lower(), AxisUnits(z_scale=0.3048)),
        (f'PROJCS["p",{GEOGRAPHIC_WKT},{FOOT}],VERTCS["v",{METRE}]', AxisUnits(z_scale=1 / 0.3048)),
        (f'PROJCS["p",{GEOGRAPHIC_WKT},{FOOT},VERTCS["v",UNIT["US survey foot",1.0]]]', AxisUnits()),
        (
            'COMPOUNDCRS["c",PROJCRS["p",BASEGEOGCRS["g"],CONVERSION["c",PARAMETER["e",0,LENGTHUNIT["metre",1]]],'
            'CS[Cartesian,2],AXIS["(E)",east,LENGTHUNIT["foot",0.3048]],AXIS["(N)",north,LENGTHUNIT["foot",0.3048]]],'
            'VERTCRS["v",CS[vertical,1],AXIS["(H)",up],LENGTHUNIT["metre",1]]]',
            AxisUnits(z_scale=1 / 0.3048),
        ),
        (f'BOUNDCRS[SOURCECRS[PROJCRS["p",{METRE}]],TARGETCRS[GEOGCRS["g"]]]', AxisUnits()),
        (f'COMPD_CS["c",{GEOGRAPHIC_WKT},VERT_CS["v",{METRE}]]', AxisUnits(is_geographic=True)),
        ('GEODCRS["g",CS[ellipsoidal,3]]', AxisUnits(is_geographic=True)),
        ('GEODCRS["g",CS[Cartesian,3]]', AxisUnits()),
        ('PROJCS["p",UNIT["m"]]]]', None),
        pytest.param("A[" * 5000, None, id="deep nesting"),
    ],
)
def test_parse_wkt_units(text, expected):
    assert crs.parse_wkt_units(text) == expected


@pytest.mark.parametrize("storage", ["keys", "wkt", "extended wkt"])
def test_heights_are_converted_to_the_horizontal_unit(storage, tmp_path):
    file = create_las()
    record = (34735, "", pack_keys({3076: 9001, 4099: 9002})) if storage == "keys" else (2112, "", MIXED_WKT.encode())
    file.evlrs = laspy.vlrs.vlrlist.VLRList()
    (file.evlrs if storage == "extended wkt" else file.vlrs).append(laspy.VLR("LASF_Projection", *record))
    file.write(path := tmp_path / "a.laz")
    for cloud in io.read(path), io.read(path)[:], next(io.read_chunks(path)), las.from_laspy(laspy.read(path)):
        converted = io.as_cloud(io.as_cloud(cloud))
        np.testing.assert_allclose(cloud.xyz, XYZ)
        np.testing.assert_allclose(converted.xyz, XYZ * [1, 1, 0.3048])
        assert converted.warnings == ["multiplied z by 0.3048 to convert it to the unit of x and y"]
    for copy in PointCloud(XYZ), PointCloud(converted.xyz):
        np.testing.assert_allclose(match_reference_units(copy, converted).xyz, converted.xyz)


def test_declared_degrees_are_rejected_unless_the_coordinates_contradict_them():
    for offset, is_rejected in ([-94.7, 31, 0], True), ([5e5, 4e6, 0], False):
        file = create_las(xyz=XYZ * [1e-2, 1e-2, 0] + offset, scale=0.01)
        file.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", GEOGRAPHIC_WKT.encode()))
        if is_rejected:
            with pytest.raises(PcqaError, match=r"degrees.*EPSG:32615"):
                convert_to_uniform_units(las.from_laspy(file))
        else:
            assert len(convert_to_uniform_units(las.from_laspy(file))) == 100


@pytest.mark.parametrize("scale", [(1e-5, 1e-5, 1), (3e-4, 3e-4, 0.3), (1e-7, 1e-7, 0.05)])
@pytest.mark.parametrize("offset", [(151.2, -33.9, 40), (-33.9, 151.2, 40), (-0.1, 51.5, 0)])
def test_undeclared_degrees_are_rejected(scale, offset):
    with pytest.raises(PcqaError, match="appear to be degrees"):
        io.as_cloud(XYZ * scale + offset)


@pytest.mark.parametrize(
    "xyz",
    [
        pytest.param(XYZ * [0.003, 0.003, 0.3] + [40, 50, 0], id="pole"),
        pytest.param(XYZ * [0, 0, 1] + [40, 50, 0], id="line"),
        pytest.param(XYZ * [1e-5, 1e-5, 1], id="needle at the origin"),
        pytest.param(np.vstack([XYZ / 1000 + 20, [20, 20, 1e4]]), id="outlier"),
        pytest.param(np.vstack([XYZ / 300, XYZ / 300 + [0, 0, 1e4]]), id="distant halves"),
    ],
)
def test_lengths_are_not_mistaken_for_degrees(xyz):
    cloud = PointCloud(xyz)
    assert convert_to_uniform_units(cloud) is cloud
