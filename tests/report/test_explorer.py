import numpy as np
import pytest
from scipy.optimize import approx_fprime

from lineal import LinearClassifier
from lineal.losses import LOSSES
from lineal.report import write_explorer

PENALTIES = {
    "l2": lambda W: np.sum(W**2),
    "l1": lambda W: np.sum(abs(W)),
    "elastic-net": lambda W: np.sum(W**2 + abs(W)),
}


@pytest.fixture
def page(visit, tmp_path):
    write_explorer(tmp_path / "explorer.html")
    return visit(tmp_path / "explorer.html")


def state(page):
    model, points = page.evaluate("[model, points]")
    return np.array(model), np.array([p["x"] for p in points]), np.array([p["y"] for p in points])


def objective(model, X, y, loss="softmax", penalty="l2", reg=0.01):
    W, b = np.hsplit(model.reshape(3, 3), [2])
    return LOSSES[loss].value(X @ W.T + b.T, y) + reg * PENALTIES[penalty](W)


def test_objective_and_steps_agree_with_the_python_losses(page):
    for loss in LOSSES:
        for penalty in PENALTIES:
            page.select_option("#loss", loss)
            page.select_option("#penalty", penalty)
            model, X, y = state(page)
            expected = objective(model, X, y, loss, penalty)
            assert float(page.inner_text("#total")) == pytest.approx(expected, abs=5.1e-4)
            page.dispatch_event("#step", "click")
            gradient = approx_fprime(model.ravel(), objective, 1e-8, X, y, loss, penalty)
            assert state(page)[0].ravel() == pytest.approx(model.ravel() - 0.1 * gradient, abs=1e-6)


def test_a_stochastic_step_follows_the_gradient_of_its_batch(page):
    for solver, size in [("sgd", 1), ("minibatch", 4)]:
        page.select_option("#solver", solver)
        model, X, y = state(page)
        page.click("#step")
        rows = page.evaluate("batch.map((point) => points.indexOf(point))")
        assert len(set(rows)) == page.locator(".halo").count() == size
        gradient = approx_fprime(model.ravel(), objective, 1e-8, X[rows], y[rows])
        assert state(page)[0].ravel() == pytest.approx(model.ravel() - 0.1 * gradient, abs=1e-6)


def test_descent_reaches_the_certified_optimum_and_shades_its_regions(page):
    page.evaluate("for (let i = 0; i < 5000; i++) model = descend(model, points, settings()); draw()")
    _, X, y = state(page)
    best = LinearClassifier(reg=0.01).fit(X, y)
    assert float(page.inner_text("#total")) == pytest.approx(best.objective_, abs=6e-4)
    shaded = page.evaluate("""() => points.map(({x}) =>
        [...document.querySelectorAll(".region")].findIndex((r) => r.isPointInFill(new DOMPoint(...x))))""")
    assert shaded == best.predict(X).tolist()


def test_points_can_be_dragged_added_and_removed(page):
    box = page.locator("#plane").bounding_box()

    def move(x1, x2):
        page.mouse.move(box["x"] + box["width"] * (2 + x1) / 4, box["y"] + box["height"] * (2 - x2) / 4)

    move(*state(page)[1][-1])
    page.mouse.down()
    move(-1.5, 1.5)
    page.mouse.up()
    move(1.5, 1.5)
    page.mouse.down()
    page.mouse.up()
    model, X, y = state(page)
    assert X[-2:].ravel() == pytest.approx([-1.5, 1.5, 1.5, 1.5], abs=0.03)
    assert float(page.inner_text("#total")) == pytest.approx(objective(model, X, y), abs=5.1e-4)
    page.click("#remove")
    assert np.array_equal(state(page)[1], X[:-1])


def test_zero_weights_give_log_k_and_divergence_is_announced(page):
    page.click("#zero")
    assert page.inner_text("#total") == f"{np.log(3):.3f}"
    assert page.locator(".region").count() == 1
    page.fill("#rate", "1")
    page.fill("#reg", "0")
    page.click("#run")
    page.wait_for_selector("#diverged")
    assert page.inner_text("#run") == "Run"
    assert np.isfinite(state(page)[0]).all()
