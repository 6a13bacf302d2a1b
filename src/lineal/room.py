"""How much memory and disk there is, so that work which cannot fit is refused before it starts."""

import math
import os
import shutil
from contextlib import suppress
from pathlib import Path

from lineal.errors import DataError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_bytes() -> float:
    """The machine's memory, or a container's share of it. Infinite where the system does not say."""
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    with suppress(OSError, ValueError):
        return min(size, int(_CONTAINER_LIMIT.read_bytes()))
    return size


def require_disk(folder: Path, size: int, what: str, remedy: str = "") -> None:
    """Raise DataError unless `size` bytes are free. The default remedy suits the cache folder."""
    if size > (free := shutil.disk_usage(folder).free):
        remedy = remedy or "Choose smaller features, or set LINEAL_CACHE_DIR to a folder on a larger disk."
        raise DataError(
            f"{what} need {size / 1e9:,.1f} GB on disk, but {folder} has {free / 1e9:,.1f} GB free. {remedy}"
        )
