import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

import lineal

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a file on a phone-sized screen. Any error, dialog or further request fails the test."""
    page = browser.new_page(viewport={"width": 360, "height": 740})
    faults, requests = [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))

    def visit(path):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        return page

    yield visit
    page.close()
    assert not faults
    assert len([url for url in requests if not url.startswith("data:")]) <= 1


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Three classes with awkward names, each bright in one colour; one photo is in the wrong folder."""
    root, rng = tmp_path_factory.mktemp("private-folder"), np.random.default_rng(0)
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "private-tag"
    for k, name in enumerate(["<script>alert(1)", "=1+1 $\\frac$ & 猫", "_" + "long" * 20]):
        (root / name).mkdir()
        for i in range(15):
            pixels = rng.integers(0, 60, (72, 96, 3)) + 150 * np.eye(3, dtype=int)[1 if k == i == 0 else k]
            path = root / name / f'"><img src=x onerror=alert({i})>.jpg'
            Image.fromarray(pixels.astype(np.uint8)).save(path, exif=exif, comment="private-tag")
    return root


@pytest.fixture(scope="session")
def pixel_model(photos):
    return lineal.ImageClassifier(lineal.features.Pixels(size=(8, 6)), cache=False).fit(photos)
