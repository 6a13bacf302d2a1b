"""DINOv2's weights (Oquab et al. 2023), read from a `transformers` folder and folded for inference.

The pixel normalisation, the attention's scaling and the layer scales go into the neighbouring matrices,
which leaves, for the tokens x,

    x = x + out(attention(qkv(norm1(x))));  x = x + down(gelu(up(norm2(x))))

in each block. The features come from the tokens after a last layer norm; the first is the class token.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from lineal.errors import LinealError
from lineal.features.backbone.processor_config import read_preprocessing


class Affine(NamedTuple):
    """`x @ weight + bias`; in a layer norm, `x * weight + bias`."""

    weight: Any
    bias: Any


class EncoderBlock(NamedTuple):
    norm1: Affine
    qkv: Affine
    out: Affine
    norm2: Affine
    up: Affine
    down: Affine


@dataclass(frozen=True)
class Dinov2:
    """`patches` takes rows of uint8 RGB values, one row a patch, and its bias holds the positions.

    With `axes`, the blocks work on `tokens @ axes`, and `norm` on the tokens themselves.
    """

    patch: int
    heads: int
    epsilon: float
    class_token: Any
    patches: Affine
    blocks: list[EncoderBlock]
    norm: Affine
    axes: Any = None


def read_dinov2(folder: Path, size: tuple[int, int]) -> Dinov2:
    """The model in `folder`, for images of one (width, height)."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        _check(config, size)
        tensors = load_file(folder / "model.safetensors")
        named = {k.removeprefix("dinov2."): v.astype(np.float32, copy=False) for k, v in tensors.items()}
        return _fold(named, config, folder, size)
    except LinealError:
        raise
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise LinealError(f"Cannot read the DINOv2 model in {folder} ({error!r}).") from error


def holds_dinov2(folder: Path) -> bool:
    """Whether the model that is saved in `folder` has the design of DINOv2 small, base and large."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        design = config.get("model_type"), config.get("hidden_act", "gelu"), config.get("use_swiglu_ffn")
    except (OSError, ValueError, AttributeError) as error:
        raise LinealError(f"{folder} is not a saved model: it has no readable config.json.") from error
    return design[:2] == ("dinov2", "gelu") and not design[2]


def _check(config: dict[str, Any], size: tuple[int, int]) -> None:
    if any(side % config["patch_size"] for side in size):
        raise LinealError(
            f"DINOv2's sides must each be a multiple of {config['patch_size']}, not {size[0]} x {size[1]}."
        )


def _fold(
    named: dict[str, np.ndarray], config: dict[str, Any], folder: Path, size: tuple[int, int]
) -> Dinov2:
    patch, heads = config["patch_size"], config["num_attention_heads"]
    normalization = read_preprocessing(folder)[1]
    kernel, bias = _pair(named, "embeddings.patch_embeddings.projection")
    kernel = kernel.transpose(0, 2, 3, 1) / np.array(normalization.std)
    bias = bias - (kernel * np.array(normalization.mean)).sum(axis=(1, 2, 3))
    positions = named["embeddings.position_embeddings"][0]
    bias = bias + _resampled(positions[1:], size[1] // patch, size[0] // patch)
    return Dinov2(
        patch,
        heads,
        config.get("layer_norm_eps", 1e-6),
        named["embeddings.cls_token"][0] + positions[0],
        Affine(np.float32(kernel.reshape(len(kernel), -1).T / 255), np.float32(bias)),
        [_block(named, f"encoder.layer.{index}", heads) for index in range(config["num_hidden_layers"])],
        _pair(named, "layernorm"),
    )


def _pair(named: dict[str, np.ndarray], name: str) -> Affine:
    weight = named[f"{name}.weight"]
    return Affine(weight, named.get(f"{name}.bias", np.zeros(len(weight), np.float32)))


def _block(named: dict[str, np.ndarray], layer: str, heads: int) -> EncoderBlock:
    def linear(name: str, scale: Any = 1) -> Affine:
        weight, bias = _pair(named, f"{layer}.{name}")
        return Affine(weight.T * scale, bias * scale)

    norm1 = _pair(named, f"{layer}.norm1")
    query = linear("attention.attention.query", (len(norm1.weight) / heads) ** -0.5)
    parts = zip(query, linear("attention.attention.key"), linear("attention.attention.value"), strict=True)
    return EncoderBlock(
        norm1,
        Affine(*(np.concatenate(part, axis=-1) for part in parts)),
        linear("attention.output.dense", named[f"{layer}.layer_scale1.lambda1"]),
        _pair(named, f"{layer}.norm2"),
        linear("mlp.fc1"),
        linear("mlp.fc2", named[f"{layer}.layer_scale2.lambda1"]),
    )


def _resampled(positions: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """A square grid of position vectors, interpolated to rows x columns."""
    side = round(len(positions) ** 0.5)
    grid = positions.reshape(side, side, -1)
    grid = np.einsum("ri,ijd->rjd", _bicubic(side, rows), grid)
    return np.einsum("cj,rjd->rcd", _bicubic(side, columns), grid).reshape(rows * columns, -1)


def _bicubic(old: int, new: int) -> np.ndarray:
    """PyTorch's bicubic interpolation as a (new, old) matrix: Keys' kernel with a = -0.75, edges repeated."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(centres - taps)
    weights = np.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (d - 1) * (d - 2) * (d - 2))
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), weights)
    return matrix
