import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import xxhash

from lineal._support.files import cache_dir
from lineal.features.backbone import store

REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SCRIPT = """
import sys, numpy, lineal
try:
    print(lineal.features.Backbone(size=28).transform(numpy.zeros((1, 9, 9, 3), "uint8")).tolist())
except lineal.LinealError as error:
    sys.exit(str(error))
print(sorted({"huggingface_hub", "onnx", "torch"} & set(sys.modules)))
"""


@pytest.fixture
def failures():
    """The statuses that the hub answers with before it serves anything."""
    return []


@pytest.fixture
def hub(folder, failures):
    """A loopback stand-in for the hub, which has the tiny model at the recorded revision alone."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name = self.path.removeprefix(f"/facebook/dinov2-small/resolve/{REVISION}/")
            body = (folder / name).read_bytes() if name in store.FILES else b""
            self.send_response(404 if not body else failures.pop() if failures else 200)
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", xxhash.xxh3_64_hexdigest(body))
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def nobody():
    """A port that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def run(port, home):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(home), "no_proxy": "127.0.0.1"}
    return subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True)


def test_after_one_quiet_download_from_a_busy_hub_everything_works_offline(hub, failures, nobody, tmp_path):
    failures += [503, 429]
    first = run(hub, tmp_path / "hub")
    assert (first.returncode, first.stderr) == (0, "")
    features = first.stdout.splitlines()[0]
    assert run(nobody, tmp_path / "empty").stdout.splitlines() == [features, "[]"]
    shutil.rmtree(cache_dir())
    assert run(nobody, tmp_path / "hub").stdout.splitlines()[0] == features


def test_offline_before_the_download_is_one_message(nobody, tmp_path):
    (message,) = run(nobody, tmp_path).stderr.splitlines()
    assert message.startswith("Cannot download facebook/dinov2-small")
    assert f"127.0.0.1:{nobody} (HF_ENDPOINT)" in message
    assert "refused" in message


def test_a_refusal_shows_its_status(hub, failures, tmp_path):
    failures.append(403)
    assert "HTTP 403 Forbidden" in run(hub, tmp_path / "hub").stderr


@pytest.mark.skipif(os.name == "nt", reason="no modes")
def test_the_first_graph_makes_a_private_cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LINEAL_CACHE_DIR", str(tmp_path / "new"))
    store.cached_graph("key", lambda: b"graph")
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700


def test_a_graph_is_built_once_and_again_if_damaged():
    assert store.cached_graph("key", lambda: b"first") == b"first"
    assert store.cached_graph("key", lambda: b"second") == b"first"
    (path,) = (cache_dir() / "graphs").iterdir()
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert store.cached_graph("key", lambda: b"third") == b"third"


def test_old_graphs_are_dropped():
    for key in range(store.GRAPHS_KEPT + 3):
        store.cached_graph(key, lambda: b"graph")
    assert len(list((cache_dir() / "graphs").iterdir())) == store.GRAPHS_KEPT


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LINEAL_CACHE_DIR", str(tmp_path / "file"))
    assert store.cached_graph("key", lambda: b"graph") == b"graph"
