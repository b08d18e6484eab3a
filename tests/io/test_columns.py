"""The columns of text files and arrays: inferred, named by a header, or given as `columns`."""

import numpy as np
import pytest

from pcqa import PcqaError, PointCloud, io
from pcqa.core.errors import UsageError

COUNT = 400
rng = np.random.default_rng(0)
XYZ = rng.uniform(-50, 50, (COUNT, 3)).round(3)
VOXELS = np.unique(rng.integers(0, 30, (COUNT, 3)) * [1, 1, 1000] + np.arange(COUNT)[:, None] * [0, 0, 1], axis=0)
RGB = rng.integers(0, 256, (COUNT, 3))
PALETTE = np.array([[250, 140, 0], [0, 150, 200], [30, 160, 90]])
INTENSITY = rng.integers(0, 256, COUNT)


def format_table(*columns, header=""):
    return header + "".join(",".join(map(repr, row)) + "\n" for row in np.column_stack(columns).tolist())


@pytest.mark.parametrize("extra", [[], [INTENSITY], [RGB]], ids=["", "intensity", "rgb"])
@pytest.mark.parametrize("xyz", [XYZ, rng.integers(0, 1024, (COUNT, 3))], ids=["floats", "voxels"])
@pytest.mark.parametrize(
    "first",
    [
        np.arange(COUNT) + 1001,
        np.cumsum(rng.integers(1, 4, COUNT)),
        rng.permutation(COUNT),
        np.arange(COUNT) // 8 * 0.01,
        1.7e9 + rng.random(COUNT),
        np.arange(COUNT) // 100,
        np.zeros(COUNT),
    ],
    ids=["id", "id with gaps", "shuffled id", "time", "unsorted time", "batch", "batch of one"],
)
def test_leading_column_is_never_x(first, xyz, extra, read_content):
    rows = np.column_stack([first, xyz, *extra])
    columns = ["id", "x", "y", "z", *"_" * (rows.shape[1] - 4)]
    for read in io.as_cloud, lambda rows, columns: read_content("a.csv", format_table(rows), columns):
        with pytest.raises(PcqaError, match="--columns _,x,y,z"):
            read(rows, None)
        np.testing.assert_array_equal(read(rows, columns).xyz, xyz)


def test_batch_index_before_unit_features_is_rejected():
    with pytest.raises(PcqaError, match="batch index"):
        io.as_cloud(np.column_stack([np.arange(COUNT) // 100, rng.random((COUNT, 5))]))


def test_sorted_clouds_are_read():
    for xyz, extra in (VOXELS, INTENSITY), (VOXELS, RGB), (XYZ[XYZ[:, 0].argsort()], RGB):
        cloud = io.as_cloud(np.column_stack([xyz, extra]))
        np.testing.assert_array_equal(cloud.xyz, xyz)
        np.testing.assert_array_equal(cloud.rgb if extra.ndim == 2 else cloud.reflectance, extra)


def test_row_index_of_a_large_array_is_skipped():
    xyz = np.tile(XYZ, (200, 1))
    np.testing.assert_array_equal(io.as_cloud(np.column_stack([np.arange(len(xyz)), xyz])).xyz, xyz)


@pytest.mark.parametrize(
    "attributes",
    [
        (INTENSITY, rng.integers(1, 4, COUNT), rng.integers(1, 7, COUNT)),
        (INTENSITY, rng.integers(0, 64, COUNT), np.zeros(COUNT)),
        (rng.random(COUNT), rng.random(COUNT), np.linspace(0, 1, COUNT)),
        (rng.random(COUNT), rng.random(COUNT), rng.integers(0, 2, COUNT)),
        tuple(rng.integers(1, 6, (3, COUNT))),
    ],
)
def test_lidar_attributes_are_never_colour(attributes):
    with pytest.raises(PcqaError, match=r"could be colour or other attributes.*--columns x,y,z,_,_,_"):
        io.as_cloud(np.column_stack([XYZ, *attributes]))


@pytest.mark.parametrize(
    "rgb",
    [
        RGB,
        RGB * [1, 0, 1],
        RGB * [1, 1, 0] + [0, 0, 128],
        RGB // 128 * 255,
        RGB[:, :1] * [5, 3, 2] // 5,
        PALETTE[RGB[:, 0] % 3],
    ],
    ids=["random", "two channels", "constant channel", "primaries", "tinted", "palette"],
)
def test_synthetic_colours_are_read(rgb):
    np.testing.assert_array_equal(io.as_cloud(np.column_stack([XYZ, rgb])).rgb, rgb)


@pytest.mark.parametrize(
    "header", ["time,a,b,c", "stamp,u,v,w", "lat,lon,alt,intensity", "one,two,three,four", "# id,a,b,c", "y,x,i,j"]
)
def test_header_with_unknown_coordinates_is_rejected(header, read_content, get_read_error):
    text = format_table(rng.random(COUNT), XYZ, header=f"{header}\n")
    assert "--columns" in get_read_error("a.csv", text)
    np.testing.assert_array_equal(read_content("a.csv", text, "_,x,y,z").xyz, XYZ)


@pytest.mark.parametrize(
    ("header", "order"),
    [("a,b,c,intensity", [0, 1, 2]), ("V1,V2,V3,V4", [0, 1, 2]), ("gps_y,gps_x,gps_z,intensity", [1, 0, 2])],
)
def test_header_with_one_reading_is_read(header, order, read_content):
    cloud = read_content("a.csv", format_table(XYZ, INTENSITY, header=f"{header}\n"))
    np.testing.assert_array_equal(cloud.xyz, XYZ[:, order])
    np.testing.assert_array_equal(cloud.reflectance, INTENSITY)


def test_columns_leaves_other_inputs_unchanged(read_content, tmp_path):
    columns = "id,x,y,z,red,green,blue"
    io.write(tmp_path / "a.ply", PointCloud(XYZ))
    for cloud in (
        io.read(tmp_path / "a.ply", columns),
        io.as_cloud(XYZ, columns),
        read_content("a.csv", format_table(XYZ, INTENSITY, header="x,y,z,class\n"), columns),
    ):
        np.testing.assert_array_equal(cloud.xyz, XYZ)
    with pytest.raises(PcqaError, match="columns has 7 names but the rows have 4 values"):
        read_content("a.csv", format_table(XYZ, INTENSITY), columns)


def test_columns_overrides_a_header_with_a_warning(read_content):
    cloud = read_content("a.csv", "x,y,z,depth\n1,2,3,4\n", "x,y,_,z")
    assert cloud.xyz.tolist() == [[1, 2, 4]]
    assert "overrides the header" in cloud.warnings[0]


def test_columns_names_the_fields_of_a_structured_array():
    records = np.rec.fromarrays([INTENSITY, *XYZ.T])
    np.testing.assert_array_equal(io.as_cloud(records, "_,x,y,z").xyz, XYZ)


@pytest.mark.parametrize("columns", ["", "x,y", "x,y,z,x", "x,y,z,red,gren,blue"])
def test_invalid_columns_is_a_usage_error(columns):
    with pytest.raises(UsageError, match="columns is"):
        io.as_cloud(XYZ, columns)


@pytest.mark.parametrize("shape", [(8, 1024, 3), (64, 256, 6), (8, 3, 1024), (2, 4, 64, 3), (3, 10)])
def test_ambiguous_shape_is_rejected(shape):
    with pytest.raises(PcqaError) as exception_info:
        io.as_cloud(rng.normal(size=shape))
    assert f"shape {shape}" in str(exception_info.value)


def test_batch_of_noisy_copies_is_rejected():
    with pytest.raises(PcqaError, match=r"array\[index\]"):
        io.as_cloud(VOXELS + rng.normal(size=(32, COUNT, 3)))


def test_range_image_is_read():
    v, u = np.mgrid[:24, :32]
    image = np.dstack([u, v, 50 + np.sin(u / 5) + rng.normal(0, 0.3, u.shape)])
    image[:5, :5] = np.nan
    cloud = io.as_cloud({"points": image, "colors": np.full(image.shape, 9), "intensity": u})
    np.testing.assert_array_equal(cloud.xyz, image[np.isfinite(image[..., 0])])
    np.testing.assert_array_equal(cloud.reflectance, cloud.xyz[:, 0])


def test_columns_selects_the_axis_of_a_small_array():
    np.testing.assert_array_equal(io.as_cloud(XYZ[:10].T, "x,y,z").xyz, XYZ[:10])
