"""The page, in a real browser on a small laptop's screen."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from piles import COLOURS, colour_of, give, give_colours, open_api, saved_labels

from lineal.app.launch import open_session, running
from lineal.cli.outputs import model_names

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
FITS = """[document.documentElement, grid].every(
  (part) => part.scrollHeight <= part.clientHeight && part.scrollWidth <= part.clientWidth)"""
IDLE = """async () => {
  const { state } = await import("./state.js");
  do await new Promise((resume) => setTimeout(resume, 5)); while (state.pending || state.loading);
}"""


@contextmanager
def opened(browser, **options):
    """Any script error, alert or request to another address fails the test."""
    session, faults = open_session(Path("pile"), Path("labels.csv"), **options), []
    with running(session, "pixels", model_names) as (url, ticket):
        page = browser.new_context(viewport={"width": 1024, "height": 560}).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda request: request.url.startswith((url, ticket)) or faults.append(request.url)
        )
        page.goto(ticket)
        page.evaluate(IDLE)
        expect(page.locator("#analysis")).to_be_hidden()
        yield page
        page.context.close()
    assert not faults


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        page.evaluate(IDLE)


def pick(page, key, text):
    page.keyboard.press(key)
    page.keyboard.insert_text(text)
    press(page, "Enter")


def shown(page, selector=".card"):
    return page.locator(selector).evaluate_all("cards => cards.map((card) => card.title)")


def test_from_nothing_to_sorted_folders_by_keyboard(browser):
    with opened(browser) as page:
        expect(page.locator("#accuracy")).to_have_text("No model yet")
        assert page.evaluate(FITS)
        first, known = shown(page), []
        for name in first:  # Without waiting for the server, as a quick typist would.
            if (colour := colour_of(name)) in known:
                page.keyboard.press(str(known.index(colour) + 1))
            else:
                pick(page, "l", colour)
                known.append(colour)
        page.evaluate(IDLE)
        assert saved_labels() == {name: colour_of(name) for name in first}
        assert not set(first) & set(second := shown(page))
        press(page, "z")
        assert (shown(page), shown(page, ".card.current")) == (first, first[-1:])
        press(page, "Enter", "a")
        assert len(second := shown(page, ".card:not(.answered)")) == page.locator(".badge").count() == 3
        press(page, "s", "x", "Enter")
        assert [saved_labels().get(name) for name in second] == [None, None, colour_of(second[2])]
        press(page, "w", "Enter")
        expect(page.locator("#save-form output")).to_contain_text("Saved model.safetensors", timeout=30_000)
        press(page, "Tab", "Enter")
        expect(page.locator("#sort-form output")).to_contain_text("Added 60 photos", timeout=30_000)
    assert [path.name for path in Path("sorted/_foreign").iterdir() if path.name in second] == [second[1]]
    assert {colour_of(path) for path in Path("sorted/red").iterdir()} == {"red"}


def test_reviewing_browsing_and_editing_classes(browser):
    give_colours(api := open_api(analyse=False), 45)
    give(api, ["blue"], "0.png")
    with opened(browser) as page:
        press(page, "r")
        assert shown(page) == ["0.png"]
        press(page, "h")
        expect(page.locator("#heat")).to_be_visible()
        press(page, "Enter")
        expect(page.locator("#empty")).to_be_visible()
        assert saved_labels()["0.png"] == "red"
        pick(page, "b", "gr")
        press(page, "t")
        assert sorted(shown(page)) == [f"{i}.png" for i in range(46, 60, 3)]
        press(page, "f")
        alike = shown(page)[:3]
        assert set(map(colour_of, alike)) == {"green"}
        press(page, "Shift+ArrowRight", "Shift+ArrowRight")
        pick(page, "l", name := "<img src=x onerror=alert(1)>")
        assert [saved_labels()[photo] for photo in alike] == [name] * 3
        expect(page.locator("#classes .name").last).to_have_text(name)
        for old, new in [("<img", "green"), ("red", "=1+1")]:
            pick(page, "m", old)
            page.keyboard.insert_text(new)
            press(page, "Enter")
        assert set(saved_labels().values()) == {"'=1+1", "green", "blue"}


def test_the_mouse_a_second_tab_a_reload_and_a_failed_save(browser):
    shutil.copy("pile/0.png", "pile/<b>.png")
    with opened(browser, classes=COLOURS) as page:
        (other := page.context.new_page()).goto(page.url)
        other.evaluate(IDLE)
        for place in (0, 1):
            page.locator(".card").nth(place).click()
        page.get_by_title("Label as “blue”").click()
        page.evaluate(IDLE)
        press(other, "ArrowDown", "1")
        page.reload()
        expect(page.locator("#saved")).to_contain_text("3 of 61")
        assert sorted(saved_labels().values()) == ["blue", "blue", "red"]
        Path("labels.csv").write_bytes(b"\xff")
        press(page, "2")
        expect(page.locator("#problem")).to_contain_text("not UTF-8")
        expect(page.locator(".card.answered")).to_have_count(0)
        page.route("**/api/*", lambda route: route.abort())
        press(page, "n")
        expect(page.locator("#problem")).to_contain_text("lineal has stopped")


def test_keys_switch_several_labels_on_and_off(browser):
    with opened(browser, classes=COLOURS, multi_label=True) as page:
        first, second = shown(page)[:2]
        press(page, "1", "2", "3", "2", "Enter", "1")
        assert saved_labels() == {first: "blue;red", second: "red"}
