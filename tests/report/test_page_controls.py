"""The report in use: on a desktop and a phone, by mouse, touch and keyboard."""

import numpy as np
import pytest
from PIL import Image
from report.test_explorer_controls import User
from sklearn.metrics import confusion_matrix, recall_score

from lineal import ImageClassifier
from lineal.features import Pixels
from lineal.report import write_report

NAMES = np.array([f"Birds of the northern coast {k:03} seen from the harbour wall" for k in range(101)])
MOVED = {"train": (40, 41), "test": (60, 61)}


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    """101 classes under train/ and test/, whose files have the same names. Classes 7 and 8 look alike."""
    root, rng = tmp_path_factory.mktemp("birds"), np.random.default_rng(0)
    looks = rng.integers(40, 215, (101, 4, 4, 3))
    looks[8] = looks[7]
    for split, (moved_to, moved_from) in MOVED.items():
        for k, name in enumerate(NAMES):
            (folder := root / split / name).mkdir(parents=True)
            for i in range(12 if k in (7, 8) else 4):
                pixels = looks[moved_from if (k, i) == (moved_to, 0) else k] + rng.integers(
                    -40, 40, (4, 4, 3)
                )
                Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{i}.png")
    model = ImageClassifier(Pixels(size=4), reg=1e-3, cache=False).fit(root, groups="none")
    write_report(model, root / "report.html", robustness=False)
    tested = model.testing_.split
    return root / "report.html", tested.labels, model.predict(tested.images)


@pytest.fixture(scope="module", params=[1280, 390])
def window(request, browser, birds):
    size = {"width": request.param, "height": 760}
    page = browser.new_page(viewport=size, has_touch=True, is_mobile=request.param < 500)
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda sent: sent.url.startswith(("data:", "file:")) or faults.append(sent.url))
    page.goto(birds[0].as_uri())
    yield page, faults
    page.close()


@pytest.fixture(params=["mouse", "touch", "keyboard"])
def user(request, window):
    page, faults = window
    yield User(page, request.param)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert page.locator("dialog[open]").count() == 0
    assert not faults


def close(user, dialog):
    user.page.keyboard.press("Escape") if user.device == "keyboard" else user.press(f"{dialog} [autofocus]")


def test_the_opening_says_how_often_it_is_right_and_what_is_weakest(user, birds):
    _, labels, predicted = birds
    user["scrollTo(0, 0)"]
    assert user.sees("h1") and user.sees(".lead")
    assert user.page.inner_text("h1") == f"The model is right {np.mean(labels == predicted):.0%} of the time"
    weakest = NAMES[recall_score(labels, predicted, average=None).argmin()]
    assert user.page.locator(".lead b").all_inner_texts() == [weakest, *{NAMES[7], NAMES[8]} - {weakest}]
    assert all(len(text.split()) > 6 for text in user.page.locator(".headline small").all_inner_texts())
    user.press(".lead a")
    assert user.sees("#suspects h2")


def test_moved_photos_head_the_suspects_with_their_file_and_class(user):
    cards = user.page.locator("#likely figure")
    found = dict(
        zip(*(cards.locator(part).all_inner_texts() for part in ("small", ".wrong bdi")), strict=True)
    )
    assert found == {f"{split}/{NAMES[to]}/0.png": NAMES[origin] for split, (to, origin) in MOVED.items()}
    user.press("#likely figure:first-child .photo")
    assert user.page.inner_text("#about small") == next(iter(found))
    close(user, "#viewer")


def test_the_most_confused_pair_shows_both_directions_and_enlarges(user, birds):
    page, counts = user.page, confusion_matrix(*birds[1:])
    both = sorted([counts[7, 8], counts[8, 7]], reverse=True)
    assert min(both) > 0
    assert page.inner_text(".pairs b") == str(sum(both))
    user.press(".pairs li:first-child button")
    assert [part.locator(".photo").count() for part in page.locator("#directions > div").all()] == both
    names, small = (
        page.locator("#pair small").all_inner_texts(),
        page.locator("#pair img").first.bounding_box(),
    )
    user.press("#directions > :first-child figure:first-child .photo")
    assert user.sees("#enlarged img")
    assert page.locator("#enlarged img").bounding_box()["width"] > 2.5 * small["width"]
    page.keyboard.press("ArrowRight") if user.device == "keyboard" else user.press("#next")
    assert page.inner_text("#about small") == names[1]
    close(user, "#viewer")
    close(user, "#pair")


def test_the_matrix_keeps_its_names_in_sight_and_opens_a_cell(user):
    page = user.page
    rows = page.locator("#matrix tbody th").all_inner_texts()
    assert len(set(rows)) == 101
    assert all(f"{k:03}" in " ".join(rows) for k in range(101))
    assert user["parseFloat(getComputedStyle(document.querySelector('#matrix tbody th')).fontSize)"] >= 12
    user["$('matrix').scrollIntoView({ block: 'center' }), $('matrix').scrollTo(1e4, 1e4)"]
    assert user.sees("#matrix tbody tr:last-child th") and user.sees("#matrix thead th:last-child")
    user.press('#matrix [data-pair^="60 61 "]')
    assert page.inner_text("#directions h3") == f"1 image of {NAMES[60]} taken for {NAMES[61]}"
    close(user, "#pair")


def test_arrow_keys_reach_every_mistake_in_the_matrix(window):
    page, _ = window
    cells = page.locator("#matrix button")
    cells.first.focus()
    for cell in cells.all()[1:]:
        page.keyboard.press("ArrowDown")
        assert cell.evaluate("(cell) => cell === document.activeElement")
        assert User(page, "keyboard").sees("#matrix button:focus")
    assert page.locator('#matrix [tabindex="0"]').count() == 1


def test_heat_maps_switch_off(user):
    assert 0 < user.page.locator("main .heat").count() <= 12
    heat = user.page.locator("#mistakes .heat").first
    for shown in (False, True):
        if user.device == "keyboard":
            user.page.press("#mistakes input", "Space")
        else:
            user.press("#mistakes input")
        assert heat.is_visible() == shown
