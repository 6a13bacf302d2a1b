"""Where networks come from: the Hugging Face hub, and a cache of the graphs assembled from their weights."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.client import responses
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import xxhash

from lineal._support.downloads import downloading, quiet
from lineal._support.files import cache_dir, private_cache_dir, replacing
from lineal.errors import LinealError
from lineal.features.backbone.processor_config import CONFIGS

WEIGHTS = "model.safetensors"
FILES = ("config.json", "preprocessor_config.json", WEIGHTS)
GRAPHS_KEPT = 6
CHECKSUM_BYTES = 16
_BUSY = (408, 429, 500, 502, 503, 504)


def download(repository: str, revision: str, megabytes: int) -> Path:
    """The folder that holds `FILES`."""
    try:
        return _fetch(repository, revision, FILES)
    except Exception as error:  # the client's own errors, and those of whichever HTTP library it uses
        raise LinealError(
            f"Cannot download {repository} ({megabytes} MB, needed once) {_failure(error)}. "
            "Try again later. To train without it, give as features a folder that holds a "
            "copy of that model, or choose gist+sift."
        ) from error


def download_transformers(repository: str, revision: str | None) -> str:
    """The commit of `revision`, or of the newest. Weights in other files are left for `transformers`."""
    try:
        commit = _fetch(repository, revision or "main", ["config.json"]).name
    except Exception as error:
        raise LinealError(
            f"There is no folder {repository!r}, and it cannot be had {_failure(error)}."
        ) from error
    with suppress(Exception):
        _fetch(repository, commit, [WEIGHTS])
    return commit


def _failure(error: BaseException) -> str:
    """Where a download was tried, and why it failed."""
    from huggingface_hub import constants

    where = urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2]
    where += " (HF_ENDPOINT)" * ("HF_ENDPOINT" in os.environ)
    while not _status(error) and error.__cause__ and isinstance(error, FileNotFoundError):
        error = error.__cause__  # the client reports a failed request as a file that its cache lacks
    if status := _status(error):
        return f"from {where}: HTTP {status} {responses.get(status, '')}".strip()
    detail = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
    return f"from {where}: {type(error).__name__}: {detail}"


def _status(error: BaseException) -> int:
    return getattr(getattr(error, "response", None), "status_code", 0)


def download_timm(name: str) -> None:
    """Fetch the weights that timm would fetch without a word. Any failure is left for timm to explain."""
    with suppress(Exception):
        from timm.models import get_pretrained_cfg

        config: Any = get_pretrained_cfg(name)
        _fetch(config.hf_hub_id, "main", [config.hf_hub_filename or WEIGHTS])


def _fetch(repository: str, revision: str, files: Sequence[str]) -> Path:
    """The folder of `files`, whose last is the large one. What the hub's cache has needs no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils import tqdm

    found = [try_to_load_from_cache(repository, name, revision=revision) for name in files]
    if all(isinstance(path, str) for path in found):
        return Path(str(found[0])).parent

    class Bar(tqdm):
        """Passes the hub's progress on, in place of printing it."""

        n: int

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"disable": True})

        def update(self, n: Any = 1) -> None:
            self.n += n
            meter.reach(self.n)  # the client may follow one file with two bars

    with (
        quiet(logging.getLogger("huggingface_hub")),
        downloading(repository, _size(repository, revision, files[-1]) // 10**6) as meter,
    ):
        paths = [hf_hub_download(repository, name, revision=revision, tqdm_class=Bar) for name in files]
    return Path(paths[0]).parent


def _size(repository: str, revision: str, name: str) -> int:
    """Without a connection this fails at once. A busy server is asked again, for half a minute."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(repository, name, revision=revision)
    try:
        return get_hf_file_metadata(url).size or 0
    except Exception as error:
        if _status(error) not in _BUSY:
            raise
    return get_hf_file_metadata(url, retry_on_errors=True).size or 0


def cached_graph(key: object, build: Callable[[], bytes]) -> bytes:
    """`build()`, or what it returned for this key before. A damaged or unwritable cache only costs time."""
    path = cache_dir() / "graphs" / xxhash.xxh3_128_hexdigest(repr(key).encode())
    with suppress(OSError), path.open("rb") as file:
        checksum, graph = file.read(CHECKSUM_BYTES), file.read()
        if checksum == xxhash.xxh3_128_digest(graph):
            return graph
    graph = build()
    with suppress(OSError):
        private_cache_dir()
        with replacing(path) as draft:
            draft.write_bytes(xxhash.xxh3_128_digest(graph) + graph)
        for old in sorted(path.parent.iterdir(), key=lambda file: file.stat().st_mtime)[:-GRAPHS_KEPT]:
            old.unlink()
    return graph


def folder_digest(folder: Path) -> str:
    """Of the contents of `FILES`, and of any processor's settings."""
    digest = xxhash.xxh3_128()
    for name in sorted({*FILES, *CONFIGS}):
        if (folder / name).is_file():
            digest.update((folder / name).read_bytes())
        elif name not in CONFIGS:
            raise LinealError(f"{folder} is not a DINOv2 model: it has no {name}.")
    return digest.hexdigest()
