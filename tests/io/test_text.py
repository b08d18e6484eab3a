import numpy as np
import pytest

from pcqa import PointCloud

NAMES = ["x", "y", "z", "r", "g", "b"]


def format_cells(cloud):
    return [[f"{v:.3f}" for v in xyz] + [str(v) for v in rgb] for xyz, rgb in zip(cloud.xyz, cloud.rgb, strict=True)]


def format_columns(*columns):
    return "".join(" ".join(f"{value:.6f}" for value in row) + "\n" for row in np.column_stack(columns))


@pytest.mark.parametrize("seed", range(150))
def test_text_dialects_give_equal_clouds(seed, sample_cloud, read_content, assert_clouds_equal):
    rng = np.random.default_rng(seed)
    delimiter = str(rng.choice([" ", "   ", "\t", ",", ", ", ";", "; ", "|"]))
    decimal_comma, has_header, is_quoted, has_title, has_trailing_delimiter, has_labels = rng.random(6) < 0.4
    rows = format_cells(sample_cloud)
    if decimal_comma and ("," not in delimiter or is_quoted):
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    if has_header:
        format_name = [str, str.upper, "{} [m]".format][rng.integers(3)]
        rows = [[format_name(name) for name in NAMES], *rows]
        rows = [[*row, "wall" if index else "Label"] for index, row in enumerate(rows)] if has_labels else rows
        order = rng.permutation(len(rows[0]))
        rows = [[row[index] for index in order] for row in rows]
    terminator = delimiter if has_trailing_delimiter else ""
    lines = [delimiter.join(f'"{cell}"' if is_quoted else cell for cell in row) + terminator for row in rows]
    for _ in range(rng.integers(3)):
        lines.insert(rng.integers(len(lines)), str(rng.choice(["", "  ", delimiter * 5, "# a remark"])))
    lines = ["Survey of 3 May 2024, site 12", *lines] if has_title else lines
    text = str(rng.choice(["", "\ufeff"])) + str(rng.choice(["\n", "\r\n", "\r"])).join(lines)
    assert_clouds_equal(read_content("a.txt", text), sample_cloud)


@pytest.mark.parametrize(
    "names",
    [
        "//X Y Z R G B",
        "# x y z red green blue",
        '"Points:0" "Points:1" "Points:2" "RGB:0" "RGB:1" "RGB:2"',
        "Easting Northing Elevation Red Green Blue",
        "Columns: x y z r g b",
        "Coordinates x, y, z in metres",
        "one two three four five six",
        "0 1 2 3 4 5",
        "//X Y Z Rf Gf Bf\n60",
    ],
)
def test_text_reads_headers_of_other_tools(names, sample_cloud, read_content, assert_clouds_equal):
    assert_clouds_equal(
        read_content("a.txt", f"{names}\n{format_columns(sample_cloud.xyz, sample_cloud.rgb)}"), sample_cloud
    )


@pytest.mark.parametrize(
    "layout",
    [
        *("rgb", "unit", "wide", "normals", "signed", "signed rgb", "byte rgb", "unit1 rgb", "zero rgb"),
        *("rgb alpha", "rgb label", "rgb byte", "rgb normals", "normals rgb", "signed rgb normals"),
        "wide1 label label",
    ],
)
def test_text_infers_unnamed_columns(layout, sample_cloud, read_content, assert_clouds_equal):
    rng = np.random.default_rng(1)
    columns = {
        "rgb": sample_cloud.rgb,
        "unit": sample_cloud.rgb / 255,
        "wide": sample_cloud.rgb * 257.0,
        "normals": sample_cloud.normals,
        "signed": rng.integers(-2048, 2048, 60),
        "byte": rng.integers(0, 256, 60),
        "unit1": rng.random(60),
        "wide1": rng.integers(0, 4000, 60),
        "alpha": np.full(60, 255),
        "zero": np.zeros(60),
        "label": rng.integers(1, 6, 60),
    }
    kinds = layout.split()
    cloud = read_content("a.xyz", format_columns(sample_cloud.xyz, *(columns[kind] for kind in kinds)))
    assert_clouds_equal(cloud, sample_cloud if {"rgb", "unit", "wide"} & set(kinds) else PointCloud(sample_cloud.xyz))
    assert (cloud.normals is not None) == ("normals" in kinds)


def test_text_skips_index_column(sample_cloud, read_content, assert_clouds_equal):
    assert_clouds_equal(
        read_content("a.txt", format_columns(np.arange(60), sample_cloud.xyz, sample_cloud.rgb)), sample_cloud
    )


@pytest.mark.parametrize(
    ("stored", "levels"), [("3 4 5", [3, 4, 5]), ("65535 0 0", [255, 0, 0]), ("99.6 0 0", [100, 0, 0])]
)
def test_text_reads_dark_saturated_and_fractional_colours(stored, levels, read_content):
    assert read_content("a.xyz", f"1 2 3 {stored}").rgb.tolist() == [levels]


def test_text_extension_resolves_ambiguous_columns(read_content):
    assert read_content("a.xyzrgb", "1 2 3 1 0 0").rgb.tolist() == [[255, 0, 0]]
    assert read_content("a.xyzn", "1 2 3 0.5 0 0").normals.tolist() == [[0.5, 0, 0]]
    assert read_content("a.pts", "1\n1 2 3 90 100 110 255\n1\n4 5 6 90 1 2 255").rgb.tolist() == [
        [100, 110, 255],
        [1, 2, 255],
    ]


@pytest.mark.parametrize("missing", ["", "NA", "nan", "#N/A", "#REF!", "-1.#IND00", "-nan(ind)"])
def test_text_counts_points_with_missing_coordinate_as_dropped(missing, read_content):
    cloud = read_content("a.csv", f"x,y,z\n1,2,3\n{missing},5,6\n7,8,9\n")
    assert (cloud.xyz.tolist(), cloud.dropped) == ([[1, 2, 3], [7, 8, 9]], 1)


def test_text_line_numbers_continue_across_blocks(read_content, get_read_error):
    text = "x,y,z\n" + "1000000.125,2000000.25,3000000.5\n" * 40_000
    assert len(read_content("a.csv", text + text)) == 80_000
    assert "line 40,002" in get_read_error("a.csv", text + "1,2")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Read me first.\n", "no points"),
        ("1 2 3\n".encode("utf-16"), "UTF-16"),
        ("x,y,z\n1,5,2,5,3,5\n", "decimal commas require another delimiter"),
        ("x,y,intensity\n1,2,3\n", "no x, y and z"),
        ("x,y,z,X\n1,2,3,4\n", "two columns are named x"),
        ("Point ID X Y Z\n7 1 2 3\n", "names 5 columns but the rows have 4"),
        ("1.5;2;3\n1,234.5;2;3\n", "line 2: '1,234.5' is not a number"),
        ("1 2 3\n4 5 6\n7 8 -", "line 3: '-' is not a number"),
        ("1 2 -\n1 2 -\n1 2 3 4\n", "line 1 has 3 values; expected 4"),
        ("1 2 abc\n1 2 3\n4 5 6\n", "line 1: 'abc'"),
        ("1 2 3\n4 5 6 7\n8 9 0\n", "line 2 has 4 values; expected 3"),
        ("3\n1.000 2.000 3.000\n4.000 5.000 6.000\n", "declares 3 points"),
        (format_columns(np.random.default_rng(0).integers(0, 256, (99, 7))), "columns 4 to 6 or 5 to 7"),
        ("1" * 3_000_000, "longer than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_text_errors_state_the_cause(content, message, get_read_error):
    assert message in get_read_error("a.txt", content)


@pytest.mark.parametrize("header", ["", "x\ty\tz\n"])
@pytest.mark.parametrize("row", ["\t5\t6", "4\t\t6", "4\t5\t", "4\t\t"])
@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_text_drops_point_with_empty_cell(delimiter, row, header, read_content):
    cloud = read_content("a.txt", f"{header}1\t2\t3\n{row}\n7\t8\t9\n".replace("\t", delimiter))
    assert (cloud.xyz.tolist(), cloud.dropped) == ([[1, 2, 3], [7, 8, 9]], 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "x,y,z,Intensity\n1,2,3,70\n"),
        ("a.xyz", "1 2 3 70\n"),
        ("a.pts", "1\n1 2 3 70 10 20 30\n"),
        ("a.pcd", "FIELDS x y z intensity\nPOINTS 1\nDATA ascii\n1 2 3 70\n"),
        ("a.ptx", "1\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n1 2 3 70\n"),
    ],
)
def test_intensity_is_reflectance(name, content, read_content):
    assert read_content(name, content).reflectance.tolist() == [70]


@pytest.mark.parametrize(
    "content",
    ["x,y,z,intensity\n1,2,3,\n", "x,y,z,intensity\n1,2,3,high\n", "x y z return number intensity\n1 2 3 1 70\n"],
)
def test_unusable_intensity_is_not_an_error(content, read_content):
    assert read_content("a.txt", content).xyz.tolist() == [[1, 2, 3]]
