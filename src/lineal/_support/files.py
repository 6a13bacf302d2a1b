"""Write a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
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
    """Yield a draft path beside `path`, which takes its place only if the block ends without an error."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".lineal-{secrets.token_hex(6)}{target.suffix}")
    with writing():
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(target)
        except OSError as error:
            if error.errno and error.filename in (None, str(draft)):  # The user knows of no draft.
                raise OSError(error.errno, error.strerror, os.fspath(path)) from error
            raise
        finally:
            draft.unlink(missing_ok=True)


def cache_dir() -> Path:
    """$LINEAL_CACHE_DIR, or the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("LINEAL_CACHE_DIR") or platformdirs.user_cache_dir("lineal")).expanduser()
