"""`lineal.compare`: what each run may see, its statistics, and its tables."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from photo_folders import write_folder
from scipy import stats
from sklearn.metrics import f1_score, get_scorer
from sklearn.neighbors import KNeighborsClassifier

import lineal
from lineal import ImageClassifier, LinealError, LinealWarning
from lineal.cli import run
from lineal.data import Dataset, Split, open_data
from lineal.features import Pixels
from lineal.training.compare import runs
from lineal.training.compare.draws import check_dataset, design
from lineal.training.compare.measuring import neighbour_votes
from lineal.training.compare.statistics import deal_blocks, jackknife, paired_test


@pytest.fixture(scope="module")
def digits():
    split = open_data("digits").train
    return Dataset(split.take(np.arange(300)), test=split.take(np.arange(1500, 1700)))


def rows_of(hits, blocks):
    return np.array([jackknife(lambda kept, h=h: h[kept].mean(), blocks, blocks.max() + 1) for h in hits])


def test_a_run_is_the_classifier_fitted_on_its_shots_alone(digits):
    found = lineal.compare(digits, "pixels", [4], 2, scoring="f1_macro", preprocess="standardize")
    draws = design(*check_dataset(digits), [4], range(2), None, True).draws[4]
    top1, f1 = [], []
    for draw in draws:
        shots = digits.train.take(draw.train)
        assert np.unique(shots.labels, return_counts=True)[1].tolist() == [4] * 10
        model = ImageClassifier("pixels", preprocess="standardize", random_state=draw.seed).fit(shots)
        predicted = model.predict(digits.test.images)
        top1.append(np.mean(predicted == digits.test.labels))
        f1.append(f1_score(digits.test.labels, predicted, average="macro"))
    (result,) = found.results
    assert draws[0].train.tolist() != draws[1].train.tolist()
    assert result["scores"] == pytest.approx(f1)
    assert (result["top1"], result["top1_std"]) == pytest.approx((np.mean(top1), np.std(top1, ddof=1)))


def test_only_the_shots_are_learned_from_and_each_needed_image_is_embedded_once(digits):
    fitted, embedded = [], []

    class Watched(Pixels):
        def _learn(self, images):
            fitted.append(len(images))
            super()._learn(images)

        def extract(self, images, *arguments, **options):
            embedded.extend(np.asarray(image).tobytes() for image in images)
            return super().extract(images, *arguments, **options)

    lineal.compare(digits, Watched(), [1, 2], 2, cache=False)
    assert fitted == [10, 10, 20, 20]
    assert len(set(embedded)) == len(embedded) <= 200 + 2 * 20


def test_a_stopped_comparison_resumes_and_other_data_does_not(digits, monkeypatch):
    calls, train = [], runs.train

    def counted(*arguments):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return train(*arguments)

    monkeypatch.setattr(runs, "train", counted)
    with pytest.raises(KeyboardInterrupt):
        lineal.compare(digits, "pixels", 1, 3)
    resumed = lineal.compare(digits, "pixels", 1, 3).results
    assert len(calls) == 4
    assert resumed == lineal.compare(digits, "pixels", 1, 3, cache=False).results
    relabelled = Dataset(digits.train, test=Split(np.roll(digits.test.labels, 1), digits.test.images))
    assert lineal.compare(relabelled, "pixels", 1, 3).results[0]["top1"] < 0.3 < resumed[0]["top1"]


@pytest.mark.parametrize("by", ["copies", "groups"])
def test_its_own_split_keeps_near_copies_and_groups_on_one_side(by):
    rng = np.random.default_rng(0)
    source = np.arange(180) // 3
    X = rng.standard_normal((60, 40))[source] + rng.standard_normal((180, 40)) * (
        0.02 if by == "copies" else 2
    )
    data = Dataset(Split(source % 2, features=X, groups=source if by == "groups" else None))
    plan = design(*check_dataset(data), ["all"], range(5), None, True)
    assert all(set(source[draw.train]).isdisjoint(source[draw.test]) for draw in plan.draws["all"])
    assert sorted(np.concatenate([draw.test for draw in plan.draws["all"]])) == list(range(180))
    assert all(len(set(plan.blocks[source == one])) == 1 for one in range(60))


def test_an_unreadable_shot_is_replaced_and_a_small_class_is_named(tmp_path):
    write_folder(tmp_path / "train", 3)
    write_folder(tmp_path / "test", 2, seed=1)
    for number in range(6):
        (tmp_path / "train" / "red" / f"broken{number}.png").write_bytes(b"not a picture")
    with pytest.warns(LinealWarning) as caught:
        results = lineal.compare(tmp_path, "pixels", [2, 5], 1).results
    assert [result["n_train"] for result in results] == [6, 9]
    assert results[0]["data"] == tmp_path.name
    assert all(words in str([w.message for w in caught]) for words in ("broken0", "fewer than 5"))


@given(st.integers(0, 99), st.integers(1, 30))
def test_the_baseline_is_scikit_learns_weighted_vote(seed, each):
    rng = np.random.default_rng(seed)
    X, X_test, y = rng.standard_normal((3 * each, 5)), rng.standard_normal((9, 5)), np.arange(3 * each) % 3
    peer = KNeighborsClassifier(min(each, 20), metric="cosine", weights=lambda d: np.exp((1 - d) / 0.07))
    np.testing.assert_allclose(
        neighbour_votes(X, y[:, None] == np.arange(3), X_test),
        peer.fit(X, y).predict_proba(X_test),
        atol=1e-4,
    )


def test_with_a_block_for_each_image_the_test_is_students_paired_test():
    first, second = np.random.default_rng(0).random((2, 1, 25))
    found = paired_test(rows_of(first, np.arange(25)), rows_of(second, np.arange(25)))
    expected = stats.ttest_rel(first[0], second[0])
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize(("by_image", "by_seed"), [(0.3, 0.0), (0.0, 0.1), (0.3, 0.03)])
def test_equal_methods_are_seldom_told_apart_whatever_the_noise_comes_from(by_image, by_seed):
    rng, blocks = np.random.default_rng(0), deal_blocks(np.arange(120) % 3, None)
    kept = np.vstack([blocks >= 0, blocks != np.arange(30)[:, None]])
    kept = kept / kept.sum(axis=1, keepdims=True)

    def method():
        return (
            rng.normal(0, by_image, 120) + rng.normal(0, by_seed, (5, 1)) + rng.normal(0, 0.1, (5, 120))
        ) @ kept.T

    assert 0.02 < np.mean([paired_test(method(), method()).p_value < 0.05 for _ in range(600)]) < 0.08


def test_the_answers_follow_the_evidence(digits):
    features = {"fine": "pixels", "same": "pixels", "coarse": Pixels(2)}
    found = lineal.compare({"d": digits}, features, [1, "all"], 3)
    p_values = {result["features"]: result["p_value"] for result in found.results if result["shots"] == "all"}
    assert (p_values["fine"], p_values["same"]) == (None, 1.0) and p_values["coarse"] < 1e-4
    assert found.answers["d"]["features"].endswith("cannot tell it from same.")
    assert found.answers["d"]["more_images"].startswith("They did so far")
    assert (
        lineal.compare(digits, "pixels", [1, 4], 3)
        .answers["data"]["more_images"]
        .startswith("Probably. Going from 10 to 40 training")
    )
    assert [["†" in cell for cell in row[1:]] for row in found.table("d")][1::2] == [[1, 1], [1, 1], [0, 0]]


def test_names_stay_text_in_every_table_and_on_the_page(digits, tmp_path):
    name = "=1+1|<script>$\\input{x}_%\x1b"
    found = lineal.compare({name: digits}, {name: "pixels"}, [1], 2)
    (row,) = csv.DictReader(io.StringIO(found.to_csv()))
    assert row["data"].startswith("'=1+1") and float(row["top1"]) == found.results[0]["top1"]
    assert r"| =1+1\|&lt;script&gt;\$\\input{x}\_%\\x1b | 1 shot |" in found.to_markdown()
    assert r"\$\textbackslash{}input\{x\}\_\%\textbackslash{}x1b & 1 shot \\" in found.to_latex()
    lineal.report.write_comparison(found, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script>" not in page + found._repr_html_() and "data:image/svg+xml" in page


@pytest.mark.parametrize(
    ("options", "words"),
    [({"shots": [0]}, "Shots"), ({"shots": "1,x"}, "'x'"), ({"shots": 1.5}, "1.5"), ({"seeds": 0}, "seeds"),
     ({"scoring": "best"}, "scoring"), ({"features": "hog,nope"}, "nope"), ({"features": []}, "empty")],
)  # fmt: skip
def test_mistakes_are_refused(digits, options, words):
    with pytest.raises(LinealError, match=words):
        lineal.compare(digits, **{"features": "pixels"} | options)


def test_the_figures_of_evaluate_equal_scikit_learns_scorers(digits):
    for own, scorer in (
        ("macro_f1", "f1_macro"),
        ("auroc", "roc_auc_ovr"),
        ("log_loss", get_scorer("neg_log_loss")),
    ):
        ours, theirs = (
            lineal.compare(digits, "pixels", 2, 1, scoring=name).results[0] for name in (own, scorer)
        )
        assert (ours["score"], ours["knn"]) == pytest.approx((theirs["score"], theirs["knn"]), abs=1e-3)


def test_several_labels_are_compared_by_mean_average_precision():
    rng = np.random.default_rng(0)
    Y = (rng.random((200, 3)) < 0.4).astype(int)
    X = Y @ rng.standard_normal((3, 12)) + rng.standard_normal((200, 12))
    train, test = (
        Split(Y[rows], features=X[rows], label_names=np.arange(3)) for rows in (slice(120), slice(120, None))
    )
    few, whole = lineal.compare(Dataset(train, test=test), shots=[4, "all"], seeds=2).results
    expected = ImageClassifier().fit(train).evaluate(test).mean_average_precision
    assert (whole["top1"], whole["score"]) == (None, pytest.approx(expected))
    assert few["n_train"] == 16 and few["score"] < whole["score"] and whole["knn"] > 0.8
    assert lineal.compare((X, Y), shots="all", seeds=1, scoring="micro_f1").results[0]["score"] > 0.7
    with pytest.raises(LinealError, match="several labels"):
        lineal.compare((X, Y), scoring="top5")


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("photos"))
    line = ["compare", "photos", "--features", "pixels,pixels+hog", "--shots", "all,2", "--seeds", "2"]
    assert run([*line, "--json", "--report", "page.html"]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert [(r["data"], r["features"], r["shots"], r["n_train"]) for r in results] == [
        ("photos", features, *size) for features in ("pixels", "pixels+hog") for size in ((2, 6), ("all", 24))
    ]
    assert results[1]["top1"] == 1
    assert run([*line, "--report", "page.html"]) == 0
    assert "Which features? pixels leads" in capsys.readouterr().out
    assert run([*line, "--csv", "--latex"]) == 1
