"""A layer's matrix product in standard ONNX operators: in float32, or in 8 bits.

The 8-bit products take their scales from the image at hand, so there is no calibration data and no image
affects another.
"""

from collections.abc import Callable

import numpy as np

from lineal.features.backbone.builder import FLOAT, Builder
from lineal.features.backbone.dinov2 import Affine

Product = Callable[[Builder, str, Affine], str]


def exact(op: Builder, x: str, layer: Affine) -> str:
    return op("Add", op("MatMul", x, layer.weight), layer.bias)


def by_image(op: Builder, x: str, layer: Affine) -> str:
    """One step for all the tokens. ONNX Runtime makes one operator of it all."""
    integers, scale = _quantized(layer.weight)
    levels, step, zero = op.several(3, "DynamicQuantizeLinear", x)
    sums = op("Cast", op("MatMulInteger", levels, integers, zero), to=FLOAT)
    return op("Add", op("Mul", sums, op("Mul", step, scale)), layer.bias)


def by_token(op: Builder, x: str, layer: Affine) -> str:
    """For values of either sign."""
    return _by_peaks(op, x, op("ReduceMax", op("Abs", x), [1], keepdims=0), layer, 128, 1e-20)


def after_gelu(op: Builder, x: str, layer: Affine) -> str:
    """GELU never falls below -0.17, so most of the levels go to the positive side."""
    return _by_peaks(op, x, op("ReduceMax", x, [1], keepdims=0), layer, 32, 0.17 / 32)


def _by_peaks(op: Builder, x: str, peaks: str, layer: Affine, zero: int, least_step: float) -> str:
    """Each token has its own step, which brings its peak to level 255: a few are far larger than the rest."""
    integers, scale = _quantized(layer.weight)
    steps = op("Max", op("Div", peaks, np.float32(255 - zero)), np.float32(least_step))
    levels = op("QuantizeLinear", x, steps, op("Expand", np.uint8(zero), op("Shape", steps)), axis=0)
    sums = op("Cast", op("MatMulInteger", levels, integers, np.uint8(zero)), to=FLOAT)
    return op("Add", op("Mul", op("Mul", sums, scale), op("Unsqueeze", steps, [1])), layer.bias)


def _quantized(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers, and a scale for each output.

    An x86 processor without VNNI adds the products of inputs 2j and 2j + 1 in 16 bits, and saturates beyond
    255 * 128. So no such pair of weights may add up to more than 128, rounding included. That keeps over
    half a bit more than the usual remedy of 7-bit weights.
    """
    pairs = np.add.reduceat(weight, np.arange(0, len(weight), 2))
    scale = np.abs(np.vstack([weight, pairs])).max(axis=0, initial=1e-20) / 127
    return np.rint(weight / scale).astype(np.int8), scale
