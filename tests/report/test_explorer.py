"""The explorer's mathematics, against Python's."""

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


def test_zero_weights_give_log_k(page):
    page.click("#zero")
    assert page.inner_text("#total") == f"{np.log(3):.3f}"
    assert page.locator(".region").count() == 1


def test_every_run_that_ends_badly_is_announced_and_the_offered_rate_descends(page):
    runs = page.evaluate("""() => {
        draw = () => {};
        const choices = (id) => [...$(id).options].map((option) => option.value).filter(Boolean);
        const descendFor = (steps) => { for (let i = 0; i < steps && !run.diverged; i++) step(); };
        const runs = [];
        for ($("example").value of choices("example")) for ($("loss").value of choices("loss"))
        for ($("penalty").value of choices("penalty")) for ($("reg").value of [-4.25, -2, -1, 0])
        for ($("rate").value of [-1, 0, 1]) {
            model = FIRST_WEIGHTS;
            loadExample();
            const start = valueAt(model);
            descendFor(30);
            const result = { ...settings(), start, end: valueAt(model), warned: !!rateWarning() };
            $("lower").onclick();
            descendFor(10);
            runs.push({ ...result, repaired: valueAt(model) });
        }
        return runs;
    }""")
    worse = [run for run in runs if run["end"] > run["start"]]
    assert 0 < len(worse) < len(runs) / 2
    assert not [run for run in worse if not run["warned"] or run["repaired"] >= run["start"]]


def test_the_first_settings_descend_without_a_warning(page):
    for example in range(3):
        page.select_option("#example", index=example)
        page.evaluate("for (let i = 0; i < 40; i++) step()")
        assert np.all(np.diff(page.evaluate("curve")) < 0)
        assert page.is_hidden("#warning")


def test_the_chart_reads_true_against_its_own_numbers(page):
    for steps in (0, 30, 1000):
        page.evaluate(f"""for (let i = 0; i < {steps}; i++)
            curve.push(valueAt((model = descend(model, points, settings())))); draw()""")
        read = "(ticks, axis) => ticks.map((tick) => [+tick.getAttribute(axis), +tick.textContent])"
        across = np.array(page.locator("#chart .count").evaluate_all(read, "x"))
        up = np.array(page.locator("#chart .level").evaluate_all(read, "y"))
        assert min(len(across), len(up)) >= 3
        x, y = map(float, page.get_attribute("#curve", "points").split(",")[-2:])
        step, value = np.polyval(np.polyfit(*across.T, 1), x), np.polyval(np.polyfit(*up.T, 1), y)
        assert step == pytest.approx(page.evaluate("curve.length") - 1, abs=1e-6)
        assert value == pytest.approx(objective(*state(page)))
