"""Peers that run to their own end. Each function prepares one for `timed_child`."""

import numpy as np

from benchmarks.problems import read


def logistic_cv(folder, Cs, folds, X_test, y_test):
    from sklearn.linear_model import LogisticRegressionCV

    X, y = read(folder)
    search = LogisticRegressionCV(alphas=1 / np.asarray(Cs), cv=folds, scoring="accuracy")
    return lambda: search.fit(X, y).score(X_test, y_test)


def logistic(folder, C, rows):
    from sklearn.linear_model import LogisticRegression

    X, y = (part[rows] for part in read(folder))
    return lambda: LogisticRegression(alpha=1 / C, max_iter=1000).fit(X, y)


def linear_svc(folder, settings):
    from sklearn.svm import LinearSVC

    X, y = read(folder)
    return lambda: LinearSVC(**settings).fit(X, y).n_iter_


def pytorch_minibatch(folder, reg, rate, epochs):
    import torch

    X, y = map(torch.from_numpy, read(folder))
    model = torch.nn.Linear(X.shape[1], int(y.max()) + 1)
    groups = [{"params": [model.weight], "weight_decay": 2 * reg}, {"params": [model.bias]}]
    optimiser = torch.optim.SGD(groups, lr=rate)

    def train(epochs=epochs):
        for _ in range(epochs):
            for rows in torch.randperm(len(y)).split(128):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(model(X[rows]), y[rows]).backward()
                optimiser.step()
        return np.asarray(model.weight.detach())

    train(1)
    return train
