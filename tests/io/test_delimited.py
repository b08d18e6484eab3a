"""Point clouds and tables parse delimited text by the same rules."""

import subprocess
import sys

import numpy as np
import pytest

from pcqa import io
from pcqa.io.delimited import DELIMITERS
from pcqa.io.sheet import Sheet


@pytest.mark.parametrize("delimiter", DELIMITERS)
@pytest.mark.parametrize("missing", ["", "NA", "n/a", "#N/A", "null", "nan"])
def test_cloud_and_sheet_parse_equal_values(delimiter, missing, tmp_path):
    rows = [["x", "y", "z", "id"], ['"1,5"', "2", "3", "1"], ["4", missing, "6", "2"], ['"-7,25"', "8", "9", "3"]]
    path = tmp_path / "a.csv"
    path.write_text("\r\n".join(delimiter.join(row) for row in rows), encoding="utf-8-sig")
    sheet, cloud = Sheet.read(path, ["x", "y", "z"]), io.read(path)
    values = np.column_stack([sheet.get_numbers(axis) for axis in "xyz"])
    np.testing.assert_array_equal(values, [[1.5, 2, 3], [4, np.nan, 6], [-7.25, 8, 9]])
    assert (cloud.xyz.tolist(), cloud.dropped) == (values[[0, 2]].tolist(), 1)


def test_sheet_parses_placeholders_and_unicode_minus(tmp_path):
    (tmp_path / "a.csv").write_text("mos\n-\nNone\n\N{MINUS SIGN}2\n", encoding="utf-8")
    np.testing.assert_array_equal(Sheet.read(tmp_path / "a.csv", ["mos"]).get_numbers("mos"), [np.nan, np.nan, -2])


def test_sheet_does_not_import_numba():
    code = "import sys, pcqa.io.sheet; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
