"""The same DINOv2 with its tokens in rotated axes, where they suit 8-bit arithmetic (Ashkboos et al. 2024).

A few of a token's channels are far larger than the rest, and a rotation spreads them over all. Every token
then leaves a layer norm with about the same peak, so that one scale serves a whole image.
"""

from dataclasses import replace

import numpy as np

from lineal.features.backbone.dinov2 import Affine, Dinov2, EncoderBlock


def rotated(model: Dinov2) -> Dinov2:
    """The layer norms' weights and biases move into the matrices that follow them."""
    width = len(model.norm.weight)
    axes = _spreading_axes(width)
    plain = Affine(np.ones(width, np.float32), np.zeros(width, np.float32))

    def reading(norm: Affine, layer: Affine) -> Affine:
        return Affine((axes.T * norm.weight) @ layer.weight, norm.bias @ layer.weight + layer.bias)

    def writing(layer: Affine) -> Affine:
        return Affine(layer.weight @ axes, layer.bias @ axes)

    blocks = [
        EncoderBlock(plain, reading(norm1, qkv), writing(out), plain, reading(norm2, up), writing(down))
        for norm1, qkv, out, norm2, up, down in model.blocks
    ]
    return replace(
        model, class_token=model.class_token @ axes, patches=writing(model.patches), blocks=blocks, axes=axes
    )


def _spreading_axes(width: int) -> np.ndarray:
    """Convolution with a chirp, whose entries are all small.

    It is orthogonal but for dropping a token's mean, which no layer norm sees.
    """
    spectrum = np.exp(2j * np.pi * np.arange(width // 2 + 1) ** 2 / width)
    spectrum[0] = 0
    if width % 2 == 0:
        spectrum[-1] = 1
    index = np.arange(width)
    return np.fft.irfft(spectrum, width).astype(np.float32)[index[:, None] - index]
