"""Open a network at the last layer where it still has a vector for each patch of the picture."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.errors import LinealError
from lineal.features.backbone.runtime import explained, open_session
from lineal.features.backbone.torch_runner import TorchRunner

_MOST_PREFIX = 8  # tokens before the patches: a class token, and up to seven registers or the like


@dataclass(frozen=True)
class Grid:
    """Where the patches are in one image's tensor, which is a feature map or a row of tokens."""

    rows: int
    columns: int
    channels_first: bool = False

    @classmethod
    def find(cls, shape: tuple[int, ...], size: tuple[int, int]) -> Grid | None:
        """For a tensor of `shape`, from an input of this (width, height)."""
        shape = shape[1:] if len(shape) > 2 and shape[0] == 1 else shape
        if len(shape) == 3:
            # A map has the picture's proportions, whether its channels come first or last.
            misfits = [abs(math.log(shape[at] / shape[at + 1] * size[0] / size[1])) for at in (0, 1)]
            first = misfits[1] <= misfits[0]
            rows, columns = shape[1:] if first else shape[:2]
            return cls(rows, columns, first) if min(rows, columns) > 1 else None
        if len(shape) == 2 and min(shape) > 1:
            rows = max(2, round(math.sqrt(shape[0] * size[1] / size[0])))
            if rows * (columns := round(rows * size[0] / size[1])) == shape[0]:
                return cls(rows, columns)
            for side in range(1, min(size) // 2 + 1):
                for rounded in (math.floor, math.ceil):
                    columns, rows = (rounded(length / side) for length in size)
                    if 0 <= shape[0] - rows * columns <= _MOST_PREFIX:
                        return cls(rows, columns)
        return None

    def of(self, tensor: np.ndarray) -> np.ndarray:
        """A view of a contiguous tensor's patches: (rows, columns, channels)."""
        if self.channels_first:
            return tensor.reshape(-1, self.rows, self.columns).transpose(1, 2, 0)
        tokens = tensor.reshape(-1, tensor.shape[-1])
        return tokens[-self.rows * self.columns :].reshape(self.rows, self.columns, -1)


class SplitGraph:
    """A graph in two parts: from the image to the patches, and the cheap rest, from those to the features."""

    def __init__(self, name: str, graph: bytes, size: tuple[int, int]) -> None:
        import onnx

        self._name = name
        with explained(name):
            model = onnx.load_from_string(graph)
            cuts = list(_cuts(model.graph))
            samples = _run_to(
                model, cuts, np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
            )
            for cut, sample in zip(cuts, samples, strict=True):
                if sample.dtype == np.float32 and (grid := Grid.find(sample.shape, size)):
                    self.grid, self._cut = grid, cut
                    self._tail = open_session(_part(model, cut, "features"))
                    if self._depends_on_patches(sample):
                        self._body = open_session(_part(model, "image", cut))
                        return
        raise LinealError(f"No layer of {name} has a vector for each patch, so it has no heat map.")

    def tensor(self, pixels: np.ndarray) -> np.ndarray:
        with explained(self._name):
            return self._body.run(None, {"image": pixels})[0]

    def features(self, tensor: np.ndarray) -> np.ndarray:
        with explained(self._name):
            return self._tail.run(None, {self._cut: tensor})[0][0]

    def _depends_on_patches(self, tensor: np.ndarray) -> bool:
        """After a transformer's last block, only the class token may count."""
        blank = tensor.copy()
        self.grid.of(blank)[...] = 0
        return not np.array_equal(self.features(blank), self.features(tensor))


def _cuts(graph: Any) -> Iterator[str]:
    """Each tensor through which all that the features take from the image flows, from last to first."""
    from_image = {"image"}
    for node in graph.node:
        if from_image.intersection(node.input):
            from_image.update(node.output)
    needed = {"features"}
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed = needed.difference(node.output) | from_image.intersection(node.input)
            if len(needed) == 1 and "image" not in needed:
                yield from needed


def _run_to(model: Any, names: list[str], image: np.ndarray) -> list[np.ndarray]:
    for name in names:
        model.graph.output.add(name=name)
    return open_session(model.SerializeToString(), optimize=False).run(names, {"image": image})


def _part(model: Any, start: str, end: str) -> bytes:
    """The nodes and weights between two tensors, as a model."""
    from onnx import TensorProto, helper

    needed, nodes = {end}, []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output) - {start}:
            needed.update(node.input)
            nodes.append(node)
    kind = TensorProto.UINT8 if start == "image" else TensorProto.FLOAT
    ends = [helper.make_tensor_value_info(start, kind, None)], [helper.make_empty_tensor_value_info(end)]
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    graph = helper.make_graph(nodes[::-1], "part", *ends, weights)
    options = {"opset_imports": model.opset_import, "ir_version": model.ir_version}
    return helper.make_model(graph, functions=model.functions, **options).SerializeToString()


def patch_effects(runner: TorchRunner, prepared: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each patch, the score's loss if it became the mean patch, to first order: (rows, columns)."""
    import torch

    outputs: list[Any] = []
    size = prepared.shape[2], prepared.shape[1]
    with runner.turn, torch.enable_grad():
        hooks = [
            layer.register_forward_hook(lambda _, __, output: outputs.append(output))
            for layer in runner.module.modules()
        ]
        try:
            features = runner.forward(torch.tensor(prepared[None], device=runner.device, requires_grad=True))
        finally:
            for hook in hooks:
                hook.remove()
        score = features.flatten() @ torch.tensor(weights, dtype=features.dtype, device=runner.device)
        for output in reversed(outputs):
            if getattr(output, "requires_grad", False) and (grid := Grid.find(tuple(output.shape), size)):
                (gradient,) = torch.autograd.grad(score, output, retain_graph=True, materialize_grads=True)
                slopes, patches = (grid.of(t.detach().cpu().contiguous().numpy()) for t in (gradient, output))
                if slopes.any():
                    return (slopes * (patches - patches.mean(axis=(0, 1)))).sum(axis=2)
    raise LinealError("No layer of this network has a vector for each patch, so it has no heat map.")
