"""Write ONNX graphs as ordinary expressions."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Pinned, because the onnx package's defaults run ahead of what ONNX Runtime reads.
OPSET = 20
IR_VERSION = 9

Value = str | np.ndarray | np.generic | Sequence[int]
FLOAT, UINT8 = onnx.TensorProto.FLOAT, onnx.TensorProto.UINT8


class Builder:
    """Appends to `model`. A value is the name of a tensor, an array, or a list of integers."""

    def __init__(self) -> None:
        graph = helper.make_graph([], "lineal", [], [])
        opsets = [helper.make_opsetid("", OPSET)]
        self.model = helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="lineal"
        )

    def input(self, name: str, kind: int, shape: Sequence[int | str]) -> str:
        self.model.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: str, shape: Sequence[int | str] | None) -> None:
        """Give a float32 value out under `name`."""
        self.model.graph.node.append(helper.make_node("Identity", [value], [name]))
        self.model.graph.output.append(helper.make_tensor_value_info(name, FLOAT, shape))

    def __call__(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Value, **attributes: Any) -> list[str]:
        """Add a node of `count` outputs."""
        nodes = self.model.graph.node
        outputs = [f"{operator}_{len(nodes)}_{index}" for index in range(count)]
        nodes.append(helper.make_node(operator, list(map(self._name, inputs)), outputs, **attributes))
        return outputs

    def include(self, other: onnx.ModelProto, value: str, output: str) -> str:
        """Feed `value` to the one input of `other`, and return its `output`. Its opsets become ours.

        `other` is changed, to spare a copy of its weights.
        """
        prefix = "backbone/"
        graph, inner = self.model.graph, onnx.compose.add_prefix_graph(other.graph, prefix, inplace=True)
        graph.node.append(helper.make_node("Identity", [value], [free_inputs(inner)[0].name]))
        graph.node.extend(inner.node)
        graph.initializer.extend(inner.initializer)
        graph.sparse_initializer.extend(inner.sparse_initializer)
        self.model.functions.extend(other.functions)
        self.model.ClearField("opset_import")
        self.model.opset_import.extend(other.opset_import)
        self.model.ir_version = max(IR_VERSION, other.ir_version)
        return prefix + output

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        constants = self.model.graph.initializer
        array = np.asarray(value, np.int64 if isinstance(value, list | tuple) else None)
        constants.append(numpy_helper.from_array(array, f"constant_{len(constants)}"))
        return constants[-1].name


def free_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """The inputs that a caller must give: older files list their weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def opset_of(opsets: Iterable[onnx.OperatorSetIdProto]) -> int:
    """The version of the standard operators."""
    return max((opset.version for opset in opsets if opset.domain in ("", "ai.onnx")), default=0)
