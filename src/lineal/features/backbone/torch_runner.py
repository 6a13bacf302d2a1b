"""Run a network in PyTorch, on any device."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
from PIL import Image

from lineal.errors import LinealError, import_extra
from lineal.features.backbone.framing import Framing
from lineal.features.backbone.runtime import DECODE_MARGIN


class TorchRunner:
    """Threads prepare images side by side, and take turns at the network, which has the device to itself.

    `forward` takes a stack of what `prepare` gives, and calls the layers of `module`, if it has any.
    `framing` says which part of a picture `prepare` keeps.
    """

    feeder: Callable[[Image.Image], Any] | None = None

    def __init__(
        self, forward: Callable, prepare: Callable, framing: Framing, device: Any, module: Any = None
    ) -> None:
        self.forward, self._prepare, self.device, self.module = forward, prepare, device, module
        self.turn = threading.Lock()
        self.framing = framing
        self.min_side = framing.min_side * DECODE_MARGIN["float32"]
        self.batch_size = 8 if device.type == "cpu" else 64

    def prepare(self, image: Image.Image) -> np.ndarray:
        return np.asarray(self._prepare(image))

    def compute(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        """Some processors keep each image's proportions, so a batch may hold several shapes."""
        return np.concatenate([self._run(np.stack(list(alike))) for _, alike in groupby(batch, np.shape)])

    def _run(self, images: np.ndarray) -> np.ndarray:
        import torch

        with self.turn, torch.inference_mode():
            return self.forward(torch.from_numpy(images).to(self.device)).flatten(1).float().cpu().numpy()

    def try_out(self) -> np.ndarray:
        """The features of a fixed picture. Settings that do not fit the network fail here."""
        return self.compute([self.prepare(Image.radial_gradient("L").convert("RGB"))])[0]


def torch_device(name: str) -> Any:
    torch = import_extra("torch", "torch", f"device={name!r}")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise LinealError(f"PyTorch cannot use the device {name!r}: {str(error).splitlines()[0]}") from error


@contextmanager
def loading(network: object) -> Iterator[None]:
    """Name the network in errors. timm, transformers, the hub's client and PyTorch each have their own."""
    try:
        yield
    except Exception as error:
        raise LinealError(f"Cannot load {network}: {str(error).strip() or repr(error)}") from error


def check_multiple(size: tuple[int, int], patch: Any) -> None:
    """A transformer would fail on part of a patch, or drop it."""
    height, width = (patch, patch) if isinstance(patch, int) else patch or (1, 1)
    if size[0] % width or size[1] % height:
        raise LinealError(f"its sides must each be a multiple of {width}, not {size[0]} x {size[1]}.")
