"""DINOv2 in PyTorch, for a GPU."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lineal.features.backbone.dinov2 import Affine, Dinov2, EncoderBlock, read_dinov2
from lineal.features.backbone.framing import Framing
from lineal.features.backbone.pooling import Pooling
from lineal.features.backbone.torch_runner import TorchRunner, torch_device


def dinov2_runner(folder: Path, framing: Framing, pooling: Pooling, device: str) -> TorchRunner:
    """DINOv2 in float32. Images travel to the device as uint8."""
    where = torch_device(device)
    import torch

    def moved(arrays: Sequence[np.ndarray]) -> Affine:
        return Affine(*(torch.tensor(array, device=where) for array in arrays))

    read = read_dinov2(folder, framing.size)
    pooling.check_depth(len(read.blocks))
    blocks = [EncoderBlock(*map(moved, block)) for block in read.blocks]
    token = torch.tensor(read.class_token, device=where)
    model = Dinov2(read.patch, read.heads, read.epsilon, token, moved(read.patches), blocks, moved(read.norm))
    return TorchRunner(partial(_dinov2, model, pooling), framing.apply, framing, where)


def _dinov2(model: Dinov2, pooling: Pooling, images: Any) -> Any:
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
    layers: list[Any] = []
    for block in model.blocks:
        qkv = linear(norm(x, block.norm1), block.qkv).unflatten(2, (3, model.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(q, k, v, scale=1.0)
        x = x + linear(attended.transpose(1, 2).flatten(2), block.out)
        x = x + linear(functional.gelu(linear(norm(x, block.norm2), block.up)), block.down)
        layers = [*layers, x][-pooling.layers :]
    return pooling.of_tensors([norm(layer, model.norm) for layer in layers], prefix=1)
