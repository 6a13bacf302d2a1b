"""The representation that runs a pretrained network."""

import operator
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from lineal.data.dataset import Recipe
from lineal.errors import LinealError
from lineal.features.backbone.framing import MAX_SIDE, Framing, View, read_preprocessing
from lineal.features.backbone.networks import PUBLISHED, VERSION, Local, Network, Published, Timm, restore
from lineal.features.backbone.runtime import Runner
from lineal.features.base import Representation


class Backbone(Representation):
    """A pretrained network's features.

    Parameters
    ----------
    model : "dinov2" (or "dinov2-small"), "dinov2-base", a folder that holds a `transformers` DINOv2,
        an `.onnx` file, or "timm:NAME". After `lineal.load`, the network that the file recorded.
    precision : "int8" or "float32". "auto" is int8 for DINOv2 on the CPU, which alone offers it.
    device : "cpu", or a PyTorch device such as "cuda", for float32 DINOv2 and timm.
    size : the side, or the (width, height), that the whole picture is resized to; None is the model's own.
    resize : crop `size` from the centre, after resizing the shorter side to this.
        The DINOv2 paper's logistic-regression evaluation uses 224.
    mean, std : for an `.onnx` file, which then takes (pixel / 255 - mean) / std.
    crop : resize and crop as the model's authors do, in place of showing the whole picture.
    """

    name = "backbone"
    version = VERSION

    def __init__(
        self,
        model: str | os.PathLike[str] | Network = "dinov2",
        precision: str = "auto",
        device: str = "cpu",
        size: int | tuple[int, int] | None = None,
        resize: int | None = None,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        crop: bool = False,
    ) -> None:
        self.model = model
        self.precision = precision
        self.device = device
        self.size = size
        self.resize = resize
        self.mean = mean
        self.std = std
        self.crop = crop

    def network(self) -> Network:
        """What the settings describe. A local file is read once, so that later changes to it do no harm."""
        settings = self.model, repr((self.size, self.resize, self.mean, self.std, self.precision, self.crop))
        if getattr(self, "_settings", None) != settings:
            self._network = self._choose()
            self._settings, self._running_on = settings, ""
        return self._network

    def _choose(self) -> Network:
        if self.precision not in ("auto", "int8", "float32"):
            raise LinealError(f"precision must be int8 or float32, not {self.precision!r}.")
        if isinstance(self.model, Network):
            self._refuse("a saved network", "precision", "size", "resize", "mean", "std", "crop")
            return self.model
        name, view = str(self.model), self._view()
        if name.lower().endswith(".onnx") and not Path(name).is_dir():
            from lineal.features.backbone.onnx_file import wrap

            self._refuse_int8(f"{name} runs as it is saved")
            framing, graph = wrap(Path(name), view, self.mean, self.std)
            return Local(Path(name).name, framing, "float32", graph)
        self._refuse(name, "mean", "std")
        if name.lower().startswith("timm:"):
            self._refuse_int8("timm's models run in float32")
            return Timm(name.partition(":")[2], view)
        return self._dinov2(name, view)

    def _dinov2(self, name: str, view: View) -> Network:
        precision = self.precision
        if precision == "auto":
            precision = "int8" if str(self.device) == "cpu" else "float32"
        published = "dinov2-small" if name.lower() == "dinov2" else name.lower().removeprefix("facebook/")
        if published in PUBLISHED and not (Path(name) / "model.safetensors").is_file():
            return Published(published, Framing().changed(view), precision)
        if not Path(name).is_dir():
            raise LinealError(
                f"There is no backbone or folder called {name!r}. Choose dinov2, dinov2-base, "
                "a folder that holds a DINOv2 model, an .onnx file or timm:NAME."
            )
        framing = read_preprocessing(Path(name))[0].changed(view)
        return Local.from_dinov2(Path(name), framing, precision)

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

    def _refuse_int8(self, reason: str) -> None:
        if self.precision == "int8":
            raise LinealError(f"{reason}, so the precision cannot be int8. Leave it out.")

    def _start(self) -> None:
        network = self.network()
        if self._running_on != str(self.device):
            self._runner: Runner = network.runner(str(self.device))
            self._running_on = str(self.device)

    def _min_side(self) -> int:
        return self._runner.min_side

    def _prepare(self, image: Image.Image) -> Any:
        return self._runner.prepare(image)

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
        return super().__getstate__() | {"_runner": None, "_running_on": ""}


def _side(setting: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or not 0 < value <= MAX_SIDE:
        raise LinealError(f"A backbone's {setting} is in whole pixels, from 1 to {MAX_SIDE}, not {value!r}.")
    return operator.index(value)
