"""Tensor cores steer a fit and never vouch for it. Without a GPU, their rounding is imitated."""

import numpy as np
import pytest
from oracle import make_problem, objective

from lineal import LinealError, LinearClassifier, LinearClassifierCV
from lineal.linear import losses
from lineal.linear import objective as objective_module
from lineal.linear.rows import blocks, devices
from lineal.linear.solvers import descent

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


class Truncating(torch.overrides.TorchFunctionMode):
    """Products whose factors keep 11 bits."""

    products = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in ("matmul", "addmm") and args[0].dtype == torch.float32:
            Truncating.products += 1
            args = *args[:-2], *((x.view(torch.int32) & -(2**13)).view(torch.float32) for x in args[-2:])
        return function(*args, **(kwargs or {}))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    if request.param == "cuda":
        yield "cuda"
        return
    monkeypatch.setattr(descent, "has_tensor_cores", lambda array: array.dtype == torch.float32)
    monkeypatch.setattr(objective_module, "tensor_cores", Truncating)
    monkeypatch.setattr(losses, "on_gpu", torch.is_tensor)
    monkeypatch.setattr(blocks.Rows, "has_room", lambda *_: True)
    monkeypatch.setattr(Truncating, "products", 0)
    yield "cpu"
    assert Truncating.products


@pytest.fixture(scope="module")
def problem():
    X, y = make_problem(1000, 128, 32, separation=0.2)
    return X.astype(np.float32), y


@pytest.mark.parametrize(
    "settings",
    [{}, {"reg": 1e-5}, {"loss": "hinge", "reg": 1.0}, {"penalty": "elastic-net", "reg": 1e-2}],
    ids=str,
)
def test_the_certificate_holds_in_float64(device, problem, settings):
    X, y = problem
    model = LinearClassifier(**settings).fit(torch.tensor(X, device=device), y)
    value = objective(model.coef_, model.intercept_, X, y, **settings)
    assert model.objective_ == pytest.approx(value, rel=2e-6)
    assert value * (1 - model.gap_) <= LinearClassifier(tol=model.gap_ / 4, **settings).fit(X, y).objective_


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("lead", [0, 30, -30, -200], ids="the right class leads by {}".format)
def test_a_gpus_softmax_keeps_the_digits_of_tiny_and_of_huge_losses(where, lead, monkeypatch):
    monkeypatch.setattr(losses, "on_gpu", torch.is_tensor)
    scores, labels = np.random.default_rng(0).standard_normal((50, 40), np.float32), np.arange(50) % 40
    scores[np.arange(50), labels] += lead
    odds = np.exp(scores.astype(float) - scores[np.arange(50), labels, None]) * (1 - np.eye(40)[labels])
    tensors = torch.tensor(scores, device=where).T, torch.tensor(labels, device=where)
    values, duals = losses.Softmax().evaluate(*tensors)
    np.testing.assert_allclose(values.cpu(), np.log1p(odds.sum(axis=1)), rtol=1e-5)
    np.testing.assert_allclose(duals.T.cpu(), odds / (1 + odds.sum(axis=1, keepdims=True)), rtol=1e-5)


def test_a_fit_that_stops_short_reports_its_true_objective(device, problem):
    X, y = problem
    with pytest.warns(UserWarning, match="max_iter=3"):
        model = LinearClassifier(max_iter=3).fit(torch.tensor(X, device=device), y)
    assert model.objective_ == pytest.approx(objective(model.coef_, model.intercept_, X, y), rel=2e-6)
    assert model.history_["objective"][-1] == model.objective_


@pytest.mark.parametrize("regs", ["auto", "clip"])
def test_a_search_ends_where_it_does_on_the_host(device, problem, regs):
    X, y = problem
    expected = LinearClassifierCV(regs, cv=0.2).fit(X, y)
    model = LinearClassifierCV(regs, cv=0.2).fit(devices.to_device(X, device), y)
    best = expected.cv_results_["mean_accuracy"].max()
    assert model.cv_results_["mean_accuracy"].max() == pytest.approx(best, abs=0.011)
    assert model.objective_ == pytest.approx(LinearClassifier(reg=model.reg_).fit(X, y).objective_, rel=1e-4)


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_the_callers_precision_is_suspended_and_restored(where, problem):
    X, y = problem
    tensor = torch.tensor(X, device=where)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(where):
            model = LinearClassifier().fit(tensor, torch.tensor(y, device=where))
            scores = model.scores(tensor)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert model.objective_ == pytest.approx(objective(model.coef_, model.intercept_, X, y), rel=2e-6)
    np.testing.assert_allclose(scores, model.scores(X), atol=1e-4)


@pytest.mark.parametrize(("given", "placed"), [("<f2", "float16"), (">f4", "float32"), ("<i4", "float64")])
def test_rows_keep_their_values_and_size(given, placed):
    X = np.arange(12).reshape(4, 3).astype(given)
    tensor = devices.to_device(X, "cpu")
    assert tensor.dtype == getattr(torch, placed)
    np.testing.assert_array_equal(tensor, X)


def test_bfloat16_rows_are_fitted_as_they_are_and_checked(blobs):
    X, y = torch.tensor(blobs[0]).bfloat16(), blobs[1]
    expected = LinearClassifier().fit(X.float().numpy(), y).objective_
    assert LinearClassifier().fit(X, y).objective_ == pytest.approx(expected, rel=1e-4)
    X[7, 2] = torch.nan
    with pytest.raises(LinealError, match="Row 7 "):
        LinearClassifier().fit(X, y)


@needs_gpu
def test_rows_that_do_not_fit_are_refused():
    with pytest.raises(LinealError, match="too little free memory for 1,000,000,000 rows"):
        devices.to_device(np.broadcast_to(np.float32(0), (10**9, 1000)), "cuda")


def test_an_inherited_precision_goes_on_following_its_parent(blobs):
    torch.backends.cuda.matmul.fp32_precision, torch.backends.fp32_precision = "none", "tf32"
    try:
        LinearClassifier().fit(torch.tensor(blobs[0]), blobs[1])
        torch.backends.fp32_precision = "ieee"
        assert torch.backends.cuda.matmul.fp32_precision == "ieee"
    finally:
        torch.backends.fp32_precision = "none"
