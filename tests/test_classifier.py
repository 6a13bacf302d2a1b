import shutil
import tracemalloc

import numpy as np
import pytest
from photo_folders import COLOURS, pictures, write_folder
from PIL import Image
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.preprocessing import StandardScaler

import lineal
from lineal import ImageClassifier, LinealError, LinealWarning
from lineal.features import Pixels, Sift


def quick(**settings):
    return ImageClassifier(**{"features": "pixels", "reg": 0.01, **settings})


@pytest.fixture(scope="module")
def model():
    return quick().fit(*pictures())


@pytest.mark.parametrize("preprocess", ["center", "standardize"])
def test_probabilities_agree_with_scikit_learn(preprocess):
    (images, labels), (new, _) = pictures(30, noise=400), pictures(5, seed=1, noise=400)
    ours = quick(preprocess=preprocess, reg=0.1, tol=1e-7).fit(images, labels)
    scaler = StandardScaler(with_std=preprocess == "standardize").fit(images.reshape(90, -1) / 255)
    X, X_new = (scaler.transform(batch.reshape(len(batch), -1) / 255) for batch in (images, new))
    theirs = LogisticRegression(alpha=2 * 0.1 * 90, tol=1e-10, max_iter=1000).fit(X, labels)
    np.testing.assert_allclose(
        ours.predict_proba(new),
        softmax(theirs.decision_function(X_new) / ours.temperature_, axis=1),
        atol=2e-3,
    )


def test_digits_works_offline_with_nothing_set():
    model = ImageClassifier().fit("digits")
    assert model.representation_.name == "pixels"
    assert model.validation_.source == "5-fold cross-validation"
    assert model.validation_.top1 > 0.95
    assert model.gap_ <= 1e-4


def test_paths_pil_images_arrays_and_features_give_the_same_answer(model, tmp_path):
    images, labels = pictures(2, seed=1)
    files = sorted(write_folder(tmp_path, 2, seed=1).glob("*/*.png"))
    expected = model.predict_proba(images)
    for form in (files, tmp_path, [Image.fromarray(image) for image in images], Pixels().transform(images)):
        np.testing.assert_allclose(model.predict_proba(form), expected)
    assert model.predict(files).tolist() == labels.tolist()
    assert model.predict(files[0]).tolist() == ["blue"]
    assert model.predict([]).shape == (0,)


def test_it_works_as_a_scikit_learn_estimator():
    assert cross_val_score(quick(cv=0), *pictures(), cv=2).tolist() == [1, 1]


@pytest.mark.parametrize("loss", ["hinge", "squared-hinge"])
def test_hinge_probabilities_beat_raw_scores_on_held_out_rows(loss):
    model = quick(loss=loss).fit(*pictures(40, noise=500))
    held = model.training_

    def log_loss(scores):
        return -np.log(model.model_.probabilities(scores)[np.arange(120), held.labels]).mean()

    assert model.temperature_ != 1
    assert log_loss(held.scores) < log_loss(held.scores * model.temperature_)


def test_scores_near_minus_1000_give_finite_probabilities(model):
    expected = softmax(np.array([0, -1, -2]) / model.temperature_)
    np.testing.assert_allclose(model.model_.probabilities(np.array([[-1000.0, -1001, -1002]])), [expected])


def test_bad_features_are_named(model):
    X = np.zeros((5, 108), np.float32)
    X[3, 7] = np.inf
    with pytest.raises(LinealError, match="Row 3 of"):
        model.predict(X)
    with pytest.raises(LinealError, match="108 features"):
        model.predict(X[:, :9])


class TestLabels:
    def test_a_missing_test_class_has_no_recall(self, model, tmp_path):
        shutil.rmtree(write_folder(tmp_path, 3, seed=1) / "blue")
        result = model.evaluate(tmp_path)
        assert (result.n, result.top1, result.per_class["blue"].recall) == (6, 1, None)

    def test_an_unknown_test_class_is_named_and_not_scored(self, model, tmp_path):
        write_folder(tmp_path, 2, seed=1, colours={**COLOURS, "amber": COLOURS["red"]})
        with pytest.warns(LinealWarning, match="no class 'amber'"):
            result = model.evaluate(tmp_path)
        assert (result.n, result.top1, len(result.skipped)) == (6, 1, 2)
        with pytest.raises(LinealError, match="not those of the model"):
            model.evaluate(pictures(1)[0], ["a", "b", "c"])

    def test_numbers_match_folders_of_that_name(self, tmp_path):
        colours = dict(zip(["10", "2", "9"], COLOURS.values(), strict=True))
        images, labels = pictures(colours=colours)
        model = quick().fit(images, labels.astype(int))
        assert model.predict(images[:1]).tolist() == [10]
        assert model.evaluate(write_folder(tmp_path, 2, seed=1, colours=colours)).top1 == 1

    def test_unreadable_images_leave_the_labels_aligned(self, tmp_path):
        write_folder(tmp_path)
        (tmp_path / "blue" / "0.png").touch()
        with pytest.warns(LinealWarning, match=r"blue.0\.png"):
            model = quick().fit(tmp_path)
        np.testing.assert_array_equal(model.coef_, quick().fit(*pictures()).coef_)
        assert [name for name, _ in model.skipped_] == [str(tmp_path / "blue" / "0.png")]

    def test_a_class_of_one_image_is_named_and_kept(self):
        images, labels = pictures()
        with pytest.warns(Warning, match="red"):
            model = quick(reg="auto").fit(images[:21], labels[:21])
        assert model.classes_.tolist() == ["blue", "green", "red"]
        assert np.isfinite(model.decision_function(images)).all()

    def test_one_image_a_class_gives_a_model_without_an_accuracy(self):
        with pytest.warns(Warning):
            model = quick(reg="auto").fit(*pictures(1))
        assert model.validation_ is None
        assert model.score(*pictures(3, seed=1)) == 1

    def test_class_weights_match_by_name(self):
        images, labels = pictures(20, noise=600)
        plain, weighted = (quick(reg=1, class_weight=w).fit(images, labels) for w in (None, {"red": 20}))
        assert (weighted.predict(images) == "red").sum() > (plain.predict(images) == "red").sum()


class TestHeldOutImages:
    def test_the_test_set_changes_nothing(self, tmp_path):
        files = []
        for seed in (None, 1, 2):
            model = ImageClassifier("pixels", preprocess="standardize")
            model.fit(*pictures(noise=300), test=seed and pictures(4, seed, noise=300))
            model.save(tmp_path / "model")
            files.append((tmp_path / "model").read_bytes())
        assert files[0] == files[1] == files[2]

    def test_a_test_fraction_is_kept_from_the_vocabulary(self):
        images, labels = pictures(8, side=40)
        model = quick(features=Sift(), cv=0).fit(images, labels, test=0.25)
        alone = quick(features=Sift(), cv=0).fit(model.training_.split.images, model.training_.split.labels)
        assert (model.n_train_, model.test_.n, model.test_.source) == (18, 6, "25% test split")
        np.testing.assert_array_equal(model.coef_, alone.coef_)

    def test_a_validation_set_chooses_reg_but_is_not_trained_on(self, tmp_path):
        for seed, name in enumerate(["train", "val", "test"]):
            write_folder(tmp_path / name, 6 - seed, seed, noise=300)
        model = ImageClassifier("pixels").fit(tmp_path)
        assert (model.n_train_, model.validation_.n, model.test_.n) == (18, 15, 12)
        assert model.validation_.top1 == model.evaluate(tmp_path / "val").top1
        assert model.test_.top1 == model.evaluate(tmp_path).top1
        alone = quick(reg=model.reg_, cv=0).fit(tmp_path / "train")
        assert model.objective_ == pytest.approx(alone.objective_, rel=2e-4)

    @pytest.mark.parametrize("held_out", [{}, {"val": 0.5}, {"test": 0.5}])
    def test_copies_cannot_inflate_the_accuracy(self, held_out):
        noise, labels = pictures(20, colours=dict.fromkeys("abc", (128, 128, 128)))
        model = quick(reg=1e-4).fit(np.tile(noise, (4, 1, 1, 1)), np.tile(labels, 4), **held_out)
        result = model.test_ or model.validation_
        assert result.top1 < 0.6
        assert result.copies == 0

    @pytest.mark.parametrize("cv", [None, GroupKFold(3)])
    def test_groups_keep_near_copies_together_beside_exact_ones(self, cv):
        noise, labels = pictures(20, colours=dict.fromkeys("abc", (128, 128, 128)))
        images, groups = np.concatenate([noise, noise ^ 1, noise]), np.r_[:60, :60, 60:120]
        model = quick(reg=1e-4, cv=cv).fit(images, np.tile(labels, 3), groups=groups)
        assert model.validation_.top1 < 0.6

    def test_copies_of_training_images_are_reported_even_after_saving(self, tmp_path):
        (images, labels), (test, test_labels) = pictures(), pictures(3, seed=1)
        test[:2] = images[:2]
        with pytest.warns(LinealWarning, match="2 of the 9 test images are identical"):
            quick().fit(images, labels, test=(test, test_labels)).save(tmp_path / "model")
        with pytest.warns(LinealWarning, match="2 of the 9"):
            assert lineal.load(tmp_path / "model").evaluate(test, test_labels).copies == 2

    def test_one_image_under_two_labels_is_reported(self):
        images, labels = pictures()
        images[-1] = images[0]
        with pytest.warns(LinealWarning, match="'image 0' and 'image 29'"):
            quick().fit(images, labels)


class TestSavedFeatures:
    def test_they_reach_the_known_optimum_and_refuse_images(self, blobs, tmp_path):
        np.savez(tmp_path / "blobs.npz", X=blobs[0], y=blobs[1])
        model = ImageClassifier(reg=1 / 600).fit(tmp_path / "blobs.npz")
        assert 300 * model.objective_ == pytest.approx(21.641987, rel=1e-4)
        assert model.score(*blobs) == 0.99
        with pytest.raises(LinealError, match="cannot read images"):
            model.predict(pictures()[0])

    def test_an_array_of_features_trains_and_names_a_bad_row(self, blobs):
        X, y = blobs
        assert ImageClassifier(reg=1 / 600, cv=0).fit(X, y).score(X, y) == 0.99
        X[250, 1] = np.nan
        with pytest.raises(LinealError, match="Row 250 of"):
            ImageClassifier().fit(X, y, test=0.5)

    def test_a_memory_map_is_never_copied_whole(self, tmp_path):
        X = np.random.default_rng(0).standard_normal((60_000, 256))
        np.save(tmp_path / "X.npy", X)
        np.save(tmp_path / "y.npy", (X[:, 0] + X[:, 1] > 0).astype(int))
        tracemalloc.start()
        model = ImageClassifier(reg=0.1, cv=0).fit(tmp_path, test=0.1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert isinstance(model.training_.features, np.memmap)
        assert peak < X.nbytes / 2
        assert model.test_.top1 > 0.95


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"loss": "mse"}, {}, "mse"),
        ({"reg": "big"}, {}, "'auto' or a number"),
        ({"reg": -1}, {}, "reg"),
        ({"preprocess": "scale"}, {}, "Unknown preprocessing"),
        ({"features": "edges"}, {}, "no features called"),
        ({"features": Pixels}, {}, "features is a name"),
        ({"cv": 1}, {}, "folds"),
        ({"cv": 0, "reg": "auto"}, {}, "Give reg a number"),
        ({"cv": 0, "reg": -1}, {}, "reg must be"),
        ({"cv": 3}, {"val": 0.2}, "one or the other"),
        ({"repeats": 0}, {}, "repeats"),
        ({"random_state": -1}, {}, "random_state"),
        ({"device": "tpu"}, {}, "no device"),
        ({"class_weight": {"pink": 2}}, {}, "'pink', but no such class"),
        ({}, {"test": 20}, "between 0 and 1"),
        ({}, {"test": "nowhere"}, "nowhere"),
        ({}, {"groups": [1]}, "groups has shape"),
        ({}, {"labels": ["a"] * 30}, "one class"),
        ({}, {"labels": None}, "no labels"),
    ],
)
def test_mistakes_are_refused_before_an_image_is_read(settings, arguments, message):
    with pytest.raises(LinealError, match=message):
        quick(**settings).fit(["missing.png"] * 30, **{"labels": pictures()[1], **arguments})


def test_one_image_needs_no_list(model):
    assert model.predict(Image.new("RGB", (6, 6), COLOURS["red"])).tolist() == ["red"]
