"""Time a peer until it comes within 1e-4 of a known optimum."""

import re
import subprocess
import sys
import threading
from pathlib import Path

from benchmarks.harness import Timing

_REPORT = re.compile(r"primal objective: ([\d.e+-]+), time: ([\d.e+-]+)")
_SCRIPT = Path(__file__).with_name("peers") / "softmax.py"


def chase(
    peer: str, problem: Path, quadratic: float, absolute: float, optimum: float, limit: float
) -> Timing:
    """The peer is credited with the time of its last report before it arrived, which can only favour it."""
    command = [sys.executable, _SCRIPT, peer, problem, str(quadratic), str(absolute)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        if "started\n" not in iter(process.stdout.readline, ""):
            raise RuntimeError(f"{peer} did not start: run {' '.join(map(str, command))}")
        # The limit is on the peer's own clock, which leaves out cyanure's logging and saga's earlier runs.
        watchdog = threading.Timer(limit + min(3 * limit + 2, 40), process.kill)
        watchdog.start()
        seconds = 0.0
        try:
            for report in filter(None, map(_REPORT.search, process.stdout)):
                if float(report[1]) <= optimum * (1 + 1e-4):
                    return Timing(seconds or float(report[2]))
                seconds = float(report[2])
                if seconds >= limit:
                    return Timing(seconds, finished=False)
            return Timing(seconds or limit, finished=False, gave_up=process.wait() == 0)
        finally:
            watchdog.cancel()
            process.kill()
