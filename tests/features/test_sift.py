import sys
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_image
from sklearn.exceptions import NotFittedError

from lineal import LinealError
from lineal.features import Sift, from_recipe, to_recipe
from lineal.features.local_sift import Patches, dense_sift
from lineal.features.vocabulary import Vocabulary

FLAT, TINY = np.full((40, 50), 77, np.uint8), np.eye(8, dtype=np.uint8) * 255


@pytest.fixture(scope="module")
def photos():
    return [load_sample_image("china.jpg")[150:278, left : left + 160, 1].copy() for left in (0, 100, 200)]


def test_dense_descriptors_agree_with_opencv(photos):
    cv2 = pytest.importorskip("cv2")
    photo = photos[1]
    ours = dense_sift(gaussian_filter(photo.astype(np.float32), 1.52, mode="mirror"))  # OpenCV's first blur
    # OpenCV rounds centres to whole pixels, so compare with the mean of the two on either side.
    theirs = 0
    for shift in (0, -1):
        grid = [cv2.KeyPoint(x, y, 4 / 1.5, 0) for y, x in (ours.centres * photo.shape + shift).tolist()]
        theirs += cv2.SIFT_create().compute(photo, grid)[1]
    theirs = np.sqrt(theirs / theirs.sum(axis=1, keepdims=True))
    theirs = theirs.reshape(-1, 16, 8)[:, :, -np.arange(8)].reshape(-1, 128)  # it turns the other way
    cosines = (ours.descriptors * theirs).sum(axis=1) / np.linalg.norm(ours.descriptors, axis=1)
    assert np.median(cosines) > 0.995
    assert cosines.min() > 0.95


def test_descriptors_ignore_brightness_and_contrast_until_they_fade():
    noise = np.random.default_rng(0).uniform(0, 100, (40, 48)).astype(np.float32)
    descriptors = dense_sift(noise).descriptors
    assert descriptors.shape == (7 * 9, 128)
    assert_allclose(np.linalg.norm(descriptors, axis=1), 1, rtol=1e-5)
    assert_allclose(dense_sift(2 * noise + 30).descriptors, descriptors, atol=1e-3)
    assert np.linalg.norm(dense_sift(noise / 1000).descriptors, axis=1).max() < 0.2


def test_encoding_equals_a_loop_over_descriptors():
    rng = np.random.default_rng(0)
    patches = Patches(rng.random((200, 128), np.float32), rng.random((200, 2)))
    vocabulary = Vocabulary.learn(patches.descriptors[:100], 5, seed=0)
    expected = []
    for residuals, side in product((True, False), (1, 2, 4)):
        sums = np.zeros((side, side, 5, 64 if residuals else 1))
        for descriptor, centre in zip(*patches, strict=True):
            differences = (descriptor - vocabulary.mean) @ vocabulary.axes - vocabulary.words
            word = np.linalg.norm(differences, axis=1).argmin()
            sums[*(centre * side).astype(int), word] += differences[word] if residuals else 1
        roots = (np.sign(sums) * np.sqrt(np.abs(sums))).ravel()
        expected.extend(roots / np.linalg.norm(roots) / (1 if residuals else 2))
    assert_allclose(vocabulary.encode(patches, True, levels=3), expected, atol=1e-4)
    assert_allclose(vocabulary.encode(patches, False, levels=3) / 2, expected[-21 * 5 :], atol=1e-4)


@pytest.mark.parametrize("keypoints", [False, True])
@pytest.mark.parametrize(("encoding", "length"), [("vlad", 5 * 32 * 65), ("histogram", 5 * 512)])
def test_flat_and_tiny_images_give_finite_vectors_of_the_usual_length(photos, keypoints, encoding, length):
    if keypoints:
        pytest.importorskip("cv2")
    features = Sift(encoding=encoding, keypoints=keypoints).fit(photos).transform([photos[0], FLAT, TINY])
    assert features.shape == (3, length)
    assert np.isfinite(features).all()
    assert np.square(features[0]).sum() == pytest.approx(2.5 if encoding == "vlad" else 2, rel=1e-4)


def test_a_vocabulary_of_flat_images_is_usable(photos):
    assert np.isfinite(Sift().fit([FLAT]).transform([FLAT, *photos])).all()


def test_no_keypoints_at_all_is_explained():
    pytest.importorskip("cv2")
    with pytest.raises(LinealError, match="no SIFT keypoints"):
        Sift(keypoints=True).fit([FLAT])


def test_keypoints_name_their_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(LinealError, match=r"\[opencv\]"):
        Sift(keypoints=True).fit([FLAT])


def test_only_fit_and_the_seed_decide_the_vocabulary(photos):
    with pytest.raises(NotFittedError, match="no vocabulary"):
        Sift().transform(photos)
    first, again, other = (Sift(size=64, random_state=seed).fit(photos) for seed in (0, 0, 1))
    again.transform([TINY])
    assert_array_equal(first.vocabulary_.words, again.vocabulary_.words)
    assert not np.allclose(first.vocabulary_.words, other.vocabulary_.words)


def test_unreadable_images_are_left_out_of_the_vocabulary(photos, tmp_path):
    (empty := tmp_path / "empty.jpg").touch()
    assert Sift(size=64).fit([empty, *photos]).vocabulary_.words.shape == (16, 64)
    with pytest.raises(LinealError, match="can be read"):
        Sift().fit([empty])


def test_a_damaged_vocabulary_is_refused():
    recipe, arrays = to_recipe(Sift().fit([TINY]))
    with pytest.raises(LinealError, match="damaged"):
        from_recipe(recipe, arrays | {"words": arrays["words"][:, :3]})
