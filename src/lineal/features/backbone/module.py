"""The user's own `torch.nn.Module`. A model file holds no code, so it holds the module's fingerprint."""

import copy
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import xxhash
from PIL import Image

from lineal.data.dataset import Recipe
from lineal.errors import LinealError
from lineal.features.backbone.framing import Framing, View
from lineal.features.backbone.pooling import Pooling
from lineal.features.backbone.processor_config import Normalization
from lineal.features.backbone.torch_runner import TorchRunner, loading, torch_device
from lineal.features.backbone.transformers_model import features_of

_SAME_OUTPUT = 1e-2  # relative; two devices differ by their rounding


@dataclass(eq=False)
class Module:
    """`digest` is of the weights. `probe` has the features of a fixed picture, which stand for the code."""

    name: str
    framing: Framing
    normalization: Normalization
    pooling: Pooling
    digest: str = ""
    probe: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)
    module: Any = field(default=None, repr=False)

    @classmethod
    def wrapping(cls, module: Any, view: View, pooling: Pooling, mean: Any, std: Any) -> Self:
        """Its input follows a timm model's own settings, and otherwise the ImageNet convention."""
        framing, normalization = Framing(), Normalization()
        if config := getattr(module, "pretrained_cfg", None):
            _, height, width = config["input_size"]
            resize = int(max(width, height) / config["crop_pct"])
            framing = Framing((width, height), resize, config["interpolation"])
            normalization = Normalization(config["mean"], config["std"])
        normalization = normalization.changed(mean, std)
        return cls(type(module).__name__, framing.changed(view), normalization, pooling)._holding(module)

    def __str__(self) -> str:
        return self.name

    def attached(self, module: Any) -> Self:
        """This saved network, with the module that it was made from."""
        found = self._holding(module)
        if (
            found.digest != self.digest
            or found.probe.shape != self.probe.shape
            or np.linalg.norm(found.probe - self.probe) > _SAME_OUTPUT * np.linalg.norm(self.probe)
        ):
            raise LinealError(f"This is not the {self} that the model was trained with, or it has changed.")
        return replace(found, probe=self.probe)

    def _holding(self, module: Any) -> Self:
        """A copy is kept, so that the user's module stays in its mode and on its device."""
        with loading(self):
            held = replace(self, module=copy.deepcopy(module).cpu().float().eval())
            held.probe = held.runner("cpu").try_out()
        digest = xxhash.xxh3_128()
        for tensor in held.module.state_dict().values():
            digest.update(tensor.numpy().tobytes())
        held.digest = digest.hexdigest()
        return held

    def runner(self, device: str) -> TorchRunner:
        if self.module is None:
            raise LinealError(
                f"This model needs the PyTorch module {self} that it was trained with, as a model file holds "
                "no code. In Python, load the model and call model.representation_.attach(module)."
            )
        where = torch_device(device)
        forward = partial(_features, self.module.to(where), self.pooling)
        return TorchRunner(forward, self._prepare, self.framing, where, self.module)

    def _prepare(self, image: Image.Image) -> np.ndarray:
        mean, std = self.normalization.per_channel(3)
        return ((np.asarray(self.framing.apply(image), np.float32) / 255 - mean) / std).transpose(2, 0, 1)

    def state(self) -> Recipe:
        mean, std = (values.tolist() for values in self.normalization.per_channel(3))
        settings = {"model": self.name, "digest": self.digest, "source": "module", "mean": mean, "std": std}
        return settings | {"framing": asdict(self.framing)} | self.pooling.to_json(), {"probe": self.probe}


def _features(module: Any, pooling: Pooling, images: Any) -> Any:
    """A module returns rows, tokens or a feature map, or a list of those with one for each layer."""
    if hasattr(module, "config") and getattr(module, "main_input_name", None):  # from transformers
        return features_of(getattr(module, "vision_model", module), pooling, False, images)
    output = module(images)
    layers = list(output.values()) if isinstance(output, Mapping) else output
    layers = layers if isinstance(layers, list | tuple) else [layers]
    last = layers[-1]
    if last.ndim == 2:
        if not pooling.is_default:
            raise LinealError("it returns one vector for each image, so pooling and layers cannot be set.")
        return last
    return pooling.of_tensors(layers, _prefix(last.shape[1], images.shape[2:]) if last.ndim == 3 else 0)


def _prefix(tokens: int, sides: tuple[int, int]) -> int:
    """The tokens that are left over from the largest grid of square patches."""
    height, width = sides
    smallest = max(1, math.isqrt(height * width // tokens))
    grids = ((height // patch) * (width // patch) for patch in range(smallest, max(sides) + 2))
    return tokens - next(count for count in grids if count <= tokens)
