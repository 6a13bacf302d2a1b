"""The `lineal` command: parse, call, print. Results go to stdout, and all else to stderr."""

import functools
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from lineal import progress
from lineal.cli import stopping, terminal
from lineal.errors import LinealError, LinealWarning


def main() -> None:
    _set_up_streams()
    stopping.listen()
    # Searching the imported libraries for garbage, at the start and at exit, takes a fifth of a short run.
    gc.set_threshold(200_000)
    status = run()
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. A user's mistake is one message, without a traceback.

    None stands for the process's arguments, in which Typer then expands `*.jpg` on Windows.
    """
    try:
        status = _invoke(arguments)
    except KeyboardInterrupt:
        status = stopping.INTERRUPTED
    except Exception as error:
        status = 1
        if not stopping.status():  # Libraries turn an interrupt into errors of their own.
            if not isinstance(error, LinealError | OSError | MemoryError):
                raise
            terminal.notice("Error", _message(error))
    status = stopping.status() or status
    if status == stopping.INTERRUPTED:
        stopping.announce()
    return status


def _invoke(arguments: Sequence[str] | None) -> int:
    if sys.stdout is None:
        raise LinealError("The standard output is closed, so there is nowhere to print the results.")
    from lineal.cli.commands import app

    with warnings.catch_warnings(), progress.reporting(terminal.reporter()):
        warnings.simplefilter("default", LinealWarning)
        once = functools.cache(terminal.notice)
        warnings.showwarning = lambda message, *_, **__: once("Warning", str(message))
        try:
            app(arguments, prog_name="lineal")
        except SystemExit as stop:
            return int(stop.code or 0)
    return 0


def _set_up_streams() -> None:
    """Redirected output is UTF-8, as lineal reads it, whatever the system's code page."""
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            keeps = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=stream.encoding if keeps else "utf-8", errors="backslashreplace")


def _message(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
    if isinstance(error, MemoryError):
        remedy = "Use fewer features, or `lineal embed` to a folder and train on that."
        return f"There is not enough memory ({error}). {remedy}"
    return str(error)
