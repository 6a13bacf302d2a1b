"""Where networks come from: the Hugging Face hub, and a cache of the graphs assembled from their weights."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from lineal.atomic import replacing
from lineal.cache_root import cache_dir
from lineal.downloads import downloading
from lineal.errors import LinealError

FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
GRAPHS_KEPT = 6
CHECKSUM_BYTES = 16


def download(repository: str, revision: str, megabytes: int) -> Path:
    """The folder that holds `FILES`. Files that the hub's cache has at this revision need no network."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.utils import tqdm

    found = [try_to_load_from_cache(repository, name, revision=revision) for name in FILES]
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

    try:
        with downloading(repository, megabytes, logging.getLogger("huggingface_hub")) as meter:
            # Without a connection this fails at once, whereas a download retries for half a minute.
            get_hf_file_metadata(hf_hub_url(repository, FILES[0], revision=revision))
            paths = [hf_hub_download(repository, name, revision=revision, tqdm_class=Bar) for name in FILES]
    except Exception as error:  # the client's own errors, and those of whichever HTTP library it uses
        cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
        raise LinealError(
            f"Cannot download {repository} ({megabytes} MB, needed once) from huggingface.co: {cause}. "
            "Try again when you are online. To train without it, give as features a folder that holds a "
            "copy of that model, or choose gist+sift."
        ) from error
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
