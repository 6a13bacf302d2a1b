"""DINOv2 as a graph of standard ONNX operators, in float32 or with 8-bit matrix products.

The 8-bit products take their scales from the image at hand, so there is no calibration data and no image
affects another.
"""

from collections.abc import Callable

import numpy as np

from lineal.features.backbone.builder import FLOAT, UINT8, Builder
from lineal.features.backbone.dinov2 import Affine, Dinov2, EncoderBlock
from lineal.features.backbone.pooling import Pooling

_END = 2**31
Product = Callable[[Builder, str, Affine], str]


def dinov2_graph(model: Dinov2, size: tuple[int, int], precision: str, pooling: Pooling) -> bytes:
    """From "image", uint8 (height, width, 3), to "features", (1, d)."""
    op = Builder()
    (width, height), patch = size, model.patch
    x = op.input("image", UINT8, [height, width, 3])
    x = op("Reshape", x, [height // patch, patch, width // patch, 3 * patch])
    x = op("Reshape", op("Transpose", x, perm=[0, 2, 1, 3]), [-1, 3 * patch * patch])
    x = op("Concat", model.class_token, _exact(op, op("Cast", x, to=FLOAT), model.patches), axis=0)
    product, after_gelu = (_int8, _int8_after_gelu) if precision == "int8" else (_exact, _exact)
    pooling.check_depth(len(model.blocks))
    pooled = []
    for index, block in enumerate(model.blocks):
        remaining = len(model.blocks) - index
        normed = _norm(op, x, block.norm1, model)
        if remaining == 1 and pooling.parts() == ("class",):
            # Only the class token leaves the last block, and one row in float32 costs next to nothing.
            attended = _attention(op, normed, block, model.heads, product, class_only=True)
            x = op("Add", _class_token(op, x), _exact(op, attended, block.out))
            x = _perceptron(op, x, block, model, _exact, _exact)
        else:
            x = op("Add", x, product(op, _attention(op, normed, block, model.heads, product), block.out))
            # A few huge channels enter the first perceptron. In 8 bits it makes much of the whole error.
            x = _perceptron(op, x, block, model, product if index else _exact, after_gelu)
        if remaining <= pooling.layers:
            pooled += [_pooled(op, x, part, model) for part in pooling.parts()]
    op.output("features", op("Concat", *pooled, axis=1), [1, len(pooled) * len(model.norm.weight)])
    return op.model.SerializeToString()


def _pooled(op: Builder, x: str, part: str, model: Dinov2) -> str:
    if part == "class":
        return _norm(op, _class_token(op, x), model.norm, model)
    return op("ReduceMean", _norm(op, op("Slice", x, [1], [_END]), model.norm, model), [0])


def _class_token(op: Builder, x: str) -> str:
    return op("Slice", x, [0], [1])


def _norm(op: Builder, x: str, norm: Affine, model: Dinov2) -> str:
    return op("LayerNormalization", x, *norm, epsilon=model.epsilon)


def _attention(
    op: Builder, x: str, block: EncoderBlock, heads: int, product: Product, class_only: bool = False
) -> str:
    def by_head(tokens: str, order: list[int]) -> str:
        return op("Transpose", op("Reshape", tokens, [0, heads, -1]), perm=order)

    q, k, v = map(Affine, np.split(block.qkv.weight, 3, axis=1), np.split(block.qkv.bias, 3))
    queries = _exact(op, _class_token(op, x), q) if class_only else product(op, x, q)
    scores = op("MatMul", by_head(queries, [1, 0, 2]), by_head(product(op, x, k), [1, 2, 0]))
    mixed = op("MatMul", op("Softmax", scores), by_head(product(op, x, v), [1, 0, 2]))
    return op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])


def _perceptron(op: Builder, x: str, block: EncoderBlock, model: Dinov2, up: Product, down: Product) -> str:
    hidden = op("Gelu", up(op, _norm(op, x, block.norm2, model), block.up))
    return op("Add", x, down(op, hidden, block.down))


def _exact(op: Builder, x: str, layer: Affine) -> str:
    return op("Add", op("MatMul", x, layer.weight), layer.bias)


def _quantized(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers, and a scale for each output.

    An x86 processor without VNNI adds the products of inputs 2j and 2j + 1 in 16 bits, and saturates beyond
    255 * 128. So no such pair of weights may add up to more than 128, rounding included. That keeps over
    half a bit more than the usual remedy of 7-bit weights.
    """
    pairs = np.add.reduceat(weight, np.arange(0, len(weight), 2))
    scale = np.abs(np.vstack([weight, pairs])).max(axis=0, initial=1e-20) / 127
    return np.rint(weight / scale).astype(np.int8), scale


def _int8(op: Builder, x: str, layer: Affine) -> str:
    """For values of either sign."""
    return _integer_product(op, x, op("ReduceMax", op("Abs", x), [1], keepdims=0), layer, 128, 1e-20)


def _int8_after_gelu(op: Builder, x: str, layer: Affine) -> str:
    """GELU never falls below -0.17, so most of the levels go to the positive side."""
    return _integer_product(op, x, op("ReduceMax", x, [1], keepdims=0), layer, 32, 0.17 / 32)


def _integer_product(op: Builder, x: str, peaks: str, layer: Affine, zero: int, least_step: float) -> str:
    """Each token has its own step, which brings its peak to level 255: a few are far larger than the rest."""
    integers, scale = _quantized(layer.weight)
    steps = op("Max", op("Div", peaks, np.float32(255 - zero)), np.float32(least_step))
    levels = op("QuantizeLinear", x, steps, op("Expand", np.uint8(zero), op("Shape", steps)), axis=0)
    sums = op("Cast", op("MatMulInteger", levels, integers, np.uint8(zero)), to=FLOAT)
    return op("Add", op("Mul", op("Mul", sums, scale), op("Unsqueeze", steps, [1])), layer.bias)
