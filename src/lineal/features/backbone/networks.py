"""The kinds of network, each with all that another machine needs to repeat its numbers."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from lineal.data.dataset import Recipe
from lineal.errors import LinealWarning, ModelFileError
from lineal.features.backbone import store
from lineal.features.backbone.dinov2 import read_dinov2
from lineal.features.backbone.dinov2_torch import Dinov2Runner
from lineal.features.backbone.framing import Framing, View
from lineal.features.backbone.module import Module
from lineal.features.backbone.pooling import Pooling
from lineal.features.backbone.processor_config import Normalization
from lineal.features.backbone.rotation import rotated
from lineal.features.backbone.runtime import DECODE_MARGIN, GraphRunner, Runner
from lineal.features.backbone.timm_model import Timm
from lineal.features.backbone.transformers_model import Transformers

VERSION = 1
"""Of the numbers that the networks give: it keys the cached graphs, and is the `Backbone`'s version."""

# name: (revision of facebook/<name>, megabytes)
PUBLISHED = {
    "dinov2-small": ("ed25f3a31f01632728cabb09d1542f84ab7b0056", 88),
    "dinov2-base": ("f9e44c814b77203eaa57a6bdbbd535f21ede1415", 346),
}


@dataclass(frozen=True)
class GraphNetwork:
    """A network that is an ONNX graph from "image", uint8 (height, width, 3), to "features", (1, d)."""

    name: str
    framing: Framing
    precision: str
    pooling: Pooling

    def __str__(self) -> str:
        return self.name

    def graph(self) -> bytes:
        raise NotImplementedError

    def folder(self) -> Path | None:
        """Its DINOv2 weights, if it has any."""
        raise NotImplementedError

    def runner(self, device: str) -> Runner:
        if device != "cpu":
            if self.precision != "int8" and (folder := self.folder()):
                return Dinov2Runner(folder, self.framing, self.pooling, self.precision, device)
            message = f"{self} is a graph in {self.precision}: it runs on the CPU, not {device}."
            warnings.warn(message, LinealWarning, stacklevel=2)
        return GraphRunner(self.name, self.graph(), self.framing, self.precision)

    def _settings(self) -> dict[str, Any]:
        settings = {"model": self.name, "precision": self.precision, "framing": asdict(self.framing)}
        return settings | self.pooling.to_json()


@dataclass(frozen=True)
class Published(GraphNetwork):
    """DINOv2 from the hub. A model file records its revision, and whether its tokens are rotated.

    Rotation changes only the rounding errors of int8. Those of lineal 0.1.0's files are not rotated.
    """

    rotated: bool = False

    def folder(self) -> Path:
        return store.download(f"facebook/{self.name}", *PUBLISHED[self.name])

    def graph(self) -> bytes:
        revision = PUBLISHED[self.name][0]
        return _dinov2_graph(revision, self.folder, self.framing, self.precision, self.pooling, self.rotated)

    def state(self) -> Recipe:
        source = {"source": "hub", "revision": PUBLISHED[self.name][0]}
        return self._settings() | source | ({"rotated": True} if self.rotated else {}), {}


@dataclass(frozen=True)
class Local(GraphNetwork):
    """A network from the user's files. A model file holds the graph, since another machine has no copy."""

    data: bytes = field(repr=False)
    weights: Path | None = None

    @classmethod
    def from_dinov2(cls, folder: Path, framing: Framing, precision: str, pooling: Pooling) -> Self:
        digest = store.folder_digest(folder)
        graph = _dinov2_graph(digest, lambda: folder, framing, precision, pooling, precision == "int8")
        return cls("dinov2", framing, precision, pooling, graph, folder.resolve())

    def folder(self) -> Path | None:
        return self.weights

    def graph(self) -> bytes:
        return self.data

    def state(self) -> Recipe:
        return self._settings() | {"source": "graph"}, {"graph": np.frombuffer(self.data, np.uint8)}


Network = Published | Local | Timm | Transformers | Module


def restore(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Network:
    """The inverse of `state`."""
    name, source, pooling = str(settings["model"]), settings["source"], Pooling.from_json(settings)
    if source == "timm":
        return Timm(name.removeprefix("timm:"), View.from_json(settings), pooling, arrays, settings["digest"])
    if source == "transformers":
        view = View.from_json(settings)
        return Transformers(name.removeprefix("hf:"), view, pooling, arrays, settings["revision"])
    framing = Framing.from_json(dict(settings["framing"]))
    if source == "module":
        normalization = Normalization(settings["mean"], settings["std"])
        return Module(name, framing, normalization, pooling, settings["digest"], arrays["probe"])
    if (precision := settings["precision"]) in DECODE_MARGIN:
        if source == "graph":
            return Local(name, framing, precision, pooling, arrays["graph"].tobytes())
        if name in PUBLISHED and settings["revision"] == PUBLISHED[name][0]:
            return Published(name, framing, precision, pooling, bool(settings.get("rotated")))
    raise ModelFileError(f"This release of lineal does not know that version of {name!r}. Upgrade lineal.")


def _dinov2_graph(
    weights: str, folder: Callable[[], Path], framing: Framing, precision: str, pooling: Pooling, rotate: bool
) -> bytes:
    """`weights` identifies what is in `folder()`, which is called only if the graph is not in the cache."""

    def assemble() -> bytes:
        from lineal.features.backbone.dinov2_graph import dinov2_graph

        model = read_dinov2(folder(), framing.size)
        return dinov2_graph(rotated(model) if rotate else model, framing.size, precision, pooling)

    return store.cached_graph((VERSION, weights, framing.size, precision, pooling, rotate), assemble)
