"""DINOv2 in PyTorch, for a GPU."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lineal.features.backbone.dinov2 import Affine, Dinov2, EncoderBlock, read_dinov2
from lineal.features.backbone.framing import Framing
from lineal.features.backbone.pooling import Pooling
from lineal.features.backbone.runtime import DECODE_MARGIN
from lineal.features.backbone.torch_runner import TorchRunner, torch_device

_BATCH_PIXELS = 64 * 224 * 224


class Dinov2Runner(TorchRunner):
    """Images travel to the device as uint8. In float16, the tokens and their norms stay in float32."""

    def __init__(self, folder: Path, framing: Framing, pooling: Pooling, precision: str, device: str) -> None:
        where = torch_device(device)
        read = read_dinov2(folder, framing.size)
        pooling.check_depth(len(read.blocks))
        forward = partial(_dinov2, _moved(read, precision, where), pooling)
        super().__init__(forward, framing.pixels, framing, where)
        self.min_side = framing.min_side * DECODE_MARGIN[precision]
        if where.type != "cpu":
            self.feeder = framing.pixels
            self.batch_size = min(max(_BATCH_PIXELS // (framing.size[0] * framing.size[1]), 1), 64)

    def compute(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        """A GPU rounds differently for each size of batch, so a short one is filled up."""
        spare = self.batch_size - len(batch) if self.feeder else 0
        return super().compute([*batch, *[batch[0]] * spare])[: len(batch)]


def _moved(read: Dinov2, precision: str, device: Any) -> Dinov2:
    import torch

    def moved(layer: Affine, dtype: str = "float32") -> Affine:
        return Affine(*(torch.tensor(array, device=device).to(getattr(torch, dtype)) for array in layer))

    blocks = [
        EncoderBlock(*(moved(layer, precision if layer.weight.ndim == 2 else "float32") for layer in block))
        for block in read.blocks
    ]
    token = torch.tensor(read.class_token, device=device)
    return Dinov2(read.patch, read.heads, read.epsilon, token, moved(read.patches), blocks, moved(read.norm))


def _dinov2(model: Dinov2, pooling: Pooling, images: Any) -> Any:
    import torch
    from torch.nn import functional

    def norm(x: Any, layer: Affine) -> Any:
        return functional.layer_norm(x, x.shape[-1:], *layer, eps=model.epsilon)

    def linear(x: Any, layer: Affine) -> Any:
        return functional.linear(x.to(layer.weight.dtype), layer.weight.T, layer.bias)

    (n, height, width, _), patch = images.shape, model.patch
    x = images.reshape(n, height // patch, patch, width // patch, 3 * patch).transpose(2, 3)
    x = x.reshape(n, -1, 3 * patch * patch).float() @ model.patches.weight + model.patches.bias
    x = torch.cat([model.class_token.expand(n, 1, -1), x], dim=1)
    layers: list[Any] = []
    for block in model.blocks:
        qkv = linear(norm(x, block.norm1), block.qkv).unflatten(2, (3, model.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(q, k, v, scale=1.0)
        x = x + linear(attended.transpose(1, 2).flatten(2), block.out)
        x = x + linear(functional.gelu(linear(norm(x, block.norm2), block.up)), block.down)
        layers = [*layers, x][-pooling.layers :]
    return pooling.of_tensors([norm(layer, model.norm) for layer in layers], prefix=1)
