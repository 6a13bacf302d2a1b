"""The explorer in use: on a desktop and a phone, by mouse, touch and keyboard."""

import numpy as np
import pytest

from lineal.report import write_explorer

SHOWN = """() => [
    [...document.querySelectorAll("select, input")].map((field) => field.value),
    ...["plane", "chart", "dock", "rows"].map((id) => $(id).textContent), $("regions").innerHTML]"""


class User:
    """Does each thing through real input events of one device."""

    def __init__(self, page, device):
        self.page, self.device = page, device
        self.session = page.context.new_cdp_session(page)

    def __getitem__(self, expression):
        return self.page.evaluate(expression)

    def press(self, selector):
        if self.device == "keyboard":
            self.page.press(selector, "Enter")
            return
        spot = self.page.locator(selector).evaluate("""(element) => {
            window.clicked = new Promise((done, fail) => {
                addEventListener("click", done, { once: true });
                setTimeout(fail, 30000);
            }).catch(() => null);
            element.scrollIntoView({ block: "center" });
            const { x, y, width, height } = element.getBoundingClientRect();
            return [x + width / 2, y + height / 2];
        }""")
        self.press_at(spot)
        assert self.page.evaluate("async (css) => (await clicked).target.matches(css)", selector)

    def press_at(self, spot):
        (self.page.touchscreen.tap if self.device == "touch" else self.page.mouse.click)(*spot)

    def retype(self, text):
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.press("Backspace")
        self.page.keyboard.type(text)

    def drag(self, start, end):
        path = np.linspace(start, end, 4).tolist()
        if self.device == "touch":
            for kind, spot in zip(["Start", "Move", "Move", "Move", "End"], [*path, None], strict=True):
                touches = [{"x": spot[0], "y": spot[1]}] if spot else []
                self.session.send(
                    "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches}
                )
        else:
            self.page.mouse.move(*start)
            self.page.mouse.down()
            self.page.mouse.move(*end, steps=2)
            self.page.mouse.up()

    def spot(self, x1, x2):
        """Where a place in the plane is on the screen."""
        box = self.page.locator("#plane").bounding_box()
        return [box["x"] + box["width"] * (2 + x1) / 4, box["y"] + box["height"] * (2 - x2) / 4]

    def sees(self, selector):
        """Whether the element is wholly on the screen, with nothing over its middle."""
        return self.page.locator(selector).evaluate("""(element) => {
            const { left, right, top, bottom } = element.getBoundingClientRect();
            return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight
                && element.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
        }""")

    def places(self):
        return np.array(self["points.map(({ x }) => x)"])


@pytest.fixture(scope="module", params=[1280, 390])
def window(request, browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer")
    write_explorer(folder / "explorer.html")
    (folder / "other.html").write_text("<!doctype html><link rel=icon href=data:,>")
    size = {"width": request.param, "height": 760}
    page = browser.new_page(viewport=size, has_touch=True, is_mobile=request.param < 500)
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto((folder / "explorer.html").as_uri())
    yield page, faults
    page.close()


@pytest.fixture(params=["mouse", "touch", "keyboard"])
def user(request, window):
    page, faults = window
    page.evaluate("document.activeElement.blur(); reset(); scrollTo(0, 0)")
    yield User(page, request.param)
    assert not faults
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def only(*devices):
    return pytest.mark.parametrize("user", devices, indirect=True)


def test_divergence_is_foretold_stopped_explained_and_repaired(user):
    page, start = user.page, float(user.page.text_content("#total"))
    page.fill("#reg", "-1")
    page.fill("#rate", "1")
    assert "too high" in page.text_content("#reason")
    user.press("#run")
    page.wait_for_function("() => run.diverged")
    assert user["curve.length"] < 10
    assert page.text_content("#run") == "Run"
    assert "diverge" in page.text_content("#reason")
    assert "rate·reg" in page.text_content("#reason")
    for height in (0, 10_000):
        user[f"scrollTo(0, {height})"]
        assert all(map(user.sees, ["#reason", "#lower", "#reset"]))
    user.press("#lower")
    user.press("#step")
    assert page.is_hidden("#warning")
    assert float(page.text_content("#total")) < start


def test_restart_keeps_the_users_work_and_reset_restores_everything(user):
    first, weights = user[SHOWN], user["model"]
    user.page.select_option("#loss", "hinge")
    for button in ("#add", "#random", "#run", "#restart"):
        user.press(button)
    assert user["[model, points.length, settings().loss, curve.length]"] == [weights, 13, "hinge", 1]
    user.press("#run")
    user.press("#reset")
    assert user[SHOWN] == first


def test_a_weight_box_never_differs_silently_from_the_model(user):
    page, box = user.page, "[aria-label='w1 of class A']"
    user.press(box)
    for text, leave in [("1e9", "Tab"), ("", "Enter"), ("-", "Tab")]:
        user.retype(text)
        assert page.get_attribute(box, "aria-invalid") == "true"
        assert user.sees("#reason")
        assert "stays 0.6" in page.text_content("#reason")
        page.keyboard.press(leave)
        assert float(page.input_value(box)) == user["model[0][0]"] == 0.6
        assert page.is_hidden("#warning")
        page.focus(box)
    user.retype("-0.0025")
    page.keyboard.press("Tab")
    assert float(page.input_value(box)) == user["model[0][0]"] == -0.0025


def test_entering_a_weight_box_pauses_the_run(user):
    user.press("#run")
    user.page.wait_for_function("() => curve.length > 1")
    user.press("[aria-label='b of class C']")
    assert user["[!timer, $('run').textContent]"] == [True, "Run"]
    assert user["cells.map((cell) => +cell.value)"] == pytest.approx(np.ravel(user["model"]), abs=5e-4)


@only("mouse")
def test_controls_and_picture_agree_after_back(user):
    page = user.page
    for menu in ("#example", "#label", "#loss", "#penalty", "#solver"):
        page.select_option(menu, index=1)
    page.fill("#reg", "-1")
    page.fill("#rate", "0")
    page.fill("[aria-label='w1 of class A']", "3")
    page.goto(page.url.replace("explorer.html", "other.html"))
    page.go_back()
    shown = user[SHOWN]
    user["loadExample()"]  # This draws everything afresh from the controls.
    assert user[SHOWN] == shown


@only("mouse", "touch")
def test_a_press_takes_the_nearest_point_and_only_a_drag_moves_it(user):
    user["points[0].x = [0, 0]; points[11].x = [0.08, 0]; draw()"]  # The last is drawn over the first.
    before = user.places()
    for index, x1 in [(0, -0.01), (11, 0.12)]:
        user.press_at(user.spot(x1, 0))
        assert user["points.indexOf(selected)"] == index
    assert np.array_equal(user.places(), before)
    user.drag(user.spot(-0.05, 0), user.spot(-1.55, 1.5))
    assert user.places()[0] == pytest.approx([-1.5, 1.5], abs=0.025)
    assert np.array_equal(user.places()[1:], before[1:])
    assert user["scrollY"] == 0


@only("mouse", "touch")
def test_a_press_adds_a_point_and_the_controls_beside_the_picture_remove_it(user):
    before = user.places()
    assert all(map(user.sees, ["#plane", "#example", "#label", "#add", "#remove", "#run"]))
    user.page.select_option("#label", "2")
    user.press_at(user.spot(-1.5, 1.5))
    assert user["points.at(-1)"] == {"x": pytest.approx([-1.5, 1.5], abs=0.025), "y": 2}
    assert user["$('example').selectedOptions[0].text"] == "Your own"
    user.press("#remove")
    assert np.array_equal(user.places(), before)


@only("mouse")
def test_other_buttons_and_a_drag_over_nothing_change_no_point(user):
    before = user.places()
    for button in ("right", "middle"):
        user.page.mouse.click(*user.spot(-1.5, 1.5), button=button)
    user.drag(user.spot(-1.5, 1.5), user.spot(-1.5, 0.8))
    assert np.array_equal(user.places(), before)


@only("keyboard")
def test_points_are_selected_moved_added_and_removed_by_keys(user):
    before, keyboard = user.places(), user.page.keyboard
    user.page.focus("#reset")
    for key in ("Tab", "Space", "Space", "Shift+Space", "ArrowLeft", "Shift+ArrowUp"):
        keyboard.press(key)
    before[1] += [-0.05, 0.25]
    assert user.places() == pytest.approx(before)
    assert user["document.activeElement.ariaLabel"].startswith("Point 2 of 12, class A")
    keyboard.press("c")
    assert user["[points.length, selected.y]"] == [13, 2]
    assert np.linalg.norm(before - user.places()[-1], axis=1).min() > 0.2
    keyboard.press("Delete")
    assert user.places() == pytest.approx(before)
    for _ in before:
        keyboard.press("Delete")
    assert len(user.places()) == 1
    assert user["scrollY"] == 0
    keyboard.press("Tab")
    assert user["document.activeElement.id"] == "example"


@only("keyboard")
def test_a_point_keeps_the_focus_during_a_run(user):
    user.press("#run")
    user.page.focus(".point")
    user.page.wait_for_function("() => curve.length > 2")
    before = user.places()
    user.page.keyboard.press("ArrowRight")
    assert user.places()[0] == pytest.approx(before[0] + [0.05, 0])


@only("touch")
def test_a_swipe_scrolls_the_page_and_changes_no_point(user):
    before = user.places()
    user.drag(user.spot(-1.7, -1.7), user.spot(-1.7, 0))
    user.page.wait_for_function("() => scrollY > 0")
    assert np.array_equal(user.places(), before)
    assert user["selected"] is None
    user.page.goto(user.page.url)  # The page would glide on into the next test.
