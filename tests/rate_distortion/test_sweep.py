import openpyxl
import pytest

from pcqa import PcqaError
from pcqa.rate_distortion.sweep import measure_bitstreams, read_sweep


@pytest.fixture
def read_lines(tmp_path):
    def write_and_read(*lines):
        (tmp_path / "sweep.csv").write_text("\n".join(lines))
        return read_sweep(tmp_path / "sweep.csv")

    return write_and_read


def test_spreadsheet_forms_give_the_same_rows(read_lines, tmp_path):
    rows = read_lines(
        "\ufeffMy sweep", "", "Path;Reference;Codec;Bits", r"out\a.ply;r.ply;X;12,5", "b.drc;r.ply;x;"
    ).rows
    assert [(row.line, row.path, row.codec, row.bits, row.bitstream) for row in rows] == [
        (4, str(tmp_path / "out/a.ply"), "X", 12.5, None),
        (5, str(tmp_path / "b.drc"), "X", None, str(tmp_path / "b.drc")),
    ]
    workbook = openpyxl.Workbook()
    for cells in ["My sweep"], [], ["path", "reference", "codec", "bits"], [r"out\a.ply", "r.ply", "X", 12.5]:
        workbook.active.append(cells)
    workbook.save(tmp_path / "sweep.xlsx")
    assert read_sweep(tmp_path / "sweep.xlsx").rows == rows[:1]


@pytest.mark.parametrize(
    ("references", "rate", "contents"),
    [
        (["f_01.ply", "f_02.ply"], "r1", ["f_*"]),
        (["f_01.ply", "f_02.ply"], "", ["f_01", "f_02"]),
        (["loot_1200.ply", "queen_0200.ply"], "r1", ["loot_1200", "queen_0200"]),
        (["a/ref.ply", "b/ref.ply"], "r1", ["a/ref.ply", "b/ref.ply"]),
    ],
)
def test_default_content_is_a_reference_or_a_numbered_sequence(read_lines, references, rate, contents):
    sweep = read_lines("path,reference,codec,bits,rate", *(f"d.ply,{path},x,8,{rate}" for path in references))
    assert sweep.contents == contents
    assert len(sweep.notes) == len(references) - len(contents)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["path,reference,bits", "a.ply,r.ply,8"], "no column named codec"),
        (["path,reference,codec", "a.drc,r.ply,x", "a.ply,r.ply,x"], "line 3: no size.*bitstream or bits"),
        (["path,reference,codec,bits", "a.ply,,x,8"], "line 2: reference is empty"),
        (["path,reference,codec,bits", "a.ply,r.ply,x,960.000"], "line 2: .*decimals or thousands"),
        (["path,reference,codec,bits", "a.ply,r.ply,x,0"], "line 2: bits is 0"),
        (["path,reference,codec,bits", "a.ply,r.ply,x,8 kB"], "line 2: bits '8 kB' is not a number"),
        (["path,reference,codec,bits,rate", "a.ply,r.ply,x,8,r1", "b.ply,r.ply,x,9,R1"], "line 3: line 2 has the same"),
        (["path,reference,codec,bits,content", "a.ply,1.ply,x,8,c", "b.ply,2.ply,x,9,c"], "line 3: .*a rate column"),
    ],
)
def test_invalid_table_names_the_row(read_lines, lines, message):
    with pytest.raises(PcqaError, match=message):
        read_lines(*lines)


@pytest.mark.parametrize("separator", [",", ".", "'", "\N{NO-BREAK SPACE}", ""])
def test_bits_may_have_thousands_separators(read_lines, separator):
    lines = (f'a.ply,r.ply,x,"{text.replace("_", separator)}"' for text in ("1_200_000", "960_000", "512"))
    assert [row.bits for row in read_lines("path,reference,codec,bits", *lines).rows] == [1_200_000, 960_000, 512]


def test_bitstream_pattern_sums_its_files(tmp_path):
    directory = tmp_path / "run[1]"
    directory.mkdir()
    for name, size in {"a_C.bin": 3, "a_F.bin": 4, "b[0].bin": 5, "empty.bin": 0}.items():
        (directory / name).write_bytes(bytes(size))
    assert sum(measure_bitstreams(str(directory / "a_*.bin")).values()) == 56
    assert sum(measure_bitstreams(str(directory / "b[0].bin")).values()) == 40
    with pytest.raises(PcqaError, match="is empty"):
        measure_bitstreams(str(directory / "empty.bin"))
