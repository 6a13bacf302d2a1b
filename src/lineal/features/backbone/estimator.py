"""The representation that runs a pretrained network."""

import copy
import operator
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from lineal.data.dataset import Recipe
from lineal.errors import LinealError
from lineal.features.backbone.dinov2 import holds_dinov2
from lineal.features.backbone.framing import MAX_SIDE, Framing, View
from lineal.features.backbone.module import Module
from lineal.features.backbone.networks import PUBLISHED, VERSION, Local, Network, Published, restore
from lineal.features.backbone.pooling import Pooling
from lineal.features.backbone.processor_config import read_preprocessing
from lineal.features.backbone.runtime import Runner
from lineal.features.backbone.timm_model import Timm
from lineal.features.backbone.transformers_model import Transformers
from lineal.features.base import Representation

_SETTINGS = ("precision", "size", "resize", "mean", "std", "crop", "pooling", "layers", "weights")
_DINOV2_PAPER_SIDE = 224


class Backbone(Representation):
    """A pretrained network's features.

    Parameters
    ----------
    model : "dinov2" (or "dinov2-small"), "dinov2-base", "timm:NAME", "hf:NAME", a folder that `transformers`
        saved, an `.onnx` file or a `torch.nn.Module`. After `lineal.load`, the network that was saved.
    precision : "int8", "float16" or "float32". "auto" is int8 for DINOv2 on the CPU, float16 for DINOv2 on
        a CUDA device, and float32 for any other network, which offers no other.
    device : "cpu", or a PyTorch device such as "cuda", for all but int8 and `.onnx` files.
    size : the side, or the (width, height), that the whole picture is resized to; None is the model's own.
    resize : crop `size` from the centre, after resizing the shorter side to this.
    mean, std : for an `.onnx` file or a module, which then takes (pixel / 255 - mean) / std.
    crop : resize and crop as the model's authors do, in place of showing the whole picture.
    pooling : "class" for the class token, "mean" for the mean of the patches, or "both". None is the
        model's own.
    layers : pool this many of the last layers, and join their features.
    weights : a file of weights for a timm architecture, in place of the published ones.
    """

    name = "backbone"
    version = VERSION

    def __init__(
        self,
        model: Any = "dinov2",
        precision: str = "auto",
        device: str = "cpu",
        size: int | tuple[int, int] | None = None,
        resize: int | None = None,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        crop: bool = False,
        pooling: str | None = None,
        layers: int = 1,
        weights: str | os.PathLike[str] | None = None,
    ) -> None:
        self.model = model
        self.precision = precision
        self.device = device
        self.size = size
        self.resize = resize
        self.mean = mean
        self.std = std
        self.crop = crop
        self.pooling = pooling
        self.layers = layers
        self.weights = weights

    @property
    def label(self) -> str:
        """What to call the network in a summary."""
        return type(self.model).__name__ if callable(self.model) else str(self.model)

    def published(self, protocol: str) -> Self:
        """A copy that crops as the protocol's paper does, unless its crop is already chosen."""
        if isinstance(self.model, Network) or self.resize is not None:
            return self
        twin = copy.copy(self)
        twin.crop = True
        if protocol == "dinov2":  # it crops 224 pixels from an image resized to 224, not to the usual 256
            twin.resize = max(self._view().size or [_DINOV2_PAPER_SIDE])
        return twin

    def attach(self, module: Any) -> Self:
        """Give a loaded model the `torch.nn.Module` that it was trained with."""
        if not isinstance(self.model, Module):
            raise LinealError(f"{self.label} needs no module to be attached.")
        self.model = self.model.attached(module)
        return self

    def network(self) -> Network:
        """What the settings describe. A local file is read once, so that later changes to it do no harm."""
        settings = self.model, repr([getattr(self, setting) for setting in _SETTINGS])
        if getattr(self, "_settings", None) != settings:
            self._network = self._choose()
            self._settings, self._running_on = settings, ""
        return self._network

    def _choose(self) -> Network:
        if self.precision not in ("auto", "int8", "float16", "float32"):
            raise LinealError(f"precision must be int8, float16 or float32, not {self.precision!r}.")
        if isinstance(self.model, Network):
            self._refuse("a saved network", *_SETTINGS)
            return self.model
        name, view = self.label, self._view()
        layers = int(self.layers) if isinstance(self.layers, np.integer) else self.layers
        pooling = Pooling(self.pooling, layers)
        if name.lower().startswith("timm:"):
            self._refuse_for_float32("mean", "std")
            weights = None if self.weights is None else Path(self.weights)
            return Timm.named(name.partition(":")[2], weights, view, pooling)
        self._refuse(name, "weights")
        if callable(self.model):
            self._refuse_for_float32()
            return Module.wrapping(self.model, view, pooling, self.mean, self.std)
        if name.lower().endswith(".onnx") and not Path(name).is_dir():
            from lineal.features.backbone.onnx_file import wrap

            self._refuse_for_float32("pooling", "layers")
            framing, graph = wrap(Path(name), view, self.mean, self.std)
            return Local(Path(name).name, framing, "float32", Pooling(), graph)
        self._refuse(name, "mean", "std")
        return self._by_name(name, view, pooling)

    def _by_name(self, name: str, view: View, pooling: Pooling) -> Network:
        precision = self.precision
        if precision == "auto":
            device = str(self.device)
            precision = "int8" if device == "cpu" else "float16" if device.startswith("cuda") else "float32"
        published = "dinov2-small" if name.lower() == "dinov2" else name.lower().removeprefix("facebook/")
        if published in PUBLISHED and not (Path(name) / "model.safetensors").is_file():
            return Published(published, Framing().changed(view), precision, pooling, precision == "int8")
        on_hub = name.lower().startswith("hf:")
        if not (on_hub or Path(name).is_dir()):
            raise LinealError(
                f"There is no backbone or folder called {name!r}. Choose dinov2, dinov2-base, timm:NAME, "
                "hf:NAME, a folder that holds a saved model, or an .onnx file."
            )
        if not on_hub and holds_dinov2(Path(name)):
            framing = read_preprocessing(Path(name))[0].changed(view)
            return Local.from_dinov2(Path(name), framing, precision, pooling)
        self._refuse_for_float32()
        return Transformers.named(name.partition(":")[2] if on_hub else name, view, pooling)

    def _view(self) -> View:
        size: Any = self.size
        if size is not None:
            sides = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
            size = tuple(_side("size", side) for side in sides)
        resize = None if self.resize is None else _side("resize", self.resize)
        return View(size, resize, bool(self.crop) or resize is not None)

    def _refuse(self, model: str, *settings: str) -> None:
        defaults = Backbone().get_params()
        for setting in settings:
            if not np.array_equal(getattr(self, setting), defaults[setting]):
                raise LinealError(f"{setting} cannot be set for {model}, which has its own.")

    def _refuse_for_float32(self, *settings: str) -> None:
        """For a network that lineal does not assemble itself."""
        self._refuse(self.label, *settings)
        if self.precision in ("int8", "float16"):
            raise LinealError(
                f"{self.label} runs as it is saved, so the precision cannot be {self.precision}."
            )

    def _start(self) -> None:
        network = self.network()
        if self._running_on != str(self.device):
            self._runner: Runner = network.runner(str(self.device))
            self._running_on = str(self.device)

    def _min_side(self) -> int:
        return self._runner.min_side

    def _prepare(self, image: Image.Image) -> Any:
        return self._runner.prepare(image)

    def _feeder(self) -> Callable[[Image.Image], Any] | None:
        return self._runner.feeder

    def _batch_size(self) -> int:
        return self._runner.batch_size

    def _compute(self, batch: Sequence[Any]) -> np.ndarray:
        return self._runner.compute(batch)

    def _state(self) -> Recipe:
        return self.network().state()

    @classmethod
    def _restore(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(restore(settings, arrays))

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the network, and loads it again when it is used."""
        return vars(self) | {"_runner": None, "_running_on": ""}


def _side(setting: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or not 0 < value <= MAX_SIDE:
        raise LinealError(f"A backbone's {setting} is in whole pixels, from 1 to {MAX_SIDE}, not {value!r}.")
    return operator.index(value)
