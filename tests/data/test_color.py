import io

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from pictures import deep_png, distance, noise, save, smooth, swapped_profile
from PIL import Image, ImageCms

from lineal import read_image
from lineal.data import decode
from lineal.data.color import DEFAULT, Decoding
from lineal.data.decode import file_key, learn_decoding, open_image
from lineal.data.digests import match_jpegs, picture_digest
from lineal.data.small import decode_small
from lineal.errors import DataError, ModelFileError

FORMAT_1 = Decoding.from_json(None)
WRITERS = {
    "grey.png": lambda path, samples: save(path, samples[..., 0]),
    "grey.tif": lambda path, samples: save(path, samples[..., 0]),
    "color.png": lambda path, samples: path.write_bytes(deep_png(samples)),
    "color.tif": tifffile.imwrite,
    "big-endian.tif": lambda path, samples: tifffile.imwrite(path, samples, byteorder=">"),
    "deflated.tif": lambda path, samples: tifffile.imwrite(path, samples, compression="zlib"),
}


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("name", WRITERS)
def test_a_set_of_few_bits_in_deep_files_is_seen_as_in_eight(tmp_path, name, bits):
    originals, paths = [noise(), noise(1) // 8], [tmp_path / f"{index}{name}" for index in range(2)]
    for path, picture in zip(paths, originals, strict=True):
        WRITERS[name](path, np.rint(picture * ((2**bits - 1) / 255)).astype(np.uint16))
    expected = [picture[..., [0, 0, 0]] if "grey" in name else picture for picture in originals]
    decoding = learn_decoding(paths)
    assert decoding.sample_range == (None if bits == 16 else (0, 2**bits - 1))
    np.testing.assert_array_equal([open_image(path, None, decoding) for path in paths], expected)
    np.testing.assert_array_equal(decode_small(paths, decoding)[0].pictures, expected)


def test_a_hot_pixel_does_not_decide_the_range():
    samples = smooth()[..., 0].astype(np.uint16) * 4
    samples[0, 0] = 65535
    assert learn_decoding([Image.fromarray(samples)]).sample_range == (0, 1023)


def test_a_narrow_band_far_from_zero_keeps_its_contrast():
    grey = noise()[..., 0]
    image = Image.fromarray(grey.astype(np.uint16) + 29_000)
    seen = np.asarray(open_image(image, None, learn_decoding([image])))[..., 0]
    assert np.ptp(seen) > 160
    assert np.corrcoef(seen.ravel(), grey.ravel())[0, 1] > 0.999


def test_a_range_spares_eight_bit_images_and_refuses_far_brighter_ones(tmp_path):
    ten_bits = Decoding((0, 1023))
    np.testing.assert_array_equal(open_image(save(tmp_path / "a.png"), None, ten_bits), noise())
    with pytest.raises(DataError, match="the training images end at 1023"):
        open_image(Image.fromarray(noise()[..., 0].astype(np.uint16) * 257), None, ten_bits)


@pytest.mark.parametrize(("mode", "hidden"), [("RGBA", 0), ("RGBA", 255), ("LA", 0)])
def test_a_white_shape_on_transparency_shows_on_black(tmp_path, mode, hidden):
    shape = np.zeros((150, 140), np.uint8)
    shape[20:90, 30:60] = 255
    image = Image.fromarray(np.dstack([np.where(shape, 255, hidden).astype(np.uint8)] * 3 + [shape]))
    path = save(tmp_path / "a.png", image.convert(mode))
    np.testing.assert_array_equal(read_image(path), np.dstack([shape] * 3))
    assert np.min(open_image(path, None, FORMAT_1)) == 255


@pytest.mark.parametrize("tag", ["unassalpha", "assocalpha", "unspecified"])
@pytest.mark.parametrize("step", [np.uint8(1), np.uint16(257)])
def test_infrared_tagged_as_alpha_leaves_the_colours(tmp_path, tag, step):
    bands = np.dstack([noise(), noise(1)[..., 0]]) * step
    tifffile.imwrite(tmp_path / "a.tif", bands, photometric="rgb", extrasamples=[tag])
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), noise())


@pytest.mark.parametrize("mask", [np.eye(10, 12) * 255, np.full((10, 12), 128)])
def test_a_true_mask_in_a_tiff_is_transparency(tmp_path, mask):
    bands = np.dstack([noise(), np.uint8(mask)])
    expected = noise() * (mask[..., None] / 255) + 255 - mask[..., None]
    assert np.abs(read_image(save(tmp_path / "a.tif", bands)) - expected).max() <= 1


def test_a_soft_premultiplied_mask_is_transparency(tmp_path):
    mask = np.arange(120, dtype=np.uint8).reshape(10, 12, 1)
    colors = np.uint8(noise() * (mask / 255))
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([colors, mask]), extrasamples=["assocalpha"])
    assert distance(read_image(tmp_path / "a.tif"), colors + (255 - mask)) < 1


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
def test_a_colour_profile_is_converted_to_srgb(tmp_path, name):
    path = save(tmp_path / name, smooth(), icc_profile=swapped_profile())
    assert distance(read_image(path), smooth()[..., [1, 0, 2]]) < 3
    assert distance(open_image(path, None, FORMAT_1), smooth()) < 3
    assert file_key(path.read_bytes(), DEFAULT) != file_key(path.read_bytes(), FORMAT_1)


@pytest.mark.parametrize(
    "profile",
    [b"junk", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()],
    ids=["junk", "sRGB"],
)
def test_a_damaged_or_srgb_profile_changes_nothing(tmp_path, profile):
    path = save(tmp_path / "a.png", icc_profile=profile)
    np.testing.assert_array_equal(read_image(path), noise())
    assert file_key(path.read_bytes(), DEFAULT) == file_key(path.read_bytes(), FORMAT_1)


@given(st.integers(0), st.integers(0, 7))
def test_a_png_with_any_bit_flipped_is_refused(position, bit):
    Image.fromarray(noise()).save(buffer := io.BytesIO(), "PNG")
    data = bytearray(buffer.getvalue())
    data[position % (len(data) - 12)] ^= 1 << bit  # the last twelve bytes only mark the end
    with pytest.raises(DataError), decode.decoded(bytes(data), [None]):
        pass


def test_a_large_jpeg_and_a_bmp_of_its_pixels_are_copies(tmp_path):
    jpegs = [save(tmp_path / f"{seed}.jpg", smooth(seed, (640, 480))) for seed in range(2)]
    paths = [
        *jpegs,
        save(tmp_path / "0.bmp", read_image(jpegs[0])),
        save(tmp_path / "2.bmp", smooth(2, (640, 480))),
    ]
    digests = np.array([picture_digest(open_image(path, 32)) for path in paths], np.uint64)
    assert len(set(digests)) == 4
    np.testing.assert_array_equal(match_jpegs(paths, digests, DEFAULT), digests[[0, 1, 0, 3]])


def test_a_decoding_is_saved_as_json():
    for decoding in (DEFAULT, FORMAT_1, Decoding((5, 900))):
        assert Decoding.from_json(decoding.to_json()) == decoding
    with pytest.raises(ModelFileError, match="damaged"):
        Decoding.from_json({"sample_range": [9, 9], "literal": False})
