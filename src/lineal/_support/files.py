"""Write a file whole or not at all."""

import os
import platform
import re
import secrets
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

_writers: list[None] = []


@contextmanager
def writing() -> Iterator[None]:
    """Mark a block that has unfinished files, which it must be given the time to remove."""
    _writers.append(None)
    try:
        yield
    finally:
        _writers.pop()


def is_writing() -> bool:
    return bool(_writers)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path beside `path`, which takes its place only if the block ends without an error.

    The draft has the permissions of the file that it replaces.
    """
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts(target.parent)
    draft = _new_draft(target.parent, target.suffix)
    with writing():
        try:
            if (mode := _mode(target)) is not None:
                draft.touch(mode | stat.S_IRUSR | stat.S_IWUSR)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if mode is not None:
                with suppress(OSError):  # FAT and some network drives have no permissions to set.
                    draft.chmod(mode)
            draft.replace(target)
        except OSError as error:
            if error.errno and error.filename in (None, str(draft)):  # The user knows of no draft.
                raise OSError(error.errno, error.strerror, os.fspath(path)) from error
            raise
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def reserving(names: Iterable[Path]) -> Iterator[Path]:
    """Yield the first of `names` that is free, held by an empty file so that no other process takes it."""
    with writing():
        path = next(filter(_create, names))
        try:
            yield path
        except BaseException:
            path.unlink(missing_ok=True)
            raise


def require_writable(folder: Path) -> None:
    """Raise OSError unless a file can be made there. On Windows, `tempfile` would go on trying for hours."""
    probe = _new_draft(folder)
    with writing():
        probe.touch(exist_ok=False)
        probe.unlink()


def cache_dir() -> Path:
    """$LINEAL_CACHE_DIR, or the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("LINEAL_CACHE_DIR") or platformdirs.user_cache_dir("lineal")).expanduser()


def private_cache_dir() -> Path:
    """The cache folder. If it is new, only its owner can open it."""
    cache_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    return cache_dir()


def _create(path: Path) -> bool:
    with suppress(FileExistsError):
        if not os.path.lexists(path):
            path.touch(exist_ok=False)
            return True
    return False


def _mode(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return stat.S_IMODE(path.stat().st_mode)
    return None


def _draft_prefix() -> str:
    """It tells this machine's drafts from others on a shared disk."""
    return f".lineal-{zlib.crc32(ascii(platform.node()).encode()):08x}-"


def _new_draft(folder: Path, suffix: str = "") -> Path:
    return folder / f"{_draft_prefix()}{os.getpid()}-{secrets.token_hex(4)}{suffix}"


def _remove_abandoned_drafts(folder: Path) -> None:
    """Those of processes that were killed before they could clean up."""
    import psutil

    for draft in folder.glob(f"{_draft_prefix()}*"):
        owner = re.fullmatch(r"(\d{1,9})-[0-9a-f]{8}(\.[^.]*)?", draft.name.removeprefix(_draft_prefix()))
        if owner and not psutil.pid_exists(int(owner[1])):
            with suppress(OSError):
                draft.unlink()
