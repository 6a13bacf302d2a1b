"""Real signals, sent to the command while it is at the worst of moments."""

import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It has no such signals.")

SCRIPT = """
import hashlib, signal, time
from lineal import cli
from lineal._support import files
from lineal.cli.commands import app

@app.command()
def native():
    print(flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)  # one call of many minutes

@app.command()
def drafting():
    with files.replacing("result") as draft:
        draft.write_text("half")
        try:
            print(flush=True)
            time.sleep(600)
        finally:
            time.sleep(0.5)

@app.command()
def disguising():
    try:
        print(flush=True)
        time.sleep(600)
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None

@app.command()
def finalising():
    class Slow:
        def __del__(self):
            print(flush=True)
            time.sleep(600)

    Slow()
    time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
cli.main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", ["native", "drafting", "disguising", "finalising"])
def test_a_signal_ends_the_command_and_leaves_nothing(command, number, tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT, command], cwd=tmp_path, text=True, **pipes
    ) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
            process.send_signal(number)
            err = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 128 + number
    assert err == ("Interrupted.\n" if number == signal.SIGINT else "")
    assert not list(tmp_path.iterdir())
