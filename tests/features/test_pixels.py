import numpy as np
import pytest
from pictures import distance, noise, save, smooth
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from lineal import LinealError
from lineal.features import Gist, Pixels


def test_the_vector_is_row_major_interleaved_and_divided_by_255():
    picture = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    features = Pixels().fit_transform([picture])
    assert features.dtype == np.float32
    assert np.allclose(features, [np.arange(18) / 255])


@pytest.mark.parametrize(
    ("images", "size", "color"),
    [
        ([noise(), noise(1), "gone.png"], (12, 10), True),
        ([noise(), noise(size=(10, 12))], (32, 32), True),
        ([noise(size=(65, 64))], (32, 32), True),
        (np.ones((3, 28, 28), np.uint8), (28, 28), False),
        ([noise()[..., 0], noise()], (12, 10), True),
    ],
)
def test_size_and_color_follow_the_images(images, size, color):
    pixels = Pixels().fit(images)
    assert (pixels.size_, pixels.color_) == (size, color)


@pytest.mark.parametrize("color", [True, False])
@pytest.mark.parametrize("size", [(6, 5), (12, 10), (200, 160)])
def test_every_kind_of_source_matches_pillow(tmp_path, color, size):
    picture = noise(size=size)
    expected = Image.fromarray(picture).resize((12, 10)).convert("RGB" if color else "L")
    pixels = Pixels((12, 10), color)
    for images in (
        [picture],
        picture[None],
        [Image.fromarray(picture)],
        np.array([save(tmp_path / "a.png", picture)]),
    ):
        assert np.array_equal(pixels.transform(images)[0], np.ravel(expected) / np.float32(255))


def test_a_large_jpeg_is_close_to_its_full_decoding(tmp_path):
    path = save(tmp_path / "a.jpg", smooth(size=(1203, 901)))
    with Image.open(path) as image:
        assert distance(255 * Pixels(32).transform([path])[0], np.ravel(image.resize((32, 32)))) < 1.5


def test_hidden_colors_do_not_bleed_in_when_resizing():
    a, b = (np.dstack([noise(seed), np.tile(np.uint8([0, 255]), (10, 6))]) for seed in (0, 1))
    b[:, 1::2] = a[:, 1::2]
    assert np.array_equal(*Pixels(4).transform([a, b]))


def test_a_grey_image_alone_matches_itself_in_a_batch():
    grey = noise()[..., 0]
    assert np.array_equal(Pixels(8).transform([grey])[0], Pixels(8).transform([grey, noise()])[0])


def test_works_in_a_pipeline():
    images = [noise(seed) for seed in range(6)]
    assert (
        make_pipeline(Pixels(8), LogisticRegression()).fit(images, [0, 1] * 3).score(images, [0, 1] * 3) == 1
    )


@pytest.mark.parametrize(
    "settings", [{"size": 0}, {"size": 2.5}, {"size": (1, 2, 3)}, {"size": 513}, {"color": "no"}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(LinealError, match=next(iter(settings))):
        Pixels(**settings).fit([noise()])


@pytest.mark.parametrize("size", [(8, 8), (130, 130)])
@pytest.mark.parametrize("kind", [Pixels, Gist])
def test_one_colour_image_among_many_keeps_the_colour(tmp_path, kind, size):
    colored = noise(size=size)
    grey = save(tmp_path / "grey.png", colored[..., 0])
    grey_as_rgb = save(tmp_path / "rgb.png", colored[..., [0, 0, 0]])
    images = [grey, grey_as_rgb, "gone.png", *[grey] * 600]
    assert not kind().fit(images).color_
    images[301] = save(tmp_path / "colored.png", colored)
    assert kind().fit(images).color_
