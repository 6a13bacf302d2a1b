"""Folders for unfinished or unpacked files, which outlive their process only until the next run."""

import atexit
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from lineal._support.files import cache_dir, private_cache_dir


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """A private folder with an empty `new/`, locked while in use. Those that killed runs left are removed."""
    from filelock import FileLock

    parent.mkdir(parents=True, exist_ok=True)
    for new in list(parent.glob(f"{prefix}*/new")):
        with suppress(OSError):  # which includes finding it locked
            with FileLock(new.parent / "lock", timeout=0):
                pass
            shutil.rmtree(new.parent)
    with TemporaryDirectory(prefix=prefix, dir=parent) as folder, FileLock(Path(folder, "lock")):
        Path(folder, "new").mkdir()
        yield Path(folder)


def unpacking_folder() -> Path:
    """An empty folder that lasts as long as the process. It is in the cache, as /tmp is often in memory."""
    return Path(mkdtemp(prefix="", dir=_folder_of_process(cache_dir())))


@cache
def _folder_of_process(cache_folder: Path) -> Path:
    private_cache_dir()
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(scratch_folder(cache_folder / "unpacked", "run-")) / "new"
