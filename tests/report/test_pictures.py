import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from lineal import read_image
from lineal.report.pictures import thumbnail


@pytest.mark.parametrize("name", ["photo.jpg", "photo.heic", "photo.png"])
def test_a_thumbnail_is_the_upright_picture_made_small(name, tmp_path):
    colours = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8)
    image, exif = Image.fromarray(colours).resize((640, 480)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    if name.endswith(".heic"):
        pillow_heif.from_pillow(image).save(tmp_path / name, exif=exif.tobytes(), thumbnails=[320])
    else:
        image.save(tmp_path / name, exif=exif)
    expected = Image.fromarray(read_image(tmp_path / name)).resize((120, 160))
    assert np.abs(np.asarray(thumbnail(tmp_path / name), float) - np.asarray(expected)).mean() < 4


def test_the_users_own_image_is_not_shrunk(tmp_path):
    Image.new("RGB", (640, 480)).save(tmp_path / "photo.jpg")
    with Image.open(tmp_path / "photo.jpg") as image:
        assert (thumbnail(image).size, image.size) == ((160, 120), (640, 480))
