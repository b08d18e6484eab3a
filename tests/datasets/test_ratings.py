import subprocess
import sys

import openpyxl
import pytest

from pcqa.core.errors import PcqaError
from pcqa.datasets import load_ratings, load_set

VALID_TABLE = "path,mos,content\na.ply,1.5,cup\nb c.ply,3.25,cup\nsub/d.ply,4,vase\n"


@pytest.fixture
def write_table(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in "a.ply", "b c.ply", "sub/d.ply", "original.ply":
        (tmp_path / name).touch()

    def write_file(text, name="ratings.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write_file


def assert_valid_samples(path):
    assert [(s.path, s.mos, s.content) for s in load_ratings(path)] == [
        (str(path.parent / "a.ply"), 1.5, "cup"),
        (str(path.parent / "b c.ply"), 3.25, "cup"),
        (str(path.parent / "sub" / "d.ply"), 4, "vase"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        VALID_TABLE,
        VALID_TABLE.replace(",", "\t"),
        VALID_TABLE.replace("\n", "\r"),
        VALID_TABLE.replace(",", " , "),
        VALID_TABLE.replace("1.5", '"1,5"').replace("3.25", '"3,25"'),
        VALID_TABLE.replace("sub/", "sub\\").replace("25,cup", "25,CUP"),
        VALID_TABLE.replace("sub/", "path,mos,content\nsub/"),
        "\ufeffStudy 3, by path;;\r\n\r\n;Content;MOS;Path;\r\n;cup;1,5;a.ply;\r\n;;;;\r\n"
        ';cup;3,25;"b c.ply";\r\n;vase;4;sub/d.ply;\r\n\r\n',
    ],
)
def test_load_ratings_accepts_csv_dialects(write_table, text):
    assert_valid_samples(write_table(text))


def test_load_ratings_skips_leading_sheets_and_titles(write_table, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["notes"])
    sheet = workbook.create_sheet()
    rows = [["Ratings"], [], ["Path", "MOS", "content"], ["a.ply", 1.5, "cup"], ["b c.ply", "3.25", "cup"]]
    for row in [*rows, ["sub/d.ply", 4, "vase"]]:
        sheet.append(row)
    workbook.save(tmp_path / "ratings.xlsx")
    assert_valid_samples(tmp_path / "ratings.xlsx")


def test_load_ratings_reads_optional_columns_and_skips_unrated_references(write_table, tmp_path):
    first, second = load_ratings(
        write_table(
            "path,mos,reference,distortion,std,viewers,split\noriginal.ply,,,,,,\n"
            "a.ply,1,original.ply,noise,0.5,20,Val\nb c.ply,2,original.ply,,,,validation\n"
        )
    )
    assert first.reference == first.content == second.content == str(tmp_path / "original.ply")
    assert (first.distortion, first.std, first.viewers, first.split) == ("noise", 0.5, 20, "validation")
    assert (second.distortion, second.std, second.viewers) == (None, None, None)


def test_load_ratings_warns_without_a_content_column(write_table, capsys):
    assert len({s.content for s in load_ratings(write_table("path,mos\na.ply,1\nb c.ply,2\n"))}) == 2
    assert "no content column" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("path,mos\n", "no rows"),
        ("Title\npath;quality\na.ply;1\n", "no column named mos; it has path, quality"),
        ("path,mos,MOS\na.ply,1,2\n", "2 columns are named mos"),
        (VALID_TABLE.replace("3.25", ""), "line 3: the rating .* of b c.ply is missing"),
        (VALID_TABLE.replace("3.25", "inf"), "line 3: the rating"),
        (VALID_TABLE.replace("3.25", "good"), "line 3: mos 'good' is not a number"),
        (VALID_TABLE.replace("3.25", "3,25"), "line 3: more cells"),
        (VALID_TABLE.replace("3.25", '"3,25"'), "line 3: .* decimals or thousands"),
        ('path,mos\na.ply,"1,250"\nb c.ply,2\n', "line 2: .* decimals or thousands"),
        (VALID_TABLE.replace("b c", "sub/../a"), "line 3: .*a.ply is repeated: line 2"),
        (VALID_TABLE.replace("vase", ""), "line 4: content is empty"),
        ("path,mos\na.ply,2\nb c.ply,2\n", "constant"),
        (VALID_TABLE + "e.ply,1,cup\nf.ply,1,cup\n", "2 of 5 rated clouds are missing: e.ply, f.ply"),
        ("path,mos,content,split\na.ply,1,cup,train\nb c.ply,2,Cup,test\n", "cup is in both train and test"),
        ("path,mos,split\na.ply,1,train\nb c.ply,2,later\n", "split is 'later'"),
        ("path,mos,std\na.ply,1,-1\n", "std is -1 .* expected std >= 0"),
        (VALID_TABLE.encode("utf-16"), "UTF-8"),
    ],
)
def test_load_ratings_reports_why_a_table_is_invalid(write_table, text, message):
    with pytest.raises(PcqaError, match=message):
        load_ratings(write_table(text))


def test_load_ratings_rejects_paths_that_are_not_tables(write_table, tmp_path):
    with pytest.raises(PcqaError, match="not a readable XLSX"):
        load_ratings(write_table(VALID_TABLE, "ratings.xlsx"))
    with pytest.raises(PcqaError, match="no such table"):
        load_ratings(tmp_path / "absent.csv")
    with pytest.raises(PcqaError, match="contains no rating file"):
        load_ratings(tmp_path)


def test_load_set_lists_skipped_clouds_in_a_note(write_table):
    ratings = load_set(write_table(VALID_TABLE + "e.ply,1,cup\n"), allow_missing=True)
    assert len(ratings.samples) == 3
    assert ratings.notes == ["1 of 4 rated clouds are missing and skipped: e.ply."]


def test_importing_the_package_does_not_import_numpy():
    code = "import sys, pcqa.datasets; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
