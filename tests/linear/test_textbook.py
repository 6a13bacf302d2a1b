import numpy as np
import pytest
from oracle import LOSSES, PENALTIES, objective, optimum

from lineal import LinealError, LinearClassifier


def numerical_gradient(point, X, y, **settings):
    def value(at):
        return objective(at[:, :-1], at[:, -1], X, y, **settings)

    moves = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape([(value(point + move) - value(point - move)) / 2e-6 for move in moves], point.shape)


@pytest.mark.parametrize(("solver", "batch"), [("gd", 12), ("sgd", 1), ("minibatch", 5)])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_step_is_the_textbook_update(blobs, loss, penalty, solver, batch):
    X, y = blobs[0][:12, :3] + 1, blobs[1][:12]
    settings = {"loss": loss, "penalty": penalty, "reg": 0.05}
    model = LinearClassifier(solver=solver, learning_rate=0.01, batch_size=5, epochs=2, **settings).fit(X, y)
    point = np.zeros((3, 4))
    for epoch in range(2):
        for rows in np.split(np.random.default_rng((0, epoch)).permutation(12), range(batch, 12, batch)):
            point -= 0.01 * numerical_gradient(point, X[rows], y[rows], **settings)
    np.testing.assert_allclose(np.column_stack([model.coef_, model.intercept_]), point, atol=1e-6)
    assert model.history_["objective"][-1] == pytest.approx(
        objective(point[:, :-1], point[:, -1], X, y, **settings)
    )


@pytest.mark.parametrize("solver", ["gd", "sgd", "minibatch"])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_gap_says_how_far_from_the_optimum_it_ended(blobs, loss, solver):
    model = LinearClassifier(loss, reg=1e-2, solver=solver, epochs=5).fit(*blobs)
    error = 1 - optimum(*blobs, loss, reg=1e-2) / model.objective_
    assert error <= model.gap_ <= error + 2e-3
    assert model.score(*blobs) > 0.95


@pytest.mark.parametrize("scale", [1e-2, 1, 1e4])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_default_rate_descends_at_any_scale(blobs, loss, scale):
    history = LinearClassifier(loss, solver="gd").fit(blobs[0] * scale, blobs[1]).history_["objective"]
    assert history[-1] < history[1] < history[0]


def test_a_rate_that_ends_above_the_start_is_warned_of(blobs):
    with pytest.warns(UserWarning, match="objective rose to .* Lower the learning rate from 100 "):
        LinearClassifier(solver="minibatch", learning_rate=100).fit(*blobs)


def test_divergence_is_a_clear_error(blobs):
    with pytest.raises(LinealError, match=r"diverged in epoch \d.*learning rate"):
        LinearClassifier("squared-hinge", solver="minibatch", learning_rate=50).fit(*blobs)


@pytest.mark.parametrize("solver", ["gd", "minibatch"])
def test_partial_fits_add_up_to_a_fit(blobs, solver):
    whole, stepped = LinearClassifier(solver=solver, epochs=3).fit(*blobs), LinearClassifier(solver=solver)
    for _ in range(3):
        stepped.partial_fit(*blobs, classes=[0, 1, 2])
    np.testing.assert_allclose(stepped.coef_, whole.coef_)
    assert stepped.history_["objective"] == pytest.approx(whole.history_["objective"])


def test_a_batch_may_lack_classes_but_not_bring_new_ones(blobs):
    X, y = blobs
    model = LinearClassifier(solver="sgd").partial_fit(X[y == 1], y[y == 1], classes=[0, 1, 2])
    assert model.coef_.shape == (3, 10)
    with pytest.raises(LinealError, match="'3' is not among"):
        model.partial_fit(X, y + 1)
