import numpy as np
import pytest
from PIL import Image

from pcqa import PcqaError
from pcqa.datasets.images import load_rated_images, read_image


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "distorted_images").mkdir()
    for name in "I01_01_1.bmp", "i02_03_4.bmp":
        Image.new("RGB", (4, 4)).save(tmp_path / "distorted_images" / name)
    return tmp_path


def test_tid_layout_and_a_table_give_the_same_samples(directory):
    (directory / "mos_with_names.txt").write_text("5.5 i01_01_1.bmp\r\n2 I02_03_4.BMP\r\n\r\n")
    rows = "path,mos,content", "distorted_images/I01_01_1.bmp,5.5,i01", "distorted_images/i02_03_4.bmp,2,i02"
    (directory / "table.csv").write_text("\n".join(rows))
    images = load_rated_images(directory)
    assert [(image.mos, image.content) for image in images] == [(5.5, "i01"), (2, "i02")]
    assert images == load_rated_images(directory / "table.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "contains no mos_with_names.txt"),
        ("", "all empty"),
        ("5 i01_01_1.bmp\n4", "line 2"),
        ("nan i01_01_1.bmp", "line 1"),
        ("5 i01_01_1.bmp\n4 i09_01_1.bmp", "1 of 2 rated images are missing: i09_01_1.bmp"),
    ],
)
def test_invalid_database_is_rejected(directory, text, message):
    if text is not None:
        (directory / "mos_with_names.txt").write_text(text)
    with pytest.raises(PcqaError, match=message):
        load_rated_images(directory)


def test_read_image_scales_16_bits_and_rejects_other_files(tmp_path):
    Image.fromarray(np.full((2, 2), 100 * 257, np.uint16)).save(tmp_path / "grey.png")
    assert read_image(tmp_path / "grey.png").getpixel((0, 0)) == (100, 100, 100)
    (tmp_path / "text.png").write_text("text")
    with pytest.raises(PcqaError, match="cannot read the image"):
        read_image(tmp_path / "text.png")
