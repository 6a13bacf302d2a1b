"""The JavaScript of docs/export.md. It needs `npm install onnxruntime-web`, here or in $ONNXRUNTIME_WEB."""

import os
import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from PIL import Image

from lineal import ImageClassifier

ROOT = Path(__file__).parents[2]
RUNTIME = Path(os.environ.get("ONNXRUNTIME_WEB", ROOT), "node_modules/onnxruntime-web/dist")
pytestmark = pytest.mark.skipif(not RUNTIME.is_dir(), reason="needs the onnxruntime-web package")


@pytest.fixture
def address(tmp_path):
    """A page can fetch only from a server."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_example_gives_the_models_answer(browser, address, tmp_path):
    labels = np.arange(30) % 3
    images = np.random.default_rng(0).integers(0, 200, (30, 24, 32, 3)) + 20 * np.eye(3)[labels, None, None]
    images = images.astype(np.uint8)
    model = ImageClassifier("pixels", reg=3.0, cv=0).fit(images, np.array(["red", "green", "blue"])[labels])
    model.export(tmp_path / "model.onnx")
    Image.fromarray(images[1]).save(tmp_path / "photo.png")
    for file in [RUNTIME / "ort.wasm.min.js", *RUNTIME.glob("ort-wasm-simd-threaded.[mw]*")]:
        shutil.copy(file, tmp_path)
    (tmp_path / "index.html").write_text(
        '<link rel=icon href="data:,"><script src="ort.wasm.min.js"></script><img id=photo src=photo.png>'
    )
    (code,) = re.findall(r"```js\n(.*?)```", (ROOT / "docs/export.md").read_text(encoding="utf-8"), re.DOTALL)
    with browser.new_page() as page:
        page.goto(address)
        label, probability = page.evaluate(
            f"async () => {{ let out; const console = {{ log: (...a) => out = a }}; {code} return out; }}"
        )
    assert label == "green"
    assert probability == pytest.approx(model.predict_proba(images[1:2]).max(), abs=1e-3)
