"""What the suites share: timing, stopping a slow peer, and one row of the table."""

import multiprocessing
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PEER_LIMIT = 300.0
LINEAL = str(Path(sys.executable).with_name("lineal"))


@dataclass(frozen=True)
class Timing:
    seconds: float
    finished: bool = True
    output: str = ""
    #: It ended by itself, short of the goal, so it is not in the race.
    gave_up: bool = False

    def __str__(self) -> str:
        if self.gave_up:
            return f"gave up at {self.seconds:.3g} s"
        return f"{'' if self.finished else '> '}{self.seconds:{',.0f' if self.seconds >= 100 else '.3g'}} s"


@dataclass(frozen=True)
class Row:
    """One line of the table; `result` is a ratio, an accuracy or a size."""

    work: str
    lineal: str
    peers: str
    result: str
    target: str

    def __str__(self) -> str:
        return f"| {self.work} | {self.lineal} | {self.peers} | {self.result} | {self.target} |"


def timed[T](function: Callable[[], T], repeats: int = 1) -> tuple[Timing, T]:
    """The best time of `repeats` calls, and the last call's value."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        value = function()
        best = min(best, time.perf_counter() - start)
    return Timing(best), value


def timed_process(command: Sequence[Any], limit: float = PEER_LIMIT, **options: Any) -> Timing:
    """Time a whole process, and stop it after `limit` seconds."""
    start = time.perf_counter()
    try:
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, timeout=limit, **options
        )
    except subprocess.TimeoutExpired:
        return Timing(limit, finished=False)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return Timing(time.perf_counter() - start, output=done.stdout)


def _child(prepare: Callable[..., Callable[[], Any]], arguments: tuple[Any, ...], pipe: Any) -> None:
    warnings.simplefilter("ignore")
    work = prepare(*arguments)
    pipe.send(None)
    pipe.send(timed(work))


def timed_child[T](
    prepare: Callable[..., Callable[[], T]], *arguments: Any, limit: float = PEER_LIMIT
) -> tuple[Timing, T | None]:
    """In a fresh process, time the function that `prepare(*arguments)` returns, up to `limit` seconds."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_child, args=(prepare, arguments, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(limit) else (Timing(limit, finished=False), None)
    finally:
        process.kill()
        process.join()


def peak_memory() -> float:
    """This process's peak resident bytes, on Linux."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024.0 * int(status["VmHWM"].split()[0])


def allowance(ours: Timing, ratio: float) -> float:
    """How long a peer may run: the target ratio, or five minutes."""
    return min(ours.seconds * ratio, PEER_LIMIT)


def race(work: str, ours: Timing, peers: dict[str, Timing], target: str, note: str = "") -> Row:
    """Compare with the fastest peer. A peer that was stopped gives a lower bound."""
    fastest = min(peers.values(), key=lambda timing: (timing.gave_up, timing.seconds))
    ratio = f"{'' if fastest.finished else '> '}{fastest.seconds / ours.seconds:.1f}x"
    listed = "; ".join(f"{name} {timing}" for name, timing in peers.items())
    return Row(work, str(ours), listed, f"{ratio}; {note}" if note else ratio, target)
