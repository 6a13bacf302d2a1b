"""What `fit` prints must hold on new rows: with copies, groups, few shots and rows of another kind."""

import numpy as np
import onnxruntime
import pytest

import lineal
from lineal import ImageClassifier, LinealWarning
from lineal.training.metrics import wilson_interval

CENTRES = np.random.default_rng(0).standard_normal((10, 64))


def draw(n, seed, classes=3, noise=3.0, first=0):
    y = np.arange(n) % classes
    return CENTRES[first + y] + noise * np.random.default_rng(seed).standard_normal((n, 64)), y


def copied(X, y, times=4):
    X = X.repeat(times, axis=0)
    return X + 0.5 * np.random.default_rng(1).standard_normal(X.shape), y.repeat(times)


def test_near_copies_do_not_inflate_the_accuracy_or_narrow_its_interval():
    X, y = copied(*draw(90, 1, noise=5))
    model = ImageClassifier().fit(X, y)
    found, truth = model.validation_, model.score(*draw(3000, 2, noise=5))
    assert model.result_.grouping.near_copies == 270
    assert found.top1_interval == pytest.approx(wilson_interval(found.correct / 4, 90))
    assert found.top1_interval[0] < truth < found.top1_interval[1]
    assert ImageClassifier().fit(X, y, groups="none").validation_.top1 > found.top1_interval[1]


def test_a_fraction_keeps_near_copies_on_one_side():
    X, y = copied(*draw(60, 1))
    model = ImageClassifier(reg=0.1).fit(X, y, test=0.3)
    tested = np.isin(X[:, 0], model.testing_.features[:, 0]).reshape(-1, 4)
    assert set(tested.sum(axis=1)) == {0, 4}


def test_a_test_set_is_also_measured_without_its_near_copies():
    (X, y), fresh = draw(90, 1), draw(60, 2)
    test = tuple(map(np.concatenate, zip(copied(X[:20], y[:20], 1), fresh, strict=True)))
    model = ImageClassifier(reg=0.1).fit(X, y, test=test)
    assert (model.test_.n, model.test_.overlap, model.test_.without_overlap.n) == (80, 20, 60)
    assert model.test_.without_overlap.top1 == model.score(*fresh)


def test_look_alikes_do_not_chain_the_given_groups_into_one():
    X, y = draw(200, 1)
    X[1:] = np.where(np.arange(1, 200)[:, None] % 20, X[1:], X[:-1] + 0.1)
    model = ImageClassifier(reg=0.1).fit(X, y, groups=np.arange(200) // 20)
    assert len(set(model.training_.groups)) == model.result_.grouping.n_given == 10
    assert model.validation_.design_effect == 20


def test_a_protocol_keeps_its_papers_split():
    assert ImageClassifier(protocol="clip").fit(*copied(*draw(15, 1), 2)).training_.groups is None


class TestForeignRows:
    @pytest.fixture(scope="class")
    @classmethod
    def model(cls):
        return ImageClassifier(reg=0.1, preprocess="standardize").fit(*draw(300, 1, noise=0.5))

    @pytest.fixture
    def rows(self):
        return np.concatenate([draw(200, 2, noise=0.5)[0], draw(50, 3, noise=0.5, first=5)[0]]).astype("f4")

    def test_they_get_no_label_also_after_saving(self, model, rows, tmp_path):
        model.save(tmp_path / "model.safetensors")
        records = lineal.load(tmp_path / "model.safetensors").classify(rows, accuracy=0.9)
        assert records == model.classify(rows, accuracy=0.9)
        assert {(record["status"], record["label"]) for record in records[200:]} == {("foreign", None)}
        assert sum(record["status"] == "foreign" for record in records[:200]) <= 6
        labels = [record["label"] for record in model.classify(rows, reject=False)]
        assert labels == model.predict(rows).tolist()

    def test_the_export_rejects_the_same_ones(self, model, rows, tmp_path):
        session = onnxruntime.InferenceSession(model.export(tmp_path / "model.onnx").path)
        (foreign,) = session.run(["foreign"], {"features": rows})
        assert foreign.tolist() == [record["status"] == "foreign" for record in model.classify(rows)]

    def test_a_batch_of_them_is_remarked_on(self, model, rows):
        with pytest.warns(LinealWarning, match="differ from the training set"):
            model.classify(rows[200:])
        assert model.evaluate(rows[200:], np.arange(50) % 3).rejected == 1


def test_accepted_rows_reach_the_wanted_accuracy():
    model, (X, y) = ImageClassifier().fit(*draw(900, 1, noise=4)), draw(4000, 2, noise=4)
    accepted = np.array([record["status"] == "ok" for record in model.classify(X, accuracy=0.95)])
    assert model.score(X, y) < 0.9 < 0.95 < model.score(X[accepted], y[accepted])
    assert accepted.mean() == pytest.approx(model.model_.cutoff(0.95).share, abs=0.1)
    with pytest.warns(LinealWarning, match="cannot support an accuracy of 99.9%"):
        assert "ok" not in {record["status"] for record in model.classify(X[:9], accuracy=0.999)}


def test_the_calibration_error_is_that_of_scikit_learns_curve():
    from sklearn.calibration import calibration_curve

    model, (X, y) = ImageClassifier().fit(*draw(160, 1, classes=10)), draw(3000, 2, classes=10)
    confidence, results = model.predict_proba(X).max(axis=1), model.evaluate(X, y)
    accuracy, mean = calibration_curve(model.predict(X) == y, confidence, n_bins=15, strategy="uniform")
    counts = np.histogram(confidence, 15, (0, 1))[0]
    assert results.calibration_error == pytest.approx(
        np.average(abs(accuracy - mean), weights=counts[counts > 0])
    )
    assert results.calibration_error < 0.06
