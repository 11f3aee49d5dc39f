"""Rewrites an encoder to multiply in 8-bit integers.

onnxruntime's own dynamic quantisation takes one scale from a whole batch, so a text's neighbours
would change its vector. Here each token has its own scale:

    x W  =  top * (round(127 x / top) @ round(63 W / column's top)) * column's top / (127 * 63)

Weights keep 7 bits, since without VNNI the sums of two 8-bit products saturate (onnxruntime,
"Quantize ONNX models", on reduce_range).
"""

import math
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from knowtree.numerics.arrays import Array

_SMALLEST_TABLE = 100_000


def quantised(model: onnx.ModelProto) -> onnx.ModelProto:
    rewriting = _Rewriting(model.graph)
    for node in model.graph.node:
        if node.op_type == "MatMul" and rewriting.is_matrix(node.input[1]):
            rewriting.multiply(*node.input, *node.output)
        elif node.op_type == "Gather" and rewriting.is_table(node):
            rewriting.look_up(*node.input, *node.output)
        else:
            rewriting.nodes.append(node)
    used = {name for node in rewriting.nodes for name in node.input}
    constants = [each for name, each in rewriting.constants.items() if name in used]
    graph = helper.make_graph(
        rewriting.nodes, "encoder", model.graph.input, model.graph.output, constants
    )
    imports = [*model.opset_import, helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=model.ir_version)


class _Rewriting:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.constants = {each.name: each for each in graph.initializer}
        self.nodes: list[onnx.NodeProto] = []
        self._made: set[str] = set()

    def is_matrix(self, name: str) -> bool:
        return name in self.constants and len(self.constants[name].dims) == 2

    def is_table(self, node: onnx.NodeProto) -> bool:
        by_rows = not any(attribute.i for attribute in node.attribute)
        table = node.input[0]
        return (
            by_rows
            and self.is_matrix(table)
            and math.prod(self.constants[table].dims) > _SMALLEST_TABLE
        )

    def multiply(self, x: str, weights: str, out: str) -> None:
        step = self._constant("step", np.array(1 / 127, np.float32))
        zero = self._constant("zero", np.array(128, np.uint8))
        last = self._constant("last", np.array([-1]))
        tiny = self._constant("tiny", np.array(1e-12, np.float32))
        most = self._node("ReduceMax", [self._node("Abs", [x], f"{x}/abs"), last], f"{x}/most")
        top = self._node("Max", [most, tiny], f"{x}/top")
        scaled = self._node("Div", [x, top], f"{x}/scaled")
        bytes_ = self._node("QuantizeLinear", [scaled, step, zero], f"{x}/bytes")
        whole, scale = self._rounded(weights, axis=0, most=63)
        inputs = [bytes_, whole, step, scale, zero]
        self._node("MatMulIntegerToFloat", inputs, f"{out}/raw", domain="com.microsoft")
        self._node("Mul", [f"{out}/raw", top], out)

    def look_up(self, table: str, ids: str, out: str) -> None:
        whole, scale = self._rounded(table, axis=1, most=127)
        rows = self._node("Gather", [whole, ids], f"{out}/bytes")
        floats = self._node("Cast", [rows], f"{out}/raw", to=onnx.TensorProto.FLOAT)
        self._node("Mul", [floats, self._node("Gather", [scale, ids], f"{out}/scale")], out)

    def _rounded(self, name: str, axis: int, most: int) -> tuple[str, str]:
        values = numpy_helper.to_array(self.constants[name])
        largest = np.abs(values).max(axis=axis)
        scale = np.maximum(largest[:, None] if axis == 1 else largest, 1e-12) / most
        whole = self._constant(f"{name}/whole", np.round(values / scale).astype(np.int8))
        return whole, self._constant(f"{name}/scale", scale.astype(np.float32))

    def _constant(self, name: str, values: Array) -> str:
        self.constants[name] = numpy_helper.from_array(values, name)
        return name

    def _node(self, kind: str, inputs: list[str], out: str, **attributes: Any) -> str:
        """Query, key and value share their input, which is rounded once."""
        if out not in self._made:
            self._made.add(out)
            self.nodes.append(helper.make_node(kind, inputs, [out], **attributes))
        return out
