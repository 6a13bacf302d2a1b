"""Networks run by PyTorch: timm's models anywhere, and DINOv2 on a GPU."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from lineal.errors import LinealError, import_extra
from lineal.features.backbone.dinov2 import Affine, Block, Dinov2, read_dinov2
from lineal.features.backbone.framing import Framing, View
from lineal.features.backbone.runtime import DECODE_MARGIN


class TorchRunner:
    """Threads prepare images side by side, and take turns at the network, which has the device to itself."""

    def __init__(self, forward: Callable, prepare: Callable, min_side: int, device: Any) -> None:
        self._forward, self._prepare, self._device = forward, prepare, device
        self._turn = threading.Lock()
        self.min_side = min_side * DECODE_MARGIN["float32"]
        self.batch_size = 8 if device.type == "cpu" else 64

    def prepare(self, image: Image.Image) -> np.ndarray:
        return np.asarray(self._prepare(image))

    def compute(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        import torch

        images = torch.from_numpy(np.stack(batch))
        with self._turn, torch.inference_mode():
            return self._forward(images.to(self._device)).flatten(1).float().cpu().numpy()


class TimmRunner(TorchRunner):
    """A pretrained timm model without its classifier, behind its own evaluation transform."""

    def __init__(self, name: str, view: View, device: str) -> None:
        timm = import_extra("timm", "torch", f"timm:{name}")
        where = _device(device)
        try:
            model = timm.create_model(name, pretrained=True, num_classes=0).eval()
            config = _configure(model, timm.data.resolve_model_data_config(model), view)
        except Exception as error:  # timm, the hub's client and PyTorch each have errors of their own
            raise LinealError(f"Cannot load timm:{name}: {str(error).strip() or repr(error)}") from error
        # A name without a tag means timm's default weights, which change from one release to the next.
        tag = model.pretrained_cfg.get("tag")
        self.name = f"{name}.{tag}" if tag and not set(name) & set(".:") else name
        self.digest = _digest(model, config)
        side = round(max(config["input_size"]) / config["crop_pct"])
        super().__init__(model.to(where), timm.data.create_transform(**config), side, where)


def _configure(model: Any, config: dict[str, Any], view: View) -> dict[str, Any]:
    if view.size is not None:
        config["input_size"] = (3, *view.size[::-1])
        if hasattr(model, "set_input_size"):
            model.set_input_size(img_size=view.size[::-1])
        elif model.pretrained_cfg.get("fixed_input_size"):
            raise ValueError("its size is fixed.")
    if not view.crop:
        config["crop_pct"], config["crop_mode"] = 1.0, "squash"
    if view.resize is not None:
        side = max(config["input_size"])
        Framing((side, side), view.resize)
        # timm resizes to floor(side / crop_pct); the half keeps rounding from costing a pixel.
        config["crop_pct"], config["crop_mode"] = side / (view.resize + 0.5), "center"
    return config


def _digest(model: Any, config: dict[str, Any]) -> str:
    keys = "input_size", "interpolation", "mean", "std", "crop_pct", "crop_mode"
    digest = xxhash.xxh3_128(repr([np.asarray(config[key]).tolist() for key in keys]).encode())
    for parameter in model.parameters():
        digest.update(parameter.detach().float().numpy().tobytes())
    return digest.hexdigest()


def _device(name: str) -> Any:
    torch = import_extra("torch", "torch", f"device={name!r}")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise LinealError(f"PyTorch cannot use the device {name!r}: {str(error).splitlines()[0]}") from error


def dinov2_runner(folder: Path, framing: Framing, device: str) -> TorchRunner:
    """DINOv2 in float32. Images travel to the device as uint8."""
    where = _device(device)
    import torch

    def moved(arrays: Sequence[np.ndarray]) -> Affine:
        return Affine(*(torch.tensor(array, device=where) for array in arrays))

    read = read_dinov2(folder, framing.size)
    blocks = [Block(*map(moved, block)) for block in read.blocks]
    token = torch.tensor(read.class_token, device=where)
    model = Dinov2(read.patch, read.heads, read.epsilon, token, moved(read.patches), blocks, moved(read.norm))
    return TorchRunner(partial(_dinov2, model), framing.apply, framing.min_side, where)


def _dinov2(model: Dinov2, images: Any) -> Any:
    import torch
    from torch.nn import functional

    def norm(x: Any, layer: Affine) -> Any:
        return functional.layer_norm(x, x.shape[-1:], *layer, eps=model.epsilon)

    def linear(x: Any, layer: Affine) -> Any:
        return functional.linear(x, layer.weight.T, layer.bias)

    (n, height, width, _), patch = images.shape, model.patch
    x = images.reshape(n, height // patch, patch, width // patch, 3 * patch).transpose(2, 3)
    x = x.reshape(n, -1, 3 * patch * patch).float() @ model.patches.weight + model.patches.bias
    x = torch.cat([model.class_token.expand(n, 1, -1), x], dim=1)
    for block in model.blocks:
        qkv = linear(norm(x, block.norm1), block.qkv).unflatten(2, (3, model.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(q, k, v, scale=1.0)
        x = x + linear(attended.transpose(1, 2).flatten(2), block.out)
        x = x + linear(functional.gelu(linear(norm(x, block.norm2), block.up)), block.down)
    return norm(x[:, 0], model.norm)
