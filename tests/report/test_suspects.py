import numpy as np
import pytest

from lineal import ImageClassifier, LinealError, load
from lineal.report import find_suspects


def clusters(separation, n_classes=5, changed=0):
    rng = np.random.default_rng(0)
    y = np.arange(1000) % n_classes
    X = rng.standard_normal((1000, 12)) + separation * np.eye(12)[y]
    y[:changed] = (y[:changed] + rng.integers(1, n_classes, changed)) % n_classes
    return X, y


def likely(model):
    return [case for case in find_suspects(model) if case.tier == "likely"]


@pytest.mark.parametrize(("loss", "n_classes"), [("softmax", 5), ("softmax", 2), ("hinge", 10)])
def test_changed_labels_are_found(loss, n_classes):
    X, y = clusters(4.5, n_classes, changed=50)
    suspects = find_suspects(ImageClassifier(loss=loss, reg=0.01).fit(X, y))
    found = [case for case in suspects if case.row < 50]
    assert len(found) >= 45
    assert sum(case.tier == "likely" for case in suspects) <= 55
    assert len(suspects) <= 100
    assert [case.doubt for case in suspects] == sorted((case.doubt for case in suspects), reverse=True)
    assert all(case.label == y[case.row] != case.predicted for case in found)


@pytest.mark.parametrize("separation", [0, 1, 2])
def test_a_weak_models_mistakes_are_not_blamed_on_the_labels(separation):
    model = ImageClassifier(reg=0.01).fit(*clusters(separation))
    assert model.validation_.error_rate > 0.15
    assert len(likely(model)) <= 2


def test_a_fifth_of_the_labels_may_be_wrong():
    rows = np.array([case.row for case in likely(ImageClassifier().fit(*clusters(5, changed=200)))])
    assert np.sum(rows < 200) >= 180
    assert len(rows) <= 210


def test_one_wrong_label_among_few_is_found():
    X, y = clusters(8, n_classes=2, changed=1)
    assert [case.row for case in find_suspects(ImageClassifier().fit(X[:30], y[:30]))] == [0]


def test_a_loaded_model_says_why_it_cannot_look(blobs, tmp_path):
    ImageClassifier(reg=0.01).fit(*blobs).save(tmp_path / "model")
    with pytest.raises(LinealError, match="loaded model"):
        find_suspects(load(tmp_path / "model"))


def test_training_validation_and_test_rows_are_all_checked_and_named_apart():
    X, y = clusters(8)
    y[[5, 605, 805]] = 1
    model = ImageClassifier(reg=0.01).fit(
        X[:600], y[:600], val=(X[600:800], y[600:800]), test=(X[800:], y[800:])
    )
    found = {(case.split, case.name, case.predicted) for case in find_suspects(model)}
    assert found == {("train", "row 5", 0), ("val", "val row 5", 0), ("test", "test row 5", 0)}


def test_a_loaded_model_checks_the_data_that_it_is_given(tmp_path):
    X, y = clusters(8, changed=3)
    ImageClassifier(reg=0.01).fit(X[500:], y[500:]).save(tmp_path / "model")
    assert {case.row for case in find_suspects(load(tmp_path / "model"), (X[:500], y[:500]))} == {0, 1, 2}


def test_a_label_too_many_or_too_few_is_found():
    rng = np.random.default_rng(0)
    Y = (rng.random((600, 6)) < 0.3).astype(int)
    X = rng.standard_normal(Y.shape) + 6 * Y
    Y[np.arange(12), np.arange(12) % 6] ^= 1
    suspects = find_suspects(ImageClassifier().fit(X, Y))[:12]
    assert (
        sum(case.row < 12 and {*case.label} ^ {*case.predicted} == {case.row % 6} for case in suspects) >= 11
    )
