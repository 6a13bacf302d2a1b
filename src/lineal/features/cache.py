"""Features already computed, keyed by the image's content and the recipe, in one SQLite file."""

import json
import math
import os
import sqlite3
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from lineal._support.files import cache_dir, private_cache_dir
from lineal.data.dataset import Recipe
from lineal.errors import LinealError, LinealWarning

DEFAULT_MB = 2000
MAX_FEATURES = 100_000
"""Longer vectors are not kept: a few thousand would push out everything else."""
_WRITE_SECONDS = 0.5
_NOT_DAMAGE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}
# No write-ahead log: it does not work on network home folders. Nothing is synced, as a power cut can only
# damage the file, and damage is detected.
_SETUP = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS features (key BLOB NOT NULL UNIQUE, day INTEGER NOT NULL, value BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS by_last_use ON features (day);
"""


@dataclass(frozen=True)
class Usage:
    """The cache's file, how many feature vectors it holds, and its size and limit in bytes."""

    path: Path
    entries: int
    bytes: int
    limit: int


def usage() -> Usage:
    """What the cache holds now."""
    path, entries = _path(), 0
    if not path.is_file():
        return Usage(path, 0, 0, _limit())
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
        (entries,) = database.execute("SELECT count(*) FROM features").fetchone()
    return Usage(path, entries, path.stat().st_size, _limit())


def clear() -> None:
    """Forget all cached features. Downloaded models and data sets stay."""
    for path in (_path(), Path(f"{_path()}-journal")):
        path.unlink(missing_ok=True)


def recipe_key(recipe: Recipe) -> bytes:
    """A hash of all that a representation's numbers depend on. The decoding is in an image's key."""
    settings, arrays = {key: value for key, value in recipe[0].items() if key != "decoding"}, recipe[1]
    state = xxhash.xxh3_128(json.dumps(settings, sort_keys=True, default=repr).encode())
    for name, array in sorted(arrays.items()):
        state.update(f"{name} {array.dtype} {array.shape}".encode())
        state.update(np.ascontiguousarray(array).data)
    return state.digest()


def _path() -> Path:
    return cache_dir() / "features-1.sqlite"


def _limit() -> int:
    text = os.environ.get("LINEAL_CACHE_MB") or DEFAULT_MB
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return int(float(text) * 1e6)
    raise LinealError(f"LINEAL_CACHE_MB must be a number of megabytes, or 0 for no cache, not {text!r}.")


class FeatureCache:
    """One run's use of the cache, from one thread. No fault in the cache stops the run.

    An entry is a checksum, the picture's digest and the float32 features. Over the size limit, the entries
    that have gone unused for longest make room.
    """

    def __init__(self, enabled: bool) -> None:
        self._limit = _limit() if enabled else 0
        self.enabled = self._limit > 0
        self._database: sqlite3.Connection | None = None
        self._today = int(time.time() // 86400)
        self._new: list[tuple[bytes, int, bytes]] = []
        self._used: list[tuple[int, bytes]] = []
        self._written = time.monotonic()
        self._replaced = False

    def get(self, keys: Sequence[bytes]) -> dict[bytes, tuple[int, np.ndarray]]:
        """The digest and features of each of `keys` that has an intact entry."""
        rows, found = [], {}
        if self.enabled and keys:
            with self._surviving_faults():
                query = f"SELECT key, day, value FROM features WHERE key IN ({','.join('?' * len(keys))})"
                rows = self._connect().execute(query, keys).fetchall()
        for key, day, value in rows:
            if (
                key in keys
                and isinstance(value, bytes)
                and value[:8] == xxhash.xxh3_64_digest(key + value[8:])
            ):
                found[key] = int.from_bytes(value[8:16]), np.frombuffer(value, "<f4", offset=16)
                if day != self._today:
                    self._used.append((self._today, key))
        return found

    def put(self, key: bytes, digest: int, features: np.ndarray) -> None:
        """Keep an entry. It reaches the disk within a moment, so that a killed run loses little."""
        if self.enabled and len(features) <= MAX_FEATURES:
            body = digest.to_bytes(8) + features.astype("<f4").tobytes()
            self._new.append((key, self._today, xxhash.xxh3_64_digest(key + body) + body))
            if time.monotonic() - self._written > _WRITE_SECONDS or len(self._new) >= 1024:
                self._write()

    def close(self) -> None:
        try:
            if self.enabled and (self._new or self._used):
                self._write()
        finally:
            self._disconnect()

    def _write(self) -> None:
        with self._surviving_faults(), self._connect() as database:
            database.executemany("UPDATE features SET day = ? WHERE key = ?", self._used)
            database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?)", self._new)
            self._evict(database)
        self._new, self._used, self._written = [], [], time.monotonic()

    def _evict(self, database: sqlite3.Connection) -> None:
        size = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        oldest = (
            "DELETE FROM features WHERE rowid IN (SELECT rowid FROM features ORDER BY day, rowid LIMIT 8)"
        )
        while database.execute(size).fetchone()[0] > self._limit and database.execute(oldest).rowcount:
            pass

    def _connect(self) -> sqlite3.Connection:
        if self._database is None:
            private_cache_dir()
            is_new = not _path().exists()
            self._database = sqlite3.connect(_path(), isolation_level="IMMEDIATE")
            self._database.executescript("PRAGMA auto_vacuum = FULL;" * is_new + _SETUP)
        return self._database

    def _disconnect(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    @contextmanager
    def _surviving_faults(self) -> Iterator[None]:
        """Replace a damaged file, once. After any other fault, such as a full disk, go on without a cache."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:  # SQLite quotes a damaged schema
            self._disconnect()
            intact = getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE
            if not (intact or isinstance(error, OSError) or self._replaced):
                self._replaced = True
                with suppress(OSError):
                    clear()
                return
            self.enabled = False
            message = f"The feature cache {_path()} cannot be used ({error}). This run goes on without it."
            warnings.warn(message, LinealWarning, stacklevel=2)
