"""Zip and tar archives, unpacked into a folder of their own."""

import bz2
import gzip
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from lineal._support.text import counted
from lineal.data.dataset import warn
from lineal.data.scratch import unpacking_folder
from lineal.errors import DataError

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_FILES = 2_000_000
MAX_BYTES = 100 * 10**9
MAX_RATIO = 200
"""Times its own size that an archive may unpack to, beyond `_FREE_BYTES`. Deflate's own bound is 1,032."""
_FREE_BYTES = 2**28
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
# zipfile raises RuntimeError for a password, and NotImplementedError, which is one, for Deflate64.
_DAMAGE = (
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)


def unpack(archive: Path) -> Path:
    """A folder, named like `archive`, with its ordinary files. Checksums are read, and links are not made."""
    folder = unpacking_folder() / archive.name
    folder.mkdir()
    writer = _Unpacker(archive, folder)
    try:
        for name, stream in (_zip_files if archive.suffix.lower() == ".zip" else _tar_files)(archive, writer):
            writer.write(name, stream)
    except _DAMAGE as error:
        shutil.rmtree(folder.parent, ignore_errors=True)
        if isinstance(error, DataError):
            raise
        advice = "Unpack it yourself" if isinstance(error, RuntimeError) else "It may be cut off or damaged"
        raise DataError(f"Cannot unpack {archive}: {error}. {advice}.") from error
    if writer.links:
        warn(f"Left out {counted(len(writer.links), 'link')} in {archive}, such as {writer.links[0]!r}.")
    return folder


@dataclass
class _Unpacker:
    archive: Path
    folder: Path
    files: int = 0
    size: int = 0
    links: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.most = min(MAX_BYTES, _FREE_BYTES + MAX_RATIO * self.archive.stat().st_size)
        self.free = shutil.disk_usage(self.folder).free

    def expect(self, files: int, size: int) -> None:
        """Count what the archive declares. Neither library gives more bytes than that."""
        self.files, self.size = self.files + files, self.size + size
        if self.files > MAX_FILES or self.size > self.most:
            raise DataError(
                f"{self.archive} unpacks to more than {MAX_FILES:,} files or {self.most / 1e9:,.1f} GB, the "
                "limits for an archive of its size. If you trust it, unpack it yourself."
            )
        if self.size > self.free:
            raise DataError(
                f"{self.archive} unpacks to more than the {self.free / 1e9:,.1f} GB that are free. "
                "Set LINEAL_CACHE_DIR to a folder on a larger disk."
            )

    def write(self, name: str, stream: IO[bytes]) -> None:
        parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
        if (
            not parts
            or ".." in parts
            or (os.name == "nt" and any(":" in part or not part.strip(". ") for part in parts))
        ):
            raise DataError(
                f"{self.archive} holds {name!r}, which leads out of its folder. It is not unpacked."
            )
        target = self.folder.joinpath(*parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and target.name[0] != ".":  # also where two names differ only in case
            raise DataError(f"{self.archive} holds {name!r} twice. Unpack it yourself, and keep one.")
        with target.open("wb") as file:
            shutil.copyfileobj(stream, file)


def _zip_files(archive: Path, writer: _Unpacker) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(archive) as opened:
        members = [member for member in opened.infolist() if not member.filename.endswith(("/", "\\"))]
        writer.expect(len(members), sum(member.file_size for member in members))
        for member in members:
            if member.external_attr >> 28 == 0o12:
                writer.links.append(member.filename)
                continue
            with opened.open(member) as stream:
                yield _zip_name(member), stream


def _zip_name(member: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without the flag that says so."""
    try:
        return member.filename if member.flag_bits & 0x800 else member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename


def _tar_files(archive: Path, writer: _Unpacker) -> Iterator[tuple[str, IO[bytes]]]:
    with archive.open("rb") as file:
        opener = _COMPRESSIONS.get(file.read(2), open)
    with opener(archive, "rb") as raw, tarfile.open(fileobj=raw, mode="r:") as tar:
        for member in tar:
            writer.expect(1, member.size)
            if member.isfile() and (stream := tar.extractfile(member)):
                yield member.name, stream
            elif not member.isdir():
                writer.links.append(member.name)
        # tarfile stops quietly at a damaged or missing header, and before the compression's checksum.
        if raw.tell() < tar.offset + tarfile.BLOCKSIZE:
            raise EOFError("its end is missing")
        while rest := raw.read(2**20):
            writer.expect(0, len(rest))
            if rest.strip(b"\0"):
                raise tarfile.ReadError("one of its headers cannot be read")
