"""Where networks come from: the Hugging Face hub, and a cache of the graphs assembled from their weights."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from lineal._support.downloads import downloading, quiet
from lineal._support.files import cache_dir, replacing
from lineal.errors import LinealError

WEIGHTS = "model.safetensors"
FILES = ("config.json", "preprocessor_config.json", WEIGHTS)
GRAPHS_KEPT = 6
CHECKSUM_BYTES = 16


def download(repository: str, revision: str, megabytes: int) -> Path:
    """The folder that holds `FILES`."""
    try:
        return _fetch(repository, revision, FILES)
    except Exception as error:  # the client's own errors, and those of whichever HTTP library it uses
        cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
        raise LinealError(
            f"Cannot download {repository} ({megabytes} MB, needed once) from huggingface.co: {cause}. "
            "Try again when you are online. To train without it, give as features a folder that holds a "
            "copy of that model, or choose gist+sift."
        ) from error


def download_timm(name: str) -> None:
    """Fetch the weights that timm would fetch without a word. Any failure is left for timm to explain."""
    with suppress(Exception):
        from timm.models import get_pretrained_cfg

        config: Any = get_pretrained_cfg(name)
        _fetch(config.hf_hub_id, "main", [config.hf_hub_filename or WEIGHTS])


def _fetch(repository: str, revision: str, files: Sequence[str]) -> Path:
    """The folder of `files`, whose last is the large one. What the hub's cache has needs no network."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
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

    with quiet(logging.getLogger("huggingface_hub")):
        # Without a connection this fails at once, whereas a download retries for half a minute.
        size = get_hf_file_metadata(hf_hub_url(repository, files[-1], revision=revision)).size
        with downloading(repository, (size or 0) // 10**6) as meter:
            paths = [hf_hub_download(repository, name, revision=revision, tqdm_class=Bar) for name in files]
    return Path(paths[0]).parent


def cached_graph(key: object, build: Callable[[], bytes]) -> bytes:
    """`build()`, or what it returned for this key before. A damaged or unwritable cache only costs time."""
    path = cache_dir() / "graphs" / xxhash.xxh3_128_hexdigest(repr(key).encode())
    with suppress(OSError), path.open("rb") as file:
        checksum, graph = file.read(CHECKSUM_BYTES), file.read()
        if checksum == xxhash.xxh3_128_digest(graph):
            return graph
    graph = build()
    with suppress(OSError):
        with replacing(path) as draft:
            draft.write_bytes(xxhash.xxh3_128_digest(graph) + graph)
        for old in sorted(path.parent.iterdir(), key=lambda file: file.stat().st_mtime)[:-GRAPHS_KEPT]:
            old.unlink()
    return graph


def folder_digest(folder: Path) -> str:
    """Of the contents of `FILES`, of which the preprocessing is optional."""
    digest = xxhash.xxh3_128()
    for name in FILES:
        if (folder / name).is_file():
            digest.update((folder / name).read_bytes())
        elif name != "preprocessor_config.json":
            raise LinealError(f"{folder} is not a DINOv2 model: it has no {name}.")
    return digest.hexdigest()
