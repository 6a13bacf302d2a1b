import io
import os

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import distance, noise, png, save, smooth
from PIL import Image

from lineal import read_image
from lineal.data import decode
from lineal.data.decode import as_images, open_image
from lineal.errors import DataError

STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientations_give_the_upright_picture(tmp_path, orientation, suffix):
    upright, path, exif = smooth(size=(96, 64)), tmp_path / f"a.{suffix}", Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(STORED[orientation](upright))
    if suffix == "heic":
        pillow_heif.from_pillow(stored).save(path, exif=exif.tobytes(), quality=90)
    else:
        save(path, stored, exif=exif)
        with Image.open(io.BytesIO(path.read_bytes())) as image:
            assert distance(open_image(image), upright) < 4
    assert distance(read_image(path), upright) < 4


def test_damaged_exif_does_not_spoil_the_picture(tmp_path):
    path = save(tmp_path / "a.jpg", smooth(), exif=b"Exif\0\0II*\0\xff\xff\0\0junk")
    assert distance(read_image(path), smooth()) < 3


@pytest.mark.parametrize(
    ("name", "deepen"),
    [
        ("a.png", lambda grey: grey.astype(np.uint16) * 257),
        ("a.tif", lambda grey: grey.astype(np.uint16) * 257),
        ("a.tif", lambda grey: (grey.astype(np.uint16) * 257).astype(">u2")),
        ("a.pgm", lambda grey: grey.astype(np.uint16) * 257),
        ("a.tif", lambda grey: grey / np.float32(255)),
    ],
)
def test_deep_samples_are_scaled(tmp_path, name, deepen):
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert np.array_equal(read_image(save(tmp_path / name, deepen(grey))), np.dstack([grey] * 3))


@pytest.mark.parametrize("value", [np.float32(200), np.float32("nan"), np.int32(-5), np.int32(10**6)])
def test_samples_of_unknown_range_are_refused(tmp_path, value):
    with pytest.raises(DataError, match="its values run from"):
        read_image(save(tmp_path / "a.tif", np.full((4, 4), value)))


@pytest.mark.parametrize(
    ("mode", "name", "color", "expected"),
    [
        ("RGBA", "a.png", (0, 0, 255, 128), (127, 127, 255)),
        ("RGBA", "a.png", (9, 99, 0, 0), (255, 255, 255)),
        ("LA", "a.png", (0, 128), (127, 127, 127)),
        ("CMYK", "a.tif", (255, 0, 0, 0), (0, 255, 255)),
        ("CMYK", "a.jpg", (255, 0, 0, 0), (0, 255, 255)),
        ("P", "a.gif", (10, 20, 30), (10, 20, 30)),
        ("1", "a.png", 1, (255, 255, 255)),
        ("L", "a.bmp", 7, (7, 7, 7)),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, mode, name, color, expected):
    picture = read_image(save(tmp_path / name, Image.new(mode, (8, 6), color)))
    assert picture.dtype == np.uint8
    assert np.array_equal(picture, np.broadcast_to(expected, (6, 8, 3)))


@pytest.mark.parametrize(
    ("bits", "kind", "row", "key", "shown"),
    [
        (2, 0, b"\x60", b"\0\1", 170),
        (4, 0, b"\x53", b"\0\5", 51),
        (8, 0, b"\5\3", b"\0\5", 3),
        (16, 0, b"\5\5\3\3", b"\5\5", 3),
        (8, 2, b"\5\5\5\0\0\0", b"\0\5" * 3, 0),
        (16, 2, b"\5\7" * 3 + bytes(6), b"\5\7" * 3, 0),
        (8, 3, b"\0\1", b"\0", 9),
    ],
)
def test_a_transparent_color_shows_white(tmp_path, bits, kind, row, key, shown):
    extra = [(b"PLTE", b"\5\5\5\x09\x09\x09")] * (kind == 3) + [(b"tRNS", key)]
    (tmp_path / "a.png").write_bytes(png(2, 1, b"\0" + row, bits, kind, extra))
    assert read_image(tmp_path / "a.png").tolist() == [[[255] * 3, [shown] * 3]]


@pytest.mark.parametrize("kind", ["BMP", "PNG", "WEBP", "AVIF", "TIFF", "JPEG2000", "PPM"])
def test_a_file_is_read_by_its_content(tmp_path, kind):
    assert distance(read_image(save(tmp_path / "a.JPG", smooth(), format=kind)), smooth()) < 3


def test_bad_files_are_named_with_the_reason(tmp_path):
    whole = save(tmp_path / "a.jpg", noise(size=(300, 300))).read_bytes()
    files = {
        "cut.jpg": (whole[: len(whole) // 2], "cut off"),
        "empty.jpg": (b"", "empty"),
        "script.jpg": (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a JPEG"),
        "bomb.png": (png(50_000, 50_000, bytes(99)), "50,000 x 50,000 pixels, and the limit is 250,000,000"),
        "photo.NEF": (save(tmp_path / "a.tif").read_bytes(), "RAW"),
    }
    for name, (data, reason) in files.items():
        (tmp_path / name).write_bytes(data)
        for min_side in (None, 16):
            with pytest.raises(DataError, match=f"{name}.*{reason}"):
                open_image(tmp_path / name, min_side)
    with pytest.raises(DataError, match="no such file"):
        read_image(tmp_path / "gone.png")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe_does_not_hang(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(DataError, match="empty"):
        read_image(tmp_path / "a.jpg")


def test_a_200_megapixel_jpeg_is_read_and_pillow_keeps_its_own_limit(tmp_path):
    limit = Image.MAX_IMAGE_PIXELS
    image = open_image(save(tmp_path / "a.jpg", Image.new("L", (16320, 12240), 90)), min_side=224)
    assert (image.size, image.getpixel((9, 9))) == ((2040, 1530), (90, 90, 90))
    assert limit == Image.MAX_IMAGE_PIXELS


def test_a_jpeg_past_the_limit_is_refused_from_its_header(tmp_path):
    data = save(tmp_path / "a.jpg", Image.new("L", (8, 8))).read_bytes()
    size = data.index(b"\xff\xc0") + 5
    (tmp_path / "a.jpg").write_bytes(data[:size] + (50_000).to_bytes(2) * 2 + data[size + 4 :])
    with pytest.raises(DataError, match="50,000 x 50,000 pixels, and the limit is 250,000,000"):
        read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize(("min_side", "height"), [(None, 400), (201, 400), (200, 200), (51, 100), (8, 50)])
def test_a_jpeg_shrinks_no_further_than_asked(tmp_path, min_side, height):
    assert open_image(save(tmp_path / "a.jpg", smooth(size=(600, 400))), min_side).height == height


@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "WEBP"]), st.integers(0), st.binary(min_size=1, max_size=2)
)
def test_damage_gives_a_picture_or_a_reason(kind, position, junk):
    Image.fromarray(noise()).save(buffer := io.BytesIO(), kind)
    data = bytearray(buffer.getvalue())
    data[position % len(data) : position % len(data) + len(junk)] = junk
    try:
        with decode.quiet_decoders(), decode.decoded(bytes(data), [None]) as (image,):
            assert image.mode == "RGB"
    except DataError as error:
        assert str(error)


@pytest.mark.parametrize(
    "images",
    ["a.jpg", Image.new("L", (2, 2)), noise(), np.zeros((2, 8, 8)), np.zeros((2, 3, 8, 8), np.uint8), 3],
)
def test_what_is_not_a_collection_of_images_is_refused(images):
    with pytest.raises(DataError, match=r"in a list|must be uint8"):
        as_images(images)


def test_a_tiff_past_pillows_own_limit_gets_a_remedy(tmp_path, monkeypatch):
    Image.new("L", (20, 20)).save(tmp_path / "a.tif", compression="packbits")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(DataError, match="more pixels than Pillow reads in this format; save a smaller"):
        read_image(tmp_path / "a.tif")
