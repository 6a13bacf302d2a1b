"""The `lineal` command: parse, call, print. Results go to stdout, and all else to stderr."""

import functools
import gc
import io
import signal
import sys
import warnings
from collections.abc import Sequence

from lineal import progress
from lineal.cli import terminal
from lineal.errors import LinealError, LinealWarning

INTERRUPTED = 130


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Unwinding on a polite kill, as on Ctrl-C, removes half-written files.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Searching the imported libraries for garbage, at the start and at exit, takes a fifth of a short run.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status. A user's mistake is one message, without a traceback."""
    status = 1
    try:
        from lineal.cli.commands import app

        with warnings.catch_warnings(), progress.reporting(terminal.reporter()):
            warnings.simplefilter("default", LinealWarning)
            once = functools.cache(terminal.notice)
            warnings.showwarning = lambda message, *_, **__: once("Warning", str(message))
            app(list(arguments), prog_name="lineal")
    except SystemExit as stop:
        status = int(stop.code or 0)
    except KeyboardInterrupt:
        status = INTERRUPTED
    except LinealError as error:
        terminal.notice("Error", str(error))
    except OSError as error:
        terminal.notice(
            "Error", f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        )
    except MemoryError as error:
        remedy = "Use fewer features, or `lineal embed` to a folder and train on that."
        terminal.notice("Error", f"There is not enough memory ({error}). {remedy}")
    if status == INTERRUPTED:
        print("Interrupted.", file=sys.stderr)
    return status
