"""The app's jobs, through the calls that the page makes."""

import shutil
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from piles import COLOURS, colour_of, give, give_colours, open_api, photo, saved_labels, write_pile
from scipy.stats import binomtest

from lineal import cli
from lineal.app.assessment import estimate
from lineal.errors import LinealError, LinealWarning
from lineal.features import Backbone
from lineal.model.file import read_model


def cards(api, kind="suggestions", n=12, **request):
    return api.view({"kind": kind, "n": n, **request})["cards"]


def answer_screens(api, count, label_of=lambda name: [colour_of(name)]):
    for _ in range(count):
        shown = cards(api)
        labels = [label_of(card["name"]) for card in shown]
        api.act({"action": "accept", "photos": [card["id"] for card in shown], "labels": labels})


def test_guesses_follow_each_action():
    api = open_api()
    assert [card["guess"] for card in cards(api)] == [None] * 12
    give_colours(api, 6)
    assert all(card["guess"] == [colour_of(card["name"])] for card in cards(api))
    api.act({"action": "rename", "name": "blue", "to": "red"})
    assert {card["guess"][0] for card in cards(api, n=54)} == {"red", "green"}
    api.act({"action": "undo"})
    assert api.session.counts() == dict.fromkeys(COLOURS, 2)


def test_guesses_take_the_held_out_calibration_without_waiting_for_an_action():
    api = open_api()
    give_colours(api, 12)
    api.session.guesser()
    assert api.session.assess().model.decision is api.session.guesser().decision


@pytest.mark.parametrize("analyse", [True, False])
def test_no_screen_has_two_copies_of_a_photo(analyse):
    rng = np.random.default_rng(0)
    Path("copies").mkdir()
    for i in range(30):
        picture = Image.fromarray(rng.integers(0, 255, (6, 6, 3), np.uint8)).resize((48, 48))
        for quality in (70, 80, 95):
            picture.save(f"copies/{i} at {quality}.jpg", quality=quality)
    api = open_api("copies", analyse=analyse)
    originals = [card["name"].split()[0] for card in cards(api, n=16)]
    assert len(set(originals)) == len(originals) > 12


def test_spot_checks_cannot_be_passed_over_but_other_photos_can():
    first = cards(api := open_api())
    second = cards(api, seen=[card["id"] for card in first])
    checks = {card["id"] for card in first if card["check"]}
    assert len(checks) == 3
    assert {card["id"] for card in first} & {card["id"] for card in second} == checks


def test_browsing_and_look_alikes():
    give_colours(api := open_api(), 6)
    assert {card["name"] for card in cards(api, "labelled", name="red")} == {"0.png", "3.png"}
    predicted = cards(api, "predicted", 60, name="red")
    assert {card["name"] for card in predicted} == {f"{i}.png" for i in range(6, 60, 3)}
    assert (sure := [card["confidence"] for card in predicted]) == pytest.approx(sorted(sure, reverse=True))
    assert {colour_of(card["name"]) for card in cards(api, "similar", photos=[photo(api, "1.png")])} == {
        "green"
    }


def test_a_suspect_is_listed_until_its_label_is_kept():
    give_colours(api := open_api(), 45)
    give(api, ["blue"], "0.png")
    assert [(card["name"], card["doubt"]) for card in cards(api, "suspects")] == [("0.png", ("red",))]
    give(api, ["blue"], "0.png")
    assert cards(open_api(), "suspects") == []


def test_only_spot_checks_count_toward_the_accuracy():
    write_pile("pile", 150)
    give_colours(api := open_api(), 30)
    assert api.assess({})["summary"]["quality"]["accuracy"] is None
    answer_screens(api, 6)
    quality = open_api().assess({})["summary"]["quality"]
    assert (quality["checks"], quality["accuracy"]["value"], quality["trend"]) == (
        18,
        pytest.approx(1),
        "level",
    )
    assert 0.6 < quality["accuracy"]["low"] < 0.85


def test_the_interval_is_wilsons_when_the_checks_resemble_the_rest():
    confidence, hits = np.linspace(0.3, 1, 80), np.arange(80) % 5 > 0
    found, wilson = (
        estimate(hits, confidence, confidence.repeat(10_000)),
        binomtest(64, 80).proportion_ci(0.95, "wilson"),
    )
    assert (found.value, found.low, found.high) == pytest.approx((0.8, *wilson), abs=1e-4)


def test_the_interval_holds_after_the_hard_photos_are_used_up():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(100):
        checked, rest = rng.uniform(0.3, 1, 150), rng.uniform(0.7, 1, 2000)
        found = estimate(rng.random(150) < checked, checked, rest)
        covered += found.low <= np.mean(rng.random(2000) < rest) <= found.high
    assert covered >= 90


def test_several_labels_are_guessed_measured_and_sorted():
    def label_of(name):
        return sorted(colour for bit, colour in enumerate(COLOURS) if int(Path(name).stem) >> bit & 1)

    api = open_api(write_pile("mixed", 120, mixed=True), multi_label=True)
    answer_screens(api, 6, label_of)
    assert api.assess({})["summary"]["quality"]["accuracy"]["value"] > 0.9
    assert all(card["guess"] == label_of(card["name"]) for card in cards(api))
    give(api, ["green", "red"], "1.png")
    assert [card["name"] for card in cards(api, "suspects")] == ["1.png"]
    api.act({"action": "undo"})
    api.sort({"folder": "sorted"})
    placed = {
        f"{i}.png": sorted(path.parent.name for path in Path("sorted").glob(f"*/{i}.png")) for i in range(120)
    }
    wrong = [folders for name, folders in placed.items() if folders != (label_of(name) or ["_none"])]
    assert wrong == [["_foreign"]] * len(wrong) and len(wrong) < 6


NAMES, PHOTOS = st.sampled_from(["a", "b", "a b"]), st.lists(st.integers(0, 7), min_size=1, max_size=3)
ACTIONS = st.fixed_dictionaries(
    {
        "action": st.sampled_from(["label", "label", "label", "toggle", "skip", "rename", "undo", "remove"]),
        **{"photos": PHOTOS, "name": NAMES, "to": NAMES, "label": st.lists(NAMES, max_size=1)},
    }
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ACTIONS, min_size=4, max_size=8), st.booleans())
def test_any_actions_are_saved_and_can_be_undone(actions, multi_label):
    Path("labels.csv").unlink(missing_ok=True)
    api = open_api(write_pile("few", 8), multi_label=multi_label)
    for action in actions:
        with suppress(LinealError):
            api.act(action)
    with warnings.catch_warnings(action="ignore", category=LinealWarning):
        api.assess({})
    assert all(card["label"] is None and not card["mark"] for card in cards(api))
    assert open_api("few", analyse=False).session.sheet.entries == api.session.sheet.entries
    while api.session.steps:
        api.act({"action": "undo"})
    assert all(entry.is_open for entry in api.session.sheet.entries.values())


def test_the_saved_model_is_that_of_lineal_train():
    give_colours(api := open_api(), 30)
    Path("model.safetensors").write_text("someone else's")
    assert api.save({})["path"] == api.save({})["path"] == "model-2.safetensors"
    assert cli.run(["train", "labels.csv", "--features", "pixels", "-o", "trained.safetensors"]) == 0
    ours, theirs = (read_model(Path(f"{name}.safetensors")) for name in ("model-2", "trained"))
    assert np.array_equal(ours.coef, theirs.coef)
    assert ours.temperature == theirs.temperature


def test_sorting_follows_the_user_first_and_touches_no_photo():
    Path("pile/bad.png").write_text("no picture")
    before = {path: path.read_bytes() for path in Path("pile").iterdir()}
    give_colours(api := open_api(), 45)
    give(api, ["blue"], "0.png")
    give(api, [], "1.png")
    with pytest.raises(LinealError, match="outside"):
        api.sort({"folder": "pile/sorted"})
    with pytest.raises(LinealError, match="cannot support"):
        api.sort({"folder": "sorted", "accuracy": 0.98})
    api.sort({"folder": "sorted"})
    placed = {path.name: path.parent.name for path in Path("sorted").glob("*/*")}
    expected = {f"{i}.png": COLOURS[i % 3] for i in range(60)}
    assert placed == expected | {"0.png": "blue", "1.png": "_foreign", "bad.png": "_unreadable"}
    assert not any(added for _, added, _ in api.sort({"folder": "sorted"})["folders"])
    assert before == {path: path.read_bytes() for path in Path("pile").iterdir()}


def test_labelling_goes_on_when_the_photos_cannot_be_analysed():
    api = open_api(analyse=False)
    api.session.feed.fill(Backbone("missing.onnx"), api.session.pile.paths)
    give_colours(api, 3)
    assert "missing.onnx" in api.assess({})["summary"]["problem"]
    assert (len(cards(api)), len(saved_labels())) == (12, 3)


@pytest.mark.parametrize("name", ["", "  ", "no label", "x" * 101, "a\x1bb"])
def test_a_name_that_would_not_be_a_class_is_refused(name):
    with pytest.raises(LinealError, match="name"):
        give(open_api(analyse=False), [name], "0.png")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "no file or folder"),
        (["pile/0.png"], "Give a folder"),
        (["pile", "-o", "pile/0.png"], ".csv"),
        (["."], "no images"),
    ],
)
def test_the_command_names_what_is_wrong(arguments, cause, capsys):
    if arguments == ["."]:
        shutil.rmtree("pile")
    assert cli.run(["label", *arguments, "--features", "pixels", "--no-browser"]) == 1
    assert cause in capsys.readouterr().err
