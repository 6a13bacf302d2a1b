"""Stop at once on Ctrl-C or a polite kill, and leave no partial file.

The signal raises KeyboardInterrupt, whose unwinding removes drafts. But Python raises it only between native
calls, and one of those can take minutes. So a thread also hears the signal, and ends the process if it is
still there a moment later with no draft to remove.
"""

import os
import signal
import socket
import sys
import threading
import time
from typing import NoReturn

from lineal._support import files

INTERRUPTED = 128 + signal.SIGINT
_SIGNALS = signal.SIGINT, signal.SIGTERM
_GRACE_SECONDS = 0.2
_SHOW_CURSOR = b"\x1b[?25h\n"
_received: list[int] = []
_announced = threading.Event()


def listen() -> None:
    """Take over the process's signals, except one that it was told to ignore."""
    ends = socket.socketpair()
    ends[1].setblocking(False)
    signal.set_wakeup_fd(ends[1].fileno(), warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=(ends,), daemon=True).start()
    # An interrupt that lands in a finaliser is dropped with a traceback; the thread still acts on it.
    sys.unraisablehook = lambda dropped: None if _received else sys.__unraisablehook__(dropped)
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


def status() -> int | None:
    """The exit status that a signal calls for, if one has come."""
    return 128 + _received[0] if _received else None


def announce() -> None:
    _announced.set()
    print("Interrupted.", file=sys.stderr, flush=True)


def _interrupt(number: int, frame: object) -> NoReturn:
    _received.append(number)
    raise KeyboardInterrupt


def _watch(ends: tuple[socket.socket, socket.socket]) -> NoReturn:
    while (number := ends[0].recv(1)[0]) not in _SIGNALS:
        pass
    time.sleep(_GRACE_SECONDS)
    while files.is_writing():
        time.sleep(0.01)
    try:
        sys.stderr = sys.__stderr__ or sys.stderr  # A progress display would draw itself again after a line.
        if sys.stderr.isatty():  # A progress bar may have hidden the cursor.
            os.write(sys.stderr.fileno(), _SHOW_CURSOR)
        if number == signal.SIGINT and not _announced.is_set():
            announce()
    finally:
        os._exit(128 + number)
