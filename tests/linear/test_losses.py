import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from oracle import LOSSES, objective

from lineal import LinealError, losses
from lineal.linear.probability import probabilities


def test_worked_values():
    scores = np.array([[3.2, 5.1, -1.7]])
    assert probabilities(scores).round(2).tolist() == [[0.13, 0.87, 0.0]]
    assert losses.Softmax().value(scores, [0]) == pytest.approx(2.04, abs=0.005)
    assert losses.Hinge().value(scores, [0]) == pytest.approx(2.9)
    assert losses.SquaredHinge().value(scores, [0]) == pytest.approx(2.9**2)
    assert losses.Hinge().value([[10, -2, 3], [10, 9, 9], [10, -100, -100]], [0, 0, 0]) == 0
    assert scores.tolist() == [[3.2, 5.1, -1.7]]


@pytest.mark.parametrize(("name", "expected"), [("softmax", np.log(7)), ("hinge", 6), ("squared-hinge", 6)])
def test_loss_at_zero(name, expected):
    assert losses.LOSSES[name].value(np.zeros((4, 7)), [0, 1, 6, 3]) == pytest.approx(expected)


def test_the_true_class_is_pulled_once_for_each_violated_margin():
    assert losses.Hinge().gradient([[0.0, 1.0, 0.5, -5.0]], [0]).tolist() == [[-2, 1, 1, 0]]


def test_a_tiny_softmax_loss_keeps_its_digits():
    assert losses.Softmax().value([[0.0, -50.0]], [0]) == pytest.approx(np.exp(-50), rel=1e-12, abs=0)


@pytest.mark.parametrize("name", LOSSES)
@given(arrays(float, (5, 4), elements=st.floats(-1000, 1000)), arrays(int, 5, elements=st.integers(0, 3)))
def test_value_is_the_formula_and_the_conjugate_is_tight(name, scores, labels):
    loss = losses.LOSSES[name]
    value = loss.value(scores, labels)
    assert value == pytest.approx(objective(np.eye(4), 0, scores, labels, name, reg=0), abs=1e-9)
    duals = loss.evaluate(scores.T.copy(), labels)[1]
    fenchel = (loss.gradient(scores, labels) * scores).sum() - loss.conjugate(duals).mean()
    assert fenchel == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("labels", [[0, 3], [0, -1], [0]])
def test_bad_labels_are_refused(labels):
    with pytest.raises(LinealError, match=r"(?i)labels"):
        losses.Softmax().value(np.zeros((2, 3)), labels)


def test_one_example_needs_no_batch():
    assert losses.Hinge().value([3.2, 5.1, -1.7], 0) == pytest.approx(2.9)
