"""Messages and progress on stderr, and users' text made safe to show."""

import os
import re
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from lineal._support.text import plain
from lineal.progress import Advance, Reporter

if TYPE_CHECKING:
    from rich.progress import Progress

_LOG_SECONDS = 10.0


def notice(kind: str, message: str) -> None:
    """A warning or an error. Only an indented line continues a message, so a name cannot fake a new one."""
    label = f"\x1b[1;{31 if kind == 'Error' else 33}m{kind}:\x1b[0m" if _colourful() else f"{kind}:"
    print(label, "\n  ".join(map(plain, message.strip().split("\n  "))), file=sys.stderr)


def quoted(path: object) -> str:
    """A path as it is typed in a command. Windows' shell knows only double quotes."""
    text = plain(path)
    if sys.platform != "win32":
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w.:/\\-]+", text) else f'"{text}"'


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """Go on after this block even if nothing reads stdout any more, as after `| head -1`."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def reporter() -> Reporter:
    """Progress bars on a terminal; in a log, a line now and then while work is slow."""
    return _Bars().task if sys.stderr.isatty() else _logged_task


def _colourful() -> bool:
    from rich.console import Console

    console = Console(stderr=True)
    return console.is_terminal and not (
        console.no_color or console.is_dumb_terminal or console.legacy_windows
    )


@contextmanager
def _logged_task(description: str, total: int | None) -> Iterator[Advance]:
    done, shown = 0, time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, shown
        done += steps
        if time.monotonic() - shown >= _LOG_SECONDS:
            shown = time.monotonic()
            print(f"{plain(description)}: {done:,}" + (f" of {total:,}" if total else ""), file=sys.stderr)

    yield advance


class _Bars:
    """One bar for each open task. They vanish when the last one ends."""

    def __init__(self) -> None:
        self._display: Progress | None = None

    @contextmanager
    def task(self, description: str, total: int | None) -> Iterator[Advance]:
        display = self._display = self._display or _new_display()
        bar = display.add_task(plain(description), total=total)
        try:
            display.start()
            yield lambda steps: display.advance(bar, steps)
        finally:
            display.remove_task(bar)
            if not display.task_ids:
                display.stop()
                self._display = None


def _new_display() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn("{task.completed:,.0f} of {task.total:,.0f}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )
