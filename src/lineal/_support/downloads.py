"""Show a download as a task, in place of what its client would print."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lineal import progress


@dataclass
class Meter:
    advance: progress.Advance
    megabytes: int = 0

    def reach(self, n_bytes: int) -> None:
        """Say how many bytes have come so far. The count shown never goes back."""
        if (step := n_bytes // 10**6 - self.megabytes) > 0:
            self.megabytes += step
            self.advance(step)


@contextmanager
def downloading(name: str, megabytes: int) -> Iterator[Meter]:
    with progress.task(f"Downloading {name} (MB)", megabytes) as advance:
        yield Meter(advance)


@contextmanager
def quiet(client: logging.Logger) -> Iterator[None]:
    level = client.level
    client.setLevel(logging.ERROR)
    try:
        yield
    finally:
        client.setLevel(level)
