"""Time a peer until it comes within 1e-4 of a known optimum."""

import multiprocessing
import os
import re
import sys
import threading
from itertools import takewhile
from pathlib import Path
from typing import Any

from benchmarks.harness import Timing
from benchmarks.peers import softmax

_REPORT = re.compile(r"primal objective: ([\d.e+-]+), time: ([\d.e+-]+)")
# cyanure has no build for Python 3.14, and intelex does not run with scikit-learn 1.10. These two run in the
# interpreter that the variable PEERS_PYTHON names.
_OLDER_PEERS = "cyanure", "intelex"
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["benchmarks.peers.softmax", "sklearn.linear_model", "torch._dynamo"])


def _run(pipe: Any, peer: str, *arguments: Any) -> None:
    os.dup2(pipe.fileno(), sys.stdout.fileno())  # cyanure logs from C++.
    os.dup2(pipe.fileno(), sys.stderr.fileno())
    if peer in _OLDER_PEERS:
        python = os.environ.get("PEERS_PYTHON", sys.executable)
        os.execv(python, [python, "-P", softmax.__file__, peer, *map(str, arguments)])
    softmax.main(peer, *arguments)


def chase(
    peer: str, problem: Path, quadratic: float, absolute: float, optimum: float, limit: float
) -> Timing:
    """The peer is credited with the time of its last report before it arrived, which can only favour it."""
    ours, theirs = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_run, args=(theirs, peer, problem, quadratic, absolute))
    process.start()
    theirs.close()
    # The limit is on the peer's own clock, which leaves out cyanure's logging and any earlier runs.
    watchdog = threading.Timer(limit + min(3 * limit + 2, 40), process.kill)
    try:
        with open(ours.fileno(), closefd=False) as log:
            if "Traceback" in (start := "".join(takewhile("started\n".__ne__, log))):
                raise RuntimeError(f"{peer} did not start:\n{start}")
            watchdog.start()
            seconds = 0.0
            for report in filter(None, map(_REPORT.search, log)):
                if float(report[1]) <= optimum * (1 + 1e-4):
                    return Timing(seconds or float(report[2]))
                seconds = float(report[2])
                if seconds >= limit:
                    return Timing(seconds, finished=False)
        process.join()
        return Timing(seconds or limit, finished=False, gave_up=process.exitcode == 0)
    finally:
        watchdog.cancel()
        process.kill()
        process.join()
