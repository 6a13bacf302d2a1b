"""The guards of a server that the test starts on loopback."""

import io
import json
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from PIL import Image
from piles import saved_labels

from lineal.app.launch import open_session, running
from lineal.errors import LinealError

LABEL = {"action": "label", "photos": [0], "label": ["cat"]}


def fetch(url, body=None, **headers):
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc)) as connection:
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        connection.request("GET" if body is None else "POST", parts.path, content, headers)
        response = connection.getresponse()
        return response.status, response.read(), response.headers


@pytest.fixture
def addresses():
    with running(open_session(Path("pile"), Path("labels.csv")), "pixels", list) as found:
        yield found


def test_only_its_own_page_is_answered(addresses):
    url = addresses[0]
    home = url.rsplit("/", 2)[0]
    for path, body in [("", None), ("main.js", None), ("photos/0/small", None), ("api/act", LABEL)]:
        for start in (f"{home}/", f"{home}/wrong/", f"{url[:-2]}/", f"{home}/%C3%A9/"):
            assert fetch(start + path, body)[0] == 403
        for host in ("example.test", "127.0.0.1.example.test", ""):
            assert fetch(url + path, body, Host=host)[0] == 403
        for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
            assert fetch(url + path, body, Origin=origin)[0] == 403
    assert not Path("labels.csv").exists()
    status, _, headers = fetch(url + "api/act", LABEL, Origin=home)
    assert (status, list(saved_labels().values())) == (200, ["cat"])
    assert headers["Content-Security-Policy"].startswith("default-src 'self'")


def test_the_address_for_the_browser_works_once(addresses):
    url, ticket = addresses
    assert fetch(ticket)[2]["Location"] == urlsplit(url).path
    assert fetch(ticket)[0] == 403


def test_only_listed_photos_are_served_and_only_as_pixels(addresses):
    url = addresses[0]
    assert Image.open(io.BytesIO(fetch(url + "photos/59/large")[1])).format == "JPEG"
    names = ["60", "-1", "0.png", "9" * 5000, "..%2Flabels.csv"]
    for path in [
        *(f"photos/{name}/small" for name in names),
        "photos/0/file",
        "../server.py",
        "..%2Fserver.py",
    ]:
        assert fetch(url + path)[0] == 404
    for path in Path("pile").iterdir():
        path.write_text("private")
    status, content, _ = fetch(url + "photos/1/large")
    assert (status, b"private" in content) == (422, False)


def test_bad_requests_get_a_message(addresses):
    wrong = [
        {"photos": [60]},
        {"photos": [-1]},
        {"photos": "0"},
        {"label": "cat"},
        {"label": ["a", "b"]},
        {"action": 1},
    ]
    for body in [b"{", b"[]", *(LABEL | change for change in wrong)]:
        status, content, _ = fetch(addresses[0] + "api/act", body)
        assert (status, list(json.loads(content))) == (400, ["error"])
    assert fetch(addresses[0] + "api/act", b"", **{"Content-Length": "9999999"})[0] == 413
    assert not Path("labels.csv").exists()


def test_a_port_in_use_is_named(addresses):
    session, port = open_session(Path("pile"), Path("other.csv")), urlsplit(addresses[0]).port
    with pytest.raises(LinealError, match=f"Port {port}"), running(session, "pixels", list, port):
        pass


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_listens_on_loopback_and_repairs_the_file_as_it_stops():
    command = [sys.executable, "-m", "lineal", "label", "pile", "--features", "pixels", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert {found.laddr.ip for found in psutil.Process(process.pid).net_connections()} == {
                "127.0.0.1"
            }
            assert fetch(url + "api/act", LABEL)[0] == 200
            Path("labels.csv").write_text("path,label\n")
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert list(saved_labels().values()) == ["cat"]
