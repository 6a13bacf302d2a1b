"""A real cluster of two processes, on loopback."""

import json
import os
import signal
from contextlib import nullcontext

import numpy as np
import pytest
from oracle import make_problem
from PIL import Image

from lineal import ImageClassifier, LinealError, LinearClassifier, LinearClassifierCV, progress
from lineal.cli import run
from lineal.training import scheduler

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as local:
        yield local


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as connection:
        connection.wait_for_workers(2)
        yield connection


@pytest.mark.parametrize("settings", [{}, {"loss": "hinge"}, {"penalty": "l1"}], ids=str)
def test_a_dask_array_gives_the_same_optimum(client, settings):
    X, y = make_problem(900, 30, 4, separation=0.3)
    expected = LinearClassifier(reg=1e-2, **settings).fit(X, y)
    spread = da.from_array(X, chunks=(250, 20))
    model = LinearClassifier(reg=1e-2, **settings).fit(spread, da.from_array(y))
    assert model.objective_ == pytest.approx(expected.objective_, rel=max(model.gap_, expected.gap_))
    np.testing.assert_array_equal(model.predict(spread), model.predict(X))


def test_cross_validation(client, blobs):
    X, y = blobs
    model = LinearClassifierCV([0.1, 0.01], cv=2).fit(da.from_array(X, chunks=(150, 10)), y)
    np.testing.assert_allclose(model.coef_, LinearClassifierCV([0.1, 0.01], cv=2).fit(X, y).coef_, atol=0.02)


def test_a_bad_row_is_named_by_its_place_in_the_whole(client, blobs):
    X, y = blobs
    X[234, 0] = np.nan
    with pytest.raises(LinealError, match="Row 234 "):
        LinearClassifier().fit(da.from_array(X, chunks=(100, 10)), y)


def test_the_commands_give_what_they_give_alone(cluster, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for index in range(300):
        (tmp_path / "photos" / str(index % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 200 + 50 * (index % 2), (4, 4, 3), np.uint8)).save(
            f"photos/{index % 2}/{index}.png"
        )
    (tmp_path / "photos/1/broken.png").write_bytes(b"")
    results = []
    for name, remote in [("alone", []), ("spread", ["--scheduler", cluster.scheduler_address])]:
        assert run(["embed", "photos", "-o", name, "--features", "pixels", *remote]) == 0
        for data in (name, "photos"):
            capsys.readouterr()
            assert (
                run(
                    [
                        "train",
                        data,
                        "--features",
                        "pixels",
                        "--reg",
                        "0.01",
                        "--folds",
                        "2",
                        "--json",
                        *remote,
                    ]
                )
                == 0
            )
            results.append(json.loads(capsys.readouterr().out)["objective"])
    np.testing.assert_array_equal(np.load("alone/X.npy"), np.load("spread/X.npy"))
    assert results == pytest.approx([results[0]] * 4, rel=1e-4)


def test_several_labels_give_what_they_give_alone(cluster, blobs):
    X, Y = blobs[0], blobs[0][:, :2] > 1
    alone = ImageClassifier(reg=0.01, cv=2).fit(X, Y)
    spread = ImageClassifier(reg=0.01, cv=2, scheduler=cluster.scheduler_address)
    spread.fit(da.from_array(X, chunks=(100, 10)), da.from_array(Y))
    assert spread.objective_ == pytest.approx(alone.objective_, rel=1e-4)


def test_a_worker_killed_in_mid_fit_changes_nothing(client):
    X, y = make_problem(900, 30, 4, separation=0.3)
    spread, steps = da.from_array(X, chunks=(225, 30)), []
    expected = LinearClassifier("hinge", reg=1e-2).fit(spread, y)

    def advance(count):
        steps.append(count)
        if len(steps) == 10:
            os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)

    with progress.reporting(lambda description, total: nullcontext(advance)):
        model = LinearClassifier("hinge", reg=1e-2).fit(spread, y)
    assert len(steps) > 10
    np.testing.assert_array_equal(model.coef_, expected.coef_)


def test_rows_from_memory_outlive_the_worker_that_held_them(client, blobs):
    rows = scheduler.spread(blobs[0])
    np.testing.assert_array_equal(rows.compute(), blobs[0])
    client.amm.run_once()  # which deletes spare copies
    os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
    np.testing.assert_array_equal(rows.compute(), blobs[0])
