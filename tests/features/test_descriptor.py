import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from lineal import LinealError
from lineal.features import Gist, Hog, Sift, from_recipe, to_recipe

every_kind = pytest.mark.parametrize("kind", [Gist, Hog, Sift])


def noise(*shapes):
    rng = np.random.default_rng(0)
    return [rng.integers(0, 256, (*shape, 3), np.uint8) for shape in shapes]


@every_kind
@pytest.mark.parametrize("fitted", [True, False])
def test_an_image_has_the_same_features_alone_and_in_a_batch(kind, fitted):
    images = noise(*[(32, 32)] * 9, (8, 8), (50, 70), (140, 130), (140, 130))
    descriptor = kind().fit(images) if fitted or kind is Sift else kind()
    together = descriptor.transform(images)
    assert together.dtype == np.float32
    assert_array_equal(together, [descriptor.transform([image])[0] for image in images])


@every_kind
@pytest.mark.parametrize("size", [None, (48, 20), np.int64(24)])
def test_a_recipe_gives_the_same_features(kind, size):
    descriptor, new = kind(size=size).fit(noise((32, 32), (30, 30))), noise((100, 90))
    recipe, arrays = to_recipe(descriptor)
    restored = from_recipe(json.loads(json.dumps(recipe)), arrays)
    assert_array_equal(restored.transform(new), descriptor.transform(new))
    assert to_recipe(restored)[0] == recipe


@pytest.mark.parametrize("descriptor", [Gist(32), Gist(32, crop=True), Hog(32), Sift(32)], ids=repr)
def test_any_shape_gives_a_finite_vector_of_the_usual_length(descriptor):
    length = descriptor.fit(noise((32, 32))).transform(noise((32, 32))).shape[1]

    @given(
        st.tuples(*[st.sampled_from([1, 2, 7, 33, 259, 1500])] * 2).filter(lambda shape: min(shape) < 1500)
    )
    def check(shape):
        features = descriptor.transform(noise(shape))
        assert features.shape == (1, length)
        assert np.isfinite(features).all()

    check()


@pytest.mark.parametrize(
    ("kind", "shape", "side"),
    [
        (Gist, (28, 28), 32),
        (Gist, (220, 300), 256),
        (Hog, (33, 500), 64),
        (Hog, (600, 600), 128),
        (Sift, (32, 32), 64),
    ],
)
def test_the_size_follows_the_typical_training_image(kind, shape, side):
    assert kind().fit(noise((5, 5), shape, shape, (700, 700))).size_ == (side, side)


@every_kind
def test_stripes_are_told_apart_in_a_scikit_learn_pipeline(kind):
    rng = np.random.default_rng(0)
    waves = [np.sin(np.arange(32) * rng.uniform(0.5, 1.5) + rng.uniform(0, 7)) for _ in range(24)]
    images = [np.uint8(128 + 50 * wave + rng.uniform(-60, 60, (32, 32))) for wave in waves]
    images = [image.T if index % 2 else image for index, image in enumerate(images)]
    assert cross_val_score(make_pipeline(kind(), RidgeClassifier()), images, [0, 1] * 12, cv=2).min() == 1


@pytest.mark.parametrize(
    ("descriptor", "message"),
    [
        (Gist(size=100_000), "size must be a whole number from 16 to 1024"),
        (Hog(size=(32, 32, 3)), "a side or"),
        (Gist(blocks=0), "blocks must"),
        (Hog(cells=2.5), "cells must"),
        (Sift(words=0), "words must"),
        (Sift(encoding="fisher"), "vlad or histogram"),
    ],
)
def test_bad_settings_are_named_before_any_image_is_read(descriptor, message):
    with pytest.raises(LinealError, match=message):
        descriptor.fit(["missing.jpg"])
