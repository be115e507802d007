"""Builds an ONNX graph one operator at a time, with NumPy arrays as constants."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from svmcli.errors import missing_extra

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise missing_extra("svm export", "onnx") from error

DOUBLE, STRING, INT64 = TensorProto.DOUBLE, TensorProto.STRING, TensorProto.INT64
ML = "ai.onnx.ml"
# Older than the newest, so that runtimes of 2022 and later load the file.
OPSETS = {"": 17, ML: 3}
IR_VERSION = 8

Value = str  # the name of a tensor in the graph


class Graph:
    def __init__(self, input_names: Iterable[str]) -> None:
        self.names = set(input_names)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def input(self, name: str, kind: int) -> Value:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))
        return name

    def output(self, name: str, value: Value, kind: int, *width: int) -> None:
        name = self._unused(name)
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *width]))

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        """Apply an operator. An operand that is not a Value becomes a constant."""
        names = [value if isinstance(value, Value) else self.constant(value) for value in operands]
        result = self._unused(f"{operator}_{len(self.names)}")
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def constant(self, value: Any) -> Value:
        name = self._unused(f"constant_{len(self.constants)}")
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def each_row(self, step: Callable[..., Value], *tables: Value) -> Value:
        """Apply `step` to one row of each table at a time, and stack its float64 results."""
        rows = [self._unused(f"row_of_{table}") for table in tables]
        outer, self.nodes = self.nodes, []
        result = step(*rows)
        inner, self.nodes = self.nodes, outer
        inputs = [helper.make_empty_tensor_value_info(row) for row in rows]
        outputs = [helper.make_tensor_value_info(result, DOUBLE, None)]
        body = helper.make_graph(inner, "each_row", inputs, outputs)
        # ONNX Runtime cannot scan an empty table, so a row of zeros is added and then dropped.
        padded = [self("Pad", table, [0, 0, 1, 0]) for table in tables]
        results = self("Scan", *padded, body=body, num_scan_inputs=len(tables))
        return self("Slice", results, [0], [-1])

    def serialise(self, metadata: dict[str, str]) -> bytes:
        graph = helper.make_graph(self.nodes, "svm", self.inputs, self.outputs, self.constants)
        opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="svmcli"
        )
        helper.set_model_props(model, metadata)
        return model.SerializeToString()

    def _unused(self, name: str) -> str:
        while name in self.names:
            name += "_"
        self.names.add(name)
        return name
