"""Fit one softmax problem with a peer, and report its objective as it goes.

The penalty is `sum (quadratic W^2 + absolute |W|)`. Lines follow cyanure's own log, and the caller stops the
process. Each peer first fits a few rows, so that no first-call cost is counted.
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np


class Log:
    def __init__(self, enabled):
        self.enabled, self.start = enabled, time.perf_counter()

    def __call__(self, objective, seconds=None):
        if self.enabled:
            print(
                f"primal objective: {objective}, time: {seconds or time.perf_counter() - self.start}",
                flush=True,
            )


def strength_of(quadratic, y):
    """scikit-learn's alpha. It has one row of weights for two classes."""
    return (1 if y.max() == 1 else 2) * quadratic * len(y)


def scikit_learn(solver):
    def fit(X, y, quadratic, absolute, timed):
        from unittest.mock import patch

        from sklearn.linear_model import LogisticRegression
        from sklearn.linear_model._linear_loss import LinearModelLoss

        def logged(name, objective_of):
            original = getattr(LinearModelLoss, name)

            def method(*arguments, **options):
                result = original(*arguments, **options)
                log(objective_of(result))
                return result

            return patch.object(LinearModelLoss, name, method)

        model = LogisticRegression(alpha=strength_of(quadratic, y), solver=solver, tol=1e-12)
        with logged("loss", float), logged("loss_gradient", lambda result: result[0]):
            log = Log(timed)
            model.set_params(max_iter=10**5 if timed else 3).fit(X, y)

    return fit


def saga(X, y, quadratic, absolute, timed):
    """It shows nothing while it runs, so it is run afresh for more and more epochs."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss

    strength = 2 * quadratic + absolute
    model = LogisticRegression(alpha=strength * len(y), l1_ratio=absolute / strength, solver="saga", tol=0)
    for epochs in 2 ** np.arange(20 if timed else 1):
        log = Log(timed)
        W = model.set_params(max_iter=int(epochs)).fit(X, y).coef_
        seconds = time.perf_counter() - log.start
        log(
            log_loss(y, model.predict_proba(X)) + quadratic * (W * W).sum() + absolute * abs(W).sum(), seconds
        )


def intelex(X, y, quadratic, absolute, timed):
    """Like saga, it is run afresh for more and more iterations."""
    from sklearn.metrics import log_loss
    from sklearnex.linear_model import LogisticRegression

    model = LogisticRegression(C=1 / strength_of(quadratic, y), tol=1e-12)
    for iterations in np.geomspace(8, 8000, 25)[: 25 if timed else 1]:
        log = Log(timed)
        W = model.set_params(max_iter=int(iterations)).fit(X, y).coef_
        seconds = time.perf_counter() - log.start
        log(log_loss(y, model.predict_proba(X)) + (W * W).sum() / (2 * model.C * len(y)), seconds)


def pytorch(X, y, quadratic, absolute, timed, device="cpu", precision="highest"):
    import torch

    torch.set_float32_matmul_precision(precision)
    X, y = torch.from_numpy(X).to(device), torch.from_numpy(y).to(device)
    log = Log(timed)
    W = torch.zeros(int(y.max()) + 1, X.shape[1], requires_grad=True, device=device)
    b = torch.zeros(len(W), requires_grad=True, device=device)
    optimiser = torch.optim.LBFGS(
        [W, b],
        max_iter=10**5 if timed else 3,
        tolerance_grad=0,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )

    def closure():
        optimiser.zero_grad()
        objective = torch.nn.functional.cross_entropy(torch.addmm(b, X, W.T), y) + quadratic * (W * W).sum()
        objective.backward()
        log(objective.item())
        return objective

    optimiser.step(closure)


def cyanure(X, y, quadratic, absolute, timed):
    from cyanure.estimators import Classifier

    penalty = "elasticnet" if quadratic and absolute else "l1" if absolute else "l2"
    first, second = (absolute, 2 * quadratic) if absolute else (2 * quadratic, 0)
    Classifier(
        loss="multiclass-logistic",
        penalty=penalty,
        lambda_1=first,
        lambda_2=second,
        tol=1e-12,
        max_iter=10**5 if timed else 3,
        duality_gap_interval=2,
        verbose=timed,
    ).fit(X, y)


PEERS = {
    "lbfgs": scikit_learn("lbfgs"),
    "newton-cg": scikit_learn("newton-cg"),
    "newton-cholesky": scikit_learn("newton-cholesky"),
    "intelex": intelex,
    "saga": saga,
    "PyTorch": pytorch,
    "PyTorch cuda": partial(pytorch, device="cuda"),
    "PyTorch TF32": partial(pytorch, device="cuda", precision="high"),
    "cyanure": cyanure,
}


def main(name, folder, *coefficients):
    warnings.simplefilter("ignore")
    X, y = (np.load(folder / f"{array}.npy") for array in "Xy")
    few = np.unique(y, return_index=True)[1].repeat(3)
    PEERS[name](X[few, :64].copy(), y[few], *coefficients, timed=False)
    print("started", flush=True)
    PEERS[name](X, y, *coefficients, timed=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *map(float, sys.argv[3:]))
