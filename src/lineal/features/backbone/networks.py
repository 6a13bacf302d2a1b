"""The kinds of network, each with all that another machine needs to repeat its numbers."""

import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from lineal.data.dataset import Recipe
from lineal.errors import LinealError, LinealWarning, ModelFileError
from lineal.features.backbone import store
from lineal.features.backbone.dinov2 import read_dinov2
from lineal.features.backbone.framing import Framing, View
from lineal.features.backbone.runtime import DECODE_MARGIN, GraphRunner, Runner
from lineal.features.backbone.torch_models import TimmRunner, dinov2_runner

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

    def __str__(self) -> str:
        return self.name

    def graph(self) -> bytes:
        raise NotImplementedError

    def folder(self) -> Path | None:
        """Its DINOv2 weights, if it has any."""
        raise NotImplementedError

    def runner(self, device: str) -> Runner:
        if device != "cpu":
            if self.precision == "float32" and (folder := self.folder()):
                return dinov2_runner(folder, self.framing, device)
            message = f"{self} is a graph in {self.precision}: it runs on the CPU, not {device}."
            warnings.warn(message, LinealWarning, stacklevel=2)
        return GraphRunner(self.name, self.graph(), self.framing, self.precision)

    def _settings(self) -> dict[str, Any]:
        return {"model": self.name, "precision": self.precision, "framing": asdict(self.framing)}


@dataclass(frozen=True)
class Published(GraphNetwork):
    """DINOv2 from the hub. A model file records its revision."""

    def folder(self) -> Path:
        return store.download(f"facebook/{self.name}", *PUBLISHED[self.name])

    def graph(self) -> bytes:
        key = VERSION, PUBLISHED[self.name][0], self.framing.size, self.precision
        return store.cached_graph(key, lambda: _assemble(self.folder(), self.framing, self.precision))

    def state(self) -> Recipe:
        return self._settings() | {"source": "hub", "revision": PUBLISHED[self.name][0]}, {}


@dataclass(frozen=True)
class Local(GraphNetwork):
    """A network from the user's files. A model file holds the graph, since another machine has no copy."""

    data: bytes = field(repr=False)
    weights: Path | None = None

    @classmethod
    def from_dinov2(cls, folder: Path, framing: Framing, precision: str) -> Self:
        key = VERSION, store.folder_digest(folder), framing.size, precision
        graph = store.cached_graph(key, lambda: _assemble(folder, framing, precision))
        return cls("dinov2", framing, precision, graph, folder.resolve())

    def folder(self) -> Path | None:
        return self.weights

    def graph(self) -> bytes:
        return self.data

    def state(self) -> Recipe:
        return self._settings() | {"source": "graph"}, {"graph": np.frombuffer(self.data, np.uint8)}


@dataclass
class Timm:
    """A timm model. Loading fixes its full name and a digest of its weights, which later loads must match."""

    name: str
    view: View
    digest: str | None = None

    def __str__(self) -> str:
        return f"timm:{self.name}"

    def runner(self, device: str) -> Runner:
        store.download_timm(self.name)
        runner = TimmRunner(self.name, self.view, device)
        if self.digest not in (None, runner.digest):
            raise LinealError(
                f"The weights or the preprocessing of {self} are not those that this model was trained with. "
                "Use the same weights, or train again."
            )
        self.name, self.digest = runner.name, runner.digest
        return runner

    def state(self) -> Recipe:
        if self.digest is None:
            self.runner("cpu")
        return {"model": str(self), **asdict(self.view), "digest": self.digest, "source": "timm"}, {}


Network = Published | Local | Timm


def restore(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Network:
    """The inverse of `state`."""
    name, source = str(settings["model"]), settings["source"]
    if source == "timm":
        return Timm(name.removeprefix("timm:"), View.from_json(settings), settings["digest"])
    framing, precision = Framing.from_json(dict(settings["framing"])), settings["precision"]
    if precision in DECODE_MARGIN and source == "graph":
        return Local(name, framing, precision, arrays["graph"].tobytes())
    if precision in DECODE_MARGIN and name in PUBLISHED and settings["revision"] == PUBLISHED[name][0]:
        return Published(name, framing, precision)
    raise ModelFileError(f"This release of lineal does not know that version of {name!r}. Upgrade lineal.")


def _assemble(folder: Path, framing: Framing, precision: str) -> bytes:
    from lineal.features.backbone.dinov2_graph import dinov2_graph

    return dinov2_graph(read_dinov2(folder, framing.size), framing.size, precision)
