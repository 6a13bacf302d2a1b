"""DINOv2 as a graph of standard ONNX operators, in float32 or with 8-bit matrix products."""

import numpy as np

from lineal.features.backbone.builder import FLOAT, UINT8, Builder
from lineal.features.backbone.dinov2 import Affine, Dinov2, EncoderBlock
from lineal.features.backbone.pooling import Pooling
from lineal.features.backbone.products import Product, after_gelu, by_image, by_token, exact

_END = 2**31


def dinov2_graph(model: Dinov2, size: tuple[int, int], precision: str, pooling: Pooling) -> bytes:
    """From "image", uint8 (height, width, 3), to "features", (1, d)."""
    op = Builder()
    (width, height), patch = size, model.patch
    x = op.input("image", UINT8, [height, width, 3])
    x = op("Reshape", x, [height // patch, patch, width // patch, 3 * patch])
    x = op("Reshape", op("Transpose", x, perm=[0, 2, 1, 3]), [-1, 3 * patch * patch])
    x = op("Concat", model.class_token, exact(op, op("Cast", x, to=FLOAT), model.patches), axis=0)
    product, first_up, down = _products(model, precision)
    pooling.check_depth(len(model.blocks))
    pooled = []
    for index, block in enumerate(model.blocks):
        remaining = len(model.blocks) - index
        normed = _norm(op, x, block.norm1, model)
        if remaining == 1 and pooling.parts() == ("class",):
            # Only the class token leaves the last block, and one row in float32 costs next to nothing.
            if product is by_token:  # whose rounding errors saved models have learned
                attended = _attention(op, normed, block, model.heads, product, class_only=True)
            else:
                attended = _class_attention(op, normed, block, model.heads)
            x = op("Add", _class_token(op, x), exact(op, attended, block.out))
            x = _perceptron(op, x, block, model, exact, exact)
        else:
            x = op("Add", x, product(op, _attention(op, normed, block, model.heads, product), block.out))
            x = _perceptron(op, x, block, model, product if index else first_up, down)
        if remaining <= pooling.layers:
            pooled += [_pooled(op, x, part, model) for part in pooling.parts()]
    op.output("features", op("Concat", *pooled, axis=1), [1, len(pooled) * len(model.norm.weight)])
    return op.model.SerializeToString()


def _products(model: Dinov2, precision: str) -> tuple[Product, Product, Product]:
    """For most layers; for the first perceptron's input; and for every perceptron's output."""
    if precision != "int8":
        return exact, exact, exact
    # Unless the tokens are rotated, a few huge channels enter the first perceptron, and spoil 8 bits there.
    return (by_token, exact, after_gelu) if model.axes is None else (by_image, by_image, after_gelu)


def _pooled(op: Builder, x: str, part: str, model: Dinov2) -> str:
    x = _class_token(op, x) if part == "class" else op("Slice", x, [1], [_END])
    x = _norm(op, x if model.axes is None else op("MatMul", x, model.axes.T), model.norm, model)
    return x if part == "class" else op("ReduceMean", x, [0])


def _class_token(op: Builder, x: str) -> str:
    return op("Slice", x, [0], [1])


def _norm(op: Builder, x: str, norm: Affine, model: Dinov2) -> str:
    return op("LayerNormalization", x, *norm, epsilon=model.epsilon)


def _attention(
    op: Builder, x: str, block: EncoderBlock, heads: int, product: Product, class_only: bool = False
) -> str:
    def by_head(tokens: str, order: list[int]) -> str:
        return op("Transpose", op("Reshape", tokens, [0, heads, -1]), perm=order)

    q, k, v = _thirds(block.qkv)
    queries = exact(op, _class_token(op, x), q) if class_only else product(op, x, q)
    scores = op("MatMul", by_head(queries, [1, 0, 2]), by_head(product(op, x, k), [1, 2, 0]))
    mixed = op("MatMul", op("Softmax", scores), by_head(product(op, x, v), [1, 0, 2]))
    return op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])


def _class_attention(op: Builder, x: str, block: EncoderBlock, heads: int) -> str:
    """With one query, the keys' matrix can be applied to that, and the values' to the mixed tokens."""
    q, k, v = _thirds(block.qkv)
    keys, values = (np.stack(np.split(layer.weight, heads, axis=1)) for layer in (k, v))
    queries = op("Reshape", exact(op, _class_token(op, x), q), [heads, 1, -1])
    scores = op("Gemm", op("Flatten", op("MatMul", queries, keys.transpose(0, 2, 1))), x, transB=1)
    mixed = op("Unsqueeze", op("MatMul", op("Softmax", scores), x), [1])
    return op("Add", op("Reshape", op("MatMul", mixed, values), [1, -1]), v.bias)


def _thirds(layer: Affine) -> list[Affine]:
    return list(map(Affine, np.split(layer.weight, 3, axis=1), np.split(layer.bias, 3), strict=True))


def _perceptron(op: Builder, x: str, block: EncoderBlock, model: Dinov2, up: Product, down: Product) -> str:
    hidden = op("Gelu", up(op, _norm(op, x, block.norm2, model), block.up))
    return op("Add", x, down(op, hidden, block.down))
