"""How many iterations each regime takes, and that no start or earlier work holds a fit back."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import LOSSES, PENALTIES, make_problem
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from lineal import LinearClassifier
from lineal.linear.examples import Examples
from lineal.linear.solvers import interior_point, splitting
from lineal.linear.solvers.lbfgs import LbfgsHistory
from lineal.linear.solvers.stopping import Goal, prove


def correlated(n, d, n_classes, decades=1.0):
    X, y = make_problem(n, d, n_classes, decades, separation=0.25)
    return X.astype(np.float32), y


def several_labels():
    X, y = correlated(2000, 60, 6)
    return X, (y[:, None] % np.array([2, 3, 6]) == 0).astype(int)


# Each ceiling is about 1.4 times the count that was measured.
REGIMES = {
    "tall": (lambda: correlated(4000, 60, 5), {}, 16),
    "two classes": (lambda: correlated(4000, 60, 2), {}, 11),
    "many classes": (lambda: correlated(3000, 40, 50), {}, 17),
    "few-shot": (lambda: correlated(60, 100, 20, decades=0.3), {"reg": 1e-2}, 17),
    "no bias": (lambda: correlated(3000, 60, 5), {"fit_intercept": False}, 16),
    "wide": (lambda: correlated(300, 700, 4), {"reg": 1.0}, 17),
    "several labels": (several_labels, {}, 16),
    "l1": (lambda: correlated(2000, 60, 5), {"penalty": "l1"}, 130),
    "elastic net": (lambda: correlated(2000, 60, 5), {"penalty": "elastic-net"}, 23),
    "hinge": (lambda: correlated(2000, 60, 5), {"loss": "hinge"}, 69),
    "squared hinge": (lambda: correlated(2000, 60, 5), {"loss": "squared-hinge"}, 49),
    "hinge and l1": (lambda: correlated(2000, 60, 5), {"loss": "hinge", "penalty": "l1"}, 496),
}


@pytest.fixture
def descent_alone(monkeypatch):
    for module in (interior_point, splitting):
        monkeypatch.setattr(module, "cost", lambda objective: np.inf)


@pytest.mark.parametrize("regime", REGIMES)
def test_iterations_stay_under_a_ceiling(descent_alone, regime):
    make, settings, ceiling = REGIMES[regime]
    assert LinearClassifier(max_iter=ceiling, **settings).fit(*make()).n_iter_ < ceiling


@pytest.mark.parametrize("loss", LOSSES)
def test_features_of_low_rank_under_l1_are_certified(loss):
    """There are too many weights for the interior-point method, and descent alone ends at max_iter."""
    X, y = make_problem(150, 5, 30, separation=0.3)
    X = (X @ np.random.default_rng(0).standard_normal((5, 166))).astype(np.float32)
    assert LinearClassifier(loss, "l1", 1e-5, max_iter=150).fit(X, y).n_iter_ < 150


def test_splitting_finds_directions_that_the_gram_matrix_loses(monkeypatch):
    """Only float32's rounding gives these features a rank above 2, and at this reg the optimum uses it."""
    monkeypatch.setattr(interior_point, "cost", lambda objective: np.inf)
    rng, y = np.random.default_rng(1), np.arange(60) % 4
    X = rng.standard_normal((60, 2)) + (rng.choice([0.2, 3], (4, 1)) * rng.standard_normal((4, 2)))[y]
    X = (X @ rng.standard_normal((2, 12))).astype(np.float32)
    model = LinearClassifier("squared-hinge", "l1", 1e-8, max_iter=150).fit(X, y)
    assert model.n_iter_ < 150
    assert np.abs(model.coef_).max() > 1e4


def test_lbfgs_needs_no_line_search_to_keep_its_steps_conjugate():
    """On a quadratic, the third step leaves no slope along either of the first two."""
    rng = np.random.default_rng(0)
    hessian, point = np.diag(rng.uniform(0.5, 1.5, 12)), rng.standard_normal((1, 12))
    history, unchanged, steps = LbfgsHistory(point), SimpleNamespace(solve=lambda vectors: vectors), []
    for _ in range(2):
        steps.append(-history.solve(unchanged, point @ hessian))
        history.add(steps[-1], steps[-1] @ hessian)
        point = point + steps[-1]
    point = point - history.solve(unchanged, point @ hessian)
    np.testing.assert_allclose(np.vstack(steps) @ hessian @ point.T, 0, atol=1e-12)


def test_the_estimate_among_many_classes_is_near_the_proven_gap():
    X, y = correlated(6000, 30, 60)
    examples = Examples(X, y, LinearClassifier().check_settings())
    path = examples.path(examples.weights)[1]
    at = path.solve(1e-3, Goal(1e-3, 100, certify=False)).witness
    assert 1e-4 < prove(at.objective, at.point, at.value, at.scorer.duals, 1e-3).certificate.gap < 1.5e-3


def test_the_first_step_is_linear_discriminant_analysis():
    X, y = make_problem(250, 8, 4, decades=1)
    with pytest.warns(ConvergenceWarning):
        ours = LinearClassifier(reg=1e-9, max_iter=1).fit(X, y).coef_
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).coef_
    theirs -= theirs.mean(axis=0)
    np.testing.assert_allclose(ours / np.linalg.norm(ours), theirs / np.linalg.norm(theirs), atol=1e-4)


def test_memory_is_linear_in_the_classes():
    X, y = make_problem(6000, 8, 3000, separation=3)
    tracemalloc.start()
    with threadpool_limits(2):
        LinearClassifier(reg=1e-1, tol=0.1).fit(X.astype(np.float32), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(X) * 3000 + 8 * 3000**2  # The dual variables, and less than one matrix of flows.


def path_on(X, y, weights=None, **settings):
    examples = Examples(X, y, LinearClassifier(max_iter=400, **settings).check_settings(), weights)
    return examples.path(examples.weights)[1]


@pytest.mark.parametrize("start", ["shifted", "huge", "a class dropped", "a class added"])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_a_warm_start_from_any_weights_converges(descent_alone, loss, penalty, start):
    X, y = make_problem(200, 6, 4)
    settings = {"loss": loss, "penalty": penalty}
    earlier = LinearClassifier(reg=0.02, **settings).fit(X, y, y != 2 if start == "a class added" else None)
    weights = y != 2 if start == "a class dropped" else None
    path = path_on(X, y, weights, **settings)
    coef = {"shifted": earlier.coef_ + 0.2, "huge": 1e30 * earlier.coef_}.get(start, earlier.coef_)
    path.start_from(coef, earlier.intercept_ + 7)
    solution = path.fit(0.02)
    cold = LinearClassifier(reg=0.02, **settings).fit(X, y, weights)
    assert solution.shortfall is None and solution.history.iterations <= 2 * cold.n_iter_ + 10
    assert solution.proof.certificate.objective == pytest.approx(cold.objective_, rel=1e-3)


def test_one_folds_work_does_not_change_anothers_result():
    X, y = correlated(1500, 300, 8, decades=2)
    folds = [(np.delete(np.arange(1500), held), held) for held in np.arange(1500).reshape(3, -1)]

    def last_fold(after):
        examples = Examples(X, y, LinearClassifier().check_settings())
        final = examples.path(examples.weights, with_folds=True)[1]
        for fold in after:
            examples.split(fold, final, 1)[0].solve(1e-7, Goal(1e-4, 150, certify=False))
        return examples.split(folds[-1], final, 1)[0].solve(1e-2, Goal(1e-2, 20, certify=False)).point

    np.testing.assert_array_equal(last_fold([]), last_fold(folds[:1]))


def test_a_fold_with_no_weights_yet_is_not_slowed_by_a_borrowed_preconditioner():
    X, y = correlated(3000, 20, 30)
    examples = Examples(X, np.eye(30, dtype=int)[y], LinearClassifier().check_settings())
    path, goal = examples.path(examples.weights)[1], Goal(1e-3, 100, certify=False)
    alone = path.solve(1e-3, goal)
    path.start, path.borrowed = path.objective.zeros(), alone.blocks
    assert alone.blocks is not None
    assert path.solve(1e-3, goal).history.iterations <= alone.history.iterations
