"""The one owner of the graph's nodes and their names.

Equal constants and equal nodes are made once, so the members of a bag share whatever work they have in common.
"""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike

from growboost.models.graph.files import CODES_KEY

IR_VERSION = 8
ML_DOMAIN = "ai.onnx.ml"
OPSETS = {"": 17, ML_DOMAIN: 3}
RUNTIME_DOMAIN = "com.microsoft"  # onnxruntime's own operators. Only a graph that reads text imports them.
ROWS = "rows"

Value = ir.Value


class Builder:
    def __init__(self) -> None:
        self._tape = ir.tape.Tape()
        self._constants: dict[Hashable, Value] = {}
        self._opsets = dict(OPSETS)
        self._inputs: list[Value] = []
        self._outputs: list[Value] = []
        self._made: dict[Hashable, Value] = {}
        self._given_codes: Value | None = None

    def input(self, name: str, dtype: DTypeLike, width: int) -> Value:
        self._inputs.append(_declare(Value(), name, dtype, width))
        return self._inputs[-1]

    def output(self, value: Value, name: str, dtype: DTypeLike, width: int) -> None:
        self._outputs.append(_declare(value, name, dtype, width))

    def given_codes(self, n_columns: int) -> Value:
        """Return the codes of no rows: a constant that the bytes under `CODES_KEY` turn into an input."""
        self._given_codes = self.constant(np.empty((n_columns, 0)), np.int32)
        return self._given_codes

    def constant(self, data: ArrayLike, dtype: DTypeLike) -> Value:
        array = np.asarray(data, dtype, order="C")
        key = _identity(array)
        if key not in self._constants:
            self._constants[key] = ir.val(f"constant_{len(self._constants)}", const_value=_tensor(array))
        return self._constants[key]

    def op(
        self, op_type: str, *operands: Value | np.ndarray | np.generic, domain: str = "", **attributes: Any
    ) -> Value:
        """Add a node with one output. NumPy operands become constants, and NumPy attributes tensors."""
        inputs = [item if isinstance(item, Value) else self.constant(item, item.dtype) for item in operands]
        key = (op_type, *map(id, inputs), *((name, _identity(item)) for name, item in attributes.items()))
        if key not in self._made:
            attributes = {name: _attribute(name, item) for name, item in attributes.items()}
            self._opsets.setdefault(domain, 1)
            n_outputs = 2 if op_type == "TopK" else 1  # Its second output, the positions, cannot be left out.
            self._made[key] = self._tape.op_multi_out(
                op_type, inputs, attributes, domain=domain, num_outputs=n_outputs
            )[0]
        return self._made[key]

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        return self.op("Cast", value, to=int(_data_type(dtype)))

    def transpose(self, value: Value) -> Value:
        return self.op("Transpose", value, perm=[1, 0])  # onnxruntime cancels a pair only if they spell out `perm`.

    def concat(self, values: Sequence[Value], axis: int = 0) -> Value:
        return values[0] if len(values) == 1 else self.op("Concat", *values, axis=axis)

    def split(self, value: Value, sizes: np.ndarray) -> Sequence[Value]:
        if len(sizes) == 1:
            return [value]
        return self._tape.op_multi_out("Split", [value, self.constant(sizes, np.int64)], num_outputs=len(sizes))

    def take(self, value: Value, lines: ArrayLike, n_lines: int) -> Value:
        """Return `value[lines]` for a value with `n_lines` along its first axis."""
        if np.array_equal(lines, np.arange(n_lines)):
            return value
        return self.op("Gather", value, self.constant(lines, np.int64))

    def slice(self, value: Value, start: int, stop: int, axis: int) -> Value:
        return self.op("Slice", value, np.array([start]), np.array([stop]), np.array([axis]))

    def look_up(self, keys: Value, table: dict[str, int] | dict[int, int]) -> Value:
        """Return each key's int64 value, or 0. The table is not empty."""
        kind = "keys_strings" if isinstance(next(iter(table)), str) else "keys_int64s"
        attributes = {kind: list(table), "values_int64s": list(table.values()), "default_int64": 0}
        return self.op("LabelEncoder", keys, domain=ML_DOMAIN, **attributes)

    def stack(self, count: Value, body: Callable[[Value], Value], dtype: DTypeLike) -> Value:
        """Return `body(0)`, `body(1)` and so on, `count` in all, along a new first axis."""
        turn, going = (Value(type=ir.TensorType(_data_type(kind)), shape=ir.Shape([])) for kind in (np.int64, np.bool_))
        outer = self._tape, self._made
        self._tape, self._made = ir.tape.Tape(), dict(self._made)
        result, still_going = body(turn), self.op("Identity", going)
        result.type, still_going.type = ir.TensorType(_data_type(dtype)), going.type
        inner = ir.Graph([turn, going], [still_going, result], nodes=self._tape.nodes, name="turn")
        self._tape, self._made = outer
        return self._tape.op("Loop", [count, self.constant(True, np.bool_)], {"body": inner})

    def finish(self, metadata: dict[str, str]) -> ir.Model:
        given = {value.name for value in self._inputs}
        # Inputs may bear any name that a column has, so inner names take a prefix that none of them starts with.
        prefix = "_" * (1 + max(len(str(name)) - len(str(name).lstrip("_")) for name in given))
        graph = ir.Graph(
            self._inputs,
            self._outputs,
            nodes=self._tape.nodes,
            opset_imports=self._opsets,
            name="growboost",
        )
        inner = [*self._constants.values(), *(value for body in graph.subgraphs() for value in body.inputs)]
        for number, value in enumerate([*inner, *(value for node in graph.all_nodes() for value in node.outputs)]):
            if value not in self._outputs:
                value.name = f"{prefix}{number}"
        for constant in self._constants.values():
            graph.register_initializer(constant)
        if (codes := self._given_codes) is not None:
            declared = onnx.helper.make_tensor_value_info(str(codes.name), onnx.TensorProto.INT32, [None, None])
            addition = onnx.ModelProto(graph=onnx.GraphProto(input=[declared]))
            metadata = {CODES_KEY: addition.SerializeToString().hex()} | metadata
        return ir.Model(graph, ir_version=IR_VERSION, producer_name="growboost", metadata_props=metadata)


def _declare(value: Value, name: str, dtype: DTypeLike, width: int) -> Value:
    value.name, value.type, value.shape = name, ir.TensorType(_data_type(dtype)), ir.Shape([ROWS, width])
    return value


def _data_type(dtype: DTypeLike) -> ir.DataType:
    return ir.DataType.STRING if np.dtype(dtype) == object else ir.DataType.from_numpy(np.dtype(dtype))


def _attribute(name: str, item: Any) -> Any:
    """A list holds all texts or all whole numbers. Left to find that out, onnx-ir would look at each of them."""
    if isinstance(item, list):
        return ir.AttrStrings(name, item) if isinstance(item[0], str) else ir.AttrInt64s(name, item)
    return _tensor(item) if isinstance(item, np.ndarray) else item


def _tensor(array: np.ndarray) -> ir.TensorProtocol:
    if array.dtype == object:
        return ir.StringTensor([text.encode() for text in array.flat], shape=ir.Shape(array.shape))
    return ir.Tensor(array)


def _identity(item: Any) -> Hashable:
    if isinstance(item, list):
        return tuple(item)
    if not isinstance(item, np.ndarray):
        return item
    content = tuple(item.flat) if item.dtype == object else hashlib.sha1(item.tobytes()).digest()
    return item.dtype.str, item.shape, content
